package bench

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// An amqp10Publisher is the state of a connection that publishes. A confirm reader does all of its reading.
type amqp10Publisher struct {
	*confirmWindow
	messages [][]byte // for each key; each publish rewrites the stamp
	firstID  uint32   // the delivery's of the first

	// The link's count and the session's transfer id at which the broker takes no more.
	countLimit, frameLimit atomic.Uint32
}

func (c *amqp10Connection) prepare(options publishOptions) error {
	p := &amqp10Publisher{confirmWindow: newConfirmWindow(options), firstID: c.nextID}
	m := &wire.Attach{Name: "publisher", Handle: messageHandle, Source: new(wire.Terminus), Target: new(wire.Terminus)}
	if p.window == 0 {
		m.SettleMode = wire.Settled
	}
	body := randomBody(p.size)
	for _, key := range p.keys {
		address := amqp10.QueueAddress(key)
		if p.exchange != "" {
			address = exchangeAddress(p.exchange) + "/" + amqp10.Escape(key)
		}
		b := amqp10.AppendBool(append(amqp10.Describe(nil, amqp10.SectionHeader), amqp10.CodeList8, 2, 1), p.persistent)
		if len(p.keys) == 1 {
			m.Target.Address = address
		} else { // the anonymous sender
			b = appendTexts(b, "", "", address)
		}
		p.messages = append(p.messages, amqp10.AppendSized(amqp10.Describe(b, amqp10.SectionData), amqp10.CodeBinary8, body))
	}
	credit, err := c.attach(m)
	if err != nil {
		return err
	}
	c.publisher = p
	p.takeFlow(credit)
	go c.publisher.readConfirms(c.readConfirm, c.fail)
	return nil
}

func (p *amqp10Publisher) takeFlow(m *wire.Flow) {
	p.frameLimit.Store(m.NextIncomingID + m.IncomingWindow)
	if m.HasHandle && m.Handle == messageHandle {
		p.countLimit.Store(m.Count + m.Credit)
	}
}

func (c *amqp10Connection) publish(key int, s stamp) error {
	p := c.publisher
	rest, count := p.messages[key], uint32(p.sent)
	s.put(rest[len(rest)-p.size:])
	p.add(s)
	for len(rest) > 0 {
		for int32(p.countLimit.Load()-count) <= 0 || int32(p.frameLimit.Load()-c.nextFrame) <= 0 {
			if err := c.awaitBroker(); err != nil {
				return err
			}
		}
		rest = c.sendFrame(messageHandle, p.window == 0, rest)
	}
	if len(c.unflushed) >= flushSize {
		if err := c.flush(); err != nil {
			return err
		}
	}
	return c.awaitConfirms(p.window - 1)
}

func (c *amqp10Connection) flush() error {
	if err := c.write(); err != nil {
		<-c.publisher.readerDone // the broker's reason says more than a broken pipe does
		return c.publisher.readerErr
	}
	return nil
}

func (c *amqp10Connection) awaitBroker() error {
	if err := c.flush(); err != nil {
		return err
	}
	return c.publisher.awaitProgress()
}

func (c *amqp10Connection) awaitAllConfirms() error {
	if err := c.flush(); err != nil {
		return err
	}
	return c.awaitConfirms(0)
}

// awaitConfirms returns once no more than inFlight messages are unconfirmed.
func (c *amqp10Connection) awaitConfirms(inFlight int) error {
	for c.publisher.window > 0 && c.publisher.exceeds(inFlight) {
		if err := c.awaitBroker(); err != nil {
			return err
		}
	}
	return nil
}

func (c *amqp10Connection) readConfirm() error {
	if err := c.readFrame(); err != nil {
		return err
	}
	switch c.frame.Key {
	case wire.KeyFlow:
		var m wire.Flow
		err := m.Read(&c.frame)
		c.publisher.takeFlow(&m)
		if err == nil && m.IncomingWindow == 0 {
			return errors.New("the broker blocked publishing")
		}
		return err
	case wire.KeyDisposition:
		var m wire.Disposition
		if err := m.Read(&c.frame); err != nil {
			return err
		}
		return c.publisher.takeDisposition(&m)
	}
	return nil
}

func (p *amqp10Publisher) takeDisposition(m *wire.Disposition) error {
	if m.State.Key != wire.Accepted {
		return fmt.Errorf("the broker %s a message; a policy may limit the queue's length", m.State.Key)
	}
	through := p.confirmedThrough.Load()
	first := through + 1 + uint64(m.First-p.firstID-uint32(through))
	last := first + uint64(m.Last-m.First)
	if first == through+1 {
		return p.confirm(last, true)
	}
	for tag := first; tag <= last; tag++ {
		if err := p.confirm(tag, false); err != nil {
			return err
		}
	}
	return nil
}
