package amqp

import (
	"cmp"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// oneLine cleans a name as RabbitMQ does, for those read from a file with their line's end.
var oneLine = strings.NewReplacer("\r", "", "\n", "").Replace

func exchangeOf(m *wire.ExchangeDeclare) spec.Exchange {
	return spec.Exchange{Name: oneLine(m.Exchange), Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments}
}

func queueOf(m *wire.QueueDeclare) spec.Queue {
	return spec.Queue{Name: oneLine(m.Queue), Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments}
}

func bindingOf(source, destination string, toExchange bool, key string, arguments field.Table) spec.Binding {
	return spec.Binding{Source: oneLine(source), Destination: oneLine(destination), ToExchange: toExchange, Key: key, Arguments: arguments}
}

func (ch *channel) serveExchange(method wire.Method) error {
	core, v := ch.conn.core, ch.conn.vhost
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		if m.Passive {
			return ch.answer(core.In(v).InspectExchange(oneLine(m.Exchange)), m.NoWait, &wire.ExchangeDeclareOk{})
		}
		return ch.answer(core.In(v).DeclareExchange(exchangeOf(m)), m.NoWait, &wire.ExchangeDeclareOk{})
	case *wire.ExchangeDelete:
		return ch.answer(core.In(v).DeleteExchange(oneLine(m.Exchange), m.IfUnused), m.NoWait, &wire.ExchangeDeleteOk{})
	case *wire.ExchangeBind:
		return ch.answer(core.In(v).Bind(bindingOf(m.Source, m.Destination, true, m.RoutingKey, m.Arguments)), m.NoWait, &wire.ExchangeBindOk{})
	case *wire.ExchangeUnbind:
		return ch.answer(core.In(v).Unbind(bindingOf(m.Source, m.Destination, true, m.RoutingKey, m.Arguments)), m.NoWait, &wire.ExchangeUnbindOk{})
	default:
		return unexpected(method)
	}
}

func (ch *channel) serveQueue(method wire.Method) error {
	core, v := ch.conn.core, ch.conn.vhost
	switch m := method.(type) {
	case *wire.QueueDeclare:
		return ch.declareQueue(m)
	case *wire.QueueDelete:
		return ch.withQueue(oneLine(m.Queue), func(name string) error {
			n, err := core.In(v).DeleteQueue(name, m.IfUnused, m.IfEmpty)
			return ch.answer(err, m.NoWait, &wire.QueueDeleteOk{MessageCount: uint32(n)})
		})
	case *wire.QueuePurge:
		return ch.withQueue(m.Queue, func(name string) error {
			n, err := core.In(v).Purge(name)
			return ch.answer(err, m.NoWait, &wire.QueuePurgeOk{MessageCount: uint32(n)})
		})
	case *wire.QueueBind:
		return ch.answer(ch.changeBinding(session.Scope.Bind, m.Exchange, m.Queue, m.RoutingKey, m.Arguments), m.NoWait, &wire.QueueBindOk{})
	case *wire.QueueUnbind:
		return ch.answer(ch.changeBinding(session.Scope.Unbind, m.Exchange, m.Queue, m.RoutingKey, m.Arguments), false, &wire.QueueUnbindOk{})
	default:
		return unexpected(method)
	}
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) (err error) {
	core, v := ch.conn.core, ch.conn.vhost
	var info topology.QueueInfo
	if m.Passive {
		info, err = core.In(v).InspectQueue(oneLine(m.Queue))
	} else {
		info, err = core.In(v).DeclareQueue(queueOf(m))
	}
	ch.lastQueue = info.Name
	return ch.answer(err, m.NoWait, &wire.QueueDeclareOk{Queue: info.Name, MessageCount: uint32(info.Messages), ConsumerCount: uint32(info.Consumers)})
}

// withQueue reads the empty name as the queue last declared on the channel.
func (ch *channel) withQueue(name string, use func(name string) error) error {
	name = cmp.Or(name, ch.lastQueue)
	if name == "" {
		return fault.New(fault.NotFound, "no previously declared queue")
	}
	return use(name)
}

func (ch *channel) changeBinding(change func(session.Scope, spec.Binding) error, exchange, queue, key string, arguments field.Table) error {
	return ch.withQueue(oneLine(queue), func(name string) error {
		if queue == "" && key == "" {
			key = name
		}
		return change(ch.conn.core.In(ch.conn.vhost), bindingOf(exchange, name, false, key, arguments))
	})
}
