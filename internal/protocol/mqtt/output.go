package mqtt

import (
	"errors"
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// An output is the state of a connection's [pubsub.Output], whose calls never overlap.
type output struct {
	maxAliases int
	aliases    []string // the first topics that the client was sent, by alias less one
	failed     bool     // the connection is closing for a publish, and no later one may be acknowledged

	// Used again for each message.
	topic      []byte
	properties packet.Properties
}

// maxKeptProperties keeps an idle connection from holding the room of one message with many.
const maxKeptProperties = 1 << 10

// Send implements [pubsub.Output].
func (c *connection) Send(d *pubsub.Delivery) pubsub.Sent {
	o := &c.out
	o.topic = appendTopic(o.topic[:0], d.Message.RoutingKey())
	m := packet.Publish{Topic: o.topic, QoS: d.Note.QoS, Retain: d.Note.Retain, Dup: d.Again, PacketID: d.PacketID, Payload: d.Message.Body()}
	newAlias := false
	if c.version == packet.V5 {
		m.Properties = appendProperties(o.properties[:0], d)
		newAlias = c.useAlias(&m)
		if cap(m.Properties) <= maxKeptProperties {
			o.properties = m.Properties
		}
	}
	size := packet.SizeWith(m.BodySize(c.version))
	if size > c.maxOutput {
		return pubsub.TooLarge
	}
	written := c.AppendDelivery(size, func(b []byte) []byte { return c.AppendBody(m.AppendHead(b, c.version), m.Payload) })
	if !written {
		return pubsub.NoRoom
	}
	if newAlias {
		o.aliases = append(o.aliases, string(m.Topic))
	}
	return pubsub.Written
}

func appendProperties(all packet.Properties, d *pubsub.Delivery) packet.Properties {
	if d.Note.HasProperties {
		all = append(all, d.Note.Properties...)
	} else {
		all = appendConverted(all, d.Message)
	}
	if d.Expires {
		all = all.Append(packet.Property{ID: packet.MessageExpiry, Number: uint32(min((d.TTL+999)/1000, math.MaxUint32))})
	}
	for _, id := range d.SubscriptionIDs {
		all = all.Append(packet.Property{ID: packet.SubscriptionID, Number: id})
	}
	return all
}

// useAlias gives a message its topic's alias, if there is or can be one, and reports whether that is new.
func (c *connection) useAlias(m *packet.Publish) (isNew bool) {
	o := &c.out
	if o.maxAliases == 0 {
		return false
	}
	aliased := *m
	i := slices.IndexFunc(o.aliases, func(topic string) bool { return topic == string(m.Topic) })
	if isNew = i < 0; isNew {
		i = len(o.aliases)
	} else {
		aliased.Topic = nil
	}
	aliased.Properties = m.Properties.Append(packet.Property{ID: packet.TopicAlias, Number: uint32(i + 1)})
	if i == o.maxAliases || packet.SizeWith(aliased.BodySize(packet.V5)) > c.maxOutput { // an alias must not cost a message
		return false
	}
	*m = aliased
	return isNew
}

// Answer implements [pubsub.Output].
func (c *connection) Answer(receipts []session.Receipt) {
	var failure error
	c.Append(func(b []byte) []byte {
		for i := 0; i < len(receipts) && !c.out.failed; i++ {
			b, failure = c.appendAnswer(b, receipts[i])
			c.out.failed = failure != nil
		}
		return b
	})
	if failure != nil {
		c.core.Interrupt(fault.Of(failure))
	}
}

// appendAnswer returns an error that the client can be told only by closing its connection.
func (c *connection) appendAnswer(b []byte, r session.Receipt) ([]byte, error) {
	step, id := pubsub.StepOf(r)
	code := packet.Success
	switch {
	case r.Err == nil:
	case errors.Is(r.Err, session.ErrUnroutable):
		code = packet.NoSubscribers
	case errors.Is(r.Err, pubsub.ErrUnknownPacket):
		code = packet.PacketIDNotFound
	case c.version != packet.V5 || !refusesRequest(r.Err):
		return b, r.Err
	default:
		return append(b, c.withProblem(r.Err, func(reason packet.Properties) []byte {
			return packet.AppendAck(nil, c.version, packet.Type(step), id, codeOf(r.Err), reason)
		})...), nil
	}
	return packet.AppendAck(b, c.version, packet.Type(step), id, code, nil), nil
}
