package amqp10

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// A Delivery is what a consumer is told beside the message.
type Delivery struct {
	Redelivered bool
	Failures    uint32
	Stream      string // the name of the stream that it is from, or ""
	Offset      uint64
}

// adds reports whether every such delivery has that annotation, in the place of any that the message has.
func (d *Delivery) adds(name string) bool {
	return name == annotationExchange || name == annotationRoutingKey || name == message.HeaderOffset && d.Stream != ""
}

// A Back is the end of a message, which is not copied until it is sent.
type Back struct{ Body, Footer []byte }

// AppendMessage appends m as the stream protocol carries it. That is the body of an encoded one.
func AppendMessage(b []byte, m message.Message) []byte {
	if m.Encoded() {
		return append(b, m.Body()...)
	}
	b, back := AppendFront(b, m, &Delivery{})
	return append(append(b, back.Body...), back.Footer...)
}

// AppendFront appends the start of m as an AMQP 1.0 message, and returns the rest. The header and the annotations
// are written afresh. The bare message is as it arrived, if that was in AMQP 1.0's format.
func AppendFront(b []byte, m message.Message, d *Delivery) ([]byte, Back) {
	if m.Encoded() {
		return appendEncoded(b, m, d)
	}
	p, body := m.Properties(), m.Body()
	var o origin
	hasOrigin := o.read(m)

	b, entries := d.beginAnnotations(appendHeader(b, &p, d, m.Dead()), m.Exchange(), m.RoutingKey())
	if hasOrigin {
		return o.appendFront(entries.End(appendOwn(b, &entries, o.annotations, p.Headers, m.Dead(), d)), body)
	}
	b = entries.End(appendExtensions(b, &entries, &p, m.Dead(), d))
	b = appendApplicationProperties(appendProperties(b, &p), p.Headers)
	if string(p.Type) != encodedType || !isBody(body) {
		b = appendDataHead(b, len(body))
	}
	return b, Back{Body: body}
}

func appendHeader(b []byte, p *message.Properties, d *Delivery, dead bool) []byte {
	b, list := Begin(Describe(b, SectionHeader), CodeList8)
	b = AppendBool(b, p.DeliveryMode == message.PersistentMode)
	if p.Flags&message.HasPriority != 0 {
		b = append(b, CodeUbyte, p.Priority)
	} else {
		b = append(b, CodeNull)
	}
	firstAcquirer := !d.Redelivered && d.Failures == 0 && !dead
	b = AppendUint(AppendBool(appendTTL(b, p.Expiration), firstAcquirer), d.Failures)
	list.Count = headerFields + 2
	return list.End(b)
}

func (d *Delivery) beginAnnotations(b, exchange, key []byte) ([]byte, Compound) {
	b, entries := Begin(Describe(b, SectionAnnotations), CodeMap8)
	b = AppendSized(entries.Key(b, CodeSymbol8, []byte(annotationExchange)), CodeString8, validText(exchange))
	b = AppendSized(entries.Key(b, CodeSymbol8, []byte(annotationRoutingKey)), CodeString8, validText(key))
	if d.Stream != "" {
		b = AppendLong(entries.Key(b, CodeSymbol8, []byte(message.HeaderOffset)), int64(d.Offset))
	}
	return b, entries
}

// appendOwn adds to a map the annotations that a message arrived with, and the headers that the broker has written since.
func appendOwn(b []byte, entries *Compound, annotations Value, headers field.Table, dead bool, d *Delivery) []byte {
	delayed := false
	for name, v := range headers.All() {
		switch text := string(name); {
		case dead && text == headerDeath:
			b = appendDeaths(entries.Key(b, CodeSymbol8, []byte(annotationDeaths)), v)
		case dead && isDeathSummary(text):
			b = appendField(entries.Key(b, CodeSymbol8, name), v)
		case text == headerDelay:
			delay, _ := v.AsInt()
			if delayed = delay < 0; delayed { // its exchange has negated it
				b = appendField(entries.Key(b, CodeSymbol8, name), v)
			}
		}
	}
	for key, v := range annotations.Entries() {
		name, _ := key.Text()
		text := string(name)
		replaced := d.adds(text) || delayed && text == headerDelay || dead && (text == annotationDeaths || isDeathSummary(text))
		if !replaced {
			b = AppendValue(AppendValue(b, key), v)
			entries.Count += 2
		}
	}
	return b
}

func isDeathSummary(name string) bool {
	return strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

// appendEncoded sends bytes that are no AMQP 1.0 message as data.
func appendEncoded(b []byte, m message.Message, d *Delivery) ([]byte, Back) {
	var s sections
	if err := s.parse(m.Body()); err != nil {
		b, entries := d.beginAnnotations(appendHeader(b, new(message.Properties), d, false), nil, []byte(d.Stream))
		return appendDataHead(entries.End(b), len(m.Body())), Back{Body: m.Body()}
	}
	var c conversion
	c.header(&s)
	exchange, _ := s.annotations.Get(annotationExchange).Text()
	key, hasKey := s.annotations.Get(annotationRoutingKey).Text()
	if !hasKey {
		key = []byte(d.Stream)
	}
	b, entries := d.beginAnnotations(appendHeader(b, &c.Properties, d, false), exchange, key)
	b = entries.End(appendOwn(b, &entries, s.annotations, nil, false, d))
	b = append(append(b, s.rawProperties...), s.rawApplicationProperties...)
	switch {
	case s.tail == nil:
		return appendDataHead(b, 0), Back{}
	case s.misordered:
		return s.appendBodyOnly(b), Back{}
	}
	return b, Back{Body: s.tail}
}

// appendBodyOnly appends the tail without the sections that belong before it.
func (s *sections) appendBodyOnly(b []byte) []byte {
	for rest := s.tail; len(rest) > 0; {
		section, _, next, _ := cutSection(rest)
		if section >= SectionData {
			b = append(b, rest[:len(rest)-len(next)]...)
		}
		rest = next
	}
	return b
}
