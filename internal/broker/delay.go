package broker

import (
	"cmp"
	"math"
	"strconv"

	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/field"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/store"
)

// The names are those of RabbitMQ's plugin. A delayed message is routed when it
// is published, and waits in its queues: so a confirm and a return mean what they always do.
const (
	delayedType    = "x-delayed-message"
	argDelayedType = "x-delayed-type"
	headerDelay    = "x-delay"

	// maxDelay is a hundred years, in milliseconds.
	maxDelay = 10 * maxMillis
)

// routingKind returns how an exchange matches.
func routingKind(spec ExchangeSpec) (route.Kind, error) {
	name := spec.Type
	if name == delayedType {
		name, _ = textArgument(spec.Arguments, argDelayedType)
	}
	kind, ok := route.ParseKind(name)
	switch {
	case ok:
		return kind, nil
	case spec.Type == delayedType:
		return "", fault.New(fault.PreconditionFailed,
			"Invalid argument, '%s' must be an existing exchange type: direct, fanout, topic, headers or %s", argDelayedType, route.ConsistentHash)
	default:
		return "", fault.New(fault.PreconditionFailed, "unknown exchange type %s", fault.Quote(spec.Type))
	}
}

// delayOf returns a message's x-delay, or 0. Like the plugin, it takes a number
// of any type or in a string, and a negative one is no delay.
func delayOf(m message.Message) (int64, error) {
	value, ok := m.Properties().Headers.Get(headerDelay)
	if !ok || value.Type == 'V' {
		return 0, nil
	}
	delay, ok := value.AsFloat()
	if n, isInt := value.AsInt(); isInt {
		delay, ok = float64(n), true
	} else if s, isText := value.AsString(); isText {
		var err error
		delay, err = strconv.ParseFloat(s, 64)
		ok = err == nil
	}
	if !ok || math.IsNaN(delay) || delay > maxDelay {
		return 0, fault.New(fault.PreconditionFailed,
			"invalid message: header %s is %s, and must be a number of milliseconds up to %d", headerDelay, fault.Quote(value.String()), int64(maxDelay))
	}
	return int64(math.Ceil(max(delay, 0))), nil
}

// postponed returns the copy of m that waits. As in the plugin, its x-delay is
// negated, so it is not delayed again if it is dead-lettered or sent on.
func postponed(m message.Message, delay int64) *store.Entry {
	negated := field.Int(-delay)
	if delay <= math.MaxInt32 { // pika reads 64 bits as unsigned
		negated = field.Int32(int32(-delay))
	}
	later := m.WithHeader(headerDelay, negated)
	later.Stamp(m.Arrival() + delay)
	return &store.Entry{Message: later}
}

// joinPostponed makes the fate of the copy that waits a part of the publish's.
func (p *posted) joinPostponed() {
	if e := p.postponed; e != nil {
		p.Accepted, p.Copies = p.Accepted || e.Accepted, p.Copies+e.Copies
		p.Refusal, p.Position = cmp.Or(p.Refusal, e.Refusal), max(p.Position, e.Position)
	}
}
