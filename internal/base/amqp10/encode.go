package amqp10

import "math"

// Each value is written in its shortest form, as RabbitMQ writes it. Some clients read no other.

func appendBool(b []byte, value bool) []byte {
	if value {
		return append(b, codeTrue)
	}
	return append(b, codeFalse)
}

func appendUint(b []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(b, codeUint0)
	case n <= math.MaxUint8:
		return append(b, codeSmallUint, byte(n))
	}
	return be.AppendUint32(append(b, codeUint), n)
}

func appendUlong(b []byte, n uint64) []byte {
	switch {
	case n == 0:
		return append(b, codeUlong0)
	case n <= math.MaxUint8:
		return append(b, codeSmallUlong, byte(n))
	}
	return be.AppendUint64(append(b, codeUlong), n)
}

func appendInt(b []byte, n int32) []byte {
	if n == int32(int8(n)) {
		return append(b, codeSmallInt, byte(n))
	}
	return be.AppendUint32(append(b, codeInt), uint32(n))
}

func appendLong(b []byte, n int64) []byte {
	if n == int64(int8(n)) {
		return append(b, codeSmallLong, byte(n))
	}
	return be.AppendUint64(append(b, codeLong), uint64(n))
}

func appendTimestamp(b []byte, unixSeconds uint64) []byte {
	return be.AppendUint64(append(b, codeTimestamp), unixSeconds*1000)
}

// appendSized appends a binary, a string or a symbol, given its code with a one-byte size.
func appendSized[S string | []byte](b []byte, code byte, data S) []byte {
	if len(data) <= math.MaxUint8 {
		return append(append(b, code, byte(len(data))), data...)
	}
	return append(be.AppendUint32(append(b, code|wide), uint32(len(data))), data...)
}

// A compound is a list, map or array that is being written, in its wide form until it ends.
type compound struct {
	start int
	count int // the writer adds its items; a map's keys count too
}

const wideHeadSize = 1 + 4 + 4

// beginCompound takes the code with a one-byte size.
func beginCompound(b []byte, code byte) ([]byte, compound) {
	return append(b, code|wide, 0, 0, 0, 0, 0, 0, 0, 0), compound{start: len(b)}
}

func (c compound) end(b []byte) []byte {
	items := b[c.start+wideHeadSize:]
	switch {
	case c.count == 0 && b[c.start] == codeList32:
		return append(b[:c.start], codeList0)
	case len(items) < math.MaxUint8 && c.count <= math.MaxUint8:
		return append(append(b[:c.start], b[c.start]&^wide, byte(1+len(items)), byte(c.count)), items...)
	}
	return c.endWide(b)
}

func (c compound) endWide(b []byte) []byte {
	be.PutUint32(b[c.start+1:], uint32(len(b)-c.start-1-4))
	be.PutUint32(b[c.start+1+4:], uint32(c.count))
	return b
}

// endItem ends a compound inside an array, whose items share one wide code.
func (c compound) endItem(b []byte) []byte {
	b = c.endWide(b)
	return append(b[:c.start], b[c.start+1:]...)
}

// key appends the key of a map's entry, and counts the value that must follow.
func (c *compound) key(b []byte, code byte, name []byte) []byte {
	c.count += 2
	return appendSized(b, code, name)
}
