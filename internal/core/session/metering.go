package session

import (
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// An intake is the fates of a run of publishes to one exchange on one channel.
type intake struct{ published, routed, returned, dropped int }

func (in *intake) count(m *topology.Posted, mandatory bool) {
	in.published++
	switch {
	case !m.Unrouted():
		in.routed += int(m.Copies)
	case mandatory:
		in.returned++
	default:
		in.dropped++
	}
}

// countPublishes meters a batch that has been applied. The caller holds Connection.mu.
func countPublishes(b *batch) {
	b.publishes[0].channel.conn.registry.arrivals.count(b)
	var in intake
	now := b.Messages[0].Message.Arrival()
	add := func(m *meter.Meter) {
		m.Add(meter.Published, in.published, now)
		m.Add(meter.Routed, in.routed, now)
		m.Add(meter.Returned, in.returned, now)
		m.Add(meter.Dropped, in.dropped, now)
	}
	for i := range b.Messages {
		m, ch := &b.Messages[i], b.publishes[i].channel
		in.count(m, b.publishes[i].options.Mandatory)
		runEnds := i+1 == len(b.Messages) || b.Messages[i+1].Exchange != m.Exchange || b.publishes[i+1].channel != ch
		if runEnds {
			add(&ch.meter)
			m.Exchange.CountIntake(add)
			in = intake{}
		}
	}
}

// countConfirms meters receipts as they are sent. The caller holds Connection.mu.
func (ch *Channel) countConfirms(n int) {
	now := ch.conn.env.Clock.Now()
	ch.meter.Add(meter.Confirmed, n, now)
	ch.conn.env.Intake.Update(func(m *meter.Meter) { m.Add(meter.Confirmed, n, now) })
}
