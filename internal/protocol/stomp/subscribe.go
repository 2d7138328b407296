package stomp

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// A consumer's tag is its subscription's id after a prefix, as in RabbitMQ. So a delivery needs
// no other state. STOMP 1.0 lets a subscription have no id, and it is then known by its destination.
const tagWithID, tagWithDestination = "T_", "Q_"

// The values of SUBSCRIBE's header ack.
const ackAuto, ackCumulative, ackIndividual = "auto", "client", "client-individual"

func tagOf(h *frame.Head) (string, error) {
	name, prefix := headerID, tagWithID
	if _, hasID := h.Get(headerID); !hasID {
		name, prefix = headerDestination, tagWithDestination
	}
	value, ok := h.Get(name)
	switch most := spec.MaxNameSize - len(prefix); {
	case !ok:
		return "", refuse("Missing id", "%s must include the header '%s'", h.Command, headerID)
	case len(value) > most:
		return "", refuse("Invalid header", "the header '%s' names the subscription, so it is at most %d bytes, not %d", name, most, len(value))
	}
	return prefix + string(value), nil
}

func (c *connection) subscribe(h *frame.Head) error {
	from, err := destinationOf(h)
	if err != nil {
		return err
	}
	s, err := consumerOf(h)
	switch {
	case err != nil:
		return err
	case c.channel.Consumer(s.Tag) != nil:
		return refuse("Duplicated subscription identifier", "the subscription %s exists already", quote(s.Tag[len(tagWithID):]))
	case from.kind == toTopic || from.kind == toExchange:
		return c.subscribeToExchange(h, from, s)
	case from.kind == toQueue:
		if err := c.declareQueue(h, from.key); err != nil {
			return err
		}
	}
	s.Queue = string(from.key)
	return c.consume(h, s)
}

func (c *connection) subscribeToExchange(h *frame.Head, from destination, s session.ConsumerSpec) error {
	scope, key := c.core.In(c.vhost), string(from.key)
	name, err := subscriptionQueueName(h, key)
	if err != nil {
		return err
	}
	q, err := queueOf(h, spec.Queue{Name: name, AutoDelete: true, Exclusive: from.kind == toExchange})
	if err != nil {
		return err
	}
	isNew := c.vhost.FindQueue(name) == nil
	if _, err := scope.DeclareQueue(q); err != nil {
		return err
	}
	s.Queue = name
	err = scope.Bind(spec.Binding{Source: string(from.exchange), Destination: name, Key: key})
	if err == nil {
		err = c.consume(h, s)
	}
	switch {
	case err != nil && isNew: // a queue that has never had a consumer is not auto-deleted
		_, _ = scope.DeleteQueue(name, true, false) // the first error is the cause
	case err == nil && from.kind == toTopic:
		if c.topics == nil {
			c.topics = map[string]string{}
		}
		c.topics[s.Tag] = key
	}
	return err
}

// consume sends the receipt ahead of the first message, unless it has to wait for earlier ones.
func (c *connection) consume(h *frame.Head, s session.ConsumerSpec) error {
	atOnce := c.receipt.wanted && !c.channel.OwesReceipts()
	err := c.channel.Consume(c.vhost, s, func(string) {
		if atOnce {
			c.sendReceipt(c.receipt.id)
		}
	})
	if k := c.channel.Consumer(s.Tag); k != nil && h.Text(headerAck) == ackCumulative {
		k.Cumulate()
	}
	if atOnce {
		return err
	}
	return c.answer(err)
}

// consumerOf leaves out the queue.
func consumerOf(h *frame.Head) (s session.ConsumerSpec, err error) {
	switch mode := cmp.Or(h.Text(headerAck), ackAuto); mode {
	case ackAuto:
		s.AutoAck = true
	case ackCumulative, ackIndividual:
	default:
		return s, invalidHeader(headerAck, []byte(mode), ackAuto+", "+ackCumulative+" or "+ackIndividual)
	}
	const headerPrefetch = "prefetch-count"
	if value, ok := h.Get(headerPrefetch); ok {
		n, err := parseNumber(headerPrefetch, value, math.MaxInt32)
		if err != nil {
			return s, err
		}
		s.Prefetch = new(int(n))
	}
	s.Arguments, err = consumerArguments(h)
	if err != nil {
		return s, err
	}
	s.Tag, err = tagOf(h)
	return s, err
}

func consumerArguments(h *frame.Head) (field.Table, error) {
	const headerFilter = "x-stream-filter"
	texts := map[string]string{}
	for _, name := range []string{"x-priority", "x-consumer-timeout", "x-stream-match-unfiltered", "x-stream-consumer-name", message.HeaderOffset} {
		if value, ok := h.Get(name); ok {
			texts[name] = string(value)
		}
	}
	if offset, ok := strings.CutPrefix(texts[message.HeaderOffset], "offset="); ok {
		texts[message.HeaderOffset] = offset
	}
	arguments, err := spec.TypedArguments(texts)
	if text, ok := strings.CutPrefix(texts[message.HeaderOffset], "timestamp="); ok {
		seconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, invalidHeader(message.HeaderOffset, []byte("timestamp="+text), "timestamp= with whole seconds since 1970")
		}
		arguments = arguments.With(message.HeaderOffset, field.Timestamp(seconds))
	}
	if list, ok := h.Get(headerFilter); ok {
		var values []field.Value
		for value := range strings.SplitSeq(string(list), ",") {
			values = append(values, field.String(value))
		}
		arguments = arguments.Append(headerFilter, field.Array(values...))
	}
	return arguments, err
}

// unsubscribe leaves the subscription's unacked messages for the client to settle.
func (c *connection) unsubscribe(h *frame.Head) error {
	tag, err := tagOf(h)
	if err != nil {
		return err
	}
	forGood, err := durable(h, false)
	if err != nil {
		return err
	}
	k := c.channel.Consumer(tag)
	switch {
	case k == nil && forGood:
		return refuse("No subscription found", "there is no subscription %s on this connection; to delete a durable one, subscribe to it first", quote(tag[len(tagWithID):]))
	case k == nil: // what the client wants is so already, and an error would end its other subscriptions
		return nil
	}
	key, isTopic := c.topics[tag]
	delete(c.topics, tag)
	c.channel.Cancel(tag)
	if !isTopic || !forGood {
		return nil
	}
	// As in RabbitMQ, a queue that the client named is deleted only if this frame names it too.
	name, err := subscriptionQueueName(h, key)
	if err == nil && name == k.Queue() {
		_, err = c.core.In(c.vhost).DeleteQueue(name, false, false)
	}
	return err
}
