package amqp

import (
	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// This file is basic.origin, by which a message stays whole on its way from one Leveret to another.

// appendOrigin comes before each delivery. It is small enough to be inlined, so other clients pay no call for it.
func (ch *channel) appendOrigin(b []byte, m message.Message) []byte {
	if ch.conn.wantsOrigins {
		return ch.appendOriginOf(b, m)
	}
	return b
}

// appendOriginOf appends nothing if the properties say it all.
func (ch *channel) appendOriginOf(b []byte, m message.Message) []byte {
	origin := wire.BasicOrigin{Kind: uint8(m.Kind())}
	if _, ok := m.Origin().In(message.FromAMQP10); ok {
		origin.Sections = string(m.Origin())
	}
	if origin == (wire.BasicOrigin{}) {
		return b
	}
	return wire.AppendOrigin(b, ch.id, origin, ch.conn.frameMax)
}

// An arrivingOrigin is for the next publish. A connection has one, not each channel, which bounds their memory.
type arrivingOrigin struct {
	kind     message.Kind
	sections message.Origin
}

func (c *connection) addToOrigin(payload []byte) error {
	m, err := wire.Decode(payload)
	if err != nil {
		return err
	}
	part := m.(*wire.BasicOrigin)
	if message.Kind(part.Kind) > message.Pull {
		return fault.New(fault.PreconditionFailed, "basic.origin has the kind %d, and it must be 0, 1 or 2", part.Kind)
	}
	if c.origin == nil {
		c.origin = &arrivingOrigin{kind: message.Kind(part.Kind)}
	}
	c.origin.sections = append(c.origin.sections, part.Sections...)
	return c.server.limits.CheckOrigin(len(c.origin.sections))
}

// takeOrigin adds the origin that has come, if any, to a draft. adopt must check it once the body is there.
func (c *connection) takeOrigin(d *session.Draft) {
	if c.origin != nil {
		d.Kind, d.Origin = c.origin.kind, c.origin.sections
		c.origin = nil
	}
}

// adopt returns m with an origin that can be trusted.
func adopt(m message.Message) (message.Message, error) {
	if len(m.Origin()) == 0 {
		return m, nil
	}
	origin, err := amqp10.Adopt(m)
	if err != nil {
		return nil, fault.New(fault.PreconditionFailed, "the message's basic.origin is invalid: %v", err)
	}
	e := m.Envelope()
	e.Origin = origin
	return m.Copy(&e, 0), nil
}
