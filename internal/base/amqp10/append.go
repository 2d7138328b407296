package amqp10

import (
	"bytes"
	"encoding/hex"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// This file converts the properties of an AMQP 0-9-1 message.

// validText replaces what is not UTF-8, since a client such as Proton cannot take a message that has it in a string.
func validText(b []byte) []byte {
	if utf8.Valid(b) {
		return b
	}
	return bytes.ToValidUTF8(b, []byte(string(utf8.RuneError)))
}

// isAnnotation reports whether a header becomes an annotation. Its name is then a symbol, which must be ASCII.
func isAnnotation(name []byte) bool { return isExtension(name) && isASCII(name) }

func isASCII(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c >= utf8.RuneSelf })
}

// isBody reports whether b is what Convert makes the body of a message that has more than data.
func isBody(b []byte) bool {
	s, err := parseSections(b)
	return err == nil && len(b) > 0 && len(s.tail) == len(b)
}

// appendTTL appends an expiration, or null if there is none.
func appendTTL(b, expiration []byte) []byte {
	if len(expiration) > 0 {
		if ttl, err := strconv.ParseUint(string(expiration), 10, 64); err == nil {
			return AppendUint(b, uint32(min(ttl, math.MaxUint32)))
		}
	}
	return append(b, CodeNull)
}

// appendExtensions adds to a map the headers that begin with "x-", and the type.
func appendExtensions(b []byte, entries *Compound, p *message.Properties, dead bool, d *Delivery) []byte {
	hasType := p.Flags&message.HasType != 0
	if hasType {
		b = AppendSized(entries.Key(b, CodeSymbol8, []byte(annotationType)), CodeString8, validText(p.Type))
	}
	for name, v := range p.Headers.All() {
		switch text := string(name); {
		case d.adds(text), text == annotationType && hasType:
		case text == message.HeaderCC && v.Type == 'A':
			b = appendField(entries.Key(b, CodeSymbol8, []byte(annotationCC)), v)
		case text == headerDeath && dead:
			b = appendDeaths(entries.Key(b, CodeSymbol8, []byte(annotationDeaths)), v)
		case isAnnotation(name):
			b = appendField(entries.Key(b, CodeSymbol8, name), v)
		}
	}
	return b
}

func appendProperties(b []byte, p *message.Properties) []byte {
	const converted = message.HasMessageID | message.HasUserID | message.HasReplyTo | message.HasCorrelationID |
		message.HasContentType | message.HasContentEncoding | message.HasTimestamp | message.HasAppID
	if p.Flags&converted == 0 {
		return b
	}
	b, list := Begin(Describe(b, SectionProperties), CodeList8)
	// has reports whether the property is present and, if so, fills the places before it with null.
	has := func(flag message.Flags, place int) bool {
		if p.Flags&flag == 0 {
			return false
		}
		for ; list.Count < place; list.Count++ {
			b = append(b, CodeNull)
		}
		list.Count++
		return true
	}
	if has(message.HasMessageID, PropertyMessageID) {
		b = appendIdentifier(b, p.MessageID)
	}
	if has(message.HasUserID, PropertyUserID) {
		b = AppendSized(b, CodeBinary8, p.UserID)
	}
	if has(message.HasReplyTo, PropertyReplyTo) {
		b = AppendSized(b, CodeString8, QueueAddress(string(p.ReplyTo)))
	}
	if has(message.HasCorrelationID, PropertyCorrelationID) {
		b = appendIdentifier(b, p.CorrelationID)
	}
	if has(message.HasContentType, PropertyContentType) {
		b = AppendSized(b, CodeSymbol8, validText(p.ContentType))
	}
	if has(message.HasContentEncoding, PropertyContentEncoding) {
		b = AppendSized(b, CodeSymbol8, validText(p.ContentEncoding))
	}
	if has(message.HasTimestamp, PropertyCreationTime) {
		b = appendTimestamp(b, p.Timestamp)
	}
	if has(message.HasAppID, PropertyGroupID) {
		b = AppendSized(b, CodeString8, validText(p.AppID))
	}
	return list.End(b)
}

// QueueAddress returns the address of a queue.
func QueueAddress(name string) string { return queueAddress + Escape(name) }

// Escape makes a name a part of an address.
func Escape(name string) string {
	// QueryEscape leaves only the characters that a URI does not reserve, but has its own space.
	return strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
}

// appendIdentifier appends a UUID if id is the URN of one, and otherwise a string or, if it is not UTF-8, a binary.
func appendIdentifier(b, id []byte) []byte {
	if digits, ok := bytes.CutPrefix(id, []byte(uuidPrefix)); ok {
		uuid, err := hex.AppendDecode(nil, bytes.ReplaceAll(digits, []byte("-"), nil))
		if err == nil && len(uuid) == 16 && bytes.EqualFold(uuidText(uuid), id) {
			return append(append(b, CodeUUID), uuid...)
		}
	}
	if !utf8.Valid(id) {
		return AppendSized(b, CodeBinary8, id)
	}
	return AppendSized(b, CodeString8, id)
}

// appendApplicationProperties leaves out tables and arrays, which those cannot be.
func appendApplicationProperties(b []byte, headers field.Table) []byte {
	start := len(b)
	b, entries := Begin(Describe(b, SectionApplicationProperties), CodeMap8)
	for name, v := range headers.All() {
		if !isAnnotation(name) && v.Type != 'A' && v.Type != 'F' && utf8.Valid(name) {
			b = appendField(entries.Key(b, CodeString8, name), v)
		}
	}
	if entries.Count == 0 {
		return b[:start]
	}
	return entries.End(b)
}

// appendField appends a valid field's value.
func appendField(b []byte, v field.Value) []byte {
	switch v.Type {
	case 't':
		return AppendBool(b, v.Data[0] != 0)
	case 'i':
		return AppendUint(b, be.Uint32(v.Data))
	case 'I':
		return AppendInt(b, int32(be.Uint32(v.Data)))
	case 'l', 'L':
		return AppendLong(b, int64(be.Uint64(v.Data)))
	case 'T':
		return appendTimestamp(b, be.Uint64(v.Data))
	case 'D': // few clients read AMQP 1.0's decimals
		number := float64(be.Uint32(v.Data[1:])) / math.Pow10(int(v.Data[0]))
		return be.AppendUint64(append(b, CodeDouble), math.Float64bits(number))
	case 'S', 'x':
		if v.Type == 'S' && isText(v.Data) {
			return AppendSized(b, CodeString8, v.Data)
		}
		return AppendSized(b, CodeBinary8, v.Data)
	case 'A':
		b, list := Begin(b, CodeList8)
		items, _ := v.AsArray()
		for item := range items {
			b = appendField(b, item)
			list.Count++
		}
		return list.End(b)
	case 'F':
		return AppendTable(b, CodeSymbol8, v.Data)
	}
	for _, t := range sameBytes {
		if v.Type == t.letter {
			return append(append(b, t.code), v.Data...)
		}
	}
	return append(b, CodeNull)
}
