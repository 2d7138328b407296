package console

import (
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

const (
	// maxExamined bounds the queues whose history one sample reads. More than that take turns.
	maxExamined = 32
	// lately is how long a queue is pointed out after it has dropped a message.
	lately = 5 * time.Minute
	// A backlog creeps if it rose in each of so many steps, and by so many messages in all.
	creepSteps, creepMessages = 4, 10
)

// A finding is what a queue's history showed when it was last read.
type finding struct {
	stuck, creeping bool
	drops           topology.Drops
	lastDrop        time.Time
	due             int // the round in which it may be read again
}

// keyOf tells a queue from an earlier one of its name, and keeps no deleted queue in memory.
func keyOf(q *topology.Queue) history.Key { return q.History().Series().Key() }

// An examination finds, for one sample, what the present figures cannot show.
type examination struct {
	history  *history.Recorder
	now      time.Time
	before   *examination // that of the last sample, until this one is done
	findings map[history.Key]finding

	round, suspects, examined int
}

// examine reads the history only of a queue whose figures give cause to.
func (e *examination) examine(q *topology.Queue, t *topology.Totals, present health) finding {
	drops := q.Drops()
	if t.Messages == 0 && drops == (topology.Drops{}) || q.Rules().Stream {
		return finding{}
	}
	var oldest time.Duration
	if t.Unacked() > 0 {
		oldest = q.Gauges().OldestAge
	}
	mayBeStuck := oldest > stuckAfter(q)
	mayCreep := t.Ready+t.Unacked() > creepMessages && t.Traffic[meter.Published].Total > 0 && !present.Growing && !present.Piling && !present.Unattended

	f := e.before.findings[keyOf(q)]
	f.stuck, f.creeping = f.stuck && mayBeStuck, f.creeping && mayCreep
	if (mayBeStuck || mayCreep || drops != f.drops) && e.takeTurn(&f) {
		f.stuck, f.creeping = mayBeStuck && e.isStuck(q, t, oldest), mayCreep && e.creeps(q, t)
		if drops != f.drops {
			f.drops, f.lastDrop = drops, e.lastDeath(q)
		}
	}
	if f != (finding{}) {
		e.findings[keyOf(q)] = f
	}
	return f
}

func (e *examination) takeTurn(f *finding) bool {
	e.suspects++
	if f.due > e.round || e.examined == maxExamined {
		return false
	}
	e.examined++
	f.due = e.round + 1 + e.before.suspects/maxExamined
	return true
}

// read returns no points if the history cannot be read for now.
func (e *examination) read(q *topology.Queue, age, step time.Duration) []history.Point {
	points, _ := e.history.Query(history.Range{Age: age, Step: step}).Read(q.History())
	return points
}

// stuckAfter is a minute under the default ack timeout. Whoever sets a longer one expects longer work.
func stuckAfter(q *topology.Queue) time.Duration {
	if q.AckTimeout() <= 0 {
		return time.Minute
	}
	return min(max(q.AckTimeout()/30, chartStep), 30*time.Minute).Truncate(chartStep)
}

// isStuck reports whether some message has been unacked for all of stuckAfter. oldest is the age of the queue's oldest message.
func (e *examination) isStuck(q *topology.Queue, t *topology.Totals, oldest time.Duration) bool {
	points := e.read(q, stuckAfter(q), chartStep)
	if points == nil || slices.ContainsFunc(points, func(p history.Point) bool { return p.Unacked == 0 }) {
		return false
	}
	first, second := &points[0], &points[1]
	settled := func(p *history.Point) uint64 { return p.Counts[meter.Acked] + p.Counts[meter.DiedRejected] }
	if settled(first) == settled(&points[len(points)-1]) && t.Traffic[meter.Acked].Rate+t.Traffic[meter.DiedRejected].Rate == 0 {
		return true
	}
	// Others are acked. But if all that waited at the start went out at once, the oldest message has been held since.
	delivered := second.Counts[meter.Delivered] - first.Counts[meter.Delivered]
	inOrder := q.Rules().RetryDelay == 0 && q.Rules().MaxPriority == 0
	return inOrder && oldest > e.now.Sub(first.Time) && uint64(first.Ready) <= delivered
}

// creeps looks at each resolution of the history, so that it finds growth of any pace.
func (e *examination) creeps(q *topology.Queue, t *topology.Totals) bool {
	depth := func(p history.Point) int64 { return p.Ready + p.Unacked }
	// A busy queue's depth swings by up to a second of its traffic.
	least := max(creepMessages, int64(t.Traffic[meter.Published].Rate))
	return slices.ContainsFunc([]time.Duration{chartStep, time.Minute, 10 * time.Minute, time.Hour}, func(step time.Duration) bool {
		points := e.read(q, creepSteps*step, step)
		for i := 1; i < len(points); i++ {
			if depth(points[i]) <= depth(points[i-1]) {
				return false
			}
		}
		return points != nil && depth(points[creepSteps])-depth(points[0]) >= least && int64(t.Ready+t.Unacked()) > depth(points[creepSteps-1])
	})
}

// lastDeath dates a drop, since only a message that has died is dropped. It returns the zero time if none died lately.
func (e *examination) lastDeath(q *topology.Queue) time.Time {
	deaths := func(c meter.Counts) uint64 {
		return c[meter.DiedRejected] + c[meter.DiedExpired] + c[meter.DiedMaxLen] + c[meter.DiedDeliveryLimit]
	}
	var live meter.Counts
	for event, figure := range q.Totals().Traffic { // read after the drops, so that it has the death of each
		live[event] = figure.Total
	}
	points := e.read(q, lately, chartStep)
	if points == nil || deaths(live) > deaths(points[len(points)-1].Counts) {
		return e.now
	}
	for i := len(points) - 1; i > 0; i-- {
		if deaths(points[i].Counts) > deaths(points[i-1].Counts) {
			return points[i].Time
		}
	}
	return time.Time{}
}
