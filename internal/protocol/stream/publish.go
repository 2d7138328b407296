package stream

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// This file turns a Publish frame into messages. Sub-batches are unpacked, so a few bytes can
// become many megabytes. A frame is therefore served in turns of a bounded weight, between
// which the driver keeps the connection to the pace of the disk, and an alarm can block it.

const (
	// The weight of some messages is their size, and messageWeight for the memory that each takes beside that.
	messageWeight = 128
	// turnWeight ends a turn. Its last entry may go over.
	turnWeight = 1 << 20
	// freeWeight is how much more than its own size a turn may weigh, before it waits for the broker's memory.
	freeWeight = 32 << 10
	// A frame may weigh as much as batchesPerFrame sub-batches of the largest size, or leastFrameWeight.
	batchesPerFrame, leastFrameWeight = 4, 64 << 20
)

func weigh(messages, size int64) int64 { return messages*messageWeight + size }

// checkSize refuses an entry by the size that it claims. A sub-batch may expand to the size of a frame.
func (s *server) checkSize(e *wire.Entry) error {
	switch {
	case e.Batch && e.Size > s.frameMax():
		return wire.Errorf(wire.FrameTooLarge, "a sub-batch expands to %d bytes, and the limit is %d", e.Size, s.frameMax())
	case !e.Batch:
		return s.checkMessageSize(e.Size)
	}
	return nil
}

func (s *server) checkMessageSize(size int) error {
	if size > s.limits.MessageSize {
		return wire.Errorf(wire.FrameTooLarge, "message size %d is larger than configured max size %d", size, s.limits.MessageSize)
	}
	return nil
}

// publish serves one turn of a frame. Unless that finishes the frame, it is called with the same one again.
func (c *connection) publish(f wire.Frame) (finished bool, err error) {
	frame, err := wire.ParsePublish(f)
	if err == nil && c.served == 0 {
		err = c.checkFrame(frame)
	}
	if err != nil {
		return false, err
	}
	frame.Entries = frame.Entries[c.served:]
	t := c.nextTurn(frame)
	switch p := c.publishers[frame.Publisher]; {
	case p == nil:
		c.refuseAll(t.Publish, errNoPublisher)
	case c.MustWait():
		return false, nil
	default:
		if err := c.serveTurn(p, &t); err != nil {
			return false, err
		}
	}
	if len(t.Entries) == len(frame.Entries) {
		c.served = 0
		return true, nil
	}
	c.served += len(t.Entries)
	return false, nil
}

// checkFrame closes the connection of a frame that weighs too much. To refuse only the entries over the limit would not
// do: a named publisher's later ids would be stored, and those entries, when it sent them again, confirmed as duplicates.
func (c *connection) checkFrame(frame wire.Publish) error {
	messages, size, err := frame.Check()
	if weight, limit := weigh(messages, size), max(leastFrameWeight, batchesPerFrame*int64(c.frameMax)); weight > limit {
		return wire.Errorf(wire.FrameTooLarge, "the %d messages of a Publish frame expand to %d bytes, and the limit is %d", messages, weight, limit)
	}
	return err
}

// A turn is some of a frame's entries. The counts leave out those that are too large to be stored.
type turn struct {
	wire.Publish
	entries, messages, weight int
}

func (c *connection) nextTurn(frame wire.Publish) turn {
	t := turn{Publish: frame}
	for e := new(wire.Entry); t.weight < turnWeight && frame.Next(e); {
		if c.server.checkSize(e) != nil {
			t.weight += messageWeight // for its refusal
			continue
		}
		t.entries, t.messages = t.entries+1, t.messages+e.Count
		t.weight += int(weigh(int64(max(e.Count, 1)), int64(e.Size)))
	}
	t.Entries = t.Entries[:len(t.Entries)-len(frame.Entries)]
	return t
}

func (c *connection) serveTurn(p *publisher, t *turn) error {
	c.posted += t.weight
	if t.weight-len(t.Entries) > freeWeight {
		c.core.Apply() // so that nobody who has the memory waits for this connection's place among the publishers
		done, err := c.Reserve(t.weight)
		if err != nil {
			return err
		}
		defer done()
		defer c.core.Apply()
	}
	publications := c.unpack(t)
	if len(publications) == 0 {
		return nil
	}
	if err := p.core.Publish(publications); err != nil {
		// The publisher ends, so that no later id is stored ahead of these.
		refusal := &wire.PublishError{Publisher: t.Publisher}
		code := c.report(wire.KeyPublish, err)
		for _, refused := range publications {
			refusal.Failures = append(refusal.Failures, wire.Failure{ID: refused.ID, Code: code})
		}
		c.send(refusal)
		c.endPublisher(p)
		c.releaseEnded()
	}
	return nil
}

// unpack makes a turn's messages. It answers the entries that can never be stored, and leaves them out.
func (c *connection) unpack(t *turn) []session.Publication {
	publications, messages := make([]session.Publication, 0, t.entries), make([]message.Message, 0, t.messages)
	var failures []wire.Failure
	entries := t.Publish
	for e := new(wire.Entry); entries.Next(e); {
		more, err := c.server.appendMessages(messages, e)
		if err == nil {
			publications = append(publications, session.Publication{ID: e.ID, Messages: more[len(messages):]})
			messages = more
			continue
		}
		if failures == nil {
			c.report(wire.KeyPublish, err)
		}
		failures = append(failures, wire.Failure{ID: e.ID, Code: codeOf(err)})
	}
	if failures != nil {
		c.send(&wire.PublishError{Publisher: t.Publisher, Failures: failures})
	}
	return publications
}

func (s *server) appendMessages(messages []message.Message, e *wire.Entry) ([]message.Message, error) {
	if err := s.checkSize(e); err != nil {
		return nil, err
	}
	var envelope message.Envelope
	envelope.Encoded, envelope.Persistent, envelope.Properties = true, true, message.NoProperties
	if !e.Batch {
		envelope.FilterValue = e.FilterValue
		return append(messages, message.New(&envelope, len(e.Data)).AppendBody(e.Data, 0)), nil
	}
	if e.FilterValue != nil { // each message would get a copy, which its weight does not count
		return nil, wire.Errorf(wire.PreconditionFailed, "a sub-batch cannot have a filter value")
	}
	rest, err := s.decompressor.Unpack(e)
	if err != nil {
		return nil, err
	}
	for len(rest) > 0 {
		var body []byte
		body, rest, _ = wire.CutMessage(rest)
		if err := s.checkMessageSize(len(body)); err != nil {
			return nil, err
		}
		messages = append(messages, message.New(&envelope, len(body)).AppendBody(body, 0))
	}
	return messages, nil
}

func (c *connection) refuseAll(frame wire.Publish, cause error) {
	refusal := &wire.PublishError{Publisher: frame.Publisher}
	for e := new(wire.Entry); frame.Next(e); {
		refusal.Failures = append(refusal.Failures, wire.Failure{ID: e.ID, Code: codeOf(cause)})
	}
	if refusal.Failures != nil {
		c.send(refusal)
	}
}
