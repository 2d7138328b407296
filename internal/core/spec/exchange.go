package spec

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/route"
)

// DelayedType is the type of an exchange that heeds x-delay. The names are those of RabbitMQ's plugin.
const DelayedType = "x-delayed-message"

// ErrDefaultExchange refuses any change to the exchange with the empty name.
var ErrDefaultExchange = fault.New(fault.AccessRefused, "operation not permitted on the default exchange")

// An Exchange is what an exchange is declared with.
type Exchange struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     field.Table
	// InMemory leaves an exchange that is not durable out of the catalog. Without
	// it, the durable flag is only compared and shown, as in RabbitMQ 4.2.
	InMemory bool
}

// BuiltinExchanges are in every virtual host, beside the default exchange.
var BuiltinExchanges = []Exchange{
	{Name: "amq.direct", Type: string(route.Direct), Durable: true},
	{Name: "amq.fanout", Type: string(route.Fanout), Durable: true},
	{Name: "amq.topic", Type: string(route.Topic), Durable: true},
	{Name: "amq.headers", Type: string(route.Headers), Durable: true},
	{Name: "amq.match", Type: string(route.Headers), Durable: true},
	{Name: "amq.rabbitmq.trace", Type: string(route.Topic), Durable: true, Internal: true},
}

// EventExchange gets a message for each thing that happens in the broker, as with RabbitMQ's plugin.
// That tells of every virtual host, so it is only where an administrator has declared it.
var EventExchange = Exchange{Name: "amq.rabbitmq.event", Type: string(route.Topic), Durable: true, Internal: true}

// IsBuiltinExchange reports whether every virtual host has an exchange of this name.
func IsBuiltinExchange(name string) bool {
	return name == "" || slices.ContainsFunc(BuiltinExchanges, func(x Exchange) bool { return x.Name == name })
}

// Delays reports whether the exchange holds messages back for their x-delay.
func (x *Exchange) Delays() bool { return x.Type == DelayedType }

// Stored is true for every exchange that delays, since confirmed messages wait at it.
func (x *Exchange) Stored() bool { return x.Durable || !x.InMemory || x.Delays() }

// Routing returns how the exchange matches messages with its bindings.
func (x *Exchange) Routing() (route.Kind, error) {
	name := x.Type
	if x.Delays() {
		name, _ = x.Arguments.Text(argDelayedType)
	}
	kind, ok := route.ParseKind(name)
	switch {
	case ok:
		return kind, nil
	case x.Delays():
		return "", fault.New(fault.PreconditionFailed,
			"Invalid argument, '%s' must be an existing exchange type: direct, fanout, topic, headers or %s", argDelayedType, route.ConsistentHash)
	default:
		return "", fault.New(fault.PreconditionFailed, "unknown exchange type %s", fault.Quote(x.Type))
	}
}

// Check refuses what no declaration may say, whether or not the exchange exists.
func (x *Exchange) Check() error {
	_, err := x.Routing()
	if err == nil && x.Name == "" {
		return ErrDefaultExchange
	}
	return err
}

// CheckNew makes the further checks of an exchange that is about to be made.
func (x *Exchange) CheckNew(vhost string) error {
	if x.Name == EventExchange.Name {
		if x.Type != EventExchange.Type || !x.Durable || !x.Internal || x.AutoDelete || len(x.Arguments) > 0 {
			return fault.New(fault.PreconditionFailed, "%s must be a durable, internal topic exchange, with no other settings", x.Name)
		}
		return nil
	}
	if err := CheckUnreserved(KindExchange, x.Name); err != nil {
		return err
	}
	label := Label{vhost, KindExchange, x.Name}
	if value, ok := x.Arguments.Get(argAlternate); ok && value.Type != 'S' {
		return wrongType(value, argAlternate, label)
	}
	return checkGrace(x.Arguments, x.AutoDelete, label)
}

// Alternate returns the alternate exchange that the arguments name, or "".
func (x *Exchange) Alternate() string {
	name, _ := x.Arguments.Text(argAlternate)
	return name
}
