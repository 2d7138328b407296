package field

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// A Value is a type letter and the encoded value, without any length prefix.
// The zero Value stands for an absent one.
type Value struct {
	Type byte
	Data []byte
}

// types describes each letter; those that are not a type have no name. The
// letters are RabbitMQ's, which clients follow where it differs from the
// specification: 's' is a short integer, and both 'l' and 'L' are signed.
var types = [256]struct {
	name     string
	size     uint8
	prefixed bool // by a four-byte length, in place of a fixed size
}{
	't': {name: "bool", size: 1},
	'b': {name: "byte", size: 1},
	'B': {name: "unsignedbyte", size: 1},
	's': {name: "short", size: 2},
	'u': {name: "unsignedshort", size: 2},
	'I': {name: "signedint", size: 4},
	'i': {name: "unsignedint", size: 4},
	'l': {name: "long", size: 8},
	'L': {name: "long", size: 8},
	'f': {name: "float", size: 4},
	'd': {name: "double", size: 8},
	'D': {name: "decimal", size: 5},
	'T': {name: "timestamp", size: 8},
	'V': {name: "void"},
	'S': {name: "longstr", prefixed: true},
	'x': {name: "binary", prefixed: true},
	'A': {name: "array", prefixed: true},
	'F': {name: "table", prefixed: true},
}

// String returns a long string.
func String(s string) Value { return Value{'S', []byte(s)} }

// Bytes returns a byte array that aliases b.
func Bytes(b []byte) Value { return Value{'x', b} }

// Int returns a signed 64-bit integer.
func Int(n int64) Value { return Value{'l', binary.BigEndian.AppendUint64(nil, uint64(n))} }

// Int32 returns a signed 32-bit integer.
func Int32(n int32) Value { return Value{'I', binary.BigEndian.AppendUint32(nil, uint32(n))} }

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return Value{'t', []byte{1}}
	}
	return Value{'t', []byte{0}}
}

// Timestamp returns a time in whole seconds.
func Timestamp(unixSeconds int64) Value { return Value{'T', Int(unixSeconds).Data} }

// Array returns an array of the values that are not absent.
func Array(vs ...Value) Value {
	var data []byte
	for _, v := range vs {
		if v.Type != 0 {
			data = appendValue(data, v)
		}
	}
	return Value{'A', data}
}

// Nested returns a value that aliases t.
func Nested(t Table) Value { return Value{'F', t} }

// sized reports whether Data has the length of a fixed-size type. A Value can
// be built by hand, so the accessors cannot assume that.
func (v Value) sized() bool { return len(v.Data) == int(types[v.Type].size) }

// AsInt returns an integer of any width.
func (v Value) AsInt() (int64, bool) {
	if !v.sized() {
		return 0, false
	}
	switch v.Type {
	case 'b':
		return int64(int8(v.Data[0])), true
	case 'B':
		return int64(v.Data[0]), true
	case 's':
		return int64(int16(binary.BigEndian.Uint16(v.Data))), true
	case 'u':
		return int64(binary.BigEndian.Uint16(v.Data)), true
	case 'I':
		return int64(int32(binary.BigEndian.Uint32(v.Data))), true
	case 'i':
		return int64(binary.BigEndian.Uint32(v.Data)), true
	case 'l', 'L':
		return int64(binary.BigEndian.Uint64(v.Data)), true
	}
	return 0, false
}

// AsTimestamp returns a timestamp's Unix seconds.
func (v Value) AsTimestamp() (uint64, bool) {
	if v.Type != 'T' || !v.sized() {
		return 0, false
	}
	return binary.BigEndian.Uint64(v.Data), true
}

// AsFloat returns a float or a double.
func (v Value) AsFloat() (float64, bool) {
	switch {
	case v.Type == 'f' && v.sized():
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.Data))), true
	case v.Type == 'd' && v.sized():
		return math.Float64frombits(binary.BigEndian.Uint64(v.Data)), true
	}
	return 0, false
}

// AsString returns a long string. A byte array is not one.
func (v Value) AsString() (string, bool) {
	if v.Type != 'S' {
		return "", false
	}
	return string(v.Data), true
}

// AsBool returns a boolean.
func (v Value) AsBool() (value, ok bool) {
	ok = v.Type == 't' && v.sized()
	return ok && v.Data[0] != 0, ok
}

// AsTable returns a nested table.
func (v Value) AsTable() (Table, bool) {
	if v.Type != 'F' {
		return nil, false
	}
	return v.Data, true
}

// AsArray returns the items of an array. Any other type yields none.
func (v Value) AsArray() (iter.Seq[Value], bool) {
	return func(yield func(Value) bool) {
		for b := v.Data; v.Type == 'A'; {
			item, rest, ok := cutValue(b)
			if !ok || !yield(item) {
				return
			}
			b = rest
		}
	}, v.Type == 'A'
}

// TypeName returns the word for the type in RabbitMQ's error texts, and "none"
// for an absent value.
func (v Value) TypeName() string {
	if name := types[v.Type].name; name != "" {
		return name
	}
	return "none"
}

// maxShown leaves room for the rest of a reply text, which holds 255 bytes.
const maxShown = 64

// String describes the value for an error text: short, safe to print, and
// without quotes around it.
func (v Value) String() string {
	if n, ok := v.AsInt(); ok {
		return strconv.FormatInt(n, 10)
	}
	if f, ok := v.AsFloat(); ok {
		return strconv.FormatFloat(f, 'g', -1, 8*len(v.Data))
	}
	if b, ok := v.AsBool(); ok {
		return strconv.FormatBool(b)
	}
	switch {
	case v.isText():
		quoted := fault.Quote(v.Data[:min(len(v.Data), maxShown)])
		shown := quoted[1 : len(quoted)-1]
		if len(v.Data) > maxShown {
			shown += "..."
		}
		return shown
	case v.isContainer():
		return fmt.Sprintf("%s of %d bytes", v.TypeName(), len(v.Data))
	case v.Type == 'T' && v.sized():
		return strconv.FormatUint(binary.BigEndian.Uint64(v.Data), 10)
	case v.Type == 'D' && v.sized():
		return fmt.Sprintf("%de-%d", binary.BigEndian.Uint32(v.Data[1:]), v.Data[0])
	}
	return v.TypeName()
}

func (v Value) isText() bool      { return v.Type == 'S' || v.Type == 'x' }
func (v Value) isContainer() bool { return v.Type == 'A' || v.Type == 'F' }

// Equal compares as RabbitMQ's headers exchange does. Width does not matter
// among integers or among floats, but an integer never equals a float. A string
// equals a byte array with the same bytes, and an empty array an empty table.
// Everything else needs the same type and bytes, so width and order do matter
// inside an array or a table.
//
// One difference is deliberate: a timestamp equals the same timestamp. RabbitMQ
// compares a binding's seconds with a message's milliseconds.
func Equal(a, b Value) bool {
	if a.isText() && b.isText() {
		return bytes.Equal(a.Data, b.Data)
	}
	if x, ok := a.AsInt(); ok {
		y, ok := b.AsInt()
		return ok && x == y
	}
	if x, ok := a.AsFloat(); ok {
		y, ok := b.AsFloat()
		return ok && math.Float64bits(x) == math.Float64bits(y)
	}
	if x, ok := a.AsBool(); ok {
		y, ok := b.AsBool()
		return ok && x == y
	}
	if a.isContainer() && b.isContainer() && len(a.Data)+len(b.Data) == 0 {
		return true
	}
	return a.Type == b.Type && bytes.Equal(a.Data, b.Data)
}
