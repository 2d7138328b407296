package bridge

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// The headers and arguments that RabbitMQ's shovels and federation set.
const (
	headerShovelled   = "x-shovelled"
	headerShovelledAt = "x-shovelled-timestamp"
	headerExchange    = "x-original-exchange"
	headerKey         = "x-original-routing-key"
	headerCC          = "x-original-cc"
	argBoundFrom      = "x-bound-from"
	argPriority       = "x-priority"
)

// edit changes a parcel's properties. It leaves those that cannot be read, for the target to refuse.
func (p *parcel) edit(change func(*message.Properties)) {
	var properties message.Properties
	if properties.Parse(p.properties, field.MaxDepth) == nil {
		change(&properties)
		p.properties = properties.Append(nil)
	}
}

// copyTo addresses a parcel to a Leveret's queue, where it has that exchange and key.
// A full queue refuses such a message, and drops none to make room for it.
func (p *parcel) copyTo(queue, exchange, key string) {
	p.publish.Exchange, p.publish.RoutingKey = message.CopyExchange, queue
	if wrapped, err := message.WrapProperties(p.properties, exchange, key); err == nil { // or the target refuses it
		p.properties = wrapped
	}
}

// withoutCC renames the header that would route a message to more queues, even back to its source.
func withoutCC(h field.Table) field.Table {
	if cc, has := h.Get(message.HeaderCC); has {
		return h.Without(message.HeaderCC).With(headerCC, cc)
	}
	return h
}

// withHop returns a table whose list of that name begins with one more hop.
func withHop(t field.Table, list string, hop field.Table) field.Table {
	earlier, _ := t.Get(list)
	hops, _ := earlier.AsArray()
	return t.With(list, field.Array(slices.AppendSeq([]field.Value{field.Nested(hop)}, hops)...))
}

// texts returns a table of names and strings.
func texts(pairs ...string) (t field.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		t = t.Append(pair[0], field.String(pair[1]))
	}
	return t
}

// yielding is the arguments of a consumer that gets only what the source's own consumers have no room for.
func yielding(arguments field.Table) field.Table {
	if _, given := arguments.Get(argPriority); given {
		return arguments
	}
	return arguments.With(argPriority, field.Int(-1))
}
