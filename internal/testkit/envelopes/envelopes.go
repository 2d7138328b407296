// Package envelopes makes random envelopes of the native protocol, sound and otherwise, to
// compare the codecs that are written by hand with generated code. It calls nothing in Leveret.
package envelopes

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Source gives the same envelopes for the same seed.
type Source struct{ *rand.Rand }

// New returns a source.
func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, 0))} }

// Fill sets about half of a message's fields. It goes by the schema, so it covers those that are added later.
func (s Source) Fill(m proto.Message) { s.fill(m.ProtoReflect(), 6) }

func (s Source) fill(m protoreflect.Message, depth int) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch f := fields.Get(i); {
		case s.IntN(2) == 0, f.Message() != nil && depth == 0:
		case f.IsList():
			s.fill(m.Mutable(f).List().AppendMutable().Message(), depth-1)
		case f.Message() != nil:
			s.fill(m.Mutable(f).Message(), depth-1)
		default:
			m.Set(f, s.scalar(f.Kind()))
		}
	}
}

func (s Source) scalar(kind protoreflect.Kind) protoreflect.Value {
	n := oneOf[uint64](s, 0, 1, 2, 127, 128, 255, s.Uint64())
	text := strings.Repeat(oneOf(s, "a", "7", "é"), oneOf(s, 0, 1, 1, 3, 64, 127))
	switch kind {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(true)
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text)
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte(text + oneOf(s, "", "\xff")))
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(uint32(n))
	case protoreflect.Sint32Kind:
		return protoreflect.ValueOfInt32(int32(n))
	case protoreflect.Sint64Kind:
		return protoreflect.ValueOfInt64(int64(n))
	case protoreflect.FloatKind:
		return protoreflect.ValueOfFloat32(float32(n))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(float64(n))
	default:
		return protoreflect.ValueOfUint64(n)
	}
}

func oneOf[T any](s Source, choices ...T) T { return choices[s.IntN(len(choices))] }

// Distort returns an encoded message with one change, at any depth. It may or may not still be valid.
func (s Source) Distort(message []byte) []byte {
	var fields [][]byte
	for rest := message; len(rest) > 0; {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			size = len(rest)
		}
		fields, rest = append(fields, slices.Clone(rest[:size])), rest[size:]
	}
	if len(fields) == 0 {
		return s.anyField()
	}
	i, j := s.IntN(len(fields)), s.IntN(len(fields))
	number, kind, tagSize := protowire.ConsumeTag(fields[i])
	switch change := s.IntN(12); {
	case change == 0:
		fields[i], fields[j] = fields[j], fields[i]
	case change == 1:
		fields = slices.Insert(fields, j, fields[i])
	case change == 2:
		fields = slices.Insert(fields, j, s.anyField())
	case change == 3:
		fields[i] = fields[i][:s.IntN(len(fields[i]))]
	case change == 4 || tagSize < 0:
		fields[i][s.IntN(len(fields[i]))] = byte(s.Uint32())
	case kind == protowire.BytesType:
		inner, _ := protowire.ConsumeBytes(fields[i][tagSize:])
		fields[i] = protowire.AppendBytes(protowire.AppendTag(nil, number, kind), s.Distort(inner))
	default: // a number that is too wide for its field
		fields[i] = protowire.AppendVarint(fields[i][:tagSize], oneOf[uint64](s, 0, 1<<32, 1<<32|2, math.MaxUint64))
	}
	return slices.Concat(fields...)
}

// anyField may be unknown, repeat another, or be of the wrong type.
func (s Source) anyField() []byte {
	number := protowire.Number(s.IntN(20))
	if s.IntN(2) == 0 {
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), s.Uint64N(3))
	}
	return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), oneOf(s, "", "a", "\xff"))
}
