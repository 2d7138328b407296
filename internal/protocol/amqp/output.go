package amqp

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// appendContent adds a message's header and body, cut to this connection's frames.
func (ch *channel) appendContent(b []byte, head message.Message, body []byte) []byte {
	c := ch.conn
	b = wire.AppendHeader(b, ch.id, len(body), head.RawProperties())
	for len(body) > 0 {
		n := min(len(body), c.frameMax-wire.FrameOverhead)
		b = append(c.AppendBody(wire.AppendFrameHead(b, wire.FrameBody, ch.id, n), body[:n]), wire.FrameEnd)
		body = body[n:]
	}
	return b
}

// Deliver implements [session.Output].
func (ch *channel) Deliver(k *session.Consumer, d session.Delivery) bool {
	return ch.conn.AppendDelivery(d.Size(), func(b []byte) []byte {
		head := d.Head()
		b = wire.AppendDeliver(ch.appendOrigin(b, head), ch.id, k.Tag(), d.Tag, d.Redelivered, head.Exchange(), head.RoutingKey())
		return ch.appendContent(b, head, d.Body())
	})
}

// DeliverRun implements [session.RunOutput].
func (ch *channel) DeliverRun(k *session.Consumer, run session.Run) bool {
	return ch.conn.AppendDelivery(run.Size(), func(b []byte) []byte {
		for i, m := range run.Messages {
			b = wire.AppendDeliver(ch.appendOrigin(b, m), ch.id, k.Tag(), run.FirstTag+uint64(i), false, m.Exchange(), m.RoutingKey())
			b = ch.appendContent(b, m, m.Body())
		}
		return b
	})
}

// Cancelled implements [session.Output].
func (ch *channel) Cancelled(k *session.Consumer) {
	if ch.conn.wantsCancels {
		ch.send(&wire.BasicCancel{ConsumerTag: k.Tag(), NoWait: true})
	}
}

// Return implements [session.Output].
func (ch *channel) Return(m message.Message, why string) {
	text := wire.NoRoute.String()
	if why != "" {
		text += " - " + why
	}
	method := &wire.BasicReturn{ReplyCode: uint16(wire.NoRoute), ReplyText: text, Exchange: string(m.Exchange()), RoutingKey: string(m.RoutingKey())}
	ch.conn.Append(func(b []byte) []byte { return ch.appendContent(wire.AppendMethod(b, ch.id, method), m, m.Body()) })
}

// Confirm implements [session.Output]. Receipts come in order, so one frame answers a run of them.
func (ch *channel) Confirm(receipts []session.Receipt) {
	acked := func(i int) bool { return receipts[i].Err == nil || errors.Is(receipts[i].Err, session.ErrUnroutable) }
	ch.conn.Append(func(b []byte) []byte {
		for start, i := 0, 0; i < len(receipts); i++ {
			if i+1 == len(receipts) || acked(i+1) != acked(i) {
				b = wire.AppendConfirm(b, ch.id, receipts[i].ID, i > start, acked(i))
				start = i + 1
			}
		}
		return b
	})
}

// Closed implements [session.Output].
func (ch *channel) Closed(cause error) { ch.send(ch.refuse(cause, 0)) }
