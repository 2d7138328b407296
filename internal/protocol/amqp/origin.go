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
		return appendOriginOf(b, ch.id, m)
	}
	return b
}

// appendOriginOf appends nothing if the properties say it all.
func appendOriginOf(b []byte, channel uint16, m message.Message) []byte {
	origin := wire.BasicOrigin{Kind: uint8(m.Kind())}
	if _, ok := m.Origin().In(message.FromAMQP10); ok {
		origin.Sections = string(m.Origin())
	}
	if origin == (wire.BasicOrigin{}) {
		return b
	}
	return wire.AppendMethod(b, channel, new(origin))
}

// expectOrigin keeps an origin for the next publish. A connection has one, not each channel, which bounds their memory.
func (c *connection) expectOrigin(payload []byte) error {
	m, err := wire.Decode(payload)
	if err != nil {
		return err
	}
	origin := m.(*wire.BasicOrigin)
	if message.Kind(origin.Kind) > message.Pull {
		return fault.New(fault.PreconditionFailed, "basic.origin has the kind %d, and it must be 0, 1 or 2", origin.Kind)
	}
	c.origin = origin
	return nil
}

// takeOrigin adds the origin that has come, if any, to a draft. adopt must check it once the body is there.
func (c *connection) takeOrigin(d *session.Draft) {
	if origin := c.origin; origin != nil {
		d.Kind, d.Origin = message.Kind(origin.Kind), message.Origin(origin.Sections)
		c.origin = nil
	}
}

// adopt returns m with an origin that can be trusted.
func (c *connection) adopt(m message.Message) (message.Message, error) {
	if len(m.Origin()) == 0 {
		return m, nil
	}
	origin, err := amqp10.Adopt(m)
	if err != nil {
		return nil, fault.New(fault.PreconditionFailed, "the message's basic.origin is invalid: %v", err)
	}
	if err := c.server.limits.CheckOrigin(len(origin)); err != nil {
		return nil, err
	}
	e := m.Envelope()
	e.Origin = origin
	return m.Copy(&e, 0), nil
}
