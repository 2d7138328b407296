package amqp10

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

const (
	// window is both of the broker's windows, in frames. It has no need of them, as it takes a frame when it reads one.
	window = math.MaxInt32
	// handleMax is the broker's.
	handleMax = math.MaxUint16
)

// A channel is a session, and its [session.Output] and [session.LinkOutput]. The broker
// answers on the client's own channel numbers and handles.
type channel struct {
	conn      *connection
	number    uint16
	handleMax uint32
	core      *session.Channel

	ended    bool // the broker has sent its end, and drops frames until the client's
	recent   *link
	received uint32  // the id of the next transfer from the client
	touched  []*link // that have had a transfer in this call of Serve
	pairs    map[string]*pair
	replying []*pair // that have both replies and credit

	// Shared.
	links     map[uint32]*link // by handle
	senders   map[uint32]*link // by serial; those whose client sends
	consumers map[*session.Consumer]*link

	nextIncoming uint32 // received, as of the last renewal of credit
	announced    uint32 // nextIncoming, when the client was last told
	shut         bool   // the incoming window is 0 because of an alarm

	nextOutgoing               uint32
	peerIncoming, peerOutgoing uint32     // what is left of the client's windows
	rest                       *remainder // nil unless the client's window ended within a message
}

func newChannel(c *connection, number uint16, m *wire.Begin) *channel {
	return &channel{
		conn: c, number: number, handleMax: min(m.HandleMax, handleMax), received: m.NextOutgoingID,
		links: map[uint32]*link{}, senders: map[uint32]*link{}, consumers: map[*session.Consumer]*link{},
		nextIncoming: m.NextOutgoingID, announced: m.NextOutgoingID, peerIncoming: m.IncomingWindow, peerOutgoing: m.OutgoingWindow,
	}
}

func (ch *channel) serveFrame(f *wire.Frame) error {
	switch f.Key {
	case wire.KeyTransfer:
		return ch.transfer(f)
	case wire.KeyDisposition:
		return ch.disposition(f)
	case wire.KeyFlow:
		return ch.flow(f)
	}
	p, err := f.Decode()
	if err != nil {
		return err
	}
	switch m := p.(type) {
	case *wire.Attach:
		return ch.attach(m)
	case *wire.Detach:
		return ch.detach(m)
	}
	return wire.Errorf(wire.IllegalState, "%s is not expected on an open connection", f.Key)
}

func (ch *channel) link(handle uint32) (*link, error) {
	if ch.recent == nil || ch.recent.handle != handle {
		ch.recent = ch.links[handle]
	}
	if ch.recent == nil {
		return nil, sessionErrorf(wire.UnattachedHandle, "no link has the handle %d", handle)
	}
	return ch.recent, nil
}

func (ch *channel) flow(f *wire.Frame) (err error) {
	var m wire.Flow
	if err := m.Read(f); err != nil {
		return err
	}
	var l *link
	if m.HasHandle {
		if l, err = ch.link(m.Handle); err != nil {
			return err
		}
	}
	ch.received = m.NextOutgoingID
	ch.regulate(func(b []byte) []byte {
		onTheWay := int32(ch.nextOutgoing - m.NextIncomingID)
		if onTheWay < 0 {
			err = sessionErrorf(wire.WindowViolation, "next-incoming-id from flow (%d) leads next-outgoing-id (%d)", m.NextIncomingID, ch.nextOutgoing)
			return b
		}
		ch.nextIncoming, ch.peerOutgoing = ch.received, m.OutgoingWindow
		ch.peerIncoming = m.IncomingWindow - min(m.IncomingWindow, uint32(onTheWay))
		return b
	})
	if err == nil {
		ch.linkFlow(l, &m)
	}
	return err
}

// linkFlow is given nil for a flow that is only the session's.
func (ch *channel) linkFlow(l *link, m *wire.Flow) {
	switch {
	case l == nil && m.Echo:
		ch.conn.reply(func(b []byte) []byte { return ch.appendFlow(b, wire.Flow{}) })
	case l == nil || l.ended:
	case l.consumer != nil:
		if m.HasCredit {
			ch.core.SetCredit(l.consumer, m.Count, m.Credit, m.Drain)
		}
		if drained := m.Drain && m.HasCredit; m.Echo && !drained {
			ch.core.EchoCredit(l.consumer)
		}
		ch.conn.replied = m.Echo || m.Drain
	case l.in == nil:
		ch.creditReplies(l, m)
	case m.Echo:
		ch.conn.reply(func(b []byte) []byte {
			l.in.share()
			return ch.appendCredit(b, l)
		})
	}
}

// regulate is how Serve changes what may be sent. After change, it sends what has waited, and pauses or resumes the consumers.
func (ch *channel) regulate(change func([]byte) []byte) {
	ch.core.Regulate(func() (open bool) {
		ch.conn.Append(func(b []byte) []byte {
			b = ch.appendReplies(ch.appendRest(change(b)))
			open = ch.open()
			return b
		})
		return open
	})
}

// open reports whether a message may begin. The caller holds the output's lock.
func (ch *channel) open() bool { return ch.peerIncoming > 0 && ch.rest == nil }

// appendFlow fills in the session's part. The caller holds the output's lock.
func (ch *channel) appendFlow(b []byte, m wire.Flow) []byte {
	m.NextIncomingID, m.IncomingWindow, m.NextOutgoingID, m.OutgoingWindow = ch.nextIncoming, ch.incomingWindow(), ch.nextOutgoing, window
	ch.announced = ch.nextIncoming
	return m.Append(b, ch.number)
}

func (ch *channel) incomingWindow() uint32 {
	if ch.shut {
		return 0
	}
	return window
}

func (ch *channel) endAsAsked() {
	c := ch.conn
	if !ch.ended {
		ch.core.Close()
		ch.Closed(nil)
	}
	c.recent = nil
	c.locked(func() { delete(c.channels, ch.number) })
}

// Closed implements [session.Output]. It also follows any other close of the core's channel.
func (ch *channel) Closed(cause error) {
	c := ch.conn
	ch.ended = true
	for _, l := range ch.links {
		ch.release(l)
	}
	c.links -= len(ch.links)
	ch.recent, ch.touched, ch.replying = nil, nil, nil
	c.reply(func(b []byte) []byte {
		ch.dropRest()
		ch.links, ch.senders, ch.consumers, ch.shut = nil, nil, nil, false
		return wire.Append(b, ch.number, &wire.End{Error: told(cause, c.peerFrameMax)})
	})
}

// Return implements [session.Output]. The message's receipt says it all.
func (*channel) Return(message.Message, string) {}
