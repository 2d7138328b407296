package amqp10

import "math"

// Each value is written in its shortest form, as RabbitMQ writes it. Some clients read no other.

// AppendBool appends a boolean.
func AppendBool(b []byte, value bool) []byte {
	if value {
		return append(b, CodeTrue)
	}
	return append(b, CodeFalse)
}

// AppendUint appends an unsigned integer of 32 bits.
func AppendUint(b []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(b, CodeUint0)
	case n <= math.MaxUint8:
		return append(b, CodeSmallUint, byte(n))
	}
	return be.AppendUint32(append(b, CodeUint), n)
}

// AppendUlong appends an unsigned integer of 64 bits.
func AppendUlong(b []byte, n uint64) []byte {
	switch {
	case n == 0:
		return append(b, CodeUlong0)
	case n <= math.MaxUint8:
		return append(b, CodeSmallUlong, byte(n))
	}
	return be.AppendUint64(append(b, CodeUlong), n)
}

// AppendInt appends a signed integer of 32 bits.
func AppendInt(b []byte, n int32) []byte {
	if n == int32(int8(n)) {
		return append(b, CodeSmallInt, byte(n))
	}
	return be.AppendUint32(append(b, CodeInt), uint32(n))
}

// AppendLong appends a signed integer of 64 bits.
func AppendLong(b []byte, n int64) []byte {
	if n == int64(int8(n)) {
		return append(b, CodeSmallLong, byte(n))
	}
	return be.AppendUint64(append(b, CodeLong), uint64(n))
}

func appendTimestamp(b []byte, unixSeconds uint64) []byte {
	return be.AppendUint64(append(b, CodeTimestamp), unixSeconds*1000)
}

// AppendSized appends a binary, a string or a symbol, given its code with a one-byte size.
func AppendSized[S string | []byte](b []byte, code byte, data S) []byte {
	return append(appendSize(b, code, len(data)), data...)
}

func appendSize(b []byte, code byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(b, code, byte(size))
	}
	return be.AppendUint32(append(b, code|wide), uint32(size))
}

// AppendValue appends a value in the encoding that it was read in. An absent one becomes null.
func AppendValue(b []byte, v Value) []byte {
	if v.descriptor != nil {
		b = append(append(b, CodeDescribed), v.descriptor...)
	}
	switch {
	case v.Code == 0:
		return append(b, CodeNull)
	case v.Code < CodeBinary8:
		b = append(b, v.Code)
	case v.Code&wide == 0:
		b = append(b, v.Code, byte(len(v.Data)))
	default:
		b = be.AppendUint32(append(b, v.Code), uint32(len(v.Data)))
	}
	return append(b, v.Data...)
}

// AppendTexts appends an array of strings or symbols, given their code with a one-byte size.
func AppendTexts(b []byte, code byte, texts ...string) []byte {
	b, array := Begin(b, CodeArray8)
	b, array.Count = append(b, code|wide), len(texts)
	for _, text := range texts {
		b = append(be.AppendUint32(b, uint32(len(text))), text...)
	}
	return array.End(b)
}

// Describe appends a descriptor, for the value that follows.
func Describe(b []byte, number byte) []byte { return append(b, CodeDescribed, CodeSmallUlong, number) }

// Of returns the value that some Append has written.
func Of(encoded []byte) Value {
	v, _, _ := Cut(encoded)
	return v
}

// A Compound is a list, map or array that is being written, in its wide form until it ends.
type Compound struct {
	start int
	Count int // the writer adds its items; a map's keys count too
}

const wideHeadSize = 1 + 4 + 4

// Begin begins a compound. It takes the code with a one-byte size.
func Begin(b []byte, code byte) ([]byte, Compound) {
	return append(b, code|wide, 0, 0, 0, 0, 0, 0, 0, 0), Compound{start: len(b)}
}

// End writes the size and the count.
func (c Compound) End(b []byte) []byte {
	items := b[c.start+wideHeadSize:]
	switch {
	case c.Count == 0 && b[c.start] == CodeList32:
		return append(b[:c.start], CodeList0)
	case len(items) < math.MaxUint8 && c.Count <= math.MaxUint8:
		return append(append(b[:c.start], b[c.start]&^wide, byte(1+len(items)), byte(c.Count)), items...)
	}
	return c.endWide(b)
}

func (c Compound) endWide(b []byte) []byte {
	be.PutUint32(b[c.start+1:], uint32(len(b)-c.start-1-4))
	be.PutUint32(b[c.start+1+4:], uint32(c.Count))
	return b
}

// endItem ends a compound inside an array, whose items share one wide code.
func (c Compound) endItem(b []byte) []byte {
	b = c.endWide(b)
	return append(b[:c.start], b[c.start+1:]...)
}

// Key appends the key of a map's entry, and counts the value that must follow.
func (c *Compound) Key(b []byte, code byte, name []byte) []byte {
	c.Count += 2
	return AppendSized(b, code, name)
}
