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
	entries []byte // encoded keys and values
}

// NewAmendment takes a valid map. It returns nil if that has nothing which a consumer may set:
// an annotation that begins with "x-", and that the broker neither writes nor routes by.
func NewAmendment(annotations Value) *Amendment {
	a := &Amendment{names: map[string]bool{}}
	for key, v := range annotations.Entries() {
		name, _ := shortText(key)
		switch text := string(name); text {
		case annotationExchange, annotationRoutingKey, annotationCC, annotationDeaths, headerDeath:
		default:
			if isExtension(name) && !bytes.HasPrefix(name, []byte(annotationBasic)) && !isDeathSummary(text) && !a.names[text] {
				a.names[text] = true
				a.headers.add(text, v)
				a.entries = AppendValue(AppendSized(a.entries, CodeSymbol8, name), v)
			}
		}
	}
	if len(a.names) == 0 {
		return nil
	}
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
		b, entries := Begin(nil, CodeMap8)
		b, entries.Count = append(b, a.entries...), 2*len(a.names)
		for key, v := range o.annotations.Entries() {
			if name, _ := key.Text(); !a.names[string(name)] {
				b = AppendValue(AppendValue(b, key), v)
				entries.Count += 2
			}
		}
		o.annotations = Of(entries.End(b))
		e.Origin = o.append(nil)
	}
	if max(len(e.Properties), len(e.Origin)) > room {
		return m
	}
	return m.Copy(&e, m.Arrival())
}
