package amqp10

import (
	"bytes"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// An Amendment is the annotations that a consumer adds to a message which it gives back.
type Amendment struct {
	headers headers
	names   map[string]bool
	entries Value // a map
}

// NewAmendment takes a valid map. It returns nil if that has nothing which a consumer may set:
// an annotation that begins with "x-", and that the broker neither writes nor routes by.
func NewAmendment(annotations Value) *Amendment {
	a := &Amendment{names: map[string]bool{}}
	b, entries := Begin(nil, CodeMap8)
	for key, v := range annotations.Entries() {
		name, _ := shortText(key)
		switch text := string(name); text {
		case annotationExchange, annotationRoutingKey, annotationCC, annotationDeaths, headerDeath:
		default:
			if isExtension(name) && !bytes.HasPrefix(name, []byte(annotationBasic)) && !isDeathSummary(text) && !a.names[text] {
				a.names[text] = true
				a.headers.add(text, v)
				b = AppendValue(entries.Key(b, CodeSymbol8, name), v)
			}
		}
	}
	if len(a.names) == 0 {
		return nil
	}
	a.entries = Of(entries.End(b))
	return a
}

// Apply returns a copy of m with the annotations, or m itself if its properties or its origin would then take more than room.
func (a *Amendment) Apply(m message.Message, room int) message.Message {
	p, e := m.Properties(), m.Envelope()
	table := slices.Clone(a.headers.table)
	for name, v := range p.Headers.All() {
		if !a.names[string(name)] {
			table = table.Append(string(name), v)
		}
	}
	p.SetHeaders(table)
	e.Properties = p.Append(nil)

	var o origin
	if o.read(m) {
		o.annotations = overlay(a.entries, o.annotations, a.names)
		e.Origin = o.append(nil)
	}
	if max(len(e.Properties), len(e.Origin)) > room {
		return m
	}
	return m.Copy(&e, m.Arrival())
}

// overlay returns a map of the entries in over, and of those in under that are not replaced.
func overlay(over, under Value, replaced map[string]bool) Value {
	b, entries := Begin(nil, CodeMap8)
	add := func(key, v Value) {
		b = AppendValue(AppendValue(b, key), v)
		entries.Count += 2
	}
	for key, v := range over.Entries() {
		add(key, v)
	}
	for key, v := range under.Entries() {
		if name, _ := key.Text(); !replaced[string(name)] {
			add(key, v)
		}
	}
	return Of(entries.End(b))
}
