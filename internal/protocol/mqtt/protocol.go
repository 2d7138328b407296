// Package mqtt speaks MQTT 3.1, 3.1.1 and 5. It turns packets into calls of package
// pubsub, which decides every rule, and their errors into reason codes.
//
// It does no I/O and has no locks. Package driver owns the socket, and says who may
// touch a connection's state.
package mqtt

import (
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// Protocol returns MQTT for a broker.
func Protocol(b *broker.Broker) driver.Protocol {
	limits := b.Limits()
	maxPacket := min(limits.MessageSize+limits.FrameSize, packet.MaxSize)
	return driver.Protocol{
		Noun: "an MQTT connection", Via: spec.ViaMQTT, Subprotocols: []string{"mqtt", "mqttv3.1"},
		NewCodec: func(conn *driver.Conn) driver.Codec {
			return &connection{Conn: conn, broker: b, maxInput: limits.HandshakeSize, maxPacket: maxPacket, maxOutput: packet.MaxSize}
		},
	}
}

// Refusal is the protocol's [driver.Refusal].
func Refusal(input []byte, cause error) (reply []byte, need int) {
	if len(input) < packet.VersionSize {
		return nil, packet.VersionSize
	}
	version := packet.PeekVersion(input)
	if version == 0 {
		return nil, 0
	}
	return packet.AppendConnack(nil, version, packet.ServerUnavailable, false, reasonOf(cause)), 0
}
