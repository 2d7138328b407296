package amqp10

import (
	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// A link is in one of these states, and only moves down the list:
//
//	attached
//	ended      it has let go of all that it held, and its frames are dropped; its detach may wait for receipts
//	detached   the broker has sent its detach, and keeps the handle until the client's
//
// Any goroutine may detach a consumer's link, which then ends when the client answers.
type link struct {
	handle         uint32
	name, address  string
	settleMode     uint8
	maxMessageSize uint64 // 0 for none

	in        *intake           // nil unless the client sends
	consumer  *session.Consumer // nil unless the client receives from a queue
	filters   []session.LinkFilter
	pair      *pair           // nil unless it is for management
	temporary *topology.Queue // that goes with it, or nil

	ended    bool
	detached bool // shared
}

func (ch *channel) attach(m *wire.Attach) error {
	c := ch.conn
	switch {
	case m.Handle > ch.handleMax:
		return wire.Errorf(wire.FramingError, "link handle value (%d) exceeds maximum link handle value (%d)", m.Handle, ch.handleMax)
	case ch.links[m.Handle] != nil:
		return sessionErrorf(wire.HandleInUse, "a link has the handle %d already", m.Handle)
	case c.links >= c.server.limits.Consumers: // to refuse only the link would take one more
		return sessionErrorf(wire.ResourceLimitExceeded, "reached maximum (%d) of links per connection", c.links)
	}
	c.links++
	l := &link{handle: m.Handle, name: clip(m.Name), settleMode: m.SettleMode}
	answer := &wire.Attach{Name: m.Name, Handle: m.Handle, Receiver: !m.Receiver, SettleMode: m.SettleMode, Source: m.Source, Target: m.Target}
	err := checkAttach(m)
	switch {
	case err != nil:
	case m.Receiver:
		err = ch.attachSource(l, m, answer)
	default:
		err = ch.attachTarget(l, m, answer)
	}
	if err == nil {
		return nil
	}
	answer.Source, answer.Target, answer.Offered, answer.Properties = nil, nil, amqp10.Value{}, amqp10.Value{}
	if err := ch.answer(l, answer); err != nil {
		return err
	}
	ch.fail(l, err)
	return nil
}

func checkAttach(m *wire.Attach) error {
	resumes := m.IncompleteUnsettled
	for range m.Unsettled.Items() {
		resumes = true
	}
	switch {
	case m.Target != nil && m.Target.Coordinator:
		return wire.Errorf(wire.NotImplemented, "Transactions not supported")
	case resumes:
		return wire.Errorf(wire.NotImplemented, "Link recovery not supported")
	case m.SettleMode > wire.Mixed || m.ReceiverSettleMode > 1:
		return wire.Errorf(wire.InvalidField, "the settle modes %d and %d do not both exist", m.SettleMode, m.ReceiverSettleMode)
	}
	return nil
}

// encode refuses an answer that the client could not take. It repeats what the client sent, which may be more.
func (ch *channel) encode(answer *wire.Attach) ([]byte, error) {
	frame := wire.Append(nil, ch.number, answer)
	if limit := ch.conn.peerFrameMax; len(frame) > limit {
		return nil, wire.Errorf(wire.FrameSizeTooSmall, "the answer to an attach takes %d bytes, and the client's max-frame-size is %d", len(frame), limit)
	}
	return frame, nil
}

// answer lists a link, and tells the client of it.
func (ch *channel) answer(l *link, answer *wire.Attach) error {
	frame, err := ch.encode(answer)
	if err == nil {
		ch.list(l, frame)
	}
	return err
}

func (ch *channel) list(l *link, answer []byte) {
	ch.conn.reply(func(b []byte) []byte {
		ch.links[l.handle] = l
		if l.consumer != nil {
			ch.consumers[l.consumer] = l
		}
		if l.in != nil {
			ch.senders[l.in.serial] = l
		}
		return append(b, answer...)
	})
}

func (ch *channel) detach(m *wire.Detach) error {
	l, err := ch.link(m.Handle)
	if err != nil {
		return err
	}
	ch.release(l)
	ch.recent = nil
	ch.conn.links--
	ch.conn.reply(func(b []byte) []byte {
		delete(ch.links, l.handle)
		delete(ch.consumers, l.consumer)
		if l.in == nil {
			return ch.appendDetach(b, l, m.Closed, nil)
		}
		delete(ch.senders, l.in.serial)
		return ch.appendDetach(b, l, m.Closed, l.in.failure)
	})
	return nil
}

// fail ends a link for an error. Its client first learns what became of the messages that it had sent.
func (ch *channel) fail(l *link, cause error) {
	ch.release(l)
	ch.conn.reply(func(b []byte) []byte {
		if l.in == nil {
			return ch.appendDetach(b, l, true, cause)
		}
		l.in.share()
		l.in.failure = cause
		return ch.appendDetachIfAnswered(b, l)
	})
}

// release lets go of all that a link holds, unless it has.
func (ch *channel) release(l *link) {
	if l.ended {
		return
	}
	l.ended = true
	if l.in != nil {
		ch.dropPartial(l.in)
	}
	if l.consumer != nil && !ch.ended { // or it has ended with its channel
		ch.core.CloseLink(l.consumer)
	}
	if l.pair != nil {
		ch.unpair(l)
	}
	if l.temporary != nil {
		_ = ch.conn.scope().DeleteTemporaryQueue(l.temporary) // if that fails, it goes with the connection
	}
}

// appendDetach does nothing for a link that is detached. The caller holds the output's lock.
func (ch *channel) appendDetach(b []byte, l *link, closed bool, cause error) []byte {
	if l.detached {
		return b
	}
	l.detached = true
	if ch.rest != nil && ch.rest.link == l { // the window is still used up, so nothing else can go on
		ch.dropRest()
	}
	return wire.Append(b, ch.number, &wire.Detach{Handle: l.handle, Closed: closed || cause != nil, Error: told(cause, ch.conn.peerFrameMax)})
}

// RightsChanged implements [session.LinkOutput].
func (ch *channel) RightsChanged() {
	for _, l := range ch.links {
		var err error
		switch {
		case l.ended || l.pair != nil:
		case l.consumer != nil:
			err = l.consumer.CheckAllowed()
		case !l.in.anonymous:
			err = ch.conn.scope().CheckTarget(string(l.in.exchange))
		}
		if is(err, fault.AccessRefused) {
			ch.fail(l, err)
		}
	}
}

// What RabbitMQ says of a dynamic terminus.
const (
	temporaryQueue  = "temporary-queue"
	temporaryPrefix = "amq.dyn-"
)

var dynamicProperties = func() amqp10.Value {
	const deleteOnClose = 0x2b
	b, entries := amqp10.Begin(nil, amqp10.CodeMap8)
	b = append(amqp10.Describe(entries.Key(b, amqp10.CodeSymbol8, []byte("lifetime-policy")), deleteOnClose), amqp10.CodeList0)
	b = amqp10.AppendTexts(entries.Key(b, amqp10.CodeSymbol8, []byte("supported-dist-modes")), amqp10.CodeSymbol8, "move")
	return amqp10.Of(entries.End(b))
}()

// dynamicTerminus describes a queue that was made for a link, and goes with it.
func dynamicTerminus(queue, capability string) *wire.Terminus {
	return &wire.Terminus{
		Address: amqp10.QueueAddress(queue), ExpiryPolicy: "link-detach", Dynamic: true, NodeProperties: dynamicProperties,
		DistributionMode: "move", Capabilities: wire.Symbols(capability),
	}
}
