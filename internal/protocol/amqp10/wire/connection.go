package wire

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
)

// An Open begins a connection.
type Open struct {
	Container, Hostname string
	MaxFrameSize        uint32
	ChannelMax          uint16
	IdleTimeout         uint32 // in milliseconds; 0 for none
	Offered, Properties amqp10.Value
}

// A Close ends a connection.
type Close struct{ Error *Error }

// A Begin begins a session.
type Begin struct {
	RemoteChannel                                  uint16
	Answers                                        bool // it has a RemoteChannel
	NextOutgoingID, IncomingWindow, OutgoingWindow uint32
	HandleMax                                      uint32
}

// An End ends a session.
type End struct{ Error *Error }

// Key implements [Performative].
func (*Open) Key() Key { return KeyOpen }

// Key implements [Performative].
func (*Close) Key() Key { return KeyClose }

// Key implements [Performative].
func (*Begin) Key() Key { return KeyBegin }

// Key implements [Performative].
func (*End) Key() Key { return KeyEnd }

func (m *Open) fields(c *coder) {
	c.name("container-id", &m.Container)
	c.text("hostname", amqp10.CodeString8, &m.Hostname)
	c.uintOr("max-frame-size", &m.MaxFrameSize, math.MaxUint32)
	limited := true
	c.maybeUshort("channel-max", &m.ChannelMax, &limited)
	if !limited {
		m.ChannelMax = math.MaxUint16
	}
	c.uintOr("idle-time-out", &m.IdleTimeout, 0)
	c.skip("outgoing-locales")
	c.skip("incoming-locales")
	c.value("offered-capabilities", &m.Offered)
	c.skip("desired-capabilities")
	c.value("properties", &m.Properties)
}

func (m *Begin) fields(c *coder) {
	c.maybeUshort("remote-channel", &m.RemoteChannel, &m.Answers)
	c.uint("next-outgoing-id", &m.NextOutgoingID)
	c.uint("incoming-window", &m.IncomingWindow)
	c.uint("outgoing-window", &m.OutgoingWindow)
	c.uintOr("handle-max", &m.HandleMax, math.MaxUint32)
}

func (m *Close) fields(c *coder) { c.error(&m.Error) }
func (m *End) fields(c *coder)   { c.error(&m.Error) }
