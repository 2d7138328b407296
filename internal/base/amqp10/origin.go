package amqp10

import (
	"encoding/binary"
	"math"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// An origin is what a converted message needs to be written again as it arrived. It is stored as
//
//	annotations  properties  application-properties  (glue, size)...
//
// where each but a size is bytes after their length, and lengths and sizes are varints. The annotations
// are a map, and the next two are whole sections. Each glue, such as the head of a data section,
// is followed by so many bytes of the body. Whatever is left of the body comes last.
type origin struct {
	annotations                       Value
	properties, applicationProperties []byte
	pieces                            []byte
}

// needsOrigin is false if converting back gives the same bytes.
func (s *sections) needsOrigin(body []byte) bool {
	var head [8]byte
	onlyData := s.dataOnly && len(s.tail) == len(appendDataHead(head[:0], len(body)))+len(body)
	return !onlyData || s.annotations.Code != 0 || s.rawProperties != nil || s.rawApplicationProperties != nil
}

func appendDataHead(b []byte, size int) []byte {
	return appendSize(Describe(b, SectionData), CodeBinary8, size)
}

func (s *sections) appendOrigin(b []byte) []byte {
	o := origin{annotations: s.annotations, properties: s.rawProperties, applicationProperties: s.rawApplicationProperties}
	b = o.append(b)
	for rest := s.tail; s.dataOnly && len(rest) > 0; {
		section, content, next, _ := cutSection(rest)
		size := 0
		if section == SectionData {
			size = len(content.Data)
		}
		b, rest = binary.AppendUvarint(appendPart(b, rest[:len(rest)-len(next)-size]), uint64(size)), next
	}
	return b
}

func (o *origin) append(b []byte) []byte {
	var room [256]byte
	annotations := room[:0]
	if o.annotations.Kind() == KindMap {
		annotations = AppendValue(annotations, o.annotations)
	}
	b = appendPart(append(b, byte(message.FromAMQP10)), annotations)
	return append(appendPart(appendPart(b, o.properties), o.applicationProperties), o.pieces...)
}

func appendPart(b, part []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(part))), part...)
}

// cutSize gives no more than most, so that nothing which is stored can make a reader fail.
func cutSize(b []byte, most int) (size int, rest []byte) {
	n, width := binary.Uvarint(b)
	if width <= 0 {
		return 0, nil
	}
	return int(min(n, uint64(most))), b[width:]
}

func cutPart(b []byte) (part, rest []byte) {
	size, b := cutSize(b, math.MaxInt32)
	size = min(size, len(b))
	return b[:size], b[size:]
}

// read reports whether m has an origin.
func (o *origin) read(m message.Message) bool {
	b, ok := m.Origin().In(message.FromAMQP10)
	if !ok {
		return false
	}
	annotations, b := cutPart(b)
	if len(annotations) > 0 {
		o.annotations = Of(annotations)
	}
	o.properties, b = cutPart(b)
	o.applicationProperties, o.pieces = cutPart(b)
	return true
}

// appendFront appends the bare message up to the last part of its body.
func (o *origin) appendFront(b, body []byte) ([]byte, Back) {
	b = append(append(b, o.properties...), o.applicationProperties...)
	for pieces := o.pieces; len(pieces) > 0; {
		var glue []byte
		var size int
		glue, pieces = cutPart(pieces)
		size, pieces = cutSize(pieces, len(body))
		b = append(b, glue...)
		footer, after := cutPart(pieces)
		if size == len(body) && len(after) <= 1 { // at most one more piece, which has none of the body
			return b, Back{body, footer}
		}
		b, body = append(b, body[:size]...), body[size:]
	}
	return b, Back{Body: body}
}
