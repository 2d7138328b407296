package broker

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/catalog"
	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/route"
)

const (
	reservedPrefix = "amq."
	maxNameSize    = 255
)

// A VHost is a virtual host: exchanges, queues and the bindings between them.
type VHost struct {
	broker *Broker
	id     int64
	name   string
	erased atomic.Bool

	changes sync.Mutex

	// Writing the maps takes both locks, so either is enough to read them.
	mu        sync.RWMutex
	exchanges map[string]*Exchange
	queues    map[string]*Queue
	replies   map[string]*Queue // direct reply-to addresses; under mu alone
}

func (b *Broker) newVHost(id int64, name string) *VHost {
	unnamed := &Exchange{kind: route.Direct, durable: true}
	unnamed.exchange = unnamed
	return &VHost{
		broker: b, id: id, name: name,
		exchanges: map[string]*Exchange{"": unnamed}, queues: map[string]*Queue{}, replies: map[string]*Queue{},
	}
}

// Name returns the virtual host's name.
func (v *VHost) Name() string { return v.name }

// label names an object as RabbitMQ's error texts do.
func (v *VHost) label(kind, name string) string {
	return kind + " " + fault.Quote(name) + " in vhost " + fault.Quote(v.name)
}

func (v *VHost) notFound(kind, name string) error {
	return fault.New(fault.NotFound, "no %s", v.label(kind, name))
}

func noVHost(name string) error {
	return fault.New(fault.NotFound, "vhost %s not found", fault.Quote(name))
}

// change runs one change to the topology, with no other beside it.
func (v *VHost) change(f func() error) error {
	v.changes.Lock()
	defer v.changes.Unlock()
	if v.erased.Load() {
		return noVHost(v.name)
	}
	return f()
}

// publishChange shows a change to routing.
func (v *VHost) publishChange(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

// checkNewName refuses a name that AMQP clients could not spell.
func checkNewName(kind, name string) error {
	if len(name) > maxNameSize || !utf8.ValidString(name) || strings.ContainsAny(name, "\r\n") {
		return fault.New(fault.PreconditionFailed, "a %s's name is at most %d bytes of UTF-8, on one line; %s is not",
			kind, maxNameSize, fault.Quote(name[:min(len(name), maxNameSize)]))
	}
	return nil
}

func checkUnreserved(kind, name string) error {
	if strings.HasPrefix(name, reservedPrefix) {
		return fault.New(fault.AccessRefused, "%s name %s contains reserved prefix 'amq.*'", kind, fault.Quote(name))
	}
	return checkNewName(kind, name)
}

// addVHostRows adds a virtual host with its amq.* exchanges, and opens it to one user.
func addVHostRows(tx *catalog.Tx, name, user string) (id int64, exchanges []catalog.Exchange) {
	id = tx.AddVHost(name)
	exchanges = []catalog.Exchange{
		{Name: "amq.direct", Type: string(route.Direct)},
		{Name: "amq.fanout", Type: string(route.Fanout)},
		{Name: "amq.topic", Type: string(route.Topic)},
		{Name: "amq.headers", Type: string(route.Headers)},
		{Name: "amq.match", Type: string(route.Headers)},
		{Name: "amq.rabbitmq.trace", Type: string(route.Topic), Internal: true},
	}
	for i := range exchanges {
		exchanges[i].VHost = id
		exchanges[i].ID = tx.AddExchange(exchanges[i])
	}
	tx.PutPermission(permissionRow(user, id, auth.Everything()))
	return id, exchanges
}

func (b *Broker) findVHost(name string) *VHost {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.vhosts[name]
}

// DeclareVHost makes a virtual host, unless it exists, and gives its maker every right in it.
func (c *Connection) DeclareVHost(name string) error {
	b := c.broker
	c.Apply()
	b.changes.Lock()
	defer b.changes.Unlock()
	if err := c.requireAdministrator("declare", name); err != nil || b.findVHost(name) != nil {
		return err
	}
	if name == "" {
		return fault.New(fault.PreconditionFailed, "a virtual host needs a name")
	}
	if err := checkNewName("virtual host", name); err != nil {
		return err
	}
	var id int64
	var rows []catalog.Exchange
	if err := b.record(func(tx *catalog.Tx) { id, rows = addVHostRows(tx, name, c.user.Name) }); err != nil {
		return err
	}
	v := b.newVHost(id, name)
	r := restorer{Broker: b, vhostByID: map[int64]*VHost{id: v}, exchanges: map[int64]*Exchange{}}
	if err := each(rows, r.exchange); err != nil {
		return err
	}
	everything, err := auth.Everything().Compile()
	c.user.Grant(name, everything)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.vhosts[name] = v
	return err
}

// EraseVHost deletes a virtual host, if it exists, with all that is in it.
func (c *Connection) EraseVHost(name string) error {
	b := c.broker
	c.Apply()
	defer c.fx.Run()
	b.changes.Lock()
	defer b.changes.Unlock()
	v := b.findVHost(name)
	if err := c.requireAdministrator("erase", name); err != nil || v == nil {
		return err
	}
	if err := v.change(func() error { return v.erase(&c.fx) }); err != nil {
		return err
	}
	b.users.ForgetVHost(name)
	b.mu.Lock()
	delete(b.vhosts, name)
	b.mu.Unlock()
	b.disconnect(fault.New(fault.ConnectionForced, "vhost %s is deleted", fault.Quote(name)),
		func(c *Connection) bool { return c.home == v })
	return nil
}

func (v *VHost) erase(fx *queue.Effects) error {
	r := v.newRemoval()
	for _, q := range slices.Collect(maps.Values(v.queues)) {
		r.takeQueue(q, always)
	}
	if err := v.broker.recordRemoval(func(tx *catalog.Tx) { tx.RemoveVHost(v.id) }); err != nil {
		r.abandon()
		return err
	}
	v.erased.Store(true)
	r.apply(fx)
	v.publishChange(func() { clear(v.exchanges) })
	return nil
}
