package mqtt

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// disconnect serves a client's DISCONNECT. Only one with the code for success withdraws the will.
func (c *connection) disconnect(p packet.Packet) error {
	code, properties, err := p.Disconnect(c.version)
	if err != nil {
		return err
	}
	var expiry *uint32
	if property, ok := properties.Get(packet.SessionExpiry); ok {
		if property.Number > 0 && !c.keepsSession {
			return packet.Errorf(packet.ProtocolError, "a client that has connected with a Session Expiry Interval of 0 cannot leave with another")
		}
		expiry = &property.Number
	}
	c.client.Disconnect(code != packet.Success, expiry)
	return driver.ErrClientClosed
}

// Goodbye implements [driver.Codec].
func (c *connection) Goodbye(ending driver.Ending) driver.Farewell {
	cause := ending.Cause
	switch ending.Kind {
	case driver.ClientClosed:
		return driver.Farewell{Then: driver.HalfClose}
	case driver.Silent:
		cause = packet.Errorf(packet.KeepAliveTimeout, "the client has sent nothing for one and a half times its Keep Alive")
	case driver.HungUp, driver.Lost:
		return driver.Farewell{}
	}
	var last []byte
	switch e, _ := errors.AsType[*packet.Error](cause); {
	case e != nil && e.Code == packet.UnsupportedVersion: // in the form that most clients know
		last = packet.AppendConnack(nil, packet.V311, e.Code, false, nil)
	case c.version == 0:
	case !c.accepted:
		last = c.withReason(cause, func(reason packet.Properties) []byte {
			return packet.AppendConnack(nil, c.version, connackCode(cause), false, reason)
		})
	case c.version == packet.V5:
		last = c.withReason(cause, func(reason packet.Properties) []byte { return packet.AppendDisconnect(nil, codeOf(cause), reason) })
	}
	if len(last) <= c.maxOutput {
		c.Append(func(b []byte) []byte { return append(b, last...) })
	}
	return driver.Farewell{Told: cause, Then: driver.HalfClose}
}
