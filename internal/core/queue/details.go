package queue

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
)

// Details are a queue's counts for an operator.
type Details struct {
	Stats
	ReadyBytes         int64
	PushOnly, PullOnly int // of the ready messages
	Traffic            meter.Reading
	Trend              history.Trend
	Damage             error          // why some of its messages cannot be read, or nil
	Duplicates         uint64         // that it has dropped since the start
	Stream             *StreamDetails // nil unless it is one
}

// Details returns the counts at the given time.
func (q *Queue) Details(now int64) Details {
	q.log.Lock()
	defer q.log.Unlock()
	d := Details{Stats: q.stats(), ReadyBytes: q.log.ReadyBytes(), Traffic: q.meter.Read(now), Trend: q.series.Trend(), Damage: q.log.Damage()}
	if q.seen != nil {
		d.Duplicates = q.seen.duplicates
	}
	if q.stream != nil {
		d.Stream = &StreamDetails{q.stream.Stats(), q.stream.Producers()}
	}
	for _, lane := range q.log.Lanes() {
		if kind := kindOf(lane); kind == message.Push {
			d.PushOnly += lane.Ready()
		} else if kind == message.Pull {
			d.PullOnly += lane.Ready()
		}
	}
	return d
}

// Sinks returns those of the consumers, oldest first.
func (q *Queue) Sinks() []Sink {
	q.log.Lock()
	defer q.log.Unlock()
	sinks := make([]Sink, 0, q.consumers.count)
	for c := range q.consumers.all() {
		sinks = append(sinks, c.Sink)
	}
	return sinks
}

// Standby reports whether c waits for the single active consumer to go.
func (q *Queue) Standby(c *Consumer) bool {
	q.log.Lock()
	defer q.log.Unlock()
	return q.standsBy(c)
}

// AddTrafficTo adds a deleted queue's counts to a meter that outlives it.
func (q *Queue) AddTrafficTo(total *meter.Shared, now int64) {
	q.log.Lock()
	defer q.log.Unlock()
	total.Update(func(m *meter.Meter) { m.Absorb(q.meter, now) })
}

// ensureMeter returns the meter. A queue that was never used has none, and stays small.
func (q *Queue) ensureMeter() *meter.Meter {
	if q.meter == nil {
		q.meter = new(meter.Meter)
	}
	return q.meter
}

func (q *Queue) count(e meter.Event, n int) { q.ensureMeter().Add(e, n, q.fx.Now()) }

// Count adds a delivery to a meter, as `manual` if it awaits an ack.
func (d *Delivery) Count(m *meter.Meter, manual meter.Event, autoAck bool, now int64) {
	switch {
	case !autoAck:
		m.Add(manual, 1, now)
	case manual == meter.Pulled:
		m.Add(meter.PulledAutoAck, 1, now)
	default:
		m.Add(meter.DeliveredAutoAck, 1, now)
	}
	if d.Redelivered {
		m.Add(meter.Redelivered, 1, now)
	}
}

func (q *Queue) countDeath(reason Reason) {
	switch reason {
	case Rejected:
		q.count(meter.DiedRejected, 1)
	case Expired:
		q.count(meter.DiedExpired, 1)
	case MaxLen:
		q.count(meter.DiedMaxLen, 1)
	case DeliveryLimit:
		q.count(meter.DiedDeliveryLimit, 1)
	}
}

// Damage returns why some of the queue's messages cannot be read, or nil.
func (q *Queue) Damage() error {
	q.log.Lock()
	defer q.log.Unlock()
	return q.log.Damage()
}
