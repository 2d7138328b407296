package mqtt

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

func (c *connection) subscribe(p packet.Packet) error {
	err := c.serveFilters(p, packet.TypeSuback, func(s *packet.Subscribe, r packet.Request, filter pubsub.Filter) (packet.Code, error) {
		if r.NoLocal && filter.Shared() {
			return 0, packet.Errorf(packet.ProtocolError, "a shared subscription cannot have No Local")
		}
		options := pubsub.Options{QoS: r.QoS, NoLocal: r.NoLocal, RetainAsPublished: r.RetainAsPublished, ID: s.Properties.Number(packet.SubscriptionID, 0)}
		granted, err := c.client.Subscribe(filter, options, pubsub.RetainHandling(r.RetainHandling))
		return packet.Code(granted), err
	})
	if err != nil {
		return err
	}
	return c.client.SendRetained()
}

func (c *connection) unsubscribe(p packet.Packet) error {
	return c.serveFilters(p, packet.TypeUnsuback, func(_ *packet.Subscribe, _ packet.Request, filter pubsub.Filter) (packet.Code, error) {
		existed, err := c.client.Unsubscribe(filter)
		if !existed {
			return packet.NoSubscription, err
		}
		return packet.Success, err
	})
}

// serveFilters serves each filter of a packet, and answers with a code for each.
func (c *connection) serveFilters(p packet.Packet, answer packet.Type, serve func(*packet.Subscribe, packet.Request, pubsub.Filter) (packet.Code, error)) error {
	s, err := p.Subscribe(c.version, pubsub.MaxSubscriptions)
	if err != nil {
		return err
	}
	var firstRefusal error
	codes := make([]packet.Code, len(s.Requests))
	for i, r := range s.Requests {
		filter, err := pubsub.ParseFilter(string(r.Filter))
		switch tooLong := err != nil && fault.Of(err).Kind == fault.NotAllowed; {
		case err == nil:
			codes[i], err = serve(&s, r, filter)
		case tooLong && answer == packet.TypeUnsuback:
			codes[i], err = packet.NoSubscription, nil
		case !tooLong || c.version == packet.V5: // in MQTT 3 that code closes the connection, which a valid filter must not
			err = packet.Errorf(packet.InvalidFilter, "%v", err)
		}
		if err != nil && !c.canRefuse(answer, err) {
			return err
		} else if err != nil {
			codes[i], firstRefusal = codeOf(err), cmp.Or(firstRefusal, err)
		}
		if err := c.Cause(); err != nil { // each may have waited for the disk
			return err
		}
	}
	if firstRefusal != nil { // few clients show a refusal, and MQTT 3 cannot say why
		c.broker.Logger().Warn("refused an MQTT topic filter", "connection", c.core.Name(), "reason", firstRefusal.Error())
	}
	reply := c.withProblem(firstRefusal, func(reason packet.Properties) []byte {
		return packet.AppendSuback(nil, c.version, answer, s.PacketID, codes, reason)
	})
	if len(reply) > c.maxOutput {
		return packet.Errorf(packet.PacketTooLarge, "the %s needs %d bytes, and the client takes %d", answer, len(reply), c.maxOutput)
	}
	c.Append(func(b []byte) []byte { return append(b, reply...) })
	return nil
}

// canRefuse reports whether the answer can carry an error. In MQTT 3.1.1 only a SUBACK
// can, and a filter that is not valid breaks the protocol. In MQTT 3.1 none can.
func (c *connection) canRefuse(answer packet.Type, err error) bool {
	return refusesRequest(err) &&
		(c.version == packet.V5 || c.version == packet.V311 && answer == packet.TypeSuback && codeOf(err) != packet.InvalidFilter)
}
