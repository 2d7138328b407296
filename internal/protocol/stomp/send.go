package stomp

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// An arrivingMessage is a SEND whose body is not all there. Its message is nil between frames.
type arrivingMessage struct {
	message     message.Message
	transaction *session.Transaction // or nil
}

// beginSend serves a SEND with as much of its body as input has, and returns how much of that it used.
func (c *connection) beginSend(h *frame.Head, input []byte) (used int, err error) {
	t, err := c.transactionOf(h)
	if err != nil {
		return 0, err
	}
	part, done, err := c.parser.Body(input)
	if err != nil {
		return 0, err
	}
	m, err := c.newMessage(h, max(h.Length, len(part)))
	if err != nil {
		return 0, err
	}
	if done {
		return len(part) + 1, c.publish(m.AppendBody(part, 0), t)
	}
	c.arriving, c.began = arrivingMessage{m, t}, max(h.Length, 1)
	return len(part), c.addToBody(part)
}

func (c *connection) newMessage(h *frame.Head, bodySize int) (message.Message, error) {
	to, err := destinationOf(h)
	if err != nil {
		return nil, err
	}
	p, err := c.scratch.propertiesOf(h)
	if err != nil {
		return nil, err
	}
	if _, temporary := cutPrefix(p.ReplyTo, prefixTempQueue); temporary {
		p.ReplyTo, err = c.replyQueue(p.ReplyTo)
		if err != nil {
			return nil, err
		}
	}
	m, err := c.channel.NewMessage(&session.Draft{Exchange: to.exchange, RoutingKey: to.key, Properties: c.scratch.encode(&p), BodySize: uint64(bodySize)})
	if err == nil && to.kind == toQueue {
		err = c.declareQueue(h, to.key)
	}
	return m, err
}

// continueSend is beginSend for later input.
func (c *connection) continueSend(input []byte) (used int, err error) {
	part, done, err := c.parser.Body(input)
	if err != nil {
		return 0, err
	}
	if !done {
		return len(part), c.addToBody(part)
	}
	a := c.arriving
	if err := c.checkSize(len(a.message.Body()) + len(part)); err != nil {
		return 0, err
	}
	c.arriving = arrivingMessage{}
	m := a.message.AppendBody(part, 0)
	if cap(m) > len(m)+len(m)/8 { // from a guess at its size. Queues count only what is used.
		m = slices.Clone(m)
	}
	return len(part) + 1, c.publish(m, a.transaction)
}

// addToBody is for a part that is not the last.
func (c *connection) addToBody(part []byte) error {
	a := &c.arriving
	before := len(a.message.Body())
	size, remaining := before+len(part), c.parser.Remaining()
	if err := c.checkSize(size); err != nil {
		return err
	}
	if limit := c.server.limits.MessageSize; remaining < 0 {
		remaining = min(size, limit-size)
		if before <= driver.SmallMessage && size > driver.SmallMessage {
			c.began = limit
		}
	}
	a.message = a.message.AppendBody(part, remaining)
	return nil
}

func (c *connection) checkSize(size int) error {
	if limit := c.server.limits.MessageSize; size > limit {
		return fault.New(fault.PreconditionFailed, "message size is larger than configured max size %d", limit)
	}
	return nil
}

func (c *connection) publish(m message.Message, t *session.Transaction) error {
	if t == nil {
		return c.channel.Publish(c.vhost, m, session.PublishOptions{Confirm: c.receipt.wanted, Memo: c.receipt.id})
	}
	// The receipt cannot wait for the commit, since the client may wait for it before it commits.
	return c.answer(t.Hold(func() error { return c.channel.Publish(c.vhost, m, session.PublishOptions{}) }))
}

// replyQueue returns the name of the queue behind a /temp-queue. The first use makes it, and subscribes to it with that as the id.
func (c *connection) replyQueue(id []byte) ([]byte, error) {
	tag := tagWithID + string(id)
	if k := c.channel.Consumer(tag); k != nil {
		return []byte(k.Queue()), nil
	}
	q, err := c.core.In(c.vhost).DeclareQueue(spec.Queue{Exclusive: true, AutoDelete: true})
	if err != nil {
		return nil, err
	}
	return []byte(q.Name), c.channel.Consume(c.vhost, session.ConsumerSpec{Queue: q.Name, Tag: tag, AutoAck: true}, func(string) {})
}
