package wire

import "math"

// A coder either appends fields to b or takes them from it. So each command lists its
// fields once. Having run out of bytes it reads zeros, and its user checks only at the end.
type coder struct {
	b         []byte
	decoding  bool
	truncated bool
}

func (c *coder) take(n int) (taken []byte) {
	if n < 0 || n > len(c.b) {
		c.truncated, c.b = true, nil
		return nil
	}
	taken, c.b = c.b[:n:n], c.b[n:]
	return taken
}

// more reports whether a field that may be left out is there. It is always written.
func (c *coder) more() bool { return !c.decoding || len(c.b) > 0 }

func number[N ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int64](c *coder, width int, n *N) {
	if !c.decoding {
		for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
			c.b = append(c.b, byte(uint64(*n)>>shift))
		}
		return
	}
	var sum uint64
	for _, b := range c.take(width) {
		sum = sum<<8 | uint64(b)
	}
	*n = N(sum)
}

func (c *coder) uint8(n *uint8)   { number(c, 1, n) }
func (c *coder) uint16(n *uint16) { number(c, 2, n) }
func (c *coder) uint32(n *uint32) { number(c, 4, n) }
func (c *coder) code(n *Code)     { number(c, 2, n) }

// uint64 has its own way to append, since a confirm has one for each message.
func (c *coder) uint64(n *uint64) {
	if c.decoding {
		number(c, 8, n)
	} else {
		c.b = be.AppendUint64(c.b, *n)
	}
}

func (c *coder) bool(value *bool) {
	var n uint8
	if *value {
		n = 1
	}
	c.uint8(&n)
	if c.decoding {
		*value = n != 0
	}
}

// string reads null as "", and writes no more than the format's limit.
func (c *coder) string(s *string) {
	size := uint16(min(len(*s), math.MaxInt16))
	c.uint16(&size)
	switch {
	case !c.decoding:
		c.b = append(c.b, (*s)[:size]...)
	case size != math.MaxUint16:
		*s = string(c.take(int(size)))
	}
}

// longString is the protocol's "bytes".
func (c *coder) longString(s *string) {
	size := uint32(len(*s))
	c.uint32(&size)
	switch {
	case !c.decoding:
		c.b = append(c.b, *s...)
	case size != math.MaxUint32:
		*s = string(c.take(int(size)))
	}
}

// array grows the items only as their bytes are there, whatever the count claims.
func array[T any](c *coder, items *[]T, item func(*coder, *T)) {
	count := uint32(len(*items))
	c.uint32(&count)
	for i := 0; uint32(i) < count && !c.truncated; i++ {
		if c.decoding {
			*items = append(*items, *new(T))
		}
		item(c, &(*items)[i])
	}
}

func (c *coder) strings(items *[]string) { array(c, items, (*coder).string) }

// A Property is a name and its value.
type Property struct{ Name, Value string }

func (c *coder) properties(items *[]Property) {
	array(c, items, func(c *coder, p *Property) {
		c.string(&p.Name)
		c.string(&p.Value)
	})
}
