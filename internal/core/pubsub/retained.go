package pubsub

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

const (
	// nodeCost is the memory that a level of a topic takes, if it is its parent's only child.
	nodeCost = 320
	// A new subscription is sent at most so many retained messages, or bytes, in one hold of the lock.
	copiesAtOnce, copiedAtOnce = 256, 256 << 10
	// sweepGap is the least time between two searches for those that have expired, in milliseconds.
	sweepGap = 1000
)

// retained are a virtual host's retained messages, all of which are in memory too.
//
// A subscriber never ends with an older value than the retained one. A publisher retains before it routes, and
// a subscriber binds before it looks. So each message is either routed to it or found, and what
// it has found is in its queue before the lock lets a newer one be retained.
type retained struct {
	account account

	mu      sync.Mutex
	root    node
	count   int
	sweptAt int64
}

// retain makes a message its topic's retained one or, if it has no body, removes that. It has its arrival.
func (h *host) retain(m message.Message) error {
	key, r := string(m.RoutingKey()), &h.retained
	tables, err := h.vhost.EnsureTables()
	if err != nil {
		return err
	}
	if len(m.Body()) > 0 && r.account.admit(mostFor(m), "") != nil {
		h.sweepRetained()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.root.find(key)
	if len(m.Body()) == 0 {
		return r.remove(tables, old)
	}
	more := mostFor(m)
	if old != nil {
		more = len(m) - len(old.message)
	}
	if err := r.account.admit(more, "retained messages"); err != nil {
		return err
	}
	row, stored, err := tables.Add(retainedTable, m)
	if err != nil {
		return err
	}
	return tables.Remove(retainedTable, r.put(stored, row))
}

// mostFor returns the memory that a message takes if no other topic shares a level with its own.
func mostFor(m message.Message) int {
	return len(m) + nodeCost*(1+bytes.Count(m.RoutingKey(), []byte(".")))
}

// put needs r.mu.
func (r *retained) put(m message.Message, row durable.Row) (replaced durable.Row) {
	n, made := r.root.grow(string(m.RoutingKey()))
	if n.message == nil {
		r.count++
	}
	r.account.add(made*nodeCost + len(m) - len(n.message))
	replaced, n.message, n.row = n.row, m, row
	return replaced
}

// remove needs r.mu. The node may be nil, or have no message.
func (r *retained) remove(tables *durable.Tables, n *node) error {
	if n == nil || n.message == nil {
		return nil
	}
	if err := tables.Remove(retainedTable, n.row); err != nil {
		return err
	}
	size := len(n.message)
	n.message, n.row = nil, 0
	r.count--
	r.account.add(-size - n.prune()*nodeCost)
	return nil
}

func expired(m message.Message, now int64) bool {
	deadline := deadlineOf(m)
	return deadline != 0 && deadline < now
}

// sweepRetained removes those of all virtual hosts that have expired. Otherwise one goes only when a subscription finds it.
func (s *Service) sweepRetained() {
	for _, h := range s.allHosts() {
		h.retained.sweep(h.vhost.Tables(), s.env.Clock.Now())
	}
}

func (r *retained) sweep(tables *durable.Tables, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now < r.sweptAt+sweepGap {
		return
	}
	r.sweptAt = now
	for _, n := range r.root.all(nil) {
		if expired(n.message, now) {
			_ = r.remove(tables, n) // it stays, and is never sent
		}
	}
}

// matching returns the nodes that have a message for a filter now, oldest first.
func (r *retained) matching(f Filter) []*node {
	type aged struct {
		*node
		row durable.Row
	}
	r.mu.Lock()
	found := r.root.collect(nil, f.pattern)
	ages := make([]aged, len(found))
	for i, n := range found {
		ages[i] = aged{n, n.row}
	}
	r.mu.Unlock()
	slices.SortFunc(ages, func(a, b aged) int { return cmp.Compare(a.row, b.row) })
	for i := range ages {
		found[i] = ages[i].node
	}
	return found
}

// SendRetained follows the answer to a subscribe. It puts copies of the retained
// messages into the session's queue, so that they are delivered like any other.
func (c *Client) SendRetained() error {
	unsent := c.unsent
	c.unsent = nil
	for _, sub := range unsent {
		for found := c.host.retained.matching(sub.filter); len(found) > 0; {
			err := c.withEffects(func(fx *queue.Effects) (err error) {
				found, err = c.copySome(found, sub, fx)
				return err
			})
			if err != nil {
				return err
			}
			c.host.env.Storage.KeepPace(c.conn.Interrupted(), nil)
			if c.needsNoMore() {
				return nil
			}
		}
	}
	return nil
}

// needsNoMore keeps a stop or a takeover from waiting for copies. A lasting session is owed them even if its client has gone.
func (c *Client) needsNoMore() bool {
	select {
	case <-c.conn.Interrupted():
		return !c.session.record.Durable || c.host.env.Gate.Stopping()
	default:
		return false
	}
}

func (c *Client) copySome(found []*node, sub *subscription, fx *queue.Effects) (rest []*node, err error) {
	h, r, name := c.host, &c.host.retained, c.session.queueName(sub.QoS)
	q := h.vhost.FindQueue(name)
	if q == nil {
		return nil, h.vhost.NotFound(spec.KindQueue, name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var copies []message.Message
	for size := 0; len(found) > 0 && len(copies) < copiesAtOnce && size < copiedAtOnce; found = found[1:] {
		switch n := found[0]; {
		case n.message == nil:
		case expired(n.message, fx.Now()):
			_ = r.remove(h.vhost.Tables(), n) // it stays, and is never sent
		case sub.NoLocal && string(NoteOf(n.message).publisher) == c.session.clientID:
		default:
			copies, size = append(copies, copyFor(sub, n.message, fx.Now())), size+len(n.message)
		}
	}
	if err := q.Append(copies, fx); err != nil {
		return nil, fmt.Errorf("%s cannot take all the retained messages for %s: %w", q.Label(), fault.Quote(sub.filter.Text), err)
	}
	return found, nil
}

func copyFor(sub *subscription, m message.Message, now int64) message.Message {
	note, e := NoteOf(m), m.Envelope()
	note.QoS, note.publisher, note.isCopy, note.subscriptionID = min(note.QoS, sub.QoS), nil, true, sub.ID
	e.Origin, e.Persistent = note.appendOrigin(nil), note.QoS > 0
	if e.HasTTL {
		p := m.Properties()
		e.TTL = deadlineOf(m) - now
		p.Expiration = strconv.AppendInt(nil, e.TTL, 10)
		e.Properties = p.Append(nil)
	}
	return m.Copy(&e, now)
}
