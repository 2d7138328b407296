package wire

import (
	"cmp"
	"encoding/binary"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
)

// A coder reads or writes the fields of one list, in order. Reading, it takes missing
// fields for null, and so are all after an error. Writing, it leaves out the nulls at the end.
type coder struct {
	key     Key
	reading bool
	b       []byte // the items that are left, or the output
	count   int    // of the items that are left, or that were written
	err     error

	list amqp10.Compound // its count ends with the last item that is not null
	end  int             // of that item
}

func beginList(b []byte, key Key) coder {
	b, list := amqp10.Begin(amqp10.Describe(b, byte(key)), amqp10.CodeList8)
	return coder{key: key, b: b, list: list, end: len(b)}
}

func (c *coder) endList() []byte { return c.list.End(c.b[:c.end]) }

// wrote follows an item that is not null.
func (c *coder) wrote(b []byte) {
	c.count++
	c.b, c.end, c.list.Count = b, len(b), c.count
}

func (c *coder) writeNull() {
	c.b = append(c.b, amqp10.CodeNull)
	c.count++
}

func (c *coder) fail(name, why string) {
	if c.err == nil {
		c.err, c.count = Errorf(DecodeError, "the field %s of %s %s", name, c.key, why), 0
	}
}

// next returns an absent value in place of a null.
func (c *coder) next(name string) amqp10.Value {
	if !c.hasNext() {
		return amqp10.Value{}
	}
	v, rest, err := amqp10.Cut(c.b)
	c.b = rest
	if err = cmp.Or(err, v.Validate()); err != nil {
		c.fail(name, "is malformed: "+err.Error())
		return amqp10.Value{}
	}
	return v
}

// hasNext counts an item as read. It passes over a null, and otherwise leaves the item for its caller.
func (c *coder) hasNext() bool {
	if c.count == 0 {
		return false
	}
	c.count--
	if len(c.b) > 0 && c.b[0] == amqp10.CodeNull {
		c.b = c.b[1:]
		return false
	}
	return true
}

// nextOf is next for a field of one type.
func (c *coder) nextOf(name string, kind amqp10.Kind) amqp10.Value {
	v := c.next(name)
	if v.Code != 0 && v.Kind() != kind {
		c.fail(name, "has the wrong type")
		return amqp10.Value{}
	}
	return v
}

func (c *coder) require(name string, present bool) {
	if c.reading && !present {
		c.fail(name, "is missing")
	}
}

// value is a field that stays encoded.
func (c *coder) value(name string, v *amqp10.Value) {
	switch {
	case c.reading:
		*v = c.next(name)
	case v.Missing():
		c.writeNull()
	default:
		c.wrote(amqp10.AppendValue(c.b, *v))
	}
}

// skip is a field that is of no use.
func (c *coder) skip(name string) { c.value(name, new(amqp10.Value)) }

// maybeUint and flag are most of the fields of a message's frames, so they read their bytes directly.
func (c *coder) maybeUint(name string, n *uint32, has *bool) {
	switch {
	case c.reading:
		*n, *has = 0, c.hasNext()
		if *has {
			*n = c.readUint(name)
		}
	case *has:
		c.wrote(amqp10.AppendUint(c.b, *n))
	default:
		c.writeNull()
	}
}

func (c *coder) readUint(name string) (n uint32) {
	switch b := c.b; {
	case len(b) >= 5 && b[0] == amqp10.CodeUint:
		n, c.b = binary.BigEndian.Uint32(b[1:]), b[5:]
	case len(b) >= 2 && b[0] == amqp10.CodeSmallUint:
		n, c.b = uint32(b[1]), b[2:]
	case len(b) >= 1 && b[0] == amqp10.CodeUint0:
		c.b = b[1:]
	default:
		c.fail(name, "is not an unsigned integer")
	}
	return n
}

func (c *coder) uint(name string, n *uint32) {
	has := true
	c.maybeUint(name, n, &has)
	c.require(name, has)
}

func (c *coder) uintOr(name string, n *uint32, otherwise uint32) {
	has := *n != otherwise
	c.maybeUint(name, n, &has)
	if c.reading && !has {
		*n = otherwise
	}
}

// flag is a boolean that is false unless it is given. It is always written, which a mandatory one needs.
func (c *coder) flag(name string, set *bool) {
	if !c.reading {
		c.wrote(amqp10.AppendBool(c.b, *set))
		return
	}
	*set = false
	if !c.hasNext() {
		return
	}
	switch b := c.b; {
	case len(b) >= 1 && (b[0] == amqp10.CodeTrue || b[0] == amqp10.CodeFalse):
		*set, c.b = b[0] == amqp10.CodeTrue, b[1:]
	case len(b) >= 2 && b[0] == amqp10.CodeBool:
		*set, c.b = b[1] != 0, b[2:]
	default:
		c.fail(name, "is not a boolean")
	}
}

// rareFlag is flag that is written only if it is set.
func (c *coder) rareFlag(name string, set *bool) {
	if c.reading || *set {
		c.flag(name, set)
	} else {
		c.writeNull()
	}
}

func (c *coder) ubyteOr(name string, n *uint8, otherwise uint8) {
	if !c.reading {
		c.wrote(append(c.b, amqp10.CodeUbyte, *n))
		return
	}
	*n = otherwise
	if v := c.nextOf(name, amqp10.KindUbyte); v.Code != 0 {
		*n = uint8(v.Unsigned())
	}
}

func (c *coder) maybeUshort(name string, n *uint16, has *bool) {
	switch {
	case c.reading:
		v := c.nextOf(name, amqp10.KindUshort)
		*n, *has = uint16(v.Unsigned()), v.Code != 0
	case *has:
		c.wrote(binary.BigEndian.AppendUint16(append(c.b, amqp10.CodeUshort), *n))
	default:
		c.writeNull()
	}
}

// ulong is 0 unless it is given.
func (c *coder) ulong(name string, n *uint64) {
	switch {
	case c.reading:
		*n = c.nextOf(name, amqp10.KindUlong).Unsigned()
	case *n != 0:
		c.wrote(amqp10.AppendUlong(c.b, *n))
	default:
		c.writeNull()
	}
}

// binary is nil unless it is given.
func (c *coder) binary(name string, data *[]byte) {
	switch {
	case c.reading:
		*data = c.nextOf(name, amqp10.KindBinary).Data
	case *data != nil:
		c.wrote(amqp10.AppendSized(c.b, amqp10.CodeBinary8, *data))
	default:
		c.writeNull()
	}
}

// text is a string or a symbol, by its code, and "" unless it is given. Either is read for the other.
func (c *coder) text(name string, code byte, s *string) {
	switch {
	case c.reading:
		v := c.next(name)
		text, ok := v.Text()
		if *s = string(text); !ok && v.Code != 0 {
			c.fail(name, "is not a string or a symbol")
		}
	case *s != "":
		c.wrote(amqp10.AppendSized(c.b, code, *s))
	default:
		c.writeNull()
	}
}

// name is a string that is written even if it is empty.
func (c *coder) name(name string, s *string) {
	if c.reading {
		c.text(name, amqp10.CodeString8, s)
	} else {
		c.wrote(amqp10.AppendSized(c.b, amqp10.CodeString8, *s))
	}
}

// open reads a field that is itself a list of fields. The key of the result is 0 if there is none. close follows.
func (c *coder) open(name string) coder {
	v := c.next(name)
	count, items, isList := v.List()
	inner := coder{key: keyOf(v), reading: true, b: items, count: count}
	if v.Code != 0 && (inner.key == 0 || !isList) {
		c.fail(name, "has a type that the broker does not know")
		return coder{reading: true}
	}
	return inner
}

// close follows open, or beginList on the coder's output.
func (c *coder) close(inner *coder) {
	if !c.reading {
		c.wrote(inner.endList())
	} else if c.err == nil && inner.err != nil {
		c.err, c.count = inner.err, 0
	}
}

// nested is open and close for a field of one of two types. fields is called unless it is null.
func nested[T any](c *coder, name string, p **T, key, otherKey Key, fields func(*T, *coder)) {
	var inner coder
	switch {
	case c.reading:
		inner, *p = c.open(name), nil
		if inner.key == 0 {
			return
		}
		if inner.key != key && inner.key != otherKey {
			c.fail(name, "cannot be "+inner.key.String())
			return
		}
		*p = new(T)
	case *p == nil:
		c.writeNull()
		return
	default:
		inner = beginList(c.b, key)
	}
	fields(*p, &inner)
	c.close(&inner)
}
