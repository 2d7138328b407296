// Package amqp speaks AMQP 0-9-1 as RabbitMQ does. It turns frames into calls of
// package session, which decides every rule, and their errors into reply codes.
//
// It does no I/O and has no locks. Package driver owns the socket, and says who may
// touch a connection's state.
package amqp

import (
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A server is what all connections share.
type server struct {
	broker     *broker.Broker
	limits     spec.Limits
	properties field.Table
}

// Protocol returns AMQP 0-9-1 for a broker. Unless ownName is set, its product and
// version are RabbitMQ's: Celery and PerfTest change their behaviour on those two.
func Protocol(b *broker.Broker, ownName bool) driver.Protocol {
	s := &server{b, b.Limits(), serverProperties(ownName)}
	return driver.Protocol{Noun: "an AMQP connection", Via: spec.ViaAMQP, NewCodec: func(conn *driver.Conn) driver.Codec {
		return &connection{Conn: conn, server: s, frameMax: s.limits.HandshakeSize}
	}}
}

func serverProperties(ownName bool) field.Table {
	var capabilities field.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", capCancelNotify, capBlocked,
		"consumer_priorities", capAuthFailureClose, "per_consumer_qos", "direct_reply_to", capUncountedRequeue, wire.CapabilityOrigins,
	} {
		capabilities = capabilities.Append(name, field.Bool(true))
	}
	product, release := "RabbitMQ", version.RabbitMQ
	information := "This is Leveret " + version.Number + ", which answers as RabbitMQ for the sake of clients that check."
	if ownName {
		product, release, information = "Leveret", version.Number, "This is Leveret "+version.Number+"."
	}
	return field.Table(nil).
		Append("capabilities", field.Nested(capabilities)).
		Append("information", field.String(information)).
		Append("platform", field.String("Leveret "+version.Number)).
		Append("product", field.String(product)).
		Append("version", field.String(release))
}

// The capabilities that a client must announce to be sent something.
const (
	capCancelNotify     = "consumer_cancel_notify"
	capBlocked          = "connection.blocked"
	capAuthFailureClose = "authentication_failure_close"
)

// capUncountedRequeue is Leveret's own, for a client that only passes messages on.
// Nothing that such a client gives back counts as a failed delivery.
const capUncountedRequeue = "uncounted_requeue"
