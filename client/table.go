package client

import (
	"slices"
	"strconv"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A Table holds a message's headers or a binding's arguments, in order.
type Table []Field

// A Field is one entry of a [Table].
type Field struct {
	Name  string
	Value Value
}

// Get returns the first value with that name, or nil.
func (t Table) Get(name string) Value {
	for _, f := range t {
		if f.Name == name {
			return f.Value
		}
	}
	return nil
}

// A Value is a [Table] or one of the types below, one for each type of AMQP
// field. Nil is AMQP's void. Read one with a type assertion or switch.
type Value interface{ encode() *pb.Value }

type (
	// String is text of any bytes, not only UTF-8.
	String string
	// Bytes is a byte array.
	Bytes []byte
	// Bool is true or false.
	Bool bool
	// Int8 is a signed 8-bit integer.
	Int8 int8
	// Int16 is a signed 16-bit integer.
	Int16 int16
	// Int32 is a signed 32-bit integer.
	Int32 int32
	// Int64 is a signed 64-bit integer.
	Int64 int64
	// Uint8 is an unsigned 8-bit integer.
	Uint8 uint8
	// Uint16 is an unsigned 16-bit integer.
	Uint16 uint16
	// Uint32 is an unsigned 32-bit integer.
	Uint32 uint32
	// Float32 is a 32-bit floating-point number.
	Float32 float32
	// Float64 is a 64-bit floating-point number.
	Float64 float64
	// Timestamp is a time, in seconds since 1970.
	Timestamp uint64
	// Array is a list of values.
	Array []Value
	// Decimal is the number Unscaled / 10^Scale.
	Decimal struct {
		Scale    uint8
		Unscaled int32
	}
)

func (v String) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_StringValue{StringValue: []byte(v)}}
}

func (v Bytes) encode() *pb.Value { return &pb.Value{Kind: &pb.Value_BytesValue{BytesValue: v}} }
func (v Bool) encode() *pb.Value  { return &pb.Value{Kind: &pb.Value_BoolValue{BoolValue: bool(v)}} }
func (v Int8) encode() *pb.Value  { return &pb.Value{Kind: &pb.Value_Int8Value{Int8Value: int32(v)}} }
func (v Int16) encode() *pb.Value { return &pb.Value{Kind: &pb.Value_Int16Value{Int16Value: int32(v)}} }
func (v Int32) encode() *pb.Value { return &pb.Value{Kind: &pb.Value_Int32Value{Int32Value: int32(v)}} }
func (v Int64) encode() *pb.Value { return &pb.Value{Kind: &pb.Value_Int64Value{Int64Value: int64(v)}} }

func (v Uint8) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_Uint8Value{Uint8Value: uint32(v)}}
}

func (v Uint16) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_Uint16Value{Uint16Value: uint32(v)}}
}

func (v Uint32) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_Uint32Value{Uint32Value: uint32(v)}}
}

func (v Float32) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_FloatValue{FloatValue: float32(v)}}
}

func (v Float64) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_DoubleValue{DoubleValue: float64(v)}}
}

func (v Timestamp) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_TimestampValue{TimestampValue: uint64(v)}}
}

func (v Decimal) encode() *pb.Value {
	d := &pb.Decimal{Scale: uint32(v.Scale), Unscaled: v.Unscaled}
	return &pb.Value{Kind: &pb.Value_DecimalValue{DecimalValue: d}}
}

func (v Array) encode() *pb.Value {
	values := make([]*pb.Value, len(v))
	for i, item := range v {
		values[i] = encodeValue(item)
	}
	return &pb.Value{Kind: &pb.Value_ArrayValue{ArrayValue: &pb.Array{Values: values}}}
}

func (t Table) encode() *pb.Value {
	return &pb.Value{Kind: &pb.Value_TableValue{TableValue: encodeTable(t)}}
}

// maxDepth is the deepest that any broker lets tables and arrays nest.
const maxDepth = 64

// check refuses a table that the broker would close the connection over.
func (t Table) check() error {
	if t == nil || !deeperThan(maxDepth, t) {
		return nil
	}
	return &Error{Code: codePrecondition, Reason: "PRECONDITION_FAILED - tables and arrays are nested more than " + strconv.Itoa(maxDepth) + " deep"}
}

func deeperThan(levels int, v Value) bool {
	switch v := v.(type) {
	case Table:
		return levels == 0 || slices.ContainsFunc(v, func(f Field) bool { return deeperThan(levels-1, f.Value) })
	case Array:
		return levels == 0 || slices.ContainsFunc(v, func(item Value) bool { return deeperThan(levels-1, item) })
	}
	return false
}

func encodeValue(v Value) *pb.Value {
	if v == nil {
		return &pb.Value{}
	}
	return v.encode()
}

// encodeTable and decodeTable keep a nil table apart from an empty one.
func encodeTable(t Table) *pb.Table {
	if t == nil {
		return nil
	}
	fields := make([]*pb.Field, len(t))
	for i, f := range t {
		fields[i] = &pb.Field{Name: []byte(f.Name), Value: encodeValue(f.Value)}
	}
	return &pb.Table{Fields: fields}
}

func decodeTable(t *pb.Table) Table {
	if t == nil {
		return nil
	}
	fields := make(Table, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = Field{string(f.Name), decodeValue(f.Value)}
	}
	return fields
}

func decodeValue(v *pb.Value) Value {
	switch k := v.GetKind().(type) {
	case *pb.Value_StringValue:
		return String(k.StringValue)
	case *pb.Value_BytesValue:
		return Bytes(k.BytesValue)
	case *pb.Value_BoolValue:
		return Bool(k.BoolValue)
	case *pb.Value_Int8Value:
		return Int8(k.Int8Value)
	case *pb.Value_Int16Value:
		return Int16(k.Int16Value)
	case *pb.Value_Int32Value:
		return Int32(k.Int32Value)
	case *pb.Value_Int64Value:
		return Int64(k.Int64Value)
	case *pb.Value_Uint8Value:
		return Uint8(k.Uint8Value)
	case *pb.Value_Uint16Value:
		return Uint16(k.Uint16Value)
	case *pb.Value_Uint32Value:
		return Uint32(k.Uint32Value)
	case *pb.Value_FloatValue:
		return Float32(k.FloatValue)
	case *pb.Value_DoubleValue:
		return Float64(k.DoubleValue)
	case *pb.Value_TimestampValue:
		return Timestamp(k.TimestampValue)
	case *pb.Value_DecimalValue:
		return Decimal{uint8(k.DecimalValue.Scale), k.DecimalValue.Unscaled}
	case *pb.Value_TableValue:
		return decodeTable(k.TableValue)
	case *pb.Value_ArrayValue:
		items := make(Array, len(k.ArrayValue.Values))
		for i, item := range k.ArrayValue.Values {
			items[i] = decodeValue(item)
		}
		return items
	}
	return nil
}
