package stream

import (
	"encoding/binary"
	"errors"

	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// Goodbye implements [driver.Codec].
//
// Only a client that breaks the protocol is sent a Close. RabbitMQ's Java client takes one as
// final, and it must connect again after a restart, a failover or the expiry of its token.
func (c *connection) Goodbye(ending driver.Ending) driver.Farewell {
	switch ending.Kind {
	case driver.ClientClosed:
		c.send(&wire.Response{To: wire.KeyClose, Code: wire.OK})
		return driver.Farewell{Then: driver.AwaitHangUp}
	case driver.Refused:
		if broken, ok := errors.AsType[*wire.Error](ending.Cause); ok {
			c.send(&wire.Close{Code: broken.Code, Reason: broken.Reason})
		}
		return driver.Farewell{Told: ending.Cause, Then: driver.HalfClose}
	}
	return driver.Farewell{}
}

// Refusal is the protocol's [driver.Refusal]. It fails the client's first request, with the reason as a property.
func Refusal(input []byte, cause error) (reply []byte, need int) {
	const correlationAt = wire.PrefixSize + 2 + 2
	if len(input) < correlationAt+4 {
		return nil, correlationAt + 4
	}
	return wire.Append(nil, binary.BigEndian.Uint32(input[correlationAt:]), &wire.PropertiesResponse{
		To: wire.KeyPeerProperties, Code: wire.StreamNotAvailable, Properties: []wire.Property{{Name: "information", Value: cause.Error()}},
	}), 0
}
