// Package message is a message and its properties. It calls field and fault,
// and has no locks: a message is immutable once it is published.
package message

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// A Message is one allocation with no pointers in it, laid out as it is on
// disk, and shared by every queue that it reaches:
//
//	flags(1) priority(1) len(exchange)(1) len(key)(1) len(properties)(4) len(notes)(4) arrival(8)
//	exchange key properties notes body
//
// The properties are the bytes of an AMQP content header. The notes are a field
// table of what the broker knows about few messages and does not deliver.
type Message []byte

const (
	headerSize = 20

	flagPersistent = 1
	kindShift      = 1
	kindMask       = 3
	flagDead       = 8
	flagShared     = 16
	flagEncoded    = 32
	flagGap        = 64
	flagRekeyed    = 128

	noteTTL     = "ttl"
	noteBCC     = "bcc"
	noteDue     = "due"
	noteReturns = "returns"
	noteReason  = "reason"
	noteFilter  = "filter"
	noteOrigin  = "origin"

	// maxReserve is the largest body that room is reserved for. A larger one
	// gets its room as it arrives, which saves clearing that room first.
	maxReserve = 8 << 10
)

var le = binary.LittleEndian

// A Kind is the publisher's choice of how a message may leave its queue.
type Kind uint8

// The kinds. Their values are stored.
const (
	Any Kind = iota
	Push
	Pull
)

// An Envelope is all of a message but its body.
type Envelope struct {
	Exchange, RoutingKey []byte // at most 255 bytes each
	Properties           []byte
	Persistent           bool
	Priority             uint8
	Kind                 Kind
	TTL                  int64 // milliseconds, if HasTTL
	HasTTL               bool
	BCC                  field.Value // routing keys that consumers do not see
	Dead                 bool        // see [Message.Dead]
	Rekeyed              bool        // see [Message.Rekeyed]
	Due, Returns         int64       // of a retry, if Returns is above 0
	Reason               string      // see [Message.Reason]
	Encoded              bool        // see [Message.Encoded]
	FilterValue          []byte      // of an encoded message; nil for none
	Origin               Origin
}

// New returns a message with no body yet. bodySize is a hint.
func New(e *Envelope, bodySize int) Message {
	var notes field.Table
	if e.HasTTL {
		notes = notes.Append(noteTTL, field.Int(e.TTL))
	}
	if e.BCC.Type != 0 {
		notes = notes.Append(noteBCC, e.BCC)
	}
	if e.Returns > 0 {
		notes = notes.Append(noteDue, field.Int(e.Due)).Append(noteReturns, field.Int(e.Returns))
	}
	if e.Reason != "" {
		notes = notes.Append(noteReason, field.String(e.Reason))
	}
	if e.FilterValue != nil {
		notes = notes.Append(noteFilter, field.String(string(e.FilterValue)))
	}
	if len(e.Origin) > 0 {
		notes = notes.Append(noteOrigin, field.Value{Type: 'x', Data: e.Origin})
	}
	size := headerSize + len(e.Exchange) + len(e.RoutingKey) + len(e.Properties) + len(notes)
	if bodySize <= maxReserve {
		size += bodySize
	}
	m := make(Message, headerSize, size)
	m[0] = byte(e.Kind) << kindShift
	if e.Persistent {
		m[0] |= flagPersistent
	}
	if e.Dead {
		m[0] |= flagDead
	}
	if e.Rekeyed {
		m[0] |= flagRekeyed
	}
	if e.Encoded {
		m[0] |= flagEncoded
	}
	m[1], m[2], m[3] = e.Priority, byte(len(e.Exchange)), byte(len(e.RoutingKey))
	le.PutUint32(m[4:], uint32(len(e.Properties)))
	le.PutUint32(m[8:], uint32(len(notes)))
	return append(append(append(append(m, e.Exchange...), e.RoutingKey...), e.Properties...), notes...)
}

// AppendBody adds part of a body, after which `remaining` more bytes are due.
// Room grows with the bytes that have arrived, not with those promised.
func (m Message) AppendBody(part []byte, remaining int) Message {
	if len(part) <= cap(m)-len(m) {
		return append(m, part...)
	}
	if remaining == 0 {
		return bytes.Join([][]byte{m, part}, nil)
	}
	size := len(m) + len(part)
	return append(append(make(Message, 0, size+min(remaining, 3*size)), m...), part...)
}

// Stamp sets the arrival, in the broker's time, before m is published.
func (m Message) Stamp(arrival int64) { le.PutUint64(m[12:], uint64(arrival)) }

// MarkShared says, before m is published, that it goes to several queues. The store then writes it once.
func (m Message) MarkShared() { m[0] |= flagShared }

// Shared reports whether MarkShared was called.
func (m Message) Shared() bool { return m[0]&flagShared != 0 }

// Parse returns the message in stored bytes, without copying them.
func Parse(b []byte) (Message, error) {
	m := Message(slices.Clip(b))
	if len(m) < headerSize || int64(m.propertiesAt())+int64(le.Uint32(m[4:]))+int64(le.Uint32(m[8:])) > int64(len(m)) {
		return nil, errors.New("a message is shorter than its header says")
	}
	return m, nil
}

func (m Message) keyAt() int        { return headerSize + int(m[2]) }
func (m Message) propertiesAt() int { return m.keyAt() + int(m[3]) }
func (m Message) notesAt() int      { return m.propertiesAt() + int(le.Uint32(m[4:])) }
func (m Message) bodyAt() int       { return m.notesAt() + int(le.Uint32(m[8:])) }

// Persistent reports whether a durable queue keeps m across a restart.
func (m Message) Persistent() bool { return m[0]&flagPersistent != 0 }

// Dead reports whether m is a dead letter, whose x-death header the broker
// wrote and can trust.
func (m Message) Dead() bool { return m[0]&flagDead != 0 }

// Rekeyed reports whether a dead-letter routing key has replaced m's keys. Its CC header then stays, and routes nothing.
func (m Message) Rekeyed() bool { return m[0]&flagRekeyed != 0 }

// Kind returns the push or pull choice.
func (m Message) Kind() Kind { return Kind(m[0] >> kindShift & kindMask) }

// Priority returns the priority property, or 0.
func (m Message) Priority() uint8 { return m[1] }

// Arrival returns when m was published, in the broker's time.
func (m Message) Arrival() int64 { return int64(le.Uint64(m[12:])) }

// Exchange returns the exchange that m was published to.
func (m Message) Exchange() []byte { return m[headerSize:m.keyAt()] }

// RoutingKey returns the key that m was published with.
func (m Message) RoutingKey() []byte { return m[m.keyAt():m.propertiesAt()] }

// SameAddress reports whether two messages have the same exchange and routing key.
func (m Message) SameAddress(other Message) bool {
	return m[2] == other[2] && string(m[headerSize:m.propertiesAt()]) == string(other[headerSize:other.propertiesAt()])
}

// RawProperties returns the properties as they are in an AMQP content header.
func (m Message) RawProperties() []byte { return m[m.propertiesAt():m.notesAt()] }

// Properties decodes the properties, which were checked when m was made.
func (m Message) Properties() (p Properties) {
	p.decode(m.RawProperties())
	return p
}

// HasHeaders is a quick test for a headers property.
func (m Message) HasHeaders() bool {
	raw := m.RawProperties()
	return len(raw) >= 2 && Flags(binary.BigEndian.Uint16(raw))&HasHeaders != 0
}

// Body returns the body.
func (m Message) Body() []byte { return m[m.bodyAt():] }

// WithoutBody returns m with an empty body. It copies nothing.
func (m Message) WithoutBody() Message { return m[:m.bodyAt():m.bodyAt()] }

// WithBody undoes WithoutBody. If m still has its body, it returns m.
func (m Message) WithBody(body []byte) Message {
	if len(m.Body()) == len(body) {
		return m
	}
	return m.WithoutBody().AppendBody(body, 0)
}

func (m Message) note(name string) (field.Value, bool) {
	if le.Uint32(m[8:]) == 0 {
		return field.Value{}, false
	}
	return field.Table(m[m.notesAt():m.bodyAt()]).Get(name)
}

// TTL returns the message's own time to live, in milliseconds.
func (m Message) TTL() (int64, bool) {
	if v, ok := m.note(noteTTL); ok {
		return v.AsInt()
	}
	return 0, false
}

// Due returns when a delayed message may be delivered. One that its publisher
// delayed arrives then, so that its time to live starts then.
func (m Message) Due() int64 {
	v, _ := m.note(noteDue)
	if due, ok := v.AsInt(); ok {
		return due
	}
	return m.Arrival()
}

// Returns is how often m had come back when it began to wait for a retry.
func (m Message) Returns() int {
	v, _ := m.note(noteReturns)
	n, _ := v.AsInt()
	return int(n)
}

// Reason returns why m died, if it waits in its queue for a dead-letter target.
func (m Message) Reason() string {
	v, _ := m.note(noteReason)
	reason, _ := v.AsString()
	return reason
}

// BCC returns the array of routing keys that were taken out of the headers.
func (m Message) BCC() field.Value {
	v, _ := m.note(noteBCC)
	return v
}

// Envelope returns all of m but its body, arrival, retry and reason, to make a changed copy from.
func (m Message) Envelope() Envelope {
	e := Envelope{
		Exchange: m.Exchange(), RoutingKey: m.RoutingKey(), Properties: m.RawProperties(),
		Persistent: m.Persistent(), Priority: m.Priority(), Kind: m.Kind(), BCC: m.BCC(), Dead: m.Dead(), Rekeyed: m.Rekeyed(),
		Origin: m.Origin(),
	}
	e.TTL, e.HasTTL = m.TTL()
	return e
}

// WithHeader returns a copy of m with one header set.
func (m Message) WithHeader(name string, value field.Value) Message {
	p, e := m.Properties(), m.Envelope()
	p.SetHeaders(p.Headers.With(name, value))
	e.Properties = p.Append(nil)
	return m.Copy(&e, m.Arrival())
}

// Copy returns m's body in another envelope.
func (m Message) Copy(e *Envelope, arrival int64) Message {
	changed := New(e, len(m.Body())).AppendBody(m.Body(), 0)
	changed.Stamp(arrival)
	return changed
}
