package stream

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// This file is what the broker sends unasked. Any goroutine may call it.

// DeliverChunk implements [session.ChunkOutput].
func (c *connection) DeliverChunk(k *session.Consumer, chunk stream.Chunk) bool {
	size := wire.DeliverOverhead
	for _, m := range chunk.Messages {
		size += len(m)
	}
	return c.AppendDelivery(size, func(b []byte) []byte {
		if s := c.subscriptions[idOf(k)]; s == nil || s.ended {
			return b
		}
		d := wire.Deliver{
			Version: c.deliverVersion, Subscription: idOf(k), Committed: chunk.Committed,
			Time: chunk.Time, Offset: chunk.First, Count: len(chunk.Messages),
		}
		return wire.AppendDeliver(slices.Grow(b, size), &d, func(b []byte, i int) []byte { return amqp10.AppendMessage(b, chunk.Messages[i]) })
	})
}

// Activate implements [session.ChunkOutput].
func (c *connection) Activate(k *session.Consumer, active bool) {
	c.Append(func(b []byte) []byte {
		s := c.subscriptions[idOf(k)]
		if s == nil || s.ended {
			return b
		}
		c.lastUpdate++
		s.awaited = append(s.awaited, c.lastUpdate)
		return wire.Append(b, c.lastUpdate, &wire.ConsumerUpdate{ID: idOf(k), Active: active})
	})
}

// Cancelled implements [session.Output].
func (c *connection) Cancelled(k *session.Consumer) {
	c.Append(func(b []byte) []byte {
		if s := c.subscriptions[idOf(k)]; s != nil && !s.ended {
			return c.endStream(b, s.stream)
		}
		return b
	})
}

// maxConfirmed is how many publishing ids one frame answers. That keeps it under 64 KiB.
const maxConfirmed = 4096

// Confirm implements [session.Output]. One frame answers a run of receipts of one publisher.
func (c *connection) Confirm(receipts []session.Receipt) {
	c.Append(func(b []byte) []byte {
		for len(receipts) > 0 {
			first, n := &receipts[0], 1
			for n < min(len(receipts), maxConfirmed) && receipts[n].Memo == first.Memo && (receipts[n].Err == nil) == (first.Err == nil) {
				n++
			}
			b, receipts = wire.Append(b, 0, answerTo(receipts[:n])), receipts[n:]
		}
		return b
	})
}

func answerTo(run []session.Receipt) wire.Command {
	publisher := run[0].Memo[0]
	if run[0].Err == nil {
		confirm := &wire.PublishConfirm{Publisher: publisher, IDs: make([]uint64, len(run))}
		for i := range run {
			confirm.IDs[i] = run[i].ID
		}
		return confirm
	}
	refusal := &wire.PublishError{Publisher: publisher, Failures: make([]wire.Failure, len(run))}
	for i := range run {
		refusal.Failures[i] = wire.Failure{ID: run[i].ID, Code: codeOf(run[i].Err)}
	}
	return refusal
}

// Closed implements [session.Output]. Told that their streams are not available, clients set up again what they still may.
func (c *connection) Closed(cause error) {
	c.report(wire.KeySubscribe, cause)
	c.Append(func(b []byte) []byte {
		for _, s := range c.subscriptions {
			if !s.ended {
				b = c.endStream(b, s.stream)
			}
		}
		for _, p := range c.publishers {
			if !p.ended {
				b = c.endStream(b, p.stream)
			}
		}
		return b
	})
	c.releaseEnded()
	c.channel = nil
}

// Deliver implements [session.Output]. Every consumer here is sent chunks instead.
func (*connection) Deliver(*session.Consumer, session.Delivery) bool { return false }

// Return implements [session.Output]. No publish here asks for it.
func (*connection) Return(message.Message, string) {}
