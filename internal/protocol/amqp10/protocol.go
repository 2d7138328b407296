// Package amqp10 speaks AMQP 1.0 with RabbitMQ's conventions, which docs/reference/amqp10.md describes. It
// turns frames into calls of package session, which decides every rule. What AMQP 1.0 calls a session is a channel here.
//
//	handshake.go, close.go     a connection's beginning and end
//	connection.go, channel.go  frames, and a session's windows
//	link.go, address.go        attaching and detaching
//	target.go, publish.go      links on which the client sends; credit.go says how much it may
//	source.go, deliver.go      links on which it receives; settle.go has its outcomes
//	management.go              the pair of links that carries requests; resources.go serves those
//
// It does no I/O and has no locks. Package driver owns the socket, and says who may touch a connection's
// state. A field that is "shared" is used only under the output's lock. Only Serve changes the shared maps, so it reads them without that.
package amqp10

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A server is what all connections share.
type server struct {
	broker  *broker.Broker
	limits  spec.Limits
	product string
}

// Protocol returns AMQP 1.0 for a broker. Unless ownName is set, its product is RabbitMQ.
func Protocol(b *broker.Broker, ownName bool) driver.Protocol {
	s := &server{b, b.Limits(), "RabbitMQ"}
	if ownName {
		s.product = "Leveret"
	}
	return driver.Protocol{Noun: "an AMQP 1.0 connection", Via: spec.ViaAMQP10, Headers: headers, NewCodec: func(conn *driver.Conn) driver.Codec {
		return &connection{Conn: conn, server: s, peerFrameMax: wire.MinFrameSize}
	}}
}

var headers = []string{wire.HeaderSASL, wire.HeaderAMQP, wire.HeaderTLS}

// properties always give RabbitMQ's version, since its clients refuse one below 4.0.
func (s *server) properties(node string) amqp10.Value {
	return symbolMap(field.Table(nil).
		Append("node", field.String(node)).
		Append("platform", field.String("Leveret "+version.Number)).
		Append("product", field.String(s.product)).
		Append("version", field.String(version.RabbitMQ)))
}

func symbolMap(table field.Table) amqp10.Value {
	return amqp10.Of(amqp10.AppendTable(nil, amqp10.CodeSymbol8, table))
}

// clip returns as much of a client's text as is kept to be shown.
func clip(text string) string {
	return strings.ToValidUTF8(strings.Clone(text[:min(len(text), spec.MaxNameSize)]), "")
}
