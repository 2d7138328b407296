// Package stream speaks RabbitMQ's stream protocol, which docs/reference/stream-protocol.md
// describes. It turns commands into calls of package session, which decides every rule,
// and their errors into response codes.
//
// It does no I/O and has no locks. Package driver owns the socket, and says who may
// touch a connection's state.
package stream

import (
	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// Config is the protocol's settings.
type Config struct {
	// OwnName makes the product Leveret, and not RabbitMQ.
	OwnName bool
	// Plain and TLS are the addresses that clients of each kind are told to connect to.
	// If one is zero, each client is told the address that it reached.
	Plain, TLS Address
}

// An Address is a host's name or IP address, and a port.
type Address struct {
	Host string
	Port uint16
}

// A server is what all connections share.
type server struct {
	Config
	broker       *broker.Broker
	limits       spec.Limits
	decompressor *wire.Decompressor
}

// Protocol returns the stream protocol for a broker.
func Protocol(b *broker.Broker, config Config) driver.Protocol {
	s := &server{config, b, b.Limits(), wire.NewDecompressor()}
	return driver.Protocol{Noun: "a stream connection", Via: spec.ViaStream, NewCodec: func(conn *driver.Conn) driver.Codec {
		return &connection{Conn: conn, server: s, awaited: wire.KeyPeerProperties, frameMax: s.limits.HandshakeSize}
	}}
}

// properties always give RabbitMQ's version, since clients turn off filters and single active consumers below 3.13.
func (s *server) properties() []wire.Property {
	product := "RabbitMQ"
	if s.OwnName {
		product = "Leveret"
	}
	return []wire.Property{
		{Name: "cluster_name", Value: s.broker.Admin.ClusterName()},
		{Name: "information", Value: "This is Leveret " + version.Number + ", which gives RabbitMQ's version for the sake of clients that check."},
		{Name: "platform", Value: "Leveret " + version.Number},
		{Name: "product", Value: product},
		{Name: "version", Value: version.RabbitMQ},
	}
}

// frameMax has room for the largest message, and is at least RabbitMQ's, which some clients assume.
func (s *server) frameMax() int { return max(1<<20, s.limits.MessageSize+maxCommandSize) }
