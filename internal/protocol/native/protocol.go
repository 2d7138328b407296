// Package native speaks Leveret's native protocol, which docs/reference/native-protocol.md
// describes. It turns requests into calls of package session, which decides every
// rule, and their errors into responses.
//
// It does no I/O and has no locks. Package driver owns the socket, and says who may
// touch a connection's state.
package native

import (
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A server is what all connections share.
type server struct {
	broker *broker.Broker
	limits spec.Limits
}

// Protocol returns the native protocol for a broker.
func Protocol(b *broker.Broker) driver.Protocol {
	s := &server{b, b.Limits()}
	return driver.Protocol{Noun: "a native connection", Via: spec.ViaNative, NewCodec: func(conn *driver.Conn) driver.Codec {
		return &connection{Conn: conn, server: s, maxOverhead: s.limits.HandshakeSize}
	}}
}
