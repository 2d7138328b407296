package mqtt

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

func (c *connection) subscribe(p packet.Packet) error {
	s, requests, err := c.readFilters(p, packet.TypeSuback)
	if err != nil {
		return err
	}
	valid := slices.DeleteFunc(slices.Clone(requests), func(r *pubsub.Request) bool { return r.Err != nil })
	for len(valid) > 0 {
		served := c.client.Subscribe(valid)
		if err := c.checkServed(packet.TypeSuback, valid[:served]...); err != nil {
			return err
		}
		valid = valid[served:]
	}
	codes := make([]packet.Code, len(requests))
	for i, r := range requests {
		codes[i] = packet.Code(r.Options.QoS)
	}
	if err := c.answerFilters(packet.TypeSuback, s, requests, codes); err != nil {
		return err
	}
	return c.client.SendRetained()
}

func (c *connection) unsubscribe(p packet.Packet) error {
	s, requests, err := c.readFilters(p, packet.TypeUnsuback)
	if err != nil {
		return err
	}
	codes, changed := make([]packet.Code, len(requests)), false
	for i, r := range requests {
		existed := false
		if r.Err == nil {
			existed, r.Err = c.client.Unsubscribe(r.Filter)
		} else if isTooLong(r.Err) {
			r.Err = nil
		}
		if err := c.checkServed(packet.TypeUnsuback, r); err != nil {
			return err
		}
		changed = changed || existed
		if !existed {
			codes[i] = packet.NoSubscription
		}
	}
	if changed {
		if err := c.client.AwaitRows(); err != nil {
			return err
		}
	}
	return c.answerFilters(packet.TypeUnsuback, s, requests, codes)
}

func isTooLong(filterErr error) bool { return fault.Of(filterErr).Kind == fault.NotAllowed }

// readFilters returns a request for each filter of a packet. That of a filter which is not valid has its error.
func (c *connection) readFilters(p packet.Packet, answer packet.Type) (*packet.Subscribe, []*pubsub.Request, error) {
	s, err := p.Subscribe(c.version, pubsub.MaxSubscriptions)
	if err != nil {
		return nil, nil, err
	}
	requests := make([]*pubsub.Request, len(s.Requests))
	for i, r := range s.Requests {
		filter, err := pubsub.ParseFilter(string(r.Filter))
		tooLongToHave := err != nil && isTooLong(err) && answer == packet.TypeUnsuback
		switch {
		case err == nil && r.NoLocal && filter.Shared():
			err = packet.Errorf(packet.ProtocolError, "a shared subscription cannot have No Local")
		case err == nil, tooLongToHave:
		case !isTooLong(err) || c.version == packet.V5: // in MQTT 3 that code closes the connection, which a valid filter must not
			err = packet.Errorf(packet.InvalidFilter, "%v", err)
		}
		if err != nil && !tooLongToHave && !c.canRefuse(answer, err) {
			return nil, nil, err
		}
		options := pubsub.Options{QoS: r.QoS, NoLocal: r.NoLocal, RetainAsPublished: r.RetainAsPublished, ID: s.Properties.Number(packet.SubscriptionID, 0)}
		requests[i] = &pubsub.Request{Filter: filter, Options: options, Retained: pubsub.RetainHandling(r.RetainHandling), Err: err}
	}
	return &s, requests, nil
}

// checkServed returns why the connection must close, if it must.
func (c *connection) checkServed(answer packet.Type, served ...*pubsub.Request) error {
	for _, r := range served {
		if r.Err != nil && !c.canRefuse(answer, r.Err) {
			return r.Err
		}
	}
	return c.Cause() // since they may have waited for the disk
}

// answerFilters takes the codes of those that were not refused.
func (c *connection) answerFilters(answer packet.Type, s *packet.Subscribe, requests []*pubsub.Request, codes []packet.Code) error {
	var firstRefusal error
	for i, r := range requests {
		if r.Err != nil {
			codes[i], firstRefusal = codeOf(r.Err), cmp.Or(firstRefusal, r.Err)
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
