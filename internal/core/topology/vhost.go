package topology

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A VHost is a virtual host: exchanges, queues and the bindings between them.
type VHost struct {
	env    *Env
	id     int64
	name   string
	erased atomic.Bool

	options  atomic.Pointer[spec.VHostOptions]
	quotas   atomic.Pointer[spec.Quotas]
	intake   meter.Shared // publishes, each counted once
	departed meter.Shared // what its deleted queues did
	history  *history.Group
	tables   atomic.Pointer[durable.Tables] // written under changes

	changes     sync.Mutex
	policies    spec.Policies
	recentTerms [3]sharedTerms
	creations   creations

	// Writing exchanges and queues takes both locks, so either is enough to read them.
	mu        sync.RWMutex
	exchanges map[string]*Exchange
	queues    map[string]*Queue
	replies   map[string]*Queue // direct reply-to addresses; under mu alone
}

func newVHost(env *Env, id int64, name string) *VHost {
	v := &VHost{env: env, id: id, name: name, queues: map[string]*Queue{}, replies: map[string]*Queue{}}
	v.history = env.History.NewGroup(history.StoredKey(history.VHost, id, name, ""))
	v.exchanges = map[string]*Exchange{"": v.newDefaultExchange()}
	v.options.Store(new(spec.VHostOptions))
	v.quotas.Store(new(spec.Quotas))
	return v
}

// ID returns the virtual host's id in the catalog.
func (v *VHost) ID() int64 { return v.id }

// Name returns the virtual host's name.
func (v *VHost) Name() string { return v.name }

// Options returns the virtual host's options.
func (v *VHost) Options() spec.VHostOptions { return *v.options.Load() }

// Quotas returns the virtual host's quotas.
func (v *VHost) Quotas() spec.Quotas { return *v.quotas.Load() }

// Label names one of its objects for an error.
func (v *VHost) Label(kind spec.Kind, name string) spec.Label {
	return spec.Label{VHost: v.name, Kind: kind, Name: name}
}

// NotFound is the error for a queue or an exchange that is not there. If it was
// deleted lately, it says when and why.
func (v *VHost) NotFound(kind spec.Kind, name string) error {
	return fault.New(fault.NotFound, "no %s%s", v.Label(kind, name), v.env.Events.WhyMissing(v.id, kind, name))
}

// CheckExists fails once the virtual host has been erased.
func (v *VHost) CheckExists() error {
	if v.erased.Load() {
		return noVHost(v.name)
	}
	return nil
}

func noVHost(name string) error {
	return fault.New(fault.NotFound, "vhost %s not found", fault.Quote(name))
}

// FindQueue returns a queue, or nil.
func (v *VHost) FindQueue(name string) *Queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.queues[name]
}

// FindExchange returns an exchange, or nil.
func (v *VHost) FindExchange(name string) *Exchange {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.exchanges[name]
}

// change runs one change to the topology, with no other beside it.
func (v *VHost) change(f func() error) error {
	v.changes.Lock()
	defer v.changes.Unlock()
	if err := v.CheckExists(); err != nil {
		return err
	}
	return f()
}

// showToRouting changes what routing reads.
func (v *VHost) showToRouting(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

// erase is the deletion of everything at once. The caller holds VHost.changes.
func (v *VHost) erase(fx *queue.Effects) error {
	r := v.newRemoval()
	for _, q := range v.queues {
		r.takeQueue(q, events.ByVHostDeletion, always)
	}
	for _, x := range v.exchanges {
		r.takeDelayed(x, always)
	}
	var change catalog.Change
	change.RemoveVHost(v.id) // which removes all its rows
	erasure := v.Event(spec.KindVHost, v.name, events.Deleted, fx)
	erasure.Rule = events.ByRequest
	for _, q := range slices.Concat(r.queues, r.delayed) {
		erasure.Messages += q.heldMessages()
	}
	keepRecord := v.env.Events.Stage(&change, erasure)
	if err := v.env.Storage.CommitUrgently(&change); err != nil {
		r.abandon()
		return err
	}
	v.erased.Store(true)
	r.apply(fx)
	if t := v.Tables(); t != nil {
		t.Drop()
	}
	for _, x := range v.exchanges {
		x.stopTimers()
		x.noteBound(false)
		x.announce("exchange.deleted", fx)
	}
	v.showToRouting(func() { clear(v.exchanges) })
	keepRecord()
	v.departed.Update(func(gone *meter.Meter) {
		v.env.Departed.Update(func(m *meter.Meter) { m.Absorb(gone, fx.Now()) })
	})
	return nil
}
