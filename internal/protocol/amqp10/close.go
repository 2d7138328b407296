package amqp10

import (
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// Goodbye implements [driver.Codec].
func (c *connection) Goodbye(ending driver.Ending) driver.Farewell {
	c.locked(c.unfinished.Clear)
	cause := ending.Cause
	switch {
	case ending.Kind == driver.ClientClosed:
		c.send(0, new(wire.Close))
		return driver.Farewell{Then: driver.AwaitHangUp}
	case ending.Kind == driver.Silent:
		cause = wire.Errorf(wire.ResourceLimitExceeded, "no frame received from client within idle timeout threshold")
	case ending.Kind != driver.Refused:
		return driver.Farewell{}
	}
	switch c.stage {
	case opened:
		c.send(0, &wire.Close{Error: told(cause, c.peerFrameMax)})
	case clientOpen:
		c.Append(func(b []byte) []byte { return appendFailedOpen(b, cause) })
	default: // SASL has no room for a reason
		return driver.Farewell{Told: cause, Then: driver.HalfClose}
	}
	if ending.Kind == driver.Silent {
		return driver.Farewell{Told: cause}
	}
	return driver.Farewell{Told: cause, Then: driver.AwaitAnswer, Answer: c.awaitClose}
}

// establishmentFailed tells a client that a close follows the open.
var establishmentFailed = symbolMap(field.Table(nil).Append("amqp:connection-establishment-failed", field.Bool(true)))

func appendFailedOpen(b []byte, cause error) []byte {
	b = wire.Append(b, 0, &wire.Open{Container: "leveret", MaxFrameSize: math.MaxUint32, ChannelMax: math.MaxUint16, Properties: establishmentFailed})
	return wire.Append(b, 0, &wire.Close{Error: told(cause, wire.MinFrameSize)})
}

// awaitClose drops what the client sent before it saw the close.
func (c *connection) awaitClose(input []byte) (driver.Progress, error) {
	var f wire.Frame
	size, err := f.Parse(input, c.server.limits.FrameSize)
	switch {
	case err != nil || size > len(input):
		return driver.Progress{Need: size}, err
	case f.Key == wire.KeyClose:
		return driver.Progress{Used: size}, driver.ErrClientClosed
	}
	return driver.Progress{Used: size}, nil
}

// Refusal returns the [driver.Refusal] of a port that AMQP 1.0 shares with another protocol.
//
// It plays the broker's whole part up to a close, without looking at the credentials. A failed
// sign-in could not say why, and clients would take it for a wrong password, and not try again.
func Refusal(other driver.Refusal) driver.Refusal {
	return func(input []byte, cause error) (reply []byte, need int) {
		switch header := string(input[:min(len(input), wire.HeadSize)]); {
		case !slices.Contains(headers, header):
			return other(input, cause)
		case header != wire.HeaderSASL:
			return []byte(wire.HeaderSASL), 0
		}
		reply = wire.Append([]byte(wire.HeaderSASL), 0, &wire.Mechanisms{Names: wire.Symbols("PLAIN", "EXTERNAL")})
		reply = wire.Append(reply, 0, &wire.Outcome{Code: wire.SignedIn})
		return appendFailedOpen(append(reply, wire.HeaderAMQP...), cause), 0
	}
}
