package wire

// CapabilityOrigins is announced by a peer that takes [BasicOrigin].
const CapabilityOrigins = "basic.origin"

// BasicOrigin is Leveret's own method, for a client that passes messages from one Leveret to another.
// It comes just before a delivery or a publish, and has what that message's properties cannot say.
// Sections that do not fit in one frame go on in further such methods.
type BasicOrigin struct {
	Kind     uint8  // a message.Kind
	Sections string // the message.Origin of a message from AMQP 1.0, or ""
}

// ID implements Method.
func (*BasicOrigin) ID() MethodID { return BasicOriginID }

func (m *BasicOrigin) fields(c *codec) {
	c.octet(&m.Kind)
	c.longString(&m.Sections)
}

// AppendOrigin appends an origin in as many frames as it takes.
func AppendOrigin(b []byte, channel uint16, origin BasicOrigin, frameMax int) []byte {
	const idKindAndSize = 4 + 1 + 4
	for rest := origin.Sections; ; {
		n := min(len(rest), frameMax-FrameOverhead-idKindAndSize)
		b, rest = AppendMethod(b, channel, &BasicOrigin{origin.Kind, rest[:n]}), rest[n:]
		if rest == "" {
			return b
		}
	}
}
