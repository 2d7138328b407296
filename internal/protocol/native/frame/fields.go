package frame

import (
	"encoding/binary"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Number is that of a field in leveret.proto. It is at most 15, so its tag is one byte.
type Number byte

// The kinds of ClientEnvelope, and then of BrokerEnvelope, that are read and written by hand.
const (
	Publish Number = 2
	Ack     Number = 3

	Response Number = 2
	Delivery Number = 3
)

// Body is the last field of a publish and of a delivery.
const Body Number = 15

func (n Number) varintTag() byte { return byte(n<<3) | byte(protowire.VarintType) }
func (n Number) bytesTag() byte  { return byte(n<<3) | byte(protowire.BytesType) }

// Fields reads a message in its usual form, with each field at most once and in the order
// of their numbers. Each method takes its field if that comes next and is sound, and otherwise
// returns zero. So a message in any other form is not Done at the end, and is left to generated code.
type Fields struct {
	message []byte
	at      int
	tag     byte // the byte there, or 0 at the end
}

// Start goes to the first field of a message. It is not a constructor, since copying the result would show in a profile.
func (f *Fields) Start(message []byte) {
	f.message = message
	f.moveTo(0)
}

// Open is Start for what an envelope holds. It reports whether that is of this kind, and all that the envelope has.
func (f *Fields) Open(envelope []byte, kind Number) bool {
	f.Start(envelope)
	message := f.Bytes(kind)
	whole := message != nil && f.Done()
	f.Start(message)
	return whole
}

func (f *Fields) moveTo(at int) {
	f.at, f.tag = at, 0
	if at < len(f.message) {
		f.tag = f.message[at]
	}
}

// Done reports whether every field has been taken.
func (f *Fields) Done() bool { return f.at == len(f.message) }

// HasUint reports whether a varint field is next, which tells an absent one from 0.
func (f *Fields) HasUint(n Number) bool { return f.tag == n.varintTag() }

// Uint takes an unsigned integer, an enum or a bool.
func (f *Fields) Uint(n Number) uint64 {
	if !f.HasUint(n) {
		return 0
	}
	return f.takeUint()
}

// Bytes takes bytes or a nested message, without a copy. Only an absent field is nil.
func (f *Fields) Bytes(n Number) []byte {
	if f.tag != n.bytesTag() {
		return nil
	}
	return f.takeBytes()
}

// Text is Bytes for a string, which must be UTF-8.
func (f *Fields) Text(n Number) []byte {
	if f.tag != n.bytesTag() {
		return nil
	}
	return f.takeText()
}

func (f *Fields) takeUint() uint64 {
	value, size := protowire.ConsumeVarint(f.message[f.at+1:])
	if size < 0 {
		return 0
	}
	f.moveTo(f.at + 1 + size)
	return value
}

func (f *Fields) takeBytes() []byte {
	rest := f.message[f.at+1:]
	if len(rest) > 0 && rest[0] < 0x80 && int(rest[0]) < len(rest) { // nearly every length is one byte
		end := 1 + int(rest[0])
		f.moveTo(f.at + 1 + end)
		return rest[1:end]
	}
	value, size := protowire.ConsumeBytes(rest)
	if size < 0 {
		return nil
	}
	f.moveTo(f.at + 1 + size)
	return value
}

func (f *Fields) takeText() []byte {
	at := f.at
	text := f.takeBytes()
	if !utf8.Valid(text) {
		f.moveTo(at)
		return nil
	}
	return text
}

// Reuse returns b as a string, which it keeps in last. A name that repeats is then allocated once.
func Reuse(last *string, b []byte) string {
	if *last != string(b) {
		*last = string(b)
	}
	return *last
}

// AppendUint appends a varint field, even if it is 0.
func AppendUint(b []byte, n Number, value uint64) []byte {
	return binary.AppendUvarint(append(b, n.varintTag()), value)
}

// AppendBool appends a bool, unless it is false.
func AppendBool(b []byte, n Number, value bool) []byte {
	if !value {
		return b
	}
	return append(b, n.varintTag(), 1)
}

// AppendHead appends what comes before so many bytes of a field.
func AppendHead(b []byte, n Number, size int) []byte {
	return binary.AppendUvarint(append(b, n.bytesTag()), uint64(size))
}

// AppendBytes appends bytes, unless they are nil.
func AppendBytes(b []byte, n Number, value []byte) []byte {
	if value == nil {
		return b
	}
	return append(AppendHead(b, n, len(value)), value...)
}

// AppendString appends a string, unless it is empty.
func AppendString(b []byte, n Number, value string) []byte {
	if value == "" {
		return b
	}
	return append(AppendHead(b, n, len(value)), value...)
}

// BeginMessage starts a nested message. Append its fields, then call EndMessage with start.
func BeginMessage(b []byte, n Number) (_ []byte, start int) {
	return append(b, n.bytesTag(), 0), len(b) + 2
}

// EndMessage writes the length of a message that has so many bytes still to come.
// The fields so far are moved if that takes more than one byte, so a body should come afterwards.
func EndMessage(b []byte, start, toCome int) []byte {
	size := uint64(len(b) - start + toCome)
	if size < 0x80 {
		b[start-1] = byte(size)
		return b
	}
	more := protowire.SizeVarint(size) - 1
	b = append(b, make([]byte, more)...)
	copy(b[start+more:], b[start:])
	binary.PutUvarint(b[start-1:], size)
	return b
}

// BeginEnvelope starts a frame. Append the fields of its request, response or delivery, then call EndEnvelope with start.
func BeginEnvelope(b []byte, kind Number) (_ []byte, start int) { return BeginMessage(Begin(b), kind) }

// EndEnvelope completes a frame, but for the bytes of its body, which the caller appends.
func EndEnvelope(b []byte, start, bodySize int) []byte {
	if bodySize > 0 {
		b = AppendHead(b, Body, bodySize)
	}
	b = EndMessage(b, start, bodySize)
	contents := start - 2
	binary.BigEndian.PutUint32(b[contents-PrefixSize:], uint32(len(b)-contents+bodySize))
	return b
}
