// Package wire is the frames and performatives of AMQP 1.0, from parts 2, 3 and 5 of its specification.
// Package base/amqp10 has the types that they are made of, and the limits on their nesting.
//
// Each performative lists its fields once, for both reading and writing. What is read aliases the
// input, but for strings. Transfers, flows and dispositions allocate nothing. The package has no locks.
package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
)

// The headers that begin a connection, and each of its layers.
const (
	HeaderAMQP = "AMQP\x00\x01\x00\x00"
	HeaderTLS  = "AMQP\x02\x01\x00\x00"
	HeaderSASL = "AMQP\x03\x01\x00\x00"
)

const (
	// HeadSize is that of a frame's head, and of a protocol header.
	HeadSize = 8
	// MinFrameSize is the least that a peer may limit frames to.
	MinFrameSize = 512

	typeAMQP, typeSASL = 0, 1
)

// Heartbeat is a frame with no body.
var Heartbeat = []byte{0, 0, 0, HeadSize, 2, typeAMQP, 0, 0}

// A Key is the descriptor of a performative, or of a list inside one.
type Key uint8

// The keys. That of a heartbeat is 0.
const (
	KeyOpen        Key = 0x10
	KeyBegin       Key = 0x11
	KeyAttach      Key = 0x12
	KeyFlow        Key = 0x13
	KeyTransfer    Key = 0x14
	KeyDisposition Key = 0x15
	KeyDetach      Key = 0x16
	KeyEnd         Key = 0x17
	KeyClose       Key = 0x18

	keyError                             Key = 0x1d
	Received                             Key = 0x23
	Accepted                             Key = 0x24
	Rejected                             Key = 0x25
	Released                             Key = 0x26
	Modified                             Key = 0x27
	keySource, keyTarget, keyCoordinator Key = 0x28, 0x29, 0x30

	KeyMechanisms Key = 0x40
	KeyInit       Key = 0x41
	KeyChallenge  Key = 0x42
	KeyResponse   Key = 0x43
	KeyOutcome    Key = 0x44
)

var keyNames = [...]string{
	KeyOpen: "open", KeyBegin: "begin", KeyAttach: "attach", KeyFlow: "flow", KeyTransfer: "transfer",
	KeyDisposition: "disposition", KeyDetach: "detach", KeyEnd: "end", KeyClose: "close", keyError: "error",
	Received: "received", Accepted: "accepted", Rejected: "rejected", Released: "released", Modified: "modified",
	keySource: "source", keyTarget: "target", keyCoordinator: "coordinator",
	KeyMechanisms: "sasl-mechanisms", KeyInit: "sasl-init", KeyChallenge: "sasl-challenge", KeyResponse: "sasl-response", KeyOutcome: "sasl-outcome",
}

func (k Key) String() string {
	if int(k) < len(keyNames) && keyNames[k] != "" {
		return keyNames[k]
	}
	return fmt.Sprintf("descriptor %#x", uint8(k))
}

// Symbol returns the other descriptor that stands for the key.
func (k Key) Symbol() string { return "amqp:" + k.String() + ":list" }

var keysBySymbol = func() map[string]Key {
	keys := map[string]Key{}
	for k, name := range keyNames {
		if name != "" {
			keys[Key(k).Symbol()] = Key(k)
		}
	}
	return keys
}()

// keyOf returns 0 for a descriptor that is not one of the keys.
func keyOf(v amqp10.Value) Key {
	switch d := v.Descriptor(); {
	case d.Kind() == amqp10.KindSymbol:
		return keysBySymbol[string(d.Data)]
	case d.Kind() == amqp10.KindUlong && d.Unsigned() < uint64(len(keyNames)) && keyNames[d.Unsigned()] != "":
		return Key(d.Unsigned())
	}
	return 0
}

func (k Key) frameType() byte {
	if k >= KeyMechanisms {
		return typeSASL
	}
	return typeAMQP
}

// A Frame is one that is whole, and whose performative has yet to be read.
type Frame struct {
	Key     Key
	Channel uint16
	Payload []byte // what follows the performative

	count int
	items []byte
}

// Parse reads the first frame of the input, and returns its size. If that is more
// than the input has, f is not set, and the size is how much is needed to go on.
func (f *Frame) Parse(input []byte, limit int) (size int, err error) {
	if len(input) < HeadSize {
		return HeadSize, nil
	}
	claimed, offset := binary.BigEndian.Uint32(input), 4*int(input[4])
	switch {
	case uint64(claimed) > uint64(limit):
		return 0, Errorf(FramingError, "frame size (%d bytes) > maximum frame size (%d bytes)", claimed, limit)
	case offset < HeadSize || offset > int(claimed):
		return 0, Errorf(FramingError, "a frame of %d bytes says that its body begins at byte %d", claimed, offset)
	case int(claimed) > len(input):
		return int(claimed), nil
	}
	*f = Frame{Channel: binary.BigEndian.Uint16(input[6:])}
	if offset == int(claimed) {
		return offset, nil
	}
	return int(claimed), f.parseBody(input[5], input[offset:claimed])
}

func (f *Frame) parseBody(frameType byte, body []byte) error {
	performative, payload, err := amqp10.Cut(body)
	if err != nil {
		return Errorf(DecodeError, "a frame does not begin with a performative: %v", err)
	}
	var isList bool
	f.Key, f.Payload = keyOf(performative), payload
	f.count, f.items, isList = performative.List()
	switch {
	case f.Key == 0 || !isList:
		return Errorf(DecodeError, "a frame does not begin with a performative")
	case frameType != f.Key.frameType():
		return Errorf(FramingError, "%s does not belong in a frame of type %d", f.Key, frameType)
	}
	return nil
}

// A Performative is what a frame says.
type Performative interface {
	Key() Key
	fields(*coder)
}

// Decode returns the frame's performative, or nil for a heartbeat.
func (f *Frame) Decode() (Performative, error) {
	p := New(f.Key)
	if p == nil && f.Key != 0 {
		return nil, Errorf(DecodeError, "%s is not a performative", f.Key)
	}
	if p == nil {
		return nil, nil
	}
	c := f.reader()
	p.fields(&c)
	return p, c.err
}

func (f *Frame) reader() coder { return coder{key: f.Key, reading: true, b: f.items, count: f.count} }

// New returns a zero performative, or nil if no performative has that key.
func New(key Key) Performative {
	switch key {
	case KeyOpen:
		return new(Open)
	case KeyBegin:
		return new(Begin)
	case KeyAttach:
		return new(Attach)
	case KeyFlow:
		return new(Flow)
	case KeyTransfer:
		return new(Transfer)
	case KeyDisposition:
		return new(Disposition)
	case KeyDetach:
		return new(Detach)
	case KeyEnd:
		return new(End)
	case KeyClose:
		return new(Close)
	case KeyMechanisms:
		return new(Mechanisms)
	case KeyInit:
		return new(Init)
	case KeyChallenge:
		return new(Challenge)
	case KeyResponse:
		return new(Response)
	case KeyOutcome:
		return new(Outcome)
	}
	return nil
}

// Append appends a frame with no payload.
func Append(b []byte, channel uint16, p Performative) []byte {
	c := beginFrame(b, channel, p.Key())
	p.fields(&c)
	return c.endFrame(len(b))
}

func beginFrame(b []byte, channel uint16, key Key) coder {
	return beginList(binary.BigEndian.AppendUint16(append(b, 0, 0, 0, 0, 2, key.frameType()), channel), key)
}

func (c *coder) endFrame(start int) []byte {
	b := c.endList()
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start))
	return b
}

// AddPayload counts in a frame, which begins its argument, so many bytes that follow its performative.
func AddPayload(frame []byte, size int) {
	binary.BigEndian.PutUint32(frame, binary.BigEndian.Uint32(frame)+uint32(size))
}
