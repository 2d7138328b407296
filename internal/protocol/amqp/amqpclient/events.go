package amqpclient

import (
	"errors"
	"fmt"
	"hash/maphash"
	"net"
	"slices"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// maxBody is the most that RabbitMQ or Leveret can be set to allow.
const maxBody = 512 << 20

// maxOrigin has room for the largest properties that a Conn takes, and for what links have added to them.
const maxOrigin = 4 * connFrameMax

// An Event is a method, with its message if it is a delivery. It is the receiver's to keep.
type Event struct {
	Method           wire.Method
	Properties, Body []byte
	// Origin is what else a Leveret knows of a delivery, or nil.
	Origin *wire.BasicOrigin
	// Returned stands for the message of a return, so that a long backlog of answers stays small.
	Returned Digest
}

// Size returns how many bytes a delivery takes.
func (e *Event) Size() int {
	size := len(e.Properties) + len(e.Body)
	if e.Origin != nil {
		size += len(e.Origin.Sections)
	}
	return size
}

// A Digest tells messages apart, within this process.
type Digest struct{ Properties, Body uint64 }

var digestSeed = maphash.MakeSeed()

// DigestOf returns what the return of a message would have.
func DigestOf(properties, body []byte) Digest {
	return Digest{maphash.Bytes(digestSeed, properties), maphash.Bytes(digestSeed, body)}
}

// readEvents returns the reason why there are no more.
func (c *Conn) readEvents(events chan<- Event) error {
	for {
		e, err := c.readEvent()
		if err != nil {
			closed, ok := errors.AsType[*CloseError](err)
			if !ok || !closed.OnlyChannel || !c.trying.Swap(false) {
				return err
			}
			e = Event{Method: &wire.ChannelClose{ReplyCode: closed.Code, ReplyText: closed.ReplyText}}
		}
		if e.Method == nil {
			continue
		}
		select {
		case events <- e:
		case <-c.dropped:
			return net.ErrClosed
		}
	}
}

// readEvent returns one with no method for a delivery that is skipped.
func (c *Conn) readEvent() (e Event, err error) {
	e.Method, err = c.transport.readMethod()
	if origin, ok := e.Method.(*wire.BasicOrigin); ok && err == nil {
		e.Origin = origin
		e.Method, err = c.readRestOf(origin)
	}
	switch e.Method.(type) {
	case *wire.BasicDeliver, *wire.BasicGetOk:
		err = c.readContent(&e)
	case *wire.BasicReturn:
		e.Returned, err = c.readDigest()
	}
	return e, err
}

// readRestOf adds an origin's further parts to it, and returns the method that follows them.
func (c *Conn) readRestOf(origin *wire.BasicOrigin) (wire.Method, error) {
	for sections := []byte(origin.Sections); len(sections) <= maxOrigin; {
		m, err := c.transport.readMethod()
		part, ok := m.(*wire.BasicOrigin)
		if !ok || err != nil {
			origin.Sections = string(sections)
			return m, err
		}
		sections = append(sections, part.Sections...)
	}
	return nil, fmt.Errorf("a message's basic.origin takes over %d bytes", maxOrigin)
}

// readContent copies a message out of the transport's buffer.
func (c *Conn) readContent(e *Event) error {
	size, properties, err := c.readHeader()
	switch admit := c.config.Admit; {
	case err != nil:
		return err
	case admit == nil:
		e.Properties = slices.Clone(properties)
	case admit(e.Size() + len(properties) + size):
		both := append(make([]byte, 0, len(properties)+size), properties...)
		e.Properties, e.Body = slices.Clip(both), both[len(both):]
	default:
		e.Method = nil
		return c.readBody(size, func([]byte) {})
	}
	return c.readBody(size, func(part []byte) { e.Body = append(e.Body, part...) })
}

func (c *Conn) readDigest() (d Digest, err error) {
	size, properties, err := c.readHeader()
	if err != nil {
		return d, err
	}
	d.Properties = maphash.Bytes(digestSeed, properties)
	var body maphash.Hash
	body.SetSeed(digestSeed)
	err = c.readBody(size, func(part []byte) { _, _ = body.Write(part) }) // which never fails
	d.Body = body.Sum64()
	return d, err
}

func (c *Conn) readHeader() (bodySize int, properties []byte, err error) {
	size, properties, err := c.transport.ReadHeader()
	if err == nil && size > maxBody {
		err = fmt.Errorf("a message of %d bytes is too large", size)
	}
	return int(size), properties, err
}

func (c *Conn) readBody(size int, take func(part []byte)) error {
	for size > 0 {
		part, err := c.transport.ReadPayload(wire.FrameBody)
		if err != nil {
			return err
		}
		if len(part) > size {
			return errors.New("the broker sent a longer body than its header said")
		}
		take(part)
		size -= len(part)
	}
	return nil
}
