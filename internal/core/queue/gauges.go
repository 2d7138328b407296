package queue

import (
	"reflect"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// idleAfter is how long a queue must go unused to count as idle, in milliseconds.
const idleAfter = 5000

// Gauges are the figures of a queue that only monitors read.
type Gauges struct {
	All, Unacked                   store.Amount
	Persistent                     store.Amount // that survive a restart
	InMemory                       store.Amount
	PagedOut                       store.Amount // transient, and only on disk
	DeadLetters                    store.Amount // that wait for their target
	ReadyInMemory, UnackedInMemory int
	Memory                         int64 // of the queue, with its messages

	// Utilisation is the share of the last few seconds in which no message waited for
	// a consumer to have room. It is 0 with no consumer.
	Utilisation float64
	IdleSince   time.Time // zero if it was used in the last few seconds

	// OldestAge is the time since the oldest ready or unacked message arrived.
	OldestAge time.Duration
	HasOldest bool
	// HeadTimestamp is RabbitMQ's head_message_timestamp: the lower timestamp property of the
	// first ready and the first unacked message, in the highest priority that has one.
	HeadTimestamp    int64
	HasHeadTimestamp bool
}

var queueOverhead = int64(reflect.TypeFor[Queue]().Size() + reflect.TypeFor[store.QueueLog]().Size())

// Gauges looks at each page of the queue. It reads an oldest message from disk if need be, but only once.
func (q *Queue) Gauges(c *clock.Clock) Gauges {
	now := c.Now()
	q.log.Lock()
	defer q.log.Unlock()
	g := Gauges{Memory: queueOverhead + q.meter.Size()}
	for _, lane := range q.log.DelayedLanes() {
		g.count(lane)
	}
	for _, lane := range q.log.Lanes() {
		g.count(lane)
	}
	g.findOldest(q.log.Lanes(), now)
	if q.consumers.count > 0 {
		g.Utilisation = q.utilisation.at(now)
	}
	if last := max(q.lastUse, q.meter.Last()); now-last >= idleAfter {
		g.IdleSince = c.Wall(last)
	}
	return g
}

func (g *Gauges) count(lane *store.Lane) {
	c := lane.Census()
	all, inMemory := c.Ready, c.ReadyInMemory
	all.Add(c.Taken)
	inMemory.Add(c.TakenInMemory)
	g.All.Add(all)
	g.InMemory.Add(inMemory)
	g.Memory += c.Memory
	if lane.ID()&store.Durable != 0 {
		g.Persistent.Add(all)
	} else {
		g.PagedOut.Add(store.Amount{Messages: all.Messages - inMemory.Messages, Bytes: all.Bytes - inMemory.Bytes})
	}
	switch {
	case lane.ID() == deadLetterLane:
		g.DeadLetters.Add(all)
	case lane.ID()&store.Delayed == 0:
		g.Unacked.Add(c.Taken)
		g.ReadyInMemory += c.ReadyInMemory.Messages
		g.UnackedInMemory += c.TakenInMemory.Messages
	}
}

func (g *Gauges) findOldest(lanes []*store.Lane, now int64) {
	var headPriority uint8
	consider := func(s store.Stamps, priority uint8) {
		g.OldestAge, g.HasOldest = max(g.OldestAge, time.Duration(now-s.Arrival)*time.Millisecond), true
		ahead := !g.HasHeadTimestamp || priority > headPriority || priority == headPriority && s.Timestamp < g.HeadTimestamp
		if s.HasTimestamp && ahead {
			g.HeadTimestamp, g.HasHeadTimestamp, headPriority = s.Timestamp, true, priority
		}
	}
	for _, lane := range lanes {
		if s, ok := lane.Oldest(); ok {
			consider(s, priorityOf(lane))
		}
		if s, ok := lane.HeadInMemory(); ok {
			consider(s, priorityOf(lane))
		}
	}
}
