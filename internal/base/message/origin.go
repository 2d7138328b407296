package message

// An Origin is what a message had in its publisher's protocol, and its properties cannot say exactly.
// The broker and other protocols use only the properties and the body. A consumer of the
// same protocol gets the message as it was sent. The first byte is a [Format], and the rest is that protocol's.
type Origin []byte

// A Format is the protocol of an [Origin].
type Format uint8

// The formats. Their values are stored.
const (
	FromAMQP10 Format = 1
	FromMQTT   Format = 2
)

// In returns what follows the first byte, if the origin has that format.
func (o Origin) In(f Format) (data []byte, ok bool) {
	if len(o) == 0 || Format(o[0]) != f {
		return nil, false
	}
	return o[1:], true
}

// Origin returns m's origin, or nil.
func (m Message) Origin() Origin {
	v, _ := m.note(noteOrigin)
	return v.Data
}
