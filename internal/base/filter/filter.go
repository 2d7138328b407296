// Package filter decides whether a message is one that a search is for. It calls
// message, field and payload, and has no locks.
package filter

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/payload"
)

// A Filter admits the messages that meet all of its conditions. A zero field is no condition.
type Filter struct {
	MessageID, CorrelationID, RoutingKey string
	Headers                              []Header
	// Since and Until bound the arrival, in the broker's milliseconds. Until is not included.
	Since, Until int64
	// Body is text that the body holds. Anywhere may also be in an id, the routing key or a header's value.
	Body, Anywhere string
}

// A Header is a condition on one. Dots in the name lead into tables, and an array matches if any of its items does.
type Header struct {
	Name     string
	Value    string // as text, whatever the header's type
	AnyValue bool
}

// A Matcher applies a filter. It is for one goroutine.
type Matcher struct {
	Filter
	// Decoded is how many bytes it has had to unpack or convert.
	Decoded int

	body, anywhere spellings
}

// Matcher returns one for f.
func (f Filter) Matcher() *Matcher {
	return &Matcher{Filter: f, body: spell(f.Body), anywhere: spell(f.Anywhere)}
}

// Admits tries the cheap conditions first.
func (f *Matcher) Admits(m message.Message) bool {
	if f.Since != 0 && m.Arrival() < f.Since || f.Until != 0 && m.Arrival() >= f.Until || differs(f.RoutingKey, m.RoutingKey()) {
		return false
	}
	p := m.Properties()
	if differs(f.MessageID, p.MessageID) || differs(f.CorrelationID, p.CorrelationID) {
		return false
	}
	for i := range f.Headers {
		if h := &f.Headers[i]; !h.inTable(p.Headers, h.Name) {
			return false
		}
	}
	elsewhere := f.Anywhere == "" || f.anywhere.in(p.MessageID) || f.anywhere.in(p.CorrelationID) || f.anywhere.in(m.RoutingKey()) ||
		f.anywhere.inValue(field.Nested(p.Headers))
	if elsewhere && f.Body == "" {
		return true
	}
	return f.admitsBody(m, elsewhere)
}

// admitsBody is apart so that only it has to put the properties on the heap.
func (f *Matcher) admitsBody(m message.Message, elsewhere bool) bool {
	body := payload.Decode(new(m.Properties()), m.Body())
	if body.Gzip || body.Charset != "" || body.Err != nil {
		f.Decoded += len(body.Bytes) + setupCost
	}
	return (elsewhere || f.anywhere.in(body.Bytes)) && (f.Body == "" || f.body.in(body.Bytes))
}

// setupCost stands for the buffers that each decoding allocates.
const setupCost = 16 << 10

func differs(want string, got []byte) bool { return want != "" && want != string(got) }

func (h *Header) inTable(t field.Table, path string) bool {
	for name, value := range t.All() {
		if len(path) < len(name) || path[:len(name)] != string(name) {
			continue
		}
		if rest := path[len(name):]; (rest == "" || rest[0] == '.') && h.inValue(value, rest) {
			return true
		}
	}
	return false
}

// inValue takes what is left of the name, which is empty or starts with a dot.
func (h *Header) inValue(v field.Value, rest string) bool {
	if rest == "" && h.AnyValue {
		return true
	}
	if items, ok := v.AsArray(); ok {
		return hasItem(items, func(item field.Value) bool { return h.inValue(item, rest) })
	}
	if table, ok := v.AsTable(); ok {
		return rest != "" && h.inTable(table, rest[1:])
	}
	if n, ok := v.AsInt(); ok { // ids are often integers, and this spares each an allocation
		var digits [20]byte
		return rest == "" && string(strconv.AppendInt(digits[:0], n, 10)) == h.Value
	}
	if rest != "" {
		return false
	}
	if _, isFloat := v.AsFloat(); isFloat || v.Type == 'D' {
		return withoutTrailingZeros(string(textOf(v))) == withoutTrailingZeros(h.Value)
	}
	return string(textOf(v)) == h.Value || v.Type == 'T' && isTime(v, h.Value)
}

// hasItem is apart since a loop over such a sequence makes each call of the function around it allocate.
func hasItem(items iter.Seq[field.Value], matches func(field.Value) bool) bool {
	for item := range items {
		if matches(item) {
			return true
		}
	}
	return false
}

// withoutTrailingZeros makes 19.90 and 19.9 the same, since clients differ in which they send.
func withoutTrailingZeros(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// isTime reports whether a text names a timestamp, in RFC 3339 or as the console shows it.
func isTime(timestamp field.Value, text string) bool {
	for _, layout := range []string{time.RFC3339, time.DateTime + " UTC"} {
		if t, err := time.Parse(layout, text); err == nil {
			return field.Equal(timestamp, field.Timestamp(t.Unix()))
		}
	}
	return false
}

func textOf(v field.Value) []byte {
	if v.Type == 'S' || v.Type == 'x' {
		return v.Data
	}
	if decimal, ok := v.AsDecimal(); ok {
		return []byte(decimal)
	}
	if f, ok := v.AsFloat(); ok { // with no exponent, as one would type it
		return strconv.AppendFloat(nil, f, 'f', -1, 8*len(v.Data))
	}
	return []byte(v.String())
}

// spellings are a text as it is and, since most bodies are JSON, as encoders escape it.
type spellings [][]byte

func spell(text string) spellings {
	all := spellings{[]byte(text)}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	for _, escaped := range []string{quoted, escape(quoted, `\u%04x`), escape(quoted, `\u%04X`)} {
		if escaped != string(all[len(all)-1]) {
			all = append(all, []byte(escaped))
		}
	}
	return all
}

// escape writes what is outside ASCII in UTF-16, as Python's and .NET's encoders do.
func escape(text, format string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			b = append(b, byte(unit))
		} else {
			b = fmt.Appendf(b, format, unit)
		}
	}
	return string(b)
}

func (s spellings) in(text []byte) bool {
	for _, spelling := range s {
		if bytes.Contains(text, spelling) {
			return true
		}
	}
	return false
}

func (s spellings) inValue(v field.Value) bool {
	if items, ok := v.AsArray(); ok {
		return hasItem(items, s.inValue)
	}
	if table, ok := v.AsTable(); ok {
		for _, value := range table.All() {
			if s.inValue(value) {
				return true
			}
		}
		return false
	}
	return s.in(textOf(v))
}
