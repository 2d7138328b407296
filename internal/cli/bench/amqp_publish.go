package bench

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// An amqpPublisher is the state of a connection that publishes.
//
// With a window of one, the publisher reads each confirm itself. With any other,
// a second goroutine, the confirm reader, does all the reading: a broker that blocks
// publishing says so and stops reading, and a publisher that is stuck in a write
// would never find out.
type amqpPublisher struct {
	*confirmWindow
	heads [][]byte // for each key, the method and header frames
	body  []byte   // the body frames; each publish rewrites the stamp
}

// stampAt is after the head of the first body frame.
const stampAt = wire.FrameOverhead - 1

func (c *amqpConnection) hasConfirmReader() bool {
	return c.publisher != nil && c.publisher.window != 1
}

func (c *amqpConnection) prepare(options publishOptions) error {
	p := &amqpPublisher{confirmWindow: newConfirmWindow(options)}
	properties := message.Properties{Flags: message.HasDeliveryMode, DeliveryMode: 1}
	if p.persistent {
		properties.DeliveryMode = message.PersistentMode
	}
	for _, key := range p.keys {
		publish := &wire.BasicPublish{Exchange: p.exchange, RoutingKey: key}
		p.heads = append(p.heads, amqpclient.AppendPublish(nil, publish, properties.Append(nil), p.size))
	}
	p.body = c.transport.AppendBody(nil, randomBody(p.size))
	if p.window > 0 {
		if err := c.call(&wire.ConfirmSelect{}); err != nil {
			return err
		}
	}
	if c.blocked != nil {
		return c.blocked
	}
	c.publisher = p
	if c.hasConfirmReader() {
		go c.readConfirms()
	}
	return nil
}

func (c *amqpConnection) publish(key int, s stamp) error {
	p := c.publisher
	s.put(p.body[stampAt:])
	c.transport.SendFrames(p.heads[key])
	c.transport.SendFrames(p.body)
	p.add(s)
	if c.transport.Unflushed() >= flushSize {
		if err := c.flush(); err != nil {
			return err
		}
	}
	if p.window == 0 {
		return nil
	}
	return c.awaitConfirms(p.window - 1)
}

func (c *amqpConnection) flush() error {
	if err := c.transport.Flush(); err != nil {
		return c.awaitEnd() // the broker's reason says more than a broken pipe does
	}
	return nil
}

func (c *amqpConnection) awaitAllConfirms() error {
	if err := c.flush(); err != nil || c.publisher.window == 0 {
		return err
	}
	return c.awaitConfirms(0)
}

// awaitConfirms returns once no more than inFlight messages are unconfirmed.
func (c *amqpConnection) awaitConfirms(inFlight int) error {
	p := c.publisher
	for p.exceeds(inFlight) {
		if !c.hasConfirmReader() {
			if err := c.readConfirm(); err != nil {
				return err
			}
			continue
		}
		_ = c.transport.Flush() // the confirm reader reports why it failed
		if err := p.awaitProgress(); err != nil {
			return err
		}
	}
	return nil
}

// readConfirms is the confirm reader.
func (c *amqpConnection) readConfirms() {
	p := c.publisher
	defer close(p.readerDone)
	for {
		p.readerErr = c.readConfirm()
		if p.readerErr != nil {
			break
		}
		if c.transport.HasUnreadMethod() {
			continue // one wake-up for all the confirms of a read
		}
		p.noteProgress()
	}
	if !errors.Is(p.readerErr, amqpclient.ErrClosed) {
		c.fail(p.readerErr)
	}
}

func (c *amqpConnection) readConfirm() error {
	payload, err := c.transport.Expect(wire.BasicAckID)
	if err != nil {
		return err
	}
	tag, multiple, err := wire.ParseAck(payload)
	if err != nil {
		return err
	}
	return c.publisher.confirm(tag, multiple)
}
