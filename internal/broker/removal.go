package broker

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/catalog"
	"github.com/leveret-mq/leveret/internal/meter"
	"github.com/leveret-mq/leveret/internal/queue"
)

// detachAtOnce is how many bindings or queues go in one hold of the lock that routing needs.
const detachAtOnce = 512

// A removal is a deletion with all that follows from it. It is worked out
// first, then recorded in one transaction, and only then applied (A1). Its
// maker holds VHost.changes throughout.
type removal struct {
	vhost     *VHost
	queues    []*Queue // sealed
	exchanges []*Exchange
	bindings  []*binding

	gone            map[*node]bool
	cut             map[*binding]bool
	lostIn, lostOut map[*node]int
}

func (v *VHost) newRemoval() *removal {
	return &removal{vhost: v, gone: map[*node]bool{}, cut: map[*binding]bool{}, lostIn: map[*node]int{}, lostOut: map[*node]int{}}
}

func always(queue.Stats) bool { return true }

// takeQueue adds a queue if its counts pass the test. The test and the end of
// the queue's service are one step (Q4).
func (r *removal) takeQueue(q *Queue, test func(queue.Stats) bool) (queue.Stats, bool) {
	stats, sealed := q.messages.Seal(test)
	if sealed {
		r.queues = append(r.queues, q)
		r.takeNode(&q.node)
	}
	return stats, sealed
}

func (r *removal) takeExchange(x *Exchange) {
	r.exchanges = append(r.exchanges, x)
	r.takeNode(&x.node)
	for _, b := range x.outgoing {
		r.takeBinding(b)
	}
}

func (r *removal) takeNode(n *node) {
	r.gone[n] = true
	for b := range n.incoming {
		r.takeBinding(b)
	}
}

func (r *removal) takeBinding(b *binding) {
	if !r.cut[b] {
		r.cut[b] = true
		r.bindings = append(r.bindings, b)
		r.lostOut[&b.source.node]++
		r.lostIn[b.to]++
	}
}

// commit adds what follows, and carries it all out or none of it.
func (r *removal) commit(fx *queue.Effects) error {
	r.cascade()
	if err := r.record(); err != nil {
		r.abandon()
		return err
	}
	r.apply(fx)
	return nil
}

func (r *removal) record() error {
	var changes []func(*catalog.Tx)
	for _, b := range r.bindings {
		if b.id != 0 && !r.gone[&b.source.node] && !r.gone[b.to] { // the rest go with their ends
			changes = append(changes, func(tx *catalog.Tx) { tx.RemoveBinding(b.id) })
		}
	}
	for n := range r.gone {
		switch {
		case n.id == 0:
		case n.queue != nil:
			changes = append(changes, func(tx *catalog.Tx) { tx.RemoveQueue(n.id) })
		default:
			changes = append(changes, func(tx *catalog.Tx) { tx.RemoveExchange(n.id) })
		}
	}
	if len(changes) == 0 {
		return nil
	}
	// A dead letter or a client's copy that is still on its way to the disk is safe only in the queue that it left.
	if slices.ContainsFunc(r.queues, func(q *Queue) bool { return q.id != 0 && (q.terms().rules.DeadLetters || q.relayed.Load()) }) {
		if err := r.vhost.broker.store.Sync(); err != nil {
			return err
		}
	}
	return r.vhost.broker.recordRemoval(func(tx *catalog.Tx) {
		for _, change := range changes {
			change(tx)
		}
	})
}

func (r *removal) abandon() {
	for _, q := range r.queues {
		q.messages.Unseal()
	}
}

func (r *removal) apply(fx *queue.Effects) {
	v := r.vhost
	inSteps(v, r.exchanges, func(x *Exchange) { delete(v.exchanges, x.name) })
	inSteps(v, r.queues, func(q *Queue) { delete(v.queues, q.name) })
	inSteps(v, r.bindings, (*binding).detach)
	for _, q := range r.queues {
		q.deleted = true
		q.disown()
		q.stop()
		q.messages.Delete(fx)
		q.messages.Bequeath(&v.departed, fx.Now())
		v.broker.countChurn(meter.QueueDeleted)
	}
}

func inSteps[T any](v *VHost, items []T, change func(T)) {
	for some := range slices.Chunk(items, detachAtOnce) {
		v.publishChange(func() {
			for _, item := range some {
				change(item)
			}
		})
	}
}
