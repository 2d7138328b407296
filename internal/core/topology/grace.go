package topology

import (
	"time"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A grace is the wait of x-auto-delete-after. It starts when the auto-delete
// condition begins to hold, and again each time that it does. The catalog notes
// only that one is running: no client could come back while the broker was
// stopped, so after a restart it starts from the beginning.
//
// The callers of these methods hold VHost.changes, unless it says otherwise.
type grace struct {
	since int64 // in the broker's time
	timer *time.Timer
}

func (e *endpoint) gracePeriod() time.Duration {
	if e.queue != nil {
		return e.queue.terms().Grace
	}
	return e.exchange.terms().Grace
}

func (e *endpoint) graceEnd() int64 { return e.grace.since + e.gracePeriod().Milliseconds() }

func (e *endpoint) graceLeft() time.Duration { return e.vhost.env.Clock.Until(e.graceEnd()) }

func (e *endpoint) startGrace() {
	if e.grace == nil {
		g := new(grace)
		g.timer = time.AfterFunc(time.Hour, func() { e.vhost.env.Background(func(fx *queue.Effects) { e.endGrace(g, fx) }) })
		e.grace = g
	}
	e.renewGrace()
}

// renewGrace starts a running grace again. A declare does, so that the bind that follows finds its object.
func (e *endpoint) renewGrace() {
	if e.grace != nil {
		e.grace.since = e.vhost.env.Clock.Now()
		e.watchGrace()
	}
}

// watchGrace sets the timer of a running grace.
func (e *endpoint) watchGrace() {
	if e.grace != nil {
		e.grace.timer.Reset(e.graceLeft())
	}
}

// stopGrace forgets a running grace, and leaves the catalog as it is.
func (e *endpoint) stopGrace() {
	if e.grace != nil {
		e.grace.timer.Stop()
		e.grace = nil
	}
}

// cancelGrace follows the gain of a binding or a consumer. The catalog must hear of it: a
// restart may undo the gain, and a grace that ran again would then delete the object (A2).
func (e *endpoint) cancelGrace() {
	if e.grace == nil {
		return
	}
	var change catalog.Change
	e.putRow(&change, false)
	if err := e.vhost.env.Storage.CommitUrgently(&change); err != nil {
		e.vhost.env.Logger.Error("could not note that a grace is over", "vhost", e.vhost.name, string(e.kind()), e.name, "error", err)
		if e.vhost.env.Storage.Err() == nil { // only a restart cures a failed disk
			e.grace.timer.Reset(retryDelay) // endGrace then finds that nothing is due, and comes back here
		}
		return
	}
	e.stopGrace()
}

// gainedConsumer is called under no lock.
func (q *Queue) gainedConsumer() {
	if q.autoDelete() == "" || q.terms().Grace == 0 {
		return
	}
	_ = q.vhost.change(func() error { // an erased host has no grace to cancel
		if q.messages.Stats().Consumers > 0 {
			q.cancelGrace()
		}
		return nil
	})
}

// endGrace is called by the timer of g, under no lock.
func (e *endpoint) endGrace(g *grace, fx *queue.Effects) {
	v := e.vhost
	err := v.change(func() error {
		if e.grace != g || v.env.Gate.Stopping() {
			return nil
		}
		r := v.newRemoval()
		stillDue := r.takeAfterGrace(e)
		switch {
		case !stillDue:
			e.cancelGrace()
			return nil
		case r.takes(e):
		case e.exchange != nil && e.heldMessages() > 0: // the last of them to leave starts the grace again
			return nil
		default: // the grace has started again, or a policy has lengthened it
			e.watchGrace()
			return nil
		}
		err := r.commit(fx)
		if err != nil && v.env.Storage.Err() == nil { // only a restart cures a failed disk
			g.timer.Reset(retryDelay)
		}
		return err
	})
	if err != nil && !v.erased.Load() {
		v.env.Logger.Error("could not delete what is due", "vhost", v.name, string(e.kind()), e.name, "error", err)
	}
}

// takeAfterGrace reports whether e's condition holds, and adds e if it has for long enough.
func (r *removal) takeAfterGrace(e *endpoint) (due bool) {
	if x := e.exchange; x != nil {
		due = x.outgoing.count() == 0
		if due && e.graceLeft() <= 0 {
			r.takeUnbound(x)
		}
		return due
	}
	q, when := e.queue, e.queue.autoDelete()
	r.takeQueue(q, events.Rule(when), func(s queue.Stats) bool {
		// The queue may have gained and lost something so lately that vacated has yet to run.
		e.grace.since = max(e.grace.since, s.Deserted)
		if when == spec.Drained {
			e.grace.since = max(e.grace.since, s.Emptied)
		}
		due = isDue(when, s, len(q.incoming))
		return due && e.graceLeft() <= 0
	})
	return due
}
