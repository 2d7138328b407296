package topology

import (
	"time"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file says when a queue or an exchange deletes itself.
//
// An auto-delete exchange goes with its last outgoing binding (E1). An auto-delete
// queue goes when isDue says so. The method cascade tests that when the queue loses a
// binding, and the method vacated when it loses its last consumer or message (Q3).
// With x-auto-delete-after, a grace comes first: see grace.go. The numbers of the
// rules are those of docs/reference/lifecycle.md.

// isDue reports whether a queue with these counts meets its condition.
func isDue(when spec.AutoDelete, s queue.Stats, bindings int) bool {
	switch when {
	case spec.Unused: // Q1
		return s.Consumers == 0
	case spec.Drained: // Q2
		return s.Consumers == 0 && s.Messages == 0 && bindings == 0
	}
	return false
}

// vacated follows the loss of a queue's last consumer or, if it has none, of its last message.
func (q *Queue) vacated(lostConsumer bool, fx *queue.Effects) {
	if !lostConsumer && q.autoDelete() != spec.Drained {
		return // nothing can be due, so a pull need not wait for changes to the topology
	}
	if lostConsumer && q.vhost.env.Gate.Stopping() {
		q.inUseAtStop.Store(true) // A2: this does not start the wait of x-expires
	}
	q.deleteWhatIsDue(fx, func(r *removal) {
		// A takeover in the meantime makes the queue as good as new, and a new queue stays.
		s := q.messages.Stats()
		hasLostSomething := s.Deserted != 0 || s.Emptied != 0
		if q.autoDelete() != "" && hasLostSomething {
			r.takeIfDue(q)
		}
		if lostConsumer {
			q.watchExpiry()
		}
	})
}

// cascade adds what the loss of each binding deletes, and so on.
func (r *removal) cascade() {
	for i := 0; i < len(r.bindings); i++ { //nolint:intrange // the list grows
		x, to := r.bindings[i].source, r.bindings[i].to
		// An exchange that never had a binding does not get here (E2).
		spared := r.atStart && x.declared.Durable // A2
		if x.declared.AutoDelete && !spared && !r.takes(&x.endpoint) && r.lostOut[x] == x.outgoing.count() {
			r.takeUnboundOrGrace(x)
		}
		if to.queue != nil && !r.takes(to) {
			r.takeIfDrained(to.queue)
		}
	}
}

func (r *removal) takeIfDrained(q *Queue) {
	if q.autoDelete() == spec.Drained && r.bindingsLeft(q) == 0 {
		r.takeIfDue(q)
	}
}

// takeIfDue adds a queue whose condition holds, or starts its grace.
func (r *removal) takeIfDue(q *Queue) {
	when, bindings := q.autoDelete(), r.bindingsLeft(q)
	due := func(s queue.Stats) bool { return isDue(when, s, bindings) }
	if q.terms().Grace == 0 {
		r.takeQueue(q, events.Rule(when), due)
	} else if due(q.messages.Stats()) {
		r.graced = append(r.graced, &q.endpoint)
	}
}

// takeUnboundOrGrace adds an auto-delete exchange that has no bindings left, or starts
// its grace. If delayed messages still wait at it, it gets a grace even of zero length:
// that is how the catalog remembers, across a restart, that it has lost a binding.
func (r *removal) takeUnboundOrGrace(x *Exchange) {
	if x.terms().Grace == 0 {
		r.takeUnbound(x)
	}
	if !r.takes(&x.endpoint) {
		r.graced = append(r.graced, &x.endpoint)
	}
}

// takeUnbound adds such an exchange, unless delayed messages wait at it.
func (r *removal) takeUnbound(x *Exchange) {
	r.takeExchange(x, events.ByUnbound, func(delayed queue.Stats) bool { return delayed.Messages == 0 })
}

// lostLastMessage deletes an auto-delete exchange that only its delayed messages kept.
func (x *Exchange) lostLastMessage(fx *queue.Effects) {
	x.delayed.deleteWhatIsDue(fx, func(r *removal) {
		if x.grace != nil && x.outgoing.count() == 0 {
			r.takeUnboundOrGrace(x)
		}
	})
}

// retryDelay is the pause before an automatic deletion that failed is tried again.
const retryDelay = time.Second

// deleteWhatIsDue deletes what `take` finds due, unless the broker is stopping (A2).
func (q *Queue) deleteWhatIsDue(fx *queue.Effects, take func(*removal)) {
	v := q.vhost
	err := v.change(func() error {
		if q.deleted.Load() || v.env.Gate.Stopping() {
			return nil
		}
		r := v.newRemoval()
		take(r)
		err := r.commit(fx)
		if err != nil {
			q.retryDeletion(take)
		}
		return err
	})
	if err != nil && !v.erased.Load() {
		v.env.Logger.Error("could not delete a queue that is due", "vhost", v.name, "queue", q.name, "error", err)
	}
}

// retryDeletion sets a timer, since nothing else may ever happen to a queue that
// is due. The caller holds VHost.changes.
func (q *Queue) retryDeletion(take func(*removal)) {
	env := q.vhost.env
	if q.retryingDelete || env.Storage.Err() != nil { // only a restart cures a failed disk
		return
	}
	q.retryingDelete = true
	again := func(r *removal) {
		q.retryingDelete = false
		take(r)
	}
	time.AfterFunc(retryDelay, func() { env.Background(func(fx *queue.Effects) { q.deleteWhatIsDue(fx, again) }) })
}
