package amqp10

import (
	"encoding/binary"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// This file is messages on their way to the client. All of it runs under the output's lock, on any goroutine.
//
// A message begins whenever the client's window has room for a frame, since a client need not widen a window that
// is not used up. What does not fit waits as the channel's remainder, and its consumers are paused. So each
// channel holds at most one message, and those are counted in connection.unfinished.

// A remainder is what is left to send of a message.
type remainder struct {
	link  *link
	id    uint32
	parts [3][]byte
	held  int
	// credit is what the link's client is told once it has the message, or nil.
	credit *session.Credit
}

func (r *remainder) size() int { return len(r.parts[0]) + len(r.parts[1]) + len(r.parts[2]) }

// Deliver implements [session.Output]. A delivery's id is its tag less 1.
func (ch *channel) Deliver(k *session.Consumer, d session.Delivery) (taken bool) {
	how := amqp10.Delivery{Redelivered: d.Redelivered, Failures: d.Failures()}
	if k.ReadsStream() {
		how.Stream, how.Offset = k.Queue(), k.Offset()
	}
	ch.conn.AppendDelivery(d.Size(), func(b []byte) []byte {
		l := ch.consumers[k]
		b, err := ch.appendMessage(b, l, uint32(d.Tag-1), d.Stored(), &how)
		if taken = err == nil; !taken { // it stays in its queue
			k.Stop()
			return ch.appendDetach(b, l, true, err)
		}
		if !ch.open() {
			ch.core.Pause()
		}
		return b
	})
	return taken
}

func (ch *channel) appendMessage(b []byte, l *link, id uint32, m message.Message, how *amqp10.Delivery) ([]byte, error) {
	start := len(b)
	b = ch.appendTransfer(b, l, id, false)
	front := len(b)
	b, back := amqp10.AppendFront(b, m, how)
	size := len(b) - front + len(back.Body) + len(back.Footer)
	switch {
	case l.maxMessageSize > 0 && uint64(size) > l.maxMessageSize:
		return b[:start], errTooLarge(size, l)
	case size <= ch.frameRoom():
		wire.AddPayload(b[start:], size)
		ch.countTransfer()
		return append(ch.conn.AppendBody(b, back.Body), back.Footer...), nil
	}
	r := &remainder{link: l, id: id, parts: [3][]byte{slices.Clone(b[front:]), back.Body, back.Footer}}
	if frames := (size + ch.frameRoom() - 1) / ch.frameRoom(); uint64(frames) > uint64(ch.peerIncoming) {
		r.held = len(m) + len(r.parts[0])
		if err := ch.conn.unfinished.AddWaiting(r.held); err != nil {
			return b[:start], err
		}
	}
	ch.rest = r
	return ch.appendRest(b[:start]), nil
}

func errTooLarge(size int, l *link) error {
	return wire.Errorf(wire.MessageSizeExceeded, "message size (%d bytes) > the link's maximum message size (%d bytes)", size, l.maxMessageSize)
}

// frameRoom is how much of a message goes in one frame.
func (ch *channel) frameRoom() int { return ch.conn.peerFrameMax - wire.TransferOverhead }

// appendTransfer appends a frame, but for its payload.
func (ch *channel) appendTransfer(b []byte, l *link, id uint32, more bool) []byte {
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], id)
	t := wire.Transfer{Handle: l.handle, ID: id, HasID: true, Tag: tag[:], Settled: l.settleMode == wire.Settled, More: more}
	return t.Append(b, ch.number)
}

func (ch *channel) countTransfer() {
	ch.nextOutgoing, ch.peerIncoming = ch.nextOutgoing+1, ch.peerIncoming-1
}

// appendRest appends as much of the remainder, if there is one, as the client's window takes.
func (ch *channel) appendRest(b []byte) []byte {
	r := ch.rest
	if r == nil {
		return b
	}
	for ch.peerIncoming > 0 && r.size() > 0 {
		start, size := len(b), min(r.size(), ch.frameRoom())
		b = ch.appendTransfer(b, r.link, r.id, size < r.size())
		wire.AddPayload(b[start:], size)
		ch.countTransfer()
		for i, part := range r.parts {
			n := min(len(part), size)
			b, r.parts[i], size = ch.conn.AppendBody(b, part[:n]), part[n:], size-n
		}
	}
	if r.size() > 0 {
		return b
	}
	ch.dropRest()
	if r.credit != nil {
		b = ch.appendLinkCredit(b, r.link, *r.credit)
	}
	return b
}

func (ch *channel) dropRest() {
	if ch.rest != nil {
		ch.conn.unfinished.Remove(ch.rest.held)
		ch.rest = nil
	}
}

// Credited implements [session.LinkOutput].
func (ch *channel) Credited(k *session.Consumer, credit session.Credit) {
	ch.conn.Append(func(b []byte) []byte { return ch.appendLinkCredit(b, ch.consumers[k], credit) })
}

// appendLinkCredit keeps the flow behind a message that its count includes.
func (ch *channel) appendLinkCredit(b []byte, l *link, credit session.Credit) []byte {
	switch r := ch.rest; {
	case l == nil || l.detached:
		return b
	case r != nil && r.link == l:
		credit.Drained = credit.Drained || r.credit != nil && r.credit.Drained && credit.Left == 0
		r.credit = new(credit)
		return b
	}
	return ch.appendFlow(b, wire.Flow{
		Handle: l.handle, HasHandle: true, Count: credit.Count, Credit: credit.Left, HasCredit: true, Available: credit.Available, Drain: credit.Drained,
	})
}

// Cancelled implements [session.Output].
func (ch *channel) Cancelled(k *session.Consumer) {
	cause := wire.Errorf(wire.ResourceDeleted, "queue %s was deleted, or taken over by another connection", fault.Quote(k.Queue()))
	ch.conn.Append(func(b []byte) []byte { return ch.appendDetach(b, ch.consumers[k], true, cause) })
}
