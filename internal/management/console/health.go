package console

import (
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

const (
	// A queue is behind with more than so many messages, if they take more than so many seconds to go out.
	behindMessages, behindSeconds = 100, 30
	// behindUnacked is higher, since consumers with a large prefetch hold many in good health.
	behindUnacked = 1000
)

// health is what may be wrong with a queue. docs/guides/console.md has the rules in words.
type health struct {
	Dropping, Full, Stuck     bool
	Growing, Piling, Creeping bool // ready messages grow; unacked ones grow; both together grow slowly
	Behind, Unattended        bool
	Misdirected               bool // its dead-letter exchange does not exist
}

// urgency ranks loss above a stall or fast growth, and those above the rest.
func (h health) urgency() int {
	switch {
	case h.Dropping || h.Full:
		return 2
	case h.Stuck || h.Growing || h.Piling:
		return 1
	}
	return 0
}

// healthOfFlow lets pass the small surplus and the few waiting messages of a queue that keeps up.
func healthOfFlow(ready, unacked, consumers int, f flow) health {
	grows := f.Net() > f.In/10
	h := health{
		Growing:    grows && float64(ready) > max(f.Net(), 1),
		Piling:     grows && unacked > behindMessages && f.Out-f.Gone > f.In/10,
		Unattended: ready > 0 && consumers == 0 && f.Out == 0,
	}
	h.Behind = h == health{} &&
		(float64(ready) > max(behindMessages, behindSeconds*f.Out) || float64(unacked) > max(behindUnacked, behindSeconds*f.Gone))
	return h
}

// refuses reports whether a queue that rejects publishes at its limit is there. Within
// a hundredth counts, since a consumer makes a little room all the time.
func refuses(r *spec.Rules, t *topology.Totals) bool {
	near := func(held, limit int64) bool { return limit != spec.Unlimited && held >= limit-limit/100 }
	usualSize := max(t.ReadyBytes/int64(max(t.Ready, 1)), 1)
	return r.Overflow != spec.DropHead && (near(int64(t.Ready+t.Delayed), r.MaxLength) || near(t.ReadyBytes+usualSize-1, r.MaxBytes))
}

// presentHealth is what shows without the queue's history.
func presentHealth(q *topology.Queue, t *topology.Totals) health {
	if q.Rules().Stream { // it keeps its messages by design
		return health{}
	}
	h := healthOfFlow(t.Ready, t.Unacked(), t.Consumers, flowOf(&t.Traffic))
	h.Full = refuses(q.Rules(), t)
	if name, ok := q.DeadLetterExchange(); ok {
		h.Misdirected = q.VHost().FindExchange(name) == nil
	}
	return h
}

// with adds what the history shows, as of some time.
func (h health) with(f finding, now time.Time) health {
	h.Dropping, h.Stuck, h.Creeping = now.Sub(f.lastDrop) < lately, f.stuck, f.creeping
	h.Behind = h.Behind && !h.Stuck
	return h
}

func (s *sample) healthOf(q *topology.Queue) health {
	t := q.Totals()
	return presentHealth(q, &t).with(s.findings[keyOf(q)], s.taken)
}

func (v *visit) needsALook(q *topology.Queue) bool { return v.sample().healthOf(q) != health{} }

func (v *visit) queueRow(q *topology.Queue) *queueRow {
	d := q.Details()
	return &queueRow{d, flowOf(&d.Traffic), v.sample().healthOf(q)}
}

// healthNotes explain the badges that do not explain themselves.
func healthNotes(q *topology.Queue, d *queueRow) (notes []outcome) {
	say := func(applies bool, tone, format string, args ...any) {
		if applies {
			notes = append(notes, outcome{Tone: tone, Text: fmt.Sprintf(format, args...)})
		}
	}
	say(d.Dropping, "bad", "It has dropped messages in the last %s. The causes are under “Dropped since the broker started”.", span(lately))
	say(d.Full, "bad", "It is at its length limit, and refuses new messages. A publisher learns of that only if it uses confirms.")
	say(d.Stuck, "bad", "A consumer seems stuck: a message has gone unacked for over %s. Channels shows who holds unacked messages, "+
		"and closing that connection requeues them. If the work does take that long, raise x-consumer-timeout.", span(stuckAfter(q)))
	say(d.Piling, "bad", "Unacked messages are piling up: %s go out, and %s are acked. "+
		"Give the consumers a prefetch, so that the rest wait here and can go to others.", rate(d.Out), rate(d.Acked))
	say(d.Creeping, "warn", "Its backlog keeps rising: the consumers are a little slower than the publishers.")
	return notes
}
