package amqp10

import (
	"bytes"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

var errOrigin = errors.New("it is not that of an AMQP 1.0 message with this body")

// Adopt returns the origin to store for m, whose own has come from another broker and is not trusted.
// On the way, a shovel or a federation link may have changed m's properties, or added headers.
// Those win, so consumers of both protocols see the same, and the user id is the one that was checked.
func Adopt(m message.Message) (message.Origin, error) {
	var o origin
	if !o.read(m) {
		return nil, errOrigin
	}
	var b []byte
	if o.annotations.Code != 0 {
		b = AppendValue(Describe(b, SectionAnnotations), o.annotations)
	}
	b, back := o.appendFront(b, m.Body())
	var s sections
	if err := s.parseWhole(append(append(b, back.Body...), back.Footer...)); err != nil {
		return nil, err
	}
	var sent conversion
	sent.published = true
	if !bytes.Equal(sent.convert(&s), m.Body()) {
		return nil, errOrigin
	}
	p := m.Properties()
	s.rawProperties = s.propertiesAs(&sent.Properties, &p)
	s.annotations = s.annotationsAs(&sent.Properties, &p)
	return s.appendOrigin(nil), nil
}

// propertiesAs returns the properties section, with each field whose counterpart has changed from sent to now.
func (s *sections) propertiesAs(sent, now *message.Properties) []byte {
	var fields [PropertyFields]Value
	s.properties.Fields(fields[:])
	before, after := propertyFields(appendProperties(nil, sent)), propertyFields(appendProperties(nil, now))
	before[PropertyUserID] = fields[PropertyUserID] // even one that has no counterpart
	changed := false
	for i := range fields {
		if before[i].Missing() != after[i].Missing() || !bytes.Equal(before[i].Data, after[i].Data) {
			fields[i], changed = after[i], true
		}
	}
	if !changed {
		return s.rawProperties
	}
	b, list := Begin(Describe(nil, SectionProperties), CodeList8)
	for _, v := range fields {
		b = AppendValue(b, v)
	}
	list.Count = len(fields)
	return list.End(b)
}

func propertyFields(section []byte) (fields [PropertyFields]Value) {
	_, list, _, _ := cutSection(section)
	list.Fields(fields[:])
	return fields
}

// annotationsAs returns the annotations, with those for the headers and the type that have changed from sent to now.
func (s *sections) annotationsAs(sent, now *message.Properties) Value {
	before := map[string]field.Value{}
	for name, v := range sent.Headers.All() {
		before[string(name)] = v
	}
	var changed message.Properties
	for name, v := range now.Headers.Without(message.HeaderCopy).All() {
		if old := before[string(name)]; old.Type != v.Type || !bytes.Equal(old.Data, v.Data) {
			changed.Headers = changed.Headers.Append(string(name), v)
		}
	}
	if !bytes.Equal(sent.Type, now.Type) {
		changed.Flags, changed.Type = now.Flags&message.HasType, now.Type
	}
	b, entries := Begin(nil, CodeMap8)
	const dead = true // an x-death that it was not sent with is the other broker's
	b = appendExtensions(b, &entries, &changed, dead, &Delivery{})
	fresh := Of(entries.End(b))

	replaced := map[string]bool{}
	if _, routes := now.Headers.Get(message.HeaderCC); !routes {
		replaced[annotationCC] = true
	}
	for key := range fresh.Entries() {
		replaced[string(key.Data)] = true
	}
	return overlay(fresh, s.annotations, replaced)
}
