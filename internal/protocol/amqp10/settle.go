package amqp10

import (
	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// disposition settles deliveries to the client. That of a sender says nothing new, since the broker settles first.
func (ch *channel) disposition(f *wire.Frame) error {
	var m wire.Disposition
	if err := m.Read(f); err != nil || !m.Receiver {
		return err
	}
	if int32(m.Last-m.First) < 0 {
		return sessionErrorf(wire.InvalidField, "a disposition's last delivery (%d) is before its first (%d)", m.Last, m.First)
	}
	if undecided := m.State.Key == 0 || m.State.Key == wire.Received; undecided && !m.Settled {
		return nil
	}
	tags, outcome := session.TagRange{First: m.First + 1, Last: m.Last + 1}, outcomeOf(&m.State)
	if m.State.Annotations.Missing() {
		ch.core.SettleRange(tags, outcome)
	} else {
		ch.amend(tags, outcome, m.State.Annotations)
	}
	if !m.Settled { // the client settles second
		ch.conn.core.Apply()
		ch.conn.send(ch.number, &wire.Disposition{First: m.First, Last: m.Last, Settled: true,
			State: wire.State{Key: m.State.Key, Failed: m.State.Failed, Undeliverable: m.State.Undeliverable}})
	}
	return nil
}

// outcomeOf takes a delivery that is settled with no outcome for released, which is each source's default.
func outcomeOf(s *wire.State) session.Outcome {
	switch {
	case s.Key == wire.Accepted:
		return session.Ack
	case s.Key == wire.Rejected, s.Undeliverable:
		return session.Reject
	case s.Failed:
		return session.Requeue
	}
	return session.Release
}

func (ch *channel) amend(tags session.TagRange, outcome session.Outcome, annotations amqp10.Value) {
	amendment, room := amqp10.NewAmendment(annotations), ch.conn.server.limits.PropertiesSize()
	if amendment == nil {
		ch.core.SettleRange(tags, outcome)
		return
	}
	ch.core.SettleAmended(tags, outcome, func(m message.Message) message.Message { return amendment.Apply(m, room) })
}
