// Package meter counts events and knows their recent rates, with no ticker: a
// meter catches up with the clock when it is next touched. It has no locks but
// that of a [Shared], which is taken after any other.
package meter

import (
	"reflect"
	"sync"
)

// An Event is something that is counted.
type Event uint8

// What happens to messages. The values are stored in the history.
const (
	Published Event = iota // taken by a queue, or sent by a channel or to an exchange
	Routed                 // a copy that a queue took, counted where it was published
	Confirmed
	Returned
	Dropped // unroutable, and not returned
	Delivered
	DeliveredAutoAck
	Pulled
	PulledAutoAck
	PulledEmpty
	Redelivered
	Acked
	DiedRejected
	DiedExpired
	DiedMaxLen
	DiedDeliveryLimit
	events
)

// What happens to objects. A meter counts either these or the above.
const (
	ConnectionOpened Event = iota
	ConnectionClosed
	ChannelOpened
	ChannelClosed
	QueueDeclared
	QueueCreated
	QueueDeleted
)

// A rate covers the last two windows that have ended. That is always 5 seconds, RabbitMQ's
// interval, so a burst every 5 seconds gives a steady rate wherever in a window it falls.
const (
	window      = 2500 // milliseconds
	rateWindows = 2
)

// Counts are a number for each Event.
type Counts [events]uint64

// A counter is a meter's figures for one event.
type counter struct {
	total uint64
	// The low bits of the total, which are enough for the difference over a few
	// seconds: at the start of the present window, and of those before it.
	marks [rateWindows + 1]uint32
	event Event
}

// A Meter counts each event. Its zero value is ready. Times are the broker's, in milliseconds.
type Meter struct {
	counters []counter // only of events that have happened, since each queue and channel has a meter and sees few
	start    int64     // of the present window; a multiple of its length
	last     int64     // when it last counted
}

// Add counts n events.
func (m *Meter) Add(e Event, n int, now int64) {
	if now >= m.start+window {
		m.roll(now)
	}
	if n != 0 {
		m.counter(e).total += uint64(n)
	}
	m.last = now
}

func (m *Meter) counter(e Event) *counter {
	for i := range m.counters {
		if m.counters[i].event == e {
			return &m.counters[i]
		}
	}
	m.counters = append(m.counters, counter{event: e})
	return &m.counters[len(m.counters)-1]
}

// Size returns the memory that m takes. m may be nil.
func (m *Meter) Size() int64 {
	if m == nil {
		return 0
	}
	return int64(reflect.TypeFor[Meter]().Size()) + int64(cap(m.counters))*int64(reflect.TypeFor[counter]().Size())
}

// roll moves on to the window that now is in.
func (m *Meter) roll(now int64) {
	start := now - now%window
	if start <= m.start {
		return
	}
	passed := int(min((start-m.start)/window, rateWindows+1))
	for i := range m.counters {
		c := &m.counters[i]
		copy(c.marks[passed:], c.marks[:])
		for k := range passed {
			c.marks[k] = uint32(c.total)
		}
	}
	m.start = start
}

// Absorb adds all that another meter has counted. other may be nil.
func (m *Meter) Absorb(other *Meter, now int64) {
	if other == nil {
		return
	}
	m.roll(now)
	other.roll(now)
	for _, from := range other.counters {
		c := m.counter(from.event)
		c.total += from.total
		for i, mark := range from.marks {
			c.marks[i] += mark
		}
	}
}

// Totals returns the counts since the broker started. m may be nil.
func (m *Meter) Totals() (totals Counts) {
	if m == nil {
		return totals
	}
	for _, c := range m.counters {
		totals[c.event] = c.total
	}
	return totals
}

// Last returns when m last counted, or 0. m may be nil.
func (m *Meter) Last() int64 {
	if m == nil {
		return 0
	}
	return m.last
}

// A Figure is a count since the broker started, and its recent rate per second.
type Figure struct {
	Total uint64
	Rate  float64
}

// A Reading is a meter's figures, indexed by Event.
type Reading [events]Figure

// Read returns the figures. m may be nil.
func (m *Meter) Read(now int64) (r Reading) {
	if m == nil {
		return r
	}
	m.roll(now)
	const seconds = rateWindows * window / 1000.0
	for _, c := range m.counters {
		r[c.event] = Figure{c.total, float64(c.marks[0]-c.marks[rateWindows]) / seconds}
	}
	return r
}

// Add adds another reading to r.
func (r *Reading) Add(other *Reading) {
	for e := range events {
		r[e].Total += other[e].Total
		r[e].Rate += other[e].Rate
	}
}

// A Shared is a meter that is safe for concurrent use, and small until it is used.
type Shared struct {
	mu    sync.Mutex
	meter *Meter
}

// Update runs f with the meter locked.
func (s *Shared) Update(f func(*Meter)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.meter == nil {
		s.meter = new(Meter)
	}
	f(s.meter)
}

// Read returns the figures.
func (s *Shared) Read(now int64) Reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meter.Read(now)
}
