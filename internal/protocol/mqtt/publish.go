package mqtt

import (
	"bytes"

	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// maxAliases bounds the topic aliases in each direction.
const maxAliases = 16

// An intake is what a connection needs for its client's publishes.
type intake struct {
	aliases [][]byte // their topics, by alias less one; nil until one is set

	// Used again for each message, so that few are allocated.
	packet      packet.Publish
	publication pubsub.Publication
}

// release lets go of the input.
func (in *intake) release() { in.packet, in.publication = packet.Publish{}, pubsub.Publication{} }

func (c *connection) publish(p packet.Packet) error {
	in := &c.in
	m := &in.packet
	if err := p.Publish(c.version, m); err != nil {
		return err
	}
	if err := in.resolveAlias(m); err != nil {
		return err
	}
	err := convert(m, &in.publication)
	if err == nil {
		err = c.client.Publish(&in.publication)
	}
	// Otherwise the only way to refuse is to close the connection.
	if err != nil && m.QoS > 0 && c.version == packet.V5 && refusesRequest(err) {
		c.client.Refuse(m.QoS, m.PacketID, err)
		return nil
	}
	return err
}

func (in *intake) resolveAlias(m *packet.Publish) error {
	if len(m.Properties) == 0 {
		return nil
	}
	alias, ok := m.Properties.Get(packet.TopicAlias)
	if !ok {
		return nil
	}
	if alias.Number == 0 || alias.Number > maxAliases {
		return packet.Errorf(packet.InvalidTopicAlias, "a Topic Alias is from 1 to %d, not %d", maxAliases, alias.Number)
	}
	if in.aliases == nil {
		in.aliases = make([][]byte, maxAliases)
	}
	switch topic := &in.aliases[alias.Number-1]; {
	case len(m.Topic) > 0:
		*topic = bytes.Clone(m.Topic[:min(len(m.Topic), maxRefusedTopic)])
	case *topic == nil:
		return packet.Errorf(packet.ProtocolError, "Topic Alias %d has not been given a topic", alias.Number)
	default:
		m.Topic = *topic
	}
	return nil
}

// maxRefusedTopic is enough of a topic to refuse it again for its length.
const maxRefusedTopic = 256
