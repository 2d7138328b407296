package amqp10

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// The format codes, from part 1 of the specification. The high four bits
// of a code give the width of the data, or of the size that precedes it.
const (
	codeDescribed = 0x00

	codeNull, codeTrue, codeFalse, codeBool        = 0x40, 0x41, 0x42, 0x56
	codeUbyte, codeUshort, codeByte, codeShort     = 0x50, 0x60, 0x51, 0x61
	codeUint0, codeSmallUint, codeUint             = 0x43, 0x52, 0x70
	codeUlong0, codeSmallUlong, codeUlong          = 0x44, 0x53, 0x80
	codeSmallInt, codeInt, codeSmallLong, codeLong = 0x54, 0x71, 0x55, 0x81
	codeFloat, codeDouble                          = 0x72, 0x82
	codeDecimal32, codeDecimal64, codeDecimal128   = 0x74, 0x84, 0x94
	codeChar, codeTimestamp, codeUUID              = 0x73, 0x83, 0x98
	codeBinary8, codeString8, codeSymbol8          = 0xa0, 0xa1, 0xa3
	codeBinary32, codeString32, codeSymbol32       = 0xb0, 0xb1, 0xb3
	codeList0, codeList8, codeMap8, codeArray8     = 0x45, 0xc0, 0xc1, 0xe0
	codeList32, codeMap32, codeArray32             = 0xd0, 0xd1, 0xf0

	// wide is the bit that turns a code with a one-byte size into the one with four.
	wide = 0x10
)

// A kind is a type, whichever of its encodings a value has.
type kind uint8

const (
	kindAbsent kind = iota
	kindNull
	kindBool
	kindUbyte
	kindUshort
	kindUint
	kindUlong
	kindByte
	kindShort
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindDecimal
	kindChar
	kindTimestamp
	kindUUID
	kindBinary
	kindString
	kindSymbol
	kindList
	kindMap
	kindArray
	kindDescribed
)

var kinds = [256]kind{
	codeNull: kindNull, codeTrue: kindBool, codeFalse: kindBool, codeBool: kindBool,
	codeUbyte: kindUbyte, codeUshort: kindUshort, codeByte: kindByte, codeShort: kindShort,
	codeUint0: kindUint, codeSmallUint: kindUint, codeUint: kindUint,
	codeUlong0: kindUlong, codeSmallUlong: kindUlong, codeUlong: kindUlong,
	codeSmallInt: kindInt, codeInt: kindInt, codeSmallLong: kindLong, codeLong: kindLong,
	codeFloat: kindFloat, codeDouble: kindDouble,
	codeDecimal32: kindDecimal, codeDecimal64: kindDecimal, codeDecimal128: kindDecimal,
	codeChar: kindChar, codeTimestamp: kindTimestamp, codeUUID: kindUUID,
	codeBinary8: kindBinary, codeString8: kindString, codeSymbol8: kindSymbol,
	codeBinary32: kindBinary, codeString32: kindString, codeSymbol32: kindSymbol,
	codeList0: kindList, codeList8: kindList, codeMap8: kindMap, codeArray8: kindArray,
	codeList32: kindList, codeMap32: kindMap, codeArray32: kindArray,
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

// A value is a format code and the data after any size. The zero value is an absent one.
type value struct {
	code       byte
	data       []byte
	descriptor []byte // encoded, if the value is described
}

// cutValue splits the first value off b. It does not look inside a list, map or array.
func cutValue(b []byte) (v value, rest []byte, err error) {
	if v, b, err = cutConstructor(b); err != nil {
		return value{}, nil, err
	}
	v.data, rest, err = cutData(v.code, b)
	return v, rest, err
}

// cutConstructor returns a value that has no data yet. The specification lets a described value
// be described again, or be a descriptor. No type does either, so both are refused.
func cutConstructor(b []byte) (v value, rest []byte, err error) {
	if len(b) > 1 && b[0] == codeDescribed {
		if _, rest, err = cutData(b[1], b[2:]); err != nil {
			return value{}, nil, err
		}
		v.descriptor, b = b[1:len(b)-len(rest)], rest
	}
	if len(b) == 0 {
		return value{}, nil, errTruncated
	}
	v.code = b[0]
	if kinds[v.code] == kindAbsent {
		return value{}, nil, errCode(v.code)
	}
	return v, b[1:], nil
}

func takesNoBytes(code byte) bool { return code < codeUbyte }

func errCode(code byte) error { return fmt.Errorf("unknown format code 0x%02x", code) }

func cutData(code byte, b []byte) (data, rest []byte, err error) {
	var size uint64
	switch {
	case kinds[code] == kindAbsent:
		return nil, nil, errCode(code)
	case code >= codeBinary8:
		if size, b, err = cutCount(code, b); err != nil {
			return nil, nil, err
		}
	case !takesNoBytes(code):
		size = 1 << (code>>4 - codeUbyte>>4)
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

func (v value) kind() kind {
	if v.descriptor != nil {
		return kindDescribed
	}
	return kinds[v.code]
}

func (v value) isCompound() bool { return v.code >= codeList8 }

// unsigned returns an unsigned integer, a boolean as 0 or 1, or the bits of a float.
func (v value) unsigned() (n uint64) {
	if v.code == codeTrue {
		return 1
	}
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

// signed returns a signed integer, or a timestamp in milliseconds.
func (v value) signed() int64 {
	unused := 64 - 8*len(v.data)
	return int64(v.unsigned()) << unused >> unused
}

// text returns a string or a symbol.
func (v value) text() ([]byte, bool) {
	if k := v.kind(); k != kindString && k != kindSymbol {
		return nil, false
	}
	return v.data, true
}

// validate checks all that v holds. v itself is at the given depth.
func (v value) validate(depth int) error {
	if !v.isCompound() {
		return nil
	}
	if depth > maxDepth {
		return errDeep
	}
	var inner error
	err := v.walk(func(item value) bool {
		inner = item.validate(depth + 1)
		allAlike := kinds[v.code] == kindArray && takesNoBytes(item.code)
		return inner == nil && !allAlike
	})
	return cmp.Or(err, inner)
}

// walk yields the items of a list or an array, or the keys and values of a map in turn.
func (v value) walk(yield func(value) bool) error {
	if !v.isCompound() {
		return nil
	}
	count, b, err := cutCount(v.code, v.data)
	if err != nil {
		return err
	}
	isArray := kinds[v.code] == kindArray
	var item value
	if isArray && (count > 0 || len(b) > 0) { // some clients give an empty array no type
		if item, b, err = cutConstructor(b); err != nil {
			return err
		}
		if takesNoBytes(item.code) && (count > maxEmptyItems || len(b) > 0) {
			return errCount
		}
	}
	if kinds[v.code] == kindMap && count%2 != 0 {
		return errCount
	}
	for range count {
		if isArray {
			item.data, b, err = cutData(item.code, b)
		} else {
			item, b, err = cutValue(b)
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

// items yields the items of a valid list or array.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) { _ = v.walk(yield) }
}

// entries yields the keys and values of a valid map. Any other value has none.
func (v value) entries() iter.Seq2[value, value] {
	return func(yield func(key, item value) bool) {
		if v.kind() != kindMap {
			return
		}
		var key value
		for item := range v.items() {
			if key.code == 0 {
				key = item
				continue
			}
			if !yield(key, item) {
				return
			}
			key = value{}
		}
	}
}

// get returns the value that a map has for a string or a symbol.
func (v value) get(name string) value {
	for key, item := range v.entries() {
		if text, _ := key.text(); string(text) == name {
			return item
		}
	}
	return value{}
}

// fields fills in the first items of a list. Those that it lacks stay absent.
func (v value) fields(into []value) {
	for item := range v.items() {
		if len(into) == 0 {
			return
		}
		into[0], into = item, into[1:]
	}
}
