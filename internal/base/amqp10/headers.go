package amqp10

import (
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// maxHeadersSize leaves room in a frame of 128 KiB for the other properties, which take
// under 3 KiB, and for the headers that a delivery adds.
const maxHeadersSize = 124 << 10

// searchedSize is how large a table may be before its names get an index.
const searchedSize = 512

// headers collects the AMQP 0-9-1 headers of one message. The first value of a name wins.
type headers struct {
	table field.Table
	names map[string]bool // nil while the table is small enough to be searched
	// full is set by a value that outgrew the room as it was converted. No more
	// are tried then, so the work is bounded by the room and not by the message.
	full bool
}

// add converts v, unless it has no counterpart or there is no room for it.
func (h *headers) add(name string, v Value) {
	if h.wants(name, len(v.Data)) {
		h.put(name, h.convert(v, maxHeadersSize-len(h.table)))
	}
}

func (h *headers) addBytes(name string, data []byte) {
	if h.wants(name, len(data)) {
		h.put(name, field.Bytes(data))
	}
}

func (h *headers) wants(name string, size int) bool {
	return !h.full && size < maxHeadersSize-len(h.table) && !h.has(name)
}

func (h *headers) has(name string) bool {
	if h.names != nil {
		return h.names[name]
	}
	_, found := h.table.Get(name)
	return found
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
	h.table = longer
	if h.names != nil {
		h.names[name] = true
	} else if len(h.table) > searchedSize {
		h.names = map[string]bool{}
		for name := range h.table.All() {
			h.names[string(name)] = true
		}
	}
}

// TableOf converts a valid map, such as a queue's arguments, and reports whether all its entries have a counterpart.
func TableOf(entries Value) (table field.Table, complete bool) {
	var h headers
	complete = entries.Missing() || entries.Kind() == KindMap
	for key, v := range entries.Entries() {
		before := len(h.table)
		if name, ok := shortText(key); ok {
			h.add(string(name), v)
		}
		complete = complete && len(h.table) > before
	}
	return h.table, complete
}

// FieldOf converts a valid value. The result is absent if that has no counterpart, or is too large for a table.
func FieldOf(v Value) field.Value {
	var h headers
	if converted := h.convert(v, maxHeadersSize); !h.full {
		return converted
	}
	return field.Value{}
}

// AppendTable appends a valid table as a map, without the names that are not UTF-8. key is
// the code of a string or of a symbol. A name that is not ASCII cannot be a symbol, and is always a string.
func AppendTable(b []byte, key byte, table field.Table) []byte {
	b, entries := Begin(b, CodeMap8)
	for name, item := range table.All() {
		switch {
		case isASCII(name):
			b = appendField(entries.Key(b, key, name), item)
		case utf8.Valid(name):
			b = appendField(entries.Key(b, CodeString8, name), item)
		}
	}
	return entries.End(b)
}

// convert returns the absent value for a type that a field table lacks.
func (h *headers) convert(v Value, room int) field.Value {
	switch v.Kind() {
	case KindNull:
		return field.Value{Type: 'V'}
	case KindBool:
		return field.Bool(v.Unsigned() != 0)
	case KindUint:
		return field.Value{Type: 'i', Data: be.AppendUint32(nil, uint32(v.Unsigned()))}
	case KindUlong:
		return field.Int(int64(v.Unsigned()))
	case KindInt:
		return field.Int32(int32(v.Signed()))
	case KindLong:
		return field.Int(v.Signed())
	case KindTimestamp:
		return field.Timestamp(v.Signed() / 1000)
	case KindChar:
		return field.Value{Type: 'S', Data: utf8.AppendRune(nil, rune(v.Unsigned()))}
	case KindUUID:
		return field.Value{Type: 'S', Data: uuidText(v.Data)}
	case KindBinary, KindString, KindSymbol:
		return field.Value{Type: 'S', Data: v.Data}
	case KindList, KindArray:
		return h.convertList(v, room)
	case KindMap:
		return h.convertMap(v, room)
	}
	for _, t := range sameBytes {
		if v.Kind() == kinds[t.code] {
			return field.Value{Type: t.letter, Data: v.Data}
		}
	}
	return field.Value{}
}

// sameBytes are the types that both protocols encode alike.
var sameBytes = [...]struct{ code, letter byte }{
	{CodeUbyte, 'B'}, {CodeUshort, 'u'}, {CodeByte, 'b'}, {CodeShort, 's'}, {CodeFloat, 'f'}, {CodeDouble, 'd'},
}

func (h *headers) convertList(list Value, room int) field.Value {
	array := field.Array()
	for item := range list.Items() {
		if list.Kind() == KindArray && item.Kind() == KindDescribed {
			break // so are all the others
		}
		array.Data = append(array.Data, field.Array(h.convert(item, room-len(array.Data))).Data...)
		if h.outgrew(array.Data, room) {
			break
		}
	}
	return array
}

func (h *headers) convertMap(entries Value, room int) field.Value {
	var table field.Table
	for key, item := range entries.Entries() {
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
