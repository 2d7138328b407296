package events

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Headers are those of a message to the event exchange. RabbitMQ writes some values
// as Erlang terms. Its subscribers parse those, so the methods here write the same.
type Headers field.Table

// Value adds a header.
func (h Headers) Value(name string, v field.Value) Headers {
	return Headers(field.Table(h).Append(name, v))
}

// Text adds a string.
func (h Headers) Text(name, text string) Headers { return h.Value(name, field.String(text)) }

// Bool adds a boolean.
func (h Headers) Bool(name string, b bool) Headers { return h.Value(name, field.Bool(b)) }

// Int adds a long.
func (h Headers) Int(name string, n int64) Headers { return h.Value(name, field.Int(n)) }

// Texts adds an array of strings.
func (h Headers) Texts(name string, texts []string) Headers {
	values := make([]field.Value, len(texts))
	for i, text := range texts {
		values[i] = field.String(text)
	}
	return h.Value(name, field.Array(values...))
}

// Policy adds what a policy says.
func (h Headers) Policy(p *spec.Policy) Headers {
	return h.Text("pattern", p.Pattern).Text("apply-to", p.ApplyTo).Int("priority", p.Priority).Value("definition", field.Nested(p.Definition))
}

// By begins the headers of what an actor did. nil is the broker itself.
func By(actor *spec.Actor) Headers {
	var user string
	if actor != nil {
		user = actor.User
	}
	return Headers(nil).Text("user_who_performed_action", cmp.Or(user, "rmq-internal"))
}

// Address adds an IP address as a tuple: {127,0,0,1}.
func (h Headers) Address(name string, address netip.Addr) Headers {
	var parts []string
	raw := address.Unmap().AsSlice()
	for len(raw) > 0 {
		part, size := int(raw[0]), 1
		if !address.Unmap().Is4() {
			part, size = part<<8|int(raw[1]), 2
		}
		parts, raw = append(parts, strconv.Itoa(part)), raw[size:]
	}
	return h.Text(name, "{"+strings.Join(parts, ",")+"}")
}

// Terms adds a table as an array, with a tuple for each entry: {<<"x-max-length">>,long,5}.
func (h Headers) Terms(name string, t field.Table) Headers { return h.Texts(name, entryTerms(t)) }

func entryTerms(t field.Table) (terms []string) {
	for name, value := range t.All() {
		terms = append(terms, "{"+binaryTerm(name)+","+typedTerm(value)+"}")
	}
	return terms
}

func typedTerm(v field.Value) string {
	var term string
	switch v.Type {
	case 'S', 'x':
		term = binaryTerm(v.Data)
	case 'F':
		term = "[" + strings.Join(entryTerms(v.Data), ",") + "]"
	case 'A':
		var items []string
		values, _ := v.AsArray()
		for item := range values {
			items = append(items, "{"+typedTerm(item)+"}")
		}
		term = "[" + strings.Join(items, ",") + "]"
	case 'V':
		term = "undefined"
	default:
		term = v.String()
	}
	return v.TypeName() + "," + term
}

// binaryTerm quotes printable ASCII, and lists the bytes of anything else.
func binaryTerm(data []byte) string {
	text := string(data)
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "<<" + strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", data), "[]"), " ", ",") + ">>"
	}
	return "<<" + strconv.Quote(text) + ">>"
}
