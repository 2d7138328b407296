package amqp10

import (
	"bytes"
	"encoding/hex"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// AppendMessage appends m as an AMQP 1.0 message. That is the body of an encoded one.
//
// Headers that begin with "x-" become annotations, as do the exchange, the routing key and the
// type. The rest become application properties, which cannot be tables or arrays, so those are left out.
func AppendMessage(b []byte, m message.Message) []byte {
	if m.Encoded() {
		return append(b, m.Body()...)
	}
	p := m.Properties()
	b = appendHeader(b, &p)
	b = appendAnnotations(b, m, &p)
	b = appendProperties(b, &p)
	b = appendApplicationProperties(b, p.Headers)
	if string(p.Type) == encodedType && isBody(m.Body()) {
		return append(b, m.Body()...)
	}
	return appendSized(beginSection(b, sectionData), codeBinary8, m.Body())
}

// isBody reports whether b is what Convert makes the body of a message that has more than data.
func isBody(b []byte) bool {
	s, err := parseSections(b)
	return err == nil && len(b) > 0 && len(s.tail) == len(b)
}

func appendHeader(b []byte, p *message.Properties) []byte {
	b, list := beginCompound(beginSection(b, sectionHeader), codeList8)
	b = appendBool(b, p.DeliveryMode == message.PersistentMode)
	if p.Flags&message.HasPriority != 0 {
		b = append(b, codeUbyte, p.Priority)
	} else {
		b = append(b, codeNull)
	}
	b = appendTTL(b, p.Expiration)
	b = append(b, codeTrue, codeUint0) // the first acquirer, and no failed delivery
	list.count = headerFields + 2
	return list.end(b)
}

// appendTTL appends an expiration, or null if there is none.
func appendTTL(b, expiration []byte) []byte {
	if len(expiration) > 0 {
		if ttl, err := strconv.ParseUint(string(expiration), 10, 64); err == nil {
			return appendUint(b, uint32(min(ttl, math.MaxUint32)))
		}
	}
	return append(b, codeNull)
}

func appendAnnotations(b []byte, m message.Message, p *message.Properties) []byte {
	b, entries := beginCompound(beginSection(b, sectionAnnotations), codeMap8)
	b = appendSized(entries.key(b, codeSymbol8, []byte(annotationExchange)), codeString8, m.Exchange())
	b = appendSized(entries.key(b, codeSymbol8, []byte(annotationRoutingKey)), codeString8, m.RoutingKey())
	hasType := p.Flags&message.HasType != 0
	if hasType {
		b = appendSized(entries.key(b, codeSymbol8, []byte(annotationType)), codeString8, p.Type)
	}
	for name, v := range p.Headers.All() {
		switch text := string(name); {
		case text == annotationExchange, text == annotationRoutingKey, text == annotationType && hasType:
		case text == message.HeaderCC && v.Type == 'A':
			b = appendField(entries.key(b, codeSymbol8, []byte(annotationCC)), v)
		case text == headerDeath && m.Dead():
			b = appendDeaths(entries.key(b, codeSymbol8, []byte(annotationDeaths)), v)
		case isExtension(name):
			b = appendField(entries.key(b, codeSymbol8, name), v)
		}
	}
	return entries.end(b)
}

func appendProperties(b []byte, p *message.Properties) []byte {
	const converted = message.HasMessageID | message.HasUserID | message.HasReplyTo | message.HasCorrelationID |
		message.HasContentType | message.HasContentEncoding | message.HasTimestamp | message.HasAppID
	if p.Flags&converted == 0 {
		return b
	}
	b, list := beginCompound(beginSection(b, sectionProperties), codeList8)
	// has reports whether the property is present and, if so, fills the places before it with null.
	has := func(flag message.Flags, place int) bool {
		if p.Flags&flag == 0 {
			return false
		}
		for ; list.count < place; list.count++ {
			b = append(b, codeNull)
		}
		list.count++
		return true
	}
	if has(message.HasMessageID, propertyMessageID) {
		b = appendIdentifier(b, p.MessageID)
	}
	if has(message.HasUserID, propertyUserID) {
		b = appendSized(b, codeBinary8, p.UserID)
	}
	if has(message.HasReplyTo, propertyReplyTo) {
		// QueryEscape leaves only the characters that a URI does not reserve, but has its own space.
		b = appendSized(b, codeString8, queueAddress+strings.ReplaceAll(url.QueryEscape(string(p.ReplyTo)), "+", "%20"))
	}
	if has(message.HasCorrelationID, propertyCorrelationID) {
		b = appendIdentifier(b, p.CorrelationID)
	}
	if has(message.HasContentType, propertyContentType) {
		b = appendSized(b, codeSymbol8, p.ContentType)
	}
	if has(message.HasContentEncoding, propertyContentEncoding) {
		b = appendSized(b, codeSymbol8, p.ContentEncoding)
	}
	if has(message.HasTimestamp, propertyCreationTime) {
		b = appendTimestamp(b, p.Timestamp)
	}
	if has(message.HasAppID, propertyGroupID) {
		b = appendSized(b, codeString8, p.AppID)
	}
	return list.end(b)
}

// appendIdentifier appends a UUID if id is the URN of one, and otherwise a string.
func appendIdentifier(b, id []byte) []byte {
	if digits, ok := bytes.CutPrefix(id, []byte(uuidPrefix)); ok {
		uuid, err := hex.AppendDecode(nil, bytes.ReplaceAll(digits, []byte("-"), nil))
		if err == nil && len(uuid) == 16 && bytes.EqualFold(uuidText(uuid), id) {
			return append(append(b, codeUUID), uuid...)
		}
	}
	return appendSized(b, codeString8, id)
}

func appendApplicationProperties(b []byte, headers field.Table) []byte {
	start := len(b)
	b, entries := beginCompound(beginSection(b, sectionApplicationProperties), codeMap8)
	for name, v := range headers.All() {
		if !isExtension(name) && v.Type != 'A' && v.Type != 'F' {
			b = appendField(entries.key(b, codeString8, name), v)
		}
	}
	if entries.count == 0 {
		return b[:start]
	}
	return entries.end(b)
}

// appendField appends a valid field's value.
func appendField(b []byte, v field.Value) []byte {
	switch v.Type {
	case 't':
		return appendBool(b, v.Data[0] != 0)
	case 'i':
		return appendUint(b, be.Uint32(v.Data))
	case 'I':
		return appendInt(b, int32(be.Uint32(v.Data)))
	case 'l', 'L':
		return appendLong(b, int64(be.Uint64(v.Data)))
	case 'T':
		return appendTimestamp(b, be.Uint64(v.Data))
	case 'D': // few clients read AMQP 1.0's decimals
		number := float64(be.Uint32(v.Data[1:])) / math.Pow10(int(v.Data[0]))
		return be.AppendUint64(append(b, codeDouble), math.Float64bits(number))
	case 'S', 'x':
		if v.Type == 'S' && isText(v.Data) {
			return appendSized(b, codeString8, v.Data)
		}
		return appendSized(b, codeBinary8, v.Data)
	case 'A':
		b, list := beginCompound(b, codeList8)
		items, _ := v.AsArray()
		for item := range items {
			b = appendField(b, item)
			list.count++
		}
		return list.end(b)
	case 'F':
		b, entries := beginCompound(b, codeMap8)
		for name, item := range field.Table(v.Data).All() {
			b = appendField(entries.key(b, codeSymbol8, name), item)
		}
		return entries.end(b)
	}
	for _, t := range sameBytes {
		if v.Type == t.letter {
			return append(append(b, t.code), v.Data...)
		}
	}
	return append(b, codeNull)
}
