package stream

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// A subscription is a consumer under the id that its client gave it.
type subscription struct {
	stream string

	// Under the output's lock.
	awaited []uint32 // the correlation ids of its ConsumerUpdates that have no answer yet
	ended   bool     // see ended.go
}

// tagPrefix, and a subscription's id, are its consumer's tag, as in RabbitMQ.
const tagPrefix = "stream.subid-"

func tagOf(id uint8) string { return tagPrefix + strconv.Itoa(int(id)) }

func idOf(k *session.Consumer) uint8 {
	id, _ := strconv.Atoi(strings.TrimPrefix(k.Tag(), tagPrefix))
	return uint8(id)
}

var (
	errSubscriptionExists = wire.Errorf(wire.SubscriptionExists, "a subscription has that id")
	errNoSubscription     = wire.Errorf(wire.SubscriptionDoesNotExist, "no subscription has that id")
)

func (c *connection) subscribe(m *wire.Subscribe) {
	if err := c.startSubscription(m); err != nil {
		c.answer(m, err)
	}
}

// startSubscription answers the request only if that succeeds, since the answer must precede the first chunk.
func (c *connection) startSubscription(m *wire.Subscribe) error {
	if err := c.prepareChannel(); err != nil {
		return err
	}
	if c.subscriptions[m.ID] != nil {
		return errSubscriptionExists
	}
	s, err := subscriptionSpec(m)
	if err != nil {
		return err
	}
	_, err = c.channel.Subscribe(c.vhost, s, func() {
		c.Append(func(b []byte) []byte {
			c.subscriptions[m.ID] = &subscription{stream: m.Stream}
			return wire.Append(b, c.correlation, &wire.Response{To: m.Key(), Code: wire.OK})
		})
	})
	return err
}

func subscriptionSpec(m *wire.Subscribe) (s session.SubscriptionSpec, err error) {
	s = session.SubscriptionSpec{Stream: m.Stream, Tag: tagOf(m.ID), Credit: int(m.Credit), Arguments: tableOf(m.Properties)}
	for _, p := range m.Properties {
		switch {
		case p.Name == "name":
			s.Name = p.Value
		case p.Name == "single-active-consumer":
			s.SingleActive = p.Value == "true"
		case p.Name == "super-stream":
			s.SuperStream = p.Value
		case p.Name == "match-unfiltered":
			s.Filter.Unfiltered = p.Value == "true"
		case strings.HasPrefix(p.Name, "filter."):
			s.Filter.Values = append(s.Filter.Values, p.Value)
		}
	}
	s.Start, err = startOf(m.Start)
	return s, err
}

func startOf(start wire.Start) (spec.StreamStart, error) {
	switch start.Kind {
	case wire.First:
		return spec.StreamStart{Kind: spec.AtFirst}, nil
	case wire.Last:
		return spec.StreamStart{Kind: spec.AtLast}, nil
	case wire.Next:
		return spec.StreamStart{Kind: spec.AtNext}, nil
	case wire.AtOffset:
		return spec.StreamStart{Kind: spec.AtOffset, Offset: start.Value}, nil
	case wire.AtTime:
		return spec.StreamStart{Kind: spec.AtTime, Time: int64(start.Value)}, nil
	}
	return spec.StreamStart{}, wire.Errorf(wire.PreconditionFailed, "%d is not a type of offset", start.Kind)
}

// consumer returns nil unless the id is of a subscription that still runs.
func (c *connection) consumer(id uint8) *session.Consumer {
	if c.subscriptions[id] == nil {
		return nil
	}
	return c.channel.Consumer(tagOf(id))
}

func (c *connection) credit(m *wire.Credit) {
	if k := c.consumer(m.ID); k != nil {
		c.channel.Grant(k, int(m.Credit))
	} else {
		c.send(&wire.CreditResponse{Code: wire.SubscriptionDoesNotExist, ID: m.ID})
	}
}

func (c *connection) unsubscribe(id uint8) error {
	c.releaseEnded()
	s := c.subscriptions[id]
	if s == nil {
		return errNoSubscription
	}
	c.locked(func() { s.ended = true })
	c.releaseEnded()
	return nil
}

// updated serves the answer to a ConsumerUpdate. That of a subscription which has ended since is ignored.
func (c *connection) updated(m *wire.ConsumerUpdateResponse) error {
	var start *spec.StreamStart
	if m.Start.Kind != wire.NoStart {
		given, err := startOf(m.Start)
		if err != nil {
			return err
		}
		start = &given
	}
	for id, s := range c.subscriptions {
		answered := false
		c.locked(func() {
			if i := slices.Index(s.awaited, c.correlation); i >= 0 {
				s.awaited, answered = slices.Delete(s.awaited, i, i+1), true
			}
		})
		if k := c.consumer(id); answered && k != nil {
			c.channel.Answered(k, start)
		}
	}
	return nil
}

func (c *connection) queryOffset(m *wire.QueryOffset) {
	offset, found, err := c.scope().StoredOffset(m.Stream, m.Name)
	code := c.report(m.Key(), err)
	if err == nil && !found {
		code = wire.NoOffset
	}
	c.send(&wire.NumberResponse{To: m.Key(), Code: code, Number: offset})
}
