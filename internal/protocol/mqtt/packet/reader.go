package packet

import (
	"bytes"
	"cmp"
	"unicode/utf8"
)

// A reader reads zeros once it has failed, so that its user checks only at the end.
type reader struct {
	of   Type
	rest []byte
	err  error
}

func (p Packet) reader() reader { return reader{of: p.Type, rest: p.Body} }

func (r *reader) fail(code Code, format string, args ...any) {
	if r.err == nil {
		r.err = Errorf(code, "invalid "+r.of.String()+": "+format, args...)
	}
	r.rest = nil
}

func (r *reader) take(n int) (b []byte) {
	if n > len(r.rest) {
		r.fail(Malformed, "it ends inside a field")
		return nil
	}
	b, r.rest = r.rest[:n:n], r.rest[n:]
	return b
}

func (r *reader) fixed(width int) (n uint32) {
	for _, b := range r.take(width) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *reader) byte() byte { return byte(r.fixed(1)) }

func (r *reader) number() int {
	value, n := cutNumber(r.rest)
	if n != numberSize(value) {
		r.fail(Malformed, "it has a variable byte integer that is not valid")
		return 0
	}
	r.take(n)
	return value
}

func (r *reader) packetID() uint16 {
	id := uint16(r.fixed(2))
	if id == 0 {
		r.fail(ProtocolError, "its packet id is 0")
	}
	return id
}

func (r *reader) binary() []byte { return r.take(int(r.fixed(2))) }

func (r *reader) text(what string) []byte {
	text := r.binary()
	if !IsText(text) {
		r.fail(Malformed, "%s is not UTF-8, or has a null character", what)
	}
	return text
}

// IsText reports whether MQTT allows these bytes in a string.
func IsText(b []byte) bool { return len(b) <= 65535 && utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

// properties reads those of a place, which only MQTT 5 has.
func (r *reader) properties(v Version, place places) Properties {
	if v != V5 {
		return nil
	}
	all := Properties(r.take(r.number()))
	r.err = cmp.Or(r.err, all.check(r.of, place))
	return all
}

func (r *reader) end() error {
	if len(r.rest) > 0 {
		r.fail(Malformed, "it has %d bytes after its last field", len(r.rest))
	}
	return r.err
}
