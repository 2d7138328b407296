package amqp10

import (
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// maxHeadersSize leaves room in a frame of 128 KiB for the other properties, which take
// under 3 KiB, and for the headers that a delivery adds.
const maxHeadersSize = 124 << 10

// headers collects the AMQP 0-9-1 headers of one message. The first value of a name wins.
type headers struct {
	table field.Table
	names map[string]bool
	// full is set by a value that outgrew the room as it was converted. No more
	// are tried then, so the work is bounded by the room and not by the message.
	full bool
}

// add converts v, unless it has no counterpart or there is no room for it.
func (h *headers) add(name string, v value) {
	if h.wants(name, len(v.data)) {
		h.put(name, h.convert(v, maxHeadersSize-len(h.table)))
	}
}

func (h *headers) addBytes(name string, data []byte) {
	if h.wants(name, len(data)) {
		h.put(name, field.Bytes(data))
	}
}

func (h *headers) wants(name string, size int) bool {
	return !h.full && size < maxHeadersSize-len(h.table) && !h.names[name]
}

func (h *headers) put(name string, v field.Value) {
	if v.Type == 0 {
		return
	}
	longer := h.table.Append(name, v)
	if h.full || len(longer) > maxHeadersSize {
		h.full = true
		return
	}
	if h.names == nil {
		h.names = map[string]bool{}
	}
	h.table, h.names[name] = longer, true
}

// convert returns the absent value for a type that a field table lacks.
func (h *headers) convert(v value, room int) field.Value {
	switch v.kind() {
	case kindNull:
		return field.Value{Type: 'V'}
	case kindBool:
		return field.Bool(v.unsigned() != 0)
	case kindUint:
		return field.Value{Type: 'i', Data: be.AppendUint32(nil, uint32(v.unsigned()))}
	case kindUlong:
		return field.Int(int64(v.unsigned()))
	case kindInt:
		return field.Int32(int32(v.signed()))
	case kindLong:
		return field.Int(v.signed())
	case kindTimestamp:
		return field.Timestamp(v.signed() / 1000)
	case kindChar:
		return field.Value{Type: 'S', Data: utf8.AppendRune(nil, rune(v.unsigned()))}
	case kindUUID:
		return field.Value{Type: 'S', Data: uuidText(v.data)}
	case kindBinary, kindString, kindSymbol:
		return field.Value{Type: 'S', Data: v.data}
	case kindList, kindArray:
		return h.convertList(v, room)
	case kindMap:
		return h.convertMap(v, room)
	}
	for _, t := range sameBytes {
		if v.kind() == kinds[t.code] {
			return field.Value{Type: t.letter, Data: v.data}
		}
	}
	return field.Value{}
}

// sameBytes are the types that both protocols encode alike.
var sameBytes = [...]struct{ code, letter byte }{
	{codeUbyte, 'B'}, {codeUshort, 'u'}, {codeByte, 'b'}, {codeShort, 's'}, {codeFloat, 'f'}, {codeDouble, 'd'},
}

func (h *headers) convertList(list value, room int) field.Value {
	array := field.Array()
	for item := range list.items() {
		if list.kind() == kindArray && item.kind() == kindDescribed {
			break // so are all the others
		}
		array.Data = append(array.Data, field.Array(h.convert(item, room-len(array.Data))).Data...)
		if h.outgrew(array.Data, room) {
			break
		}
	}
	return array
}

func (h *headers) convertMap(entries value, room int) field.Value {
	var table field.Table
	for key, item := range entries.entries() {
		if name, ok := shortText(key); ok {
			table = table.Append(string(name), h.convert(item, room-len(table)))
		}
		if h.outgrew(table, room) {
			break
		}
	}
	return field.Nested(table)
}

func (h *headers) outgrew(converted []byte, room int) bool {
	h.full = h.full || len(converted) > room
	return h.full
}
