package topology

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// detachAtOnce is how many bindings or queues go in one hold of the lock that routing needs.
const detachAtOnce = 512

// A removal is a deletion with all that follows from it. Its maker holds
// VHost.changes through its three steps, which together are A1:
//
//  1. Take. Each queue is sealed as it is taken, so it accepts nothing more.
//  2. Record it all in one commit. If that fails, the queues are unsealed.
//  3. Apply it to the maps, which cannot fail.
type removal struct {
	vhost     *VHost
	queues    []*Queue
	delayed   []*Queue // the hidden queues of exchanges
	exchanges []*Exchange
	bindings  []*binding
	graced    []*endpoint // that would go, but for x-auto-delete-after or their delayed messages
	atStart   bool        // it follows from a restart

	why     map[*endpoint]events.Rule // for each that is taken
	cut     map[*binding]bool
	lostIn  map[*endpoint]int // how many of its bindings are cut
	lostOut map[*Exchange]int
}

func (v *VHost) newRemoval() *removal {
	return &removal{vhost: v, why: map[*endpoint]events.Rule{}, cut: map[*binding]bool{}, lostIn: map[*endpoint]int{}, lostOut: map[*Exchange]int{}}
}

func (r *removal) takes(e *endpoint) bool { return r.why[e] != "" }

func (r *removal) bindingsLeft(q *Queue) int { return len(q.incoming) - r.lostIn[&q.endpoint] }

func always(queue.Stats) bool { return true }

// takeQueue adds a queue if its counts pass the test. The test and the end of
// the queue's service are one step (Q4).
func (r *removal) takeQueue(q *Queue, why events.Rule, test func(queue.Stats) bool) (taken bool) {
	_, taken = q.messages.Seal(test)
	if taken {
		r.queues = append(r.queues, q)
		r.takeEndpoint(&q.endpoint, why)
	}
	return taken
}

// takeExchange adds an exchange, unless it delays messages and their counts fail the test.
func (r *removal) takeExchange(x *Exchange, why events.Rule, test func(delayed queue.Stats) bool) (taken bool) {
	if !r.takeDelayed(x, test) {
		return false
	}
	r.exchanges = append(r.exchanges, x)
	r.takeEndpoint(&x.endpoint, why)
	for b := range x.outgoing.all {
		r.takeBinding(b)
	}
	return true
}

func (r *removal) takeDelayed(x *Exchange, test func(queue.Stats) bool) (taken bool) {
	if x.delayed == nil {
		return true
	}
	_, taken = x.delayed.messages.Seal(test)
	if taken {
		r.delayed = append(r.delayed, x.delayed)
	}
	return taken
}

func (r *removal) takeEndpoint(e *endpoint, why events.Rule) {
	r.why[e] = why
	for _, b := range e.incoming {
		r.takeBinding(b)
	}
}

func (r *removal) takeBinding(b *binding) {
	if !r.cut[b] {
		r.cut[b] = true
		r.bindings = append(r.bindings, b)
		r.lostOut[b.source]++
		r.lostIn[b.to]++
	}
}

// commit adds what follows from what was taken, and carries out all of it or none.
func (r *removal) commit(fx *queue.Effects) error {
	r.cascade()
	r.graced = slices.DeleteFunc(r.graced, r.takes)
	if err := r.record(); err != nil {
		r.abandon()
		return err
	}
	r.apply(fx)
	return nil
}

func (r *removal) record() error {
	storage, change := r.vhost.env.Storage, r.change()
	if change.Empty() {
		return nil
	}
	// A copy that is still on its way to the disk is safe only in the queue that it
	// left. So that queue must not be gone from the catalog before the copy is synced.
	mayHaveSentCopies := func(q *Queue) bool { return q.Stored() && (q.Rules().DeadLetters || q.relayed.Load()) }
	if len(r.delayed) > 0 || slices.ContainsFunc(r.queues, mayHaveSentCopies) {
		if err := storage.Sync(); err != nil {
			return err
		}
	}
	return storage.CommitUrgently(change)
}

func (r *removal) change() *catalog.Change {
	change := new(catalog.Change)
	for _, b := range r.bindings {
		if goesWithAnEnd := r.takes(&b.source.endpoint) || r.takes(b.to); b.id != 0 && !goesWithAnEnd {
			change.RemoveBinding(b.id)
		}
	}
	for _, q := range r.queues {
		if q.id != 0 {
			change.RemoveQueue(q.id)
		}
	}
	for _, x := range r.exchanges {
		if x.id != 0 {
			change.RemoveExchange(x.id)
		}
	}
	for _, e := range r.graced {
		if e.grace == nil {
			e.putRow(change, true)
		}
	}
	return change
}

func (r *removal) abandon() {
	for _, q := range slices.Concat(r.queues, r.delayed) {
		q.messages.Unseal()
	}
}

func (r *removal) apply(fx *queue.Effects) {
	v := r.vhost
	// The events come first, so that whoever finds one of these gone is told why.
	for _, q := range r.queues {
		v.logEvent(&q.endpoint, events.Deleted, r.why[&q.endpoint], fx)
	}
	for _, x := range r.exchanges {
		v.logEvent(&x.endpoint, events.Deleted, r.why[&x.endpoint], fx)
		x.stopGrace()
		x.noteBound(false)
		x.intake.end()
	}
	r.announce(fx)
	for _, e := range r.graced {
		e.startGrace()
	}
	detach(v, r.exchanges, func(x *Exchange) { delete(v.exchanges, x.name) })
	detach(v, r.queues, func(q *Queue) { delete(v.queues, q.name) })
	detach(v, r.bindings, func(b *binding) {
		b.detachFromDestination()
		if !r.takes(&b.source.endpoint) { // or its table goes whole
			b.detachFromSource()
		}
	})
	for e := range r.why {
		e.tellFederation()
	}
	for _, q := range r.delayed {
		q.destroy(fx)
	}
	for _, q := range r.queues {
		q.setOwner(nil)
		q.destroy(fx)
		v.env.CountChurn(meter.QueueDeleted)
		if tell := v.env.OnQueueDeleted; tell != nil {
			tell(v, q.name)
		}
	}
}

// destroy drops the messages and consumers of a sealed queue that routing no longer finds.
func (q *Queue) destroy(fx *queue.Effects) {
	q.deleted.Store(true)
	q.stopTimers()
	q.messages.Delete(fx)
	q.messages.AddTrafficTo(&q.vhost.departed, fx.Now())
}

// detach changes what routing reads in steps, so that publishers get their turn between them.
func detach[T any](v *VHost, items []T, remove func(T)) {
	for some := range slices.Chunk(items, detachAtOnce) {
		v.showToRouting(func() {
			for _, item := range some {
				remove(item)
			}
		})
	}
}
