// Package stomp speaks STOMP 1.0 to 1.2 with RabbitMQ's destinations and headers, as
// docs/reference/stomp.md describes. It turns frames into calls of package session,
// which decides every rule. A connection has one channel, and any error closes it.
//
//	connection.go   the loop over frames, and receipts
//	transaction.go  BEGIN, COMMIT and ABORT
//	send.go         SEND, and reply queues
//	subscribe.go    subscriptions, and ack.go their ACK and NACK
//	destination.go  destinations, and declare.go the queues that they make
//	properties.go   headers as a message's properties, and back
//	output.go       what the broker sends unasked
//
// It does no I/O and has no locks. Package driver owns the socket, and says who may
// touch a connection's state.
package stomp

import (
	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// maxHeaders is low because each header is compared with all before it.
const maxHeaders = 256

// Subprotocols are STOMP's names in a WebSocket handshake. Whichever a client picks, its CONNECT decides the version.
var Subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp"}

// A server is what all connections share.
type server struct {
	limits spec.Limits
	name   string
}

// Protocol returns STOMP for a broker. Unless ownName is set it calls itself RabbitMQ, by which some clients choose their dialect.
func Protocol(b *broker.Broker, ownName bool) driver.Protocol {
	s := &server{b.Limits(), "RabbitMQ/" + version.RabbitMQ}
	if ownName {
		s.name = "Leveret/" + version.Number
	}
	return driver.Protocol{Noun: "a STOMP connection", Via: spec.ViaSTOMP, Subprotocols: Subprotocols, NewCodec: func(conn *driver.Conn) driver.Codec {
		return &connection{Conn: conn, server: s, parser: frame.Parser{MaxHead: s.limits.HandshakeSize, MaxHeaders: maxHeaders}}
	}}
}
