package amqp10

import (
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/filter"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// volatileQueue is the capability with which a dynamic source asks for direct reply-to.
const volatileQueue = "rabbitmq:volatile-queue"

var (
	outcomes           = wire.Symbols(wire.Accepted.Symbol(), wire.Rejected.Symbol(), wire.Released.Symbol(), wire.Modified.Symbol())
	defaultOutcome     = amqp10.Of(append(amqp10.Describe(nil, byte(wire.Released)), amqp10.CodeList0))
	streamCapabilities = wire.Symbols("AMQP_FILTEX_PROP_V1_0", "AMQP_FILTEX_SQL_V1_0")
)

func (ch *channel) attachSource(l *link, m, answer *wire.Attach) error {
	if m.Source == nil || m.Source.Address == "" && !m.Source.Dynamic {
		return wire.Errorf(wire.InvalidField, "a link on which the client receives needs a source with an address")
	}
	if m.SettleMode != wire.Settled {
		l.settleMode = wire.Unsettled
	}
	l.address, l.maxMessageSize = clip(m.Source.Address), m.MaxMessageSize
	answer.SettleMode, answer.ReceiverSettleMode, answer.MaxMessageSize = l.settleMode, m.ReceiverSettleMode, m.MaxMessageSize
	if m.Source.Address == managementAddress {
		l.settleMode, answer.SettleMode = wire.Settled, wire.Settled
		if err := ch.pair(l, m, answer); err != nil {
			return err
		}
		return ch.answer(l, answer)
	}

	s := session.LinkSpec{ConsumerSpec: session.ConsumerSpec{
		Tag: strconv.FormatUint(uint64(l.handle), 10), AutoAck: l.settleMode == wire.Settled, Arguments: consumerArguments(m.Properties),
	}}
	applied, err := l.applyFilters(m.Source.Filter, &s)
	if err == nil {
		answer.Source, err = ch.findSource(l, *m.Source, &s)
	}
	if err != nil {
		return err
	}
	answer.Source.Filter, answer.Source.DefaultOutcome, answer.Source.Outcomes = applied, defaultOutcome, outcomes
	return ch.consume(l, s, answer)
}

// consumerArguments takes RabbitMQ's priority from a link's properties, and any argument that a consumer of AMQP 0-9-1 could have.
func consumerArguments(properties amqp10.Value) (arguments field.Table) {
	table, _ := amqp10.TableOf(properties)
	for name, value := range table.All() {
		if text := string(name); text == "rabbitmq:priority" {
			arguments = arguments.Append("x-priority", value)
		} else if strings.HasPrefix(text, "x-") {
			arguments = arguments.Append(text, value)
		}
	}
	return arguments
}

// findSource sets the queue in the spec, and returns the source for the answer.
func (ch *channel) findSource(l *link, source wire.Terminus, s *session.LinkSpec) (_ *wire.Terminus, err error) {
	switch {
	case !source.Dynamic:
		return &source, ch.findQueue(l, &source, s)
	case !wire.HasSymbol(source.Capabilities, volatileQueue):
		if l.temporary, err = ch.conn.scope().DeclareTemporaryQueue(temporaryPrefix); err != nil {
			return nil, err
		}
		s.Queue = l.temporary.Name()
		return dynamicTerminus(s.Queue, temporaryQueue), nil
	case !s.AutoAck:
		return nil, wire.Errorf(wire.NotImplemented, "a link for direct reply-to needs the snd-settle-mode settled")
	}
	s.Replies = true
	return dynamicTerminus(spec.RandomName(topology.ReplyTo+"."), volatileQueue), nil // as long as the address that it will have
}

func (ch *channel) findQueue(l *link, source *wire.Terminus, s *session.LinkSpec) error {
	c := ch.conn
	a, err := parseAddress(source.Address)
	switch {
	case err != nil:
		return err
	case a.isQueue():
		s.Queue = a.key
		if q := c.vhost.FindQueue(a.key); q != nil && !q.IsStream() && source.DistributionMode == "copy" {
			return wire.Errorf(wire.NotImplemented, "only a stream can be read with the distribution-mode copy")
		}
		if a.declares {
			return c.findQueue(&a, source)
		}
		return nil
	case a.exchange == "" || strings.HasPrefix(source.Address, "/exchanges/"):
		return badAddress(source.Address, "a source, such as /queues/QUEUE")
	}
	if l.temporary, err = c.scope().DeclareTemporaryQueue("amq.gen-"); err != nil {
		return err
	}
	s.Queue = l.temporary.Name()
	return c.scope().Bind(spec.Binding{Source: a.exchange, Destination: s.Queue, Key: a.key})
}

func (ch *channel) consume(l *link, s session.LinkSpec, answer *wire.Attach) error {
	if q := ch.conn.vhost.FindQueue(s.Queue); q != nil && q.IsStream() {
		answer.Offered = streamCapabilities
	}
	frame, err := ch.encode(answer) // first, since a consumer that has started cannot be refused
	if err != nil {
		return err
	}
	return ch.core.OpenLink(ch.conn.vhost, s, func(k *session.Consumer) {
		if s.Replies {
			answer.Source.Address = amqp10.QueueAddress(k.Queue())
			frame = wire.Append(nil, ch.number, answer)
		}
		l.consumer, l.address = k, clip(answer.Source.Address)
		ch.list(l, frame)
	})
}

// streamFilters are RabbitMQ's own, with the argument that each stands for.
var streamFilters = map[string]string{
	"rabbitmq:stream-offset-spec":      message.HeaderOffset,
	"rabbitmq:stream-filter":           "x-stream-filter",
	"rabbitmq:stream-match-unfiltered": "x-stream-match-unfiltered",
}

// maxFilters bounds those that apply to one link.
const maxFilters = 8

// applyFilters adds a source's filters to the spec, and returns those that apply. As the
// specification says, one that the broker does not know is left out. One that is wrong is an error.
func (l *link) applyFilters(set amqp10.Value, s *session.LinkSpec) (applied amqp10.Value, err error) {
	var expressions filter.Filter
	b, entries := amqp10.Begin(nil, amqp10.CodeMap8)
	for key, v := range set.Entries() {
		name, _ := key.Text()
		descriptor := string(name) // older clients give RabbitMQ's filters none
		if v.Kind() == amqp10.KindDescribed {
			descriptor = v.Descriptor().String()
		}
		argument, known := streamFilters[descriptor]
		if known {
			s.Arguments = s.Arguments.With(argument, orVoid(amqp10.FieldOf(v.Content())))
		} else if known, err = expressions.Add(v); err != nil {
			return applied, wire.Errorf(wire.InvalidField, "the filter %s is invalid: %v", fault.Quote(clip(string(name))), err)
		}
		if !known {
			continue
		}
		if len(l.filters) == maxFilters {
			return applied, wire.Errorf(wire.InvalidField, "a link has at most %d filters", maxFilters)
		}
		b = amqp10.AppendValue(entries.Key(b, amqp10.CodeSymbol8, name), v)
		l.filters = append(l.filters, session.LinkFilter{Name: clip(string(name)), Descriptor: descriptor, Value: clip(v.Content().String())})
	}
	if !expressions.Empty() {
		s.Match = expressions.Match
	}
	if set.Missing() {
		return set, nil
	}
	return amqp10.Of(entries.End(b)), nil
}

// orVoid keeps an argument that cannot be converted, so that it is refused and not ignored.
func orVoid(v field.Value) field.Value {
	if v.Type == 0 {
		v.Type = 'V'
	}
	return v
}
