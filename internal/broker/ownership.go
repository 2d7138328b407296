package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/queue"
)

// checkOwner is X2. A parked or unclaimed queue has no owner, so it refuses everyone (X8).
func (q *Queue) checkOwner(c *Connection) error {
	if !q.exclusive {
		return nil
	}
	switch q.owner.Load() {
	case c:
		return nil
	case nil:
		return q.locked("It waits for an owner: declare it, not passively, with the settings it was made with.")
	default:
		return q.locked(lockedElsewhere)
	}
}

const lockedElsewhere = "It could be originally declared on another connection or the exclusive property value does not match that of the original declaration."

func (q *Queue) locked(why string) error {
	return fault.New(fault.ResourceLocked, "cannot obtain exclusive access to locked %s. %s", q.label(), why)
}

// CheckOwner refuses a request that names another connection's exclusive queue.
func (c *Connection) CheckOwner(v *VHost, name string) error {
	if q := v.FindQueue(name); q != nil {
		return q.checkOwner(c)
	}
	return nil
}

// redeclare checks a declare of a queue that exists, and claims one that waits
// for an owner (X8). The caller holds VHost.changes, so of several that race, one wins.
func (c *Connection) redeclare(q *Queue, spec QueueSpec) error {
	if ownerless := q.exclusive && q.owner.Load() == nil; !ownerless {
		if spec.Exclusive != q.exclusive {
			return q.locked(lockedElsewhere)
		}
		return cmp.Or(q.checkOwner(c), q.checkEquivalent(spec, c.lifecycle))
	}
	if err := cmp.Or(sameFlag(q.label, "exclusive", spec.Exclusive, true), q.checkEquivalent(spec, c.lifecycle)); err != nil {
		// AMQP cuts a reason off at 255 bytes, so the queue is named only once.
		return q.locked("Not claimed: " + strings.Replace(fault.Of(err).Reason, " for "+q.label(), "", 1))
	}
	c.own(q)
	q.messages.Unpark()
	q.parked.Store(false)
	return nil
}

// own is X1: the identity is the Connection itself, which no client can name.
func (c *Connection) own(q *Queue) {
	q.owner.Store(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owned == nil {
		c.owned = map[*Queue]struct{}{}
	}
	c.owned[q] = struct{}{}
}

func (q *Queue) disown() {
	if c := q.owner.Swap(nil); c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.owned, q)
	}
}

// releaseQueues is X4. Its consumers have gone by now, so Q1 and Q2 have had their turn.
func (c *Connection) releaseQueues() {
	byVHost := map[*VHost][]*Queue{}
	c.mu.Lock()
	for q := range c.owned {
		byVHost[q.vhost] = append(byVHost[q.vhost], q)
	}
	c.mu.Unlock()
	for v, queues := range byVHost {
		for some := range slices.Chunk(queues, detachAtOnce) {
			if err := v.change(func() error { return v.release(some, &c.fx) }); err != nil && !v.erased.Load() {
				c.broker.logger.Error("could not delete what an exclusive queue kept alive", "vhost", v.name, "error", err)
			}
			c.fx.Run()
		}
	}
}

func (v *VHost) release(queues []*Queue, fx *queue.Effects) error {
	var doomed, lessened []*Queue
	for _, q := range queues {
		switch {
		case q.deleted:
		case q.settings.OwnerExit == Park: // X6
			q.disown()
			q.parked.Store(true)
			if q.messages.Park(fx) {
				lessened = append(lessened, q)
			}
		default: // X5
			doomed = append(doomed, q)
		}
	}
	plan := func() *removal {
		r := v.newRemoval()
		for _, q := range doomed {
			r.takeQueue(q, always)
		}
		return r
	}
	r := plan()
	for _, q := range lessened {
		r.takeIfDrained(q) // now, before anyone can claim it
	}
	err := r.commit(fx)
	if err != nil { // these are not in the catalog, so they can go without what follows
		plan().apply(fx)
	}
	return err
}
