package wire

import "github.com/leveret-mq/leveret/internal/base/amqp10"

// This file is the performatives that come with each message. Their own Read and Append
// go around the interface, which would move them to the heap.

// A Flow has a session's windows and, if it has a handle, a link's credit.
type Flow struct {
	NextIncomingID, IncomingWindow uint32 // the id is 0, where the broker's begin, unless it is given
	NextOutgoingID, OutgoingWindow uint32
	Handle, Count, Credit          uint32
	HasHandle, HasCredit           bool // a count that is not given is 0 too
	Available                      uint32
	Drain, Echo                    bool
}

// A Transfer is a message, or a part of one.
type Transfer struct {
	Handle, ID                     uint32
	HasID                          bool
	Tag                            []byte
	Format                         uint32
	Settled, More, Resume, Aborted bool
}

// TransferOverhead is the most that a frame takes beside its payload, if its transfer has a tag of 4 bytes.
const TransferOverhead = 40

// A Disposition gives the state of the deliveries from First to Last.
type Disposition struct {
	Receiver    bool // the role of its sender
	First, Last uint32
	Settled     bool
	State       State
}

// A State is what has become of a delivery.
type State struct {
	Key   Key    // Received, Accepted, Rejected, Released or Modified; 0 for none
	Error *Error // of Rejected

	// Of Modified.
	Failed, Undeliverable bool
	Annotations           amqp10.Value
}

// Key implements [Performative].
func (*Flow) Key() Key { return KeyFlow }

// Key implements [Performative].
func (*Transfer) Key() Key { return KeyTransfer }

// Key implements [Performative].
func (*Disposition) Key() Key { return KeyDisposition }

func (m *Flow) fields(c *coder) {
	c.maybeUint("next-incoming-id", &m.NextIncomingID, new(true))
	c.uint("incoming-window", &m.IncomingWindow)
	c.uint("next-outgoing-id", &m.NextOutgoingID)
	c.uint("outgoing-window", &m.OutgoingWindow)
	c.maybeUint("handle", &m.Handle, &m.HasHandle)
	c.maybeUint("delivery-count", &m.Count, new(m.HasHandle))
	c.maybeUint("link-credit", &m.Credit, &m.HasCredit)
	c.maybeUint("available", &m.Available, new(m.Drain || m.Available > 0))
	c.rareFlag("drain", &m.Drain)
	c.rareFlag("echo", &m.Echo)
}

func (m *Transfer) fields(c *coder) {
	c.uint("handle", &m.Handle)
	c.maybeUint("delivery-id", &m.ID, &m.HasID)
	c.binary("delivery-tag", &m.Tag)
	c.maybeUint("message-format", &m.Format, new(true))
	c.flag("settled", &m.Settled)
	c.rareFlag("more", &m.More)
	if c.reading && c.count == 0 || !c.reading && !m.Resume && !m.Aborted {
		return
	}
	c.skip("rcv-settle-mode")
	c.skip("state")
	c.rareFlag("resume", &m.Resume)
	c.rareFlag("aborted", &m.Aborted)
}

func (m *Disposition) fields(c *coder) {
	c.flag("role", &m.Receiver)
	c.uint("first", &m.First)
	c.uintOr("last", &m.Last, m.First)
	c.flag("settled", &m.Settled)
	m.State.field(c)
}

// accepted is how every client writes that state.
const accepted = "\x00\x53\x24\x45"

func (s *State) field(c *coder) {
	var inner coder
	switch {
	case c.reading && c.count > 0 && len(c.b) >= len(accepted) && string(c.b[:len(accepted)]) == accepted:
		s.Key = Accepted
		return
	case c.reading:
		inner = c.open("state")
		s.Key = inner.key
	case s.Key == 0:
		c.writeNull()
		return
	default:
		inner = beginList(c.b, s.Key)
	}
	switch s.Key {
	case 0, Received, Accepted, Released:
	case Rejected:
		inner.error(&s.Error)
	case Modified:
		inner.rareFlag("delivery-failed", &s.Failed)
		inner.rareFlag("undeliverable-here", &s.Undeliverable)
		inner.value("message-annotations", &s.Annotations)
	default:
		c.fail("state", "cannot be "+s.Key.String())
	}
	c.close(&inner)
}

// Read fills in a zero flow from its frame.
func (m *Flow) Read(f *Frame) error {
	c := f.reader()
	m.fields(&c)
	return c.err
}

// Append appends a frame.
func (m *Flow) Append(b []byte, channel uint16) []byte {
	c := beginFrame(b, channel, KeyFlow)
	m.fields(&c)
	return c.endFrame(len(b))
}

// Read fills in a zero transfer from its frame.
func (m *Transfer) Read(f *Frame) error {
	c := f.reader()
	m.fields(&c)
	return c.err
}

// Append appends a frame. See [AddPayload].
func (m *Transfer) Append(b []byte, channel uint16) []byte {
	c := beginFrame(b, channel, KeyTransfer)
	m.fields(&c)
	return c.endFrame(len(b))
}

// Read fills in a zero disposition from its frame.
func (m *Disposition) Read(f *Frame) error {
	c := f.reader()
	m.fields(&c)
	return c.err
}

// Append appends a frame.
func (m *Disposition) Append(b []byte, channel uint16) []byte {
	c := beginFrame(b, channel, KeyDisposition)
	m.fields(&c)
	return c.endFrame(len(b))
}
