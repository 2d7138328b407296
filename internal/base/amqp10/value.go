package amqp10

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
)

// The format codes, from part 1 of the specification. The high four bits
// of a code give the width of the data, or of the size that precedes it.
const (
	CodeDescribed = 0x00

	CodeNull       = 0x40
	CodeTrue       = 0x41
	CodeFalse      = 0x42
	CodeBool       = 0x56
	CodeUbyte      = 0x50
	CodeUshort     = 0x60
	CodeByte       = 0x51
	CodeShort      = 0x61
	CodeUint0      = 0x43
	CodeSmallUint  = 0x52
	CodeUint       = 0x70
	CodeUlong0     = 0x44
	CodeSmallUlong = 0x53
	CodeUlong      = 0x80
	CodeSmallInt   = 0x54
	CodeInt        = 0x71
	CodeSmallLong  = 0x55
	CodeLong       = 0x81
	CodeFloat      = 0x72
	CodeDouble     = 0x82
	CodeDecimal32  = 0x74
	CodeDecimal64  = 0x84
	CodeDecimal128 = 0x94
	CodeChar       = 0x73
	CodeTimestamp  = 0x83
	CodeUUID       = 0x98
	CodeBinary8    = 0xa0
	CodeString8    = 0xa1
	CodeSymbol8    = 0xa3
	CodeBinary32   = 0xb0
	CodeString32   = 0xb1
	CodeSymbol32   = 0xb3
	CodeList0      = 0x45
	CodeList8      = 0xc0
	CodeMap8       = 0xc1
	CodeArray8     = 0xe0
	CodeList32     = 0xd0
	CodeMap32      = 0xd1
	CodeArray32    = 0xf0

	// wide is the bit that turns a code with a one-byte size into the one with four.
	wide = 0x10
)

// A Kind is a type, whichever of its encodings a value has.
type Kind uint8

// The kinds.
const (
	KindAbsent Kind = iota
	KindNull
	KindBool
	KindUbyte
	KindUshort
	KindUint
	KindUlong
	KindByte
	KindShort
	KindInt
	KindLong
	KindFloat
	KindDouble
	KindDecimal
	KindChar
	KindTimestamp
	KindUUID
	KindBinary
	KindString
	KindSymbol
	KindList
	KindMap
	KindArray
	KindDescribed
)

var kinds = [256]Kind{
	CodeNull: KindNull, CodeTrue: KindBool, CodeFalse: KindBool, CodeBool: KindBool,
	CodeUbyte: KindUbyte, CodeUshort: KindUshort, CodeByte: KindByte, CodeShort: KindShort,
	CodeUint0: KindUint, CodeSmallUint: KindUint, CodeUint: KindUint,
	CodeUlong0: KindUlong, CodeSmallUlong: KindUlong, CodeUlong: KindUlong,
	CodeSmallInt: KindInt, CodeInt: KindInt, CodeSmallLong: KindLong, CodeLong: KindLong,
	CodeFloat: KindFloat, CodeDouble: KindDouble,
	CodeDecimal32: KindDecimal, CodeDecimal64: KindDecimal, CodeDecimal128: KindDecimal,
	CodeChar: KindChar, CodeTimestamp: KindTimestamp, CodeUUID: KindUUID,
	CodeBinary8: KindBinary, CodeString8: KindString, CodeSymbol8: KindSymbol,
	CodeBinary32: KindBinary, CodeString32: KindString, CodeSymbol32: KindSymbol,
	CodeList0: KindList, CodeList8: KindList, CodeMap8: KindMap, CodeArray8: KindArray,
	CodeList32: KindList, CodeMap32: KindMap, CodeArray32: KindArray,
}

const (
	// maxDepth is how deep lists, maps and arrays may nest. It bounds the stack, and
	// is low enough for a converted value to be a valid field.
	maxDepth = 32
	// maxEmptyItems bounds an array of items that take no bytes, such as nulls. Ten
	// bytes could otherwise claim four billion of them.
	maxEmptyItems = 255
)

var (
	errTruncated = errors.New("a value is longer than what holds it")
	errCount     = errors.New("a list, map or array does not have the number of items that it claims")
	errDeep      = fmt.Errorf("lists, maps and arrays are nested more than %d deep", maxDepth)
)

var be = binary.BigEndian

// A Value is a format code and the data after any size. The zero value is an absent one.
type Value struct {
	Code       byte
	Data       []byte
	descriptor []byte // encoded, if the value is described
}

// Cut splits the first value off b. It does not look inside a list, map or array.
func Cut(b []byte) (v Value, rest []byte, err error) {
	if v, b, err = cutConstructor(b); err != nil {
		return Value{}, nil, err
	}
	v.Data, rest, err = cutData(v.Code, b)
	return v, rest, err
}

// cutConstructor returns a value that has no data yet. The specification lets a described value
// be described again, or be a descriptor. No type does either, so both are refused.
func cutConstructor(b []byte) (v Value, rest []byte, err error) {
	if len(b) > 1 && b[0] == CodeDescribed {
		if _, rest, err = cutData(b[1], b[2:]); err != nil {
			return Value{}, nil, err
		}
		v.descriptor, b = b[1:len(b)-len(rest)], rest
	}
	if len(b) == 0 {
		return Value{}, nil, errTruncated
	}
	v.Code = b[0]
	if kinds[v.Code] == KindAbsent {
		return Value{}, nil, errCode(v.Code)
	}
	return v, b[1:], nil
}

func takesNoBytes(code byte) bool { return code < CodeUbyte }

func errCode(code byte) error { return fmt.Errorf("unknown format code 0x%02x", code) }

func cutData(code byte, b []byte) (data, rest []byte, err error) {
	var size uint64
	switch {
	case kinds[code] == KindAbsent:
		return nil, nil, errCode(code)
	case code >= CodeBinary8:
		if size, b, err = cutCount(code, b); err != nil {
			return nil, nil, err
		}
	case !takesNoBytes(code):
		size = 1 << (code>>4 - CodeUbyte>>4)
	}
	if size > uint64(len(b)) {
		return nil, nil, errTruncated
	}
	return b[:size:size], b[size:], nil
}

// cutCount splits off a size or a count, of the width that the code gives.
func cutCount(code byte, b []byte) (n uint64, rest []byte, err error) {
	switch {
	case code&wide == 0 && len(b) >= 1:
		return uint64(b[0]), b[1:], nil
	case code&wide != 0 && len(b) >= 4:
		return uint64(be.Uint32(b)), b[4:], nil
	}
	return 0, nil, errTruncated
}

// Kind returns the type. Of a described value, [Value.Content] has the rest.
func (v Value) Kind() Kind {
	if v.descriptor != nil {
		return KindDescribed
	}
	return kinds[v.Code]
}

func (v Value) isCompound() bool { return v.Code >= CodeList8 }

// Unsigned returns an unsigned integer, a boolean as 0 or 1, or the bits of a float.
func (v Value) Unsigned() (n uint64) {
	if v.Code == CodeTrue {
		return 1
	}
	for _, b := range v.Data {
		n = n<<8 | uint64(b)
	}
	return n
}

// Signed returns a signed integer, or a timestamp in milliseconds.
func (v Value) Signed() int64 {
	unused := 64 - 8*len(v.Data)
	return int64(v.Unsigned()) << unused >> unused
}

// Text returns a string or a symbol.
func (v Value) Text() ([]byte, bool) {
	if k := v.Kind(); k != KindString && k != KindSymbol {
		return nil, false
	}
	return v.Data, true
}

// Validate checks all that v holds.
func (v Value) Validate() error { return v.validate(1) }

// validate is given the depth of v itself.
func (v Value) validate(depth int) error {
	if !v.isCompound() {
		return nil
	}
	if depth > maxDepth {
		return errDeep
	}
	var inner error
	err := v.walk(func(item Value) bool {
		inner = item.validate(depth + 1)
		allAlike := kinds[v.Code] == KindArray && takesNoBytes(item.Code)
		return inner == nil && !allAlike
	})
	return cmp.Or(err, inner)
}

// walk yields the items of a list or an array, or the keys and values of a map in turn.
func (v Value) walk(yield func(Value) bool) error {
	if !v.isCompound() {
		return nil
	}
	count, b, err := cutCount(v.Code, v.Data)
	if err != nil {
		return err
	}
	isArray := kinds[v.Code] == KindArray
	var item Value
	if isArray && (count > 0 || len(b) > 0) { // some clients give an empty array no type
		if item, b, err = cutConstructor(b); err != nil {
			return err
		}
		if takesNoBytes(item.Code) && (count > maxEmptyItems || len(b) > 0) {
			return errCount
		}
	}
	if kinds[v.Code] == KindMap && count%2 != 0 {
		return errCount
	}
	for range count {
		if isArray {
			item.Data, b, err = cutData(item.Code, b)
		} else {
			item, b, err = Cut(b)
		}
		if err != nil || !yield(item) {
			return err
		}
	}
	if len(b) > 0 {
		return errCount
	}
	return nil
}

// Items yields the items of a valid list or array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) { _ = v.walk(yield) }
}

// Entries yields the keys and values of a valid map. Any other value has none.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, item Value) bool) {
		if v.Kind() != KindMap {
			return
		}
		var key Value
		for item := range v.Items() {
			if key.Code == 0 {
				key = item
				continue
			}
			if !yield(key, item) {
				return
			}
			key = Value{}
		}
	}
}

// Get returns the value that a map has for a string or a symbol.
func (v Value) Get(name string) Value {
	for key, item := range v.Entries() {
		if text, _ := key.Text(); string(text) == name {
			return item
		}
	}
	return Value{}
}

// Fields fills in the first items of a list. Those that it lacks stay absent.
func (v Value) Fields(into []Value) {
	for item := range v.Items() {
		if len(into) == 0 {
			return
		}
		into[0], into = item, into[1:]
	}
}

// Descriptor returns that of a described value. Any other has an absent one.
func (v Value) Descriptor() Value {
	descriptor, _, _ := Cut(v.descriptor)
	return descriptor
}

// Content returns a value without its descriptor.
func (v Value) Content() Value { return Value{Code: v.Code, Data: v.Data} }

// Is reports whether v is described by a number, or by the symbol that stands for it.
func (v Value) Is(number uint64, symbol string) bool {
	d := v.Descriptor()
	return d.Kind() == KindUlong && d.Unsigned() == number || d.Kind() == KindSymbol && string(d.Data) == symbol
}

// Missing reports whether v is absent or null, which mean the same in a list of fields.
func (v Value) Missing() bool { return v.Code == 0 || v.Kind() == KindNull }

// Integer returns an integer of any type, unless it is an unsigned long of 2⁶³ or more.
func (v Value) Integer() (n int64, ok bool) {
	switch v.Kind() {
	case KindUbyte, KindUshort, KindUint, KindUlong:
		n = int64(v.Unsigned())
		return n, n >= 0
	case KindByte, KindShort, KindInt, KindLong:
		return v.Signed(), true
	}
	return 0, false
}

// Float returns a float or a double.
func (v Value) Float() (float64, bool) {
	if v.Kind() == KindFloat {
		return float64(math.Float32frombits(uint32(v.Unsigned()))), true
	}
	if v.Kind() == KindDouble {
		return math.Float64frombits(v.Unsigned()), true
	}
	return 0, false
}

// List returns how many items a list claims, and their bytes, for [Cut]. It ignores a descriptor.
func (v Value) List() (count int, items []byte, ok bool) {
	if v.Code == CodeList0 || kinds[v.Code] != KindList {
		return 0, nil, v.Code == CodeList0
	}
	n, items, err := cutCount(v.Code, v.Data)
	return int(min(n, math.MaxInt32)), items, err == nil
}
