// Package packet is the wire format of MQTT 3.1, 3.1.1 and 5, as a server reads and writes it.
// What it decodes points into its input. It does no I/O and has no locks.
package packet

import "encoding/binary"

// A Version is the protocol level in a CONNECT.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string { return [...]string{V31: "3.1", V311: "3.1.1", V5: "5.0"}[v] }

// A Type is the kind of a packet.
type Type uint8

// The types.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

var typeNames = [...]string{
	"a packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string { return typeNames[t] }

// flags returns those that every packet of the type has, unless it is a PUBLISH.
func (t Type) flags() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return 2
	}
	return 0
}

// MaxSize is that of the largest packet.
const MaxSize = 5 + maxNumber

// maxNumber is the most that a variable byte integer holds.
const maxNumber = 1<<28 - 1

// A Packet is one whose body has not been decoded.
type Packet struct {
	Type  Type
	Flags byte
	Body  []byte

	padded bool // its length has more bytes than it needs
}

// Cut returns the packet that input begins with, and its size. If that is more than
// len(input), the packet has no body yet, and the size is the least that it can have.
func Cut(input []byte) (p Packet, size int, err error) {
	if len(input) < 2 {
		return p, 2, nil
	}
	p.Type, p.Flags = Type(input[0]>>4), input[0]&15
	length, n := cutNumber(input[1:])
	switch size = 1 + n + length; {
	case n < 0:
		return p, 0, Errorf(Malformed, "the length of %s is not a valid number", p.Type)
	case n == 0:
		return p, len(input) + 1, nil
	case size <= len(input):
		p.Body, p.padded = input[1+n:size], n > numberSize(length)
	}
	return p, size, nil
}

// CheckHead refuses flags that are reserved, and in MQTT 5 a padded length. MQTT 3.1 gives some of the flags a meaning that no server needs.
func (p Packet) CheckHead(v Version) error {
	if p.padded && v == V5 {
		return Errorf(Malformed, "the length of %s has more bytes than it needs", p.Type)
	}
	if p.Type != TypePublish && p.Flags != p.Type.flags() && v != V31 {
		return Errorf(Malformed, "%s has the flags %04b, and must have %04b", p.Type, p.Flags, p.Type.flags())
	}
	return nil
}

// cutNumber reads a variable byte integer, and says how many bytes it has: 0 if more must come, and -1 if it is invalid.
func cutNumber(b []byte) (value, n int) {
	for i, digit := range b[:min(len(b), 4)] {
		value |= int(digit&127) << (7 * i)
		if digit < 128 {
			return value, i + 1
		}
	}
	if len(b) >= 4 {
		return 0, -1
	}
	return 0, 0
}

func appendNumber(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func numberSize(n int) (size int) {
	for size = 1; n > 127; n >>= 7 {
		size++
	}
	return size
}

// SizeWith returns that of a packet whose body has so many bytes.
func SizeWith(bodySize int) int { return 1 + numberSize(bodySize) + bodySize }

// AppendHead begins a packet that is no PUBLISH.
func AppendHead(b []byte, t Type, bodySize int) []byte {
	return appendNumber(append(b, byte(t)<<4|t.flags()), bodySize)
}

// AppendSized appends a string or binary data of at most 65,535 bytes.
func AppendSized[S string | []byte](b []byte, data S) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(data))), data...)
}
