package amqp10

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// defaultPriority is the specification's, for a header that has none.
const defaultPriority = 4

// A View is what an AMQP 1.0 consumer can choose a message by. What the message lacks is absent.
type View struct {
	Priority              uint8
	Properties            [PropertyFields]Value
	ApplicationProperties Value
	Body                  Value // only from Read: the content of the first section of the body
}

// Look fills in a zero view from a message of any protocol.
func (v *View) Look(m message.Message) {
	if m.Encoded() {
		_ = v.Read(m.Body()) // bytes that are no message have no fields
		return
	}
	p := m.Properties()
	var o origin
	if !o.read(m) {
		o.properties, o.applicationProperties = appendProperties(nil, &p), appendApplicationProperties(nil, p.Headers)
	}
	v.Properties = propertyFields(o.properties)
	_, v.ApplicationProperties, _, _ = cutSection(o.applicationProperties)
	v.Priority = defaultPriority
	if p.Flags&message.HasPriority != 0 {
		v.Priority = p.Priority
	}
}

// Read fills in a zero view from a message's bytes. It does not validate the body.
func (v *View) Read(b []byte) error {
	var s sections
	v.Priority = defaultPriority
	if err := s.parse(b); err != nil {
		return err
	}
	var header [headerFields]Value
	s.header.Fields(header[:])
	if priority := header[headerPriority]; priority.Kind() == KindUbyte {
		v.Priority = uint8(priority.Unsigned())
	}
	s.properties.Fields(v.Properties[:])
	v.ApplicationProperties = s.applicationProperties
	_, v.Body, _, _ = cutSection(s.tail)
	return nil
}

// IDOf returns a message's id, whatever its protocol. One that AMQP 0-9-1 can carry is as that sees it.
func IDOf(m message.Message) []byte {
	if !m.Encoded() {
		id := m.Properties().MessageID
		if _, converted := m.Origin().In(message.FromAMQP10); len(id) > 0 || !converted {
			return id
		}
	}
	var v View
	v.Look(m)
	id := v.Properties[PropertyMessageID]
	if id.Kind() == KindUlong || id.Kind() == KindUUID {
		return []byte(id.String())
	}
	return id.Data
}

// maxShown bounds the items that String shows of one list, map or array.
const maxShown = 32

// String shows a valid value to a person. Text has no quotes.
func (v Value) String() string {
	if n, ok := v.Integer(); ok {
		return strconv.FormatInt(n, 10)
	}
	if f, ok := v.Float(); ok {
		return strconv.FormatFloat(f, 'g', -1, 8*len(v.Data))
	}
	switch v.Kind() {
	case KindAbsent, KindNull:
		return "null"
	case KindBool:
		return strconv.FormatBool(v.Unsigned() != 0)
	case KindUlong:
		return strconv.FormatUint(v.Unsigned(), 10)
	case KindTimestamp:
		return strconv.FormatInt(v.Signed(), 10)
	case KindString, KindSymbol:
		return strings.ToValidUTF8(string(v.Data), "\uFFFD")
	case KindUUID:
		return string(uuidText(v.Data))
	case KindDescribed:
		return v.Descriptor().String() + ":" + v.Content().String()
	case KindList, KindArray:
		return "[" + v.itemsString(", ") + "]"
	case KindMap:
		return "{" + v.itemsString(": ") + "}"
	}
	return fmt.Sprintf("0x%x", v.Data)
}

// itemsString takes what goes before every second item.
func (v Value) itemsString(odd string) string {
	var text strings.Builder
	i := 0
	for item := range v.Items() {
		if i == maxShown {
			return text.String() + ", ..."
		}
		if i > 0 {
			text.WriteString([...]string{", ", odd}[i%2])
		}
		if v.Kind() == KindArray {
			item = item.Content() // all share one descriptor, which may be long
		}
		text.WriteString(item.String())
		i++
	}
	return text.String()
}
