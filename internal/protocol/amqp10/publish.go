package amqp10

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A delivery is what the transfers of one message have in common.
type delivery struct {
	id      uint32
	settled bool
	tag     []byte
}

// A partial is a message that has partly arrived.
type partial struct {
	delivery
	payload []byte // its capacity is counted in connection.unfinished
	claimed int
	refusal error // why its frames are dropped, or nil
}

// maxTag is the specification's bound on a delivery's tag.
const maxTag = 32

func (ch *channel) transfer(f *wire.Frame) error {
	var t wire.Transfer
	if err := t.Read(f); err != nil {
		return err
	}
	l, err := ch.link(t.Handle)
	if err != nil {
		return err
	}
	switch {
	case l.ended:
	case l.in == nil:
		ch.fail(l, wire.Errorf(wire.IllegalState, "the client sent a transfer on a link on which it receives"))
	default:
		if err := ch.receive(l, &t, f.Payload); errors.Is(err, errLater) {
			return err
		} else if err != nil {
			ch.fail(l, err)
		}
		ch.touch(l)
	}
	ch.received++
	return nil
}

// receive returns the errors that cost the link. With errLater it has changed nothing.
func (ch *channel) receive(l *link, t *wire.Transfer, payload []byte) error {
	in, d, size := l.in, delivery{t.ID, t.Settled, t.Tag}, int64(len(payload))
	switch p := in.partial; {
	case p != nil && t.HasID && t.ID != p.id:
		return wire.Errorf(wire.InvalidField, "delivery-id of continuation transfer (%d) differs from delivery-id on first transfer (%d)", t.ID, p.id)
	case p != nil:
		d, size = delivery{p.id, p.settled || t.Settled, p.tag}, size+int64(len(p.payload))
	case !t.HasID || len(t.Tag) > maxTag:
		return wire.Errorf(wire.InvalidField, "a message's first transfer needs a delivery-id, and a delivery-tag of at most %d bytes", maxTag)
	case t.Format != 0 || t.Resume:
		return wire.Errorf(wire.NotImplemented, "a transfer resumes a delivery, or has a message-format other than 0")
	case t.More:
		size = amqp10.ClaimedSize(payload)
	}
	if uint64(size) > l.maxMessageSize {
		return wire.Errorf(wire.MessageSizeExceeded, "message size (%d bytes) > maximum message size (%d bytes)", size, l.maxMessageSize)
	}

	var refusal error
	switch {
	case t.Aborted:
	case t.More && in.partial == nil && ch.conn.awaitsTurn(int(size)):
		return errLater
	case !t.More && l.pair == nil:
		if refusal = ch.conn.admit(int(size), d.settled); errors.Is(refusal, errLater) {
			return refusal
		}
	}
	if in.partial == nil && !ch.useCredit(in) {
		return wire.Errorf(wire.TransferLimitExceeded, "the client sent a message for which it had no credit")
	}
	if t.Aborted {
		ch.dropPartial(in)
		return nil
	}
	if t.More || in.partial != nil {
		p := ch.gather(l, d, payload, int(size))
		if t.More {
			return nil
		}
		payload, refusal = p.payload, cmp.Or(p.refusal, refusal)
		ch.dropPartial(in)
	}
	in.size = int(size)
	if refusal == nil {
		refusal = ch.take(l, d, payload)
	}
	if refusal != nil {
		return ch.refuse(l, d, refusal)
	}
	return nil
}

// awaitsTurn lets the driver find room for a message of several frames before the first of them is kept.
func (c *connection) awaitsTurn(size int) bool {
	if c.hasTurn {
		c.hasTurn = false
		return false
	}
	c.began, c.wantsTurn = max(c.began, size), c.partials == 0 && size > driver.SmallMessage
	return c.wantsTurn
}

// admit takes what was sent during an alarm, on earlier credit, while the broker has room for it. Beyond that, a
// message is rejected. If it is settled, its client could not be told, so the connection waits as one of AMQP 0-9-1 does.
func (c *connection) admit(size int, settled bool) error {
	reason, alarm := c.core.Blocked()
	switch {
	case alarm == nil || c.core.AdmitLate(alarm, size):
	case !settled:
		return fault.New(fault.Blocked, "publishing is blocked: the broker is %s", reason)
	case c.MustWait():
		return errLater
	}
	return nil
}

// gather adds a frame to the link's partial message. Its room grows with the bytes that have arrived, not with those claimed.
func (ch *channel) gather(l *link, d delivery, part []byte, claimed int) *partial {
	c, p := ch.conn, l.in.partial
	if p == nil {
		p = &partial{delivery: delivery{id: d.id, tag: slices.Clone(d.tag)}, claimed: claimed}
		l.in.partial = p
		c.partials++
	}
	p.settled = d.settled
	if size := len(p.payload) + len(part); size > cap(p.payload) && p.refusal == nil {
		room := min(4*size, p.claimed)
		if size > p.claimed {
			room = min(2*size, int(l.maxMessageSize))
		}
		c.locked(func() {
			if p.refusal = c.unfinished.Add(room - cap(p.payload)); p.refusal != nil {
				c.unfinished.Remove(cap(p.payload))
				p.payload = nil
			}
		})
		if p.refusal == nil {
			p.payload = append(make([]byte, 0, room), p.payload...)
		}
	}
	if p.refusal == nil {
		p.payload = append(p.payload, part...)
	}
	return p
}

func (ch *channel) dropPartial(in *intake) {
	if c, p := ch.conn, in.partial; p != nil {
		c.locked(func() { c.unfinished.Remove(cap(p.payload)) })
		c.partials--
		in.partial = nil
	}
}

// take serves a whole message.
func (ch *channel) take(l *link, d delivery, payload []byte) error {
	if l.pair != nil {
		return ch.request(l.pair, d, payload)
	}
	c, in, p := ch.conn, l.in, &ch.conn.publish
	if err := p.Read(payload); err != nil {
		return fault.New(fault.Malformed, "%v", err)
	}
	if len(p.UserID.Data) > 0 {
		if err := c.core.CheckClaim(p.UserID.Data); err != nil {
			return err
		}
	}
	draft := session.Draft{Exchange: in.exchange, RoutingKey: in.key, Properties: p.Properties, Origin: p.Origin, BodySize: uint64(len(p.Body))}
	switch {
	case in.keyIsSubject:
		draft.RoutingKey, _ = p.Subject.Text()
	case in.anonymous:
		to, _ := p.To.Text()
		a, err := parseCurrent(string(to))
		if err != nil {
			return fault.New(fault.PreconditionFailed, "a link with no address needs one in each message's 'to', and %s", errorOf(err).Description)
		}
		draft.Exchange, draft.RoutingKey = []byte(a.exchange), []byte(a.key)
	}
	m, err := ch.core.NewMessage(&draft)
	if err != nil {
		return err
	}
	err = ch.core.Publish(c.vhost, m.AppendBody(p.Body, 0), session.PublishOptions{
		Mandatory: !d.settled, MustRoute: in.toQueue, Confirm: !d.settled, ID: uint64(in.serial)<<32 | uint64(d.id),
	})
	if err == nil && !d.settled {
		in.published++
	}
	return err
}

// refuse answers a message that was not published, and returns an error if that costs its link too: because
// no later one could fare better, or because it was settled, and the client has no other way to learn of it.
func (ch *channel) refuse(l *link, d delivery, cause error) error {
	c, in := ch.conn, l.in
	state, failure := wire.State{Key: wire.Rejected, Error: told(cause, c.peerFrameMax)}, error(nil)
	switch {
	case is(cause, fault.NoRoute):
		state = wire.State{Key: wire.Released}
		if gone := c.scope().CheckQueueExists(string(in.key)); gone != nil {
			failure = wire.Errorf(wire.ResourceDeleted, "%v", gone)
		}
	case is(cause, fault.NotFound) && !in.anonymous:
		state, failure = wire.State{Key: wire.Released}, cause
	case d.settled:
		state.Error.Info = symbolMap(field.Table(nil).Append("delivery-tag", field.Bytes(d.tag)))
		failure = state.Error
	case is(cause, fault.AccessRefused) && !in.anonymous:
		failure = cause
	}
	if !d.settled {
		ch.settle(d, state)
	}
	return failure
}

// settle answers a message that gets no receipt.
func (ch *channel) settle(d delivery, state wire.State) {
	ch.conn.send(ch.number, &wire.Disposition{Receiver: true, First: d.id, Last: d.id, Settled: true, State: state})
}

// Confirm implements [session.Output]. One frame answers a run of a link's receipts that have one outcome.
func (ch *channel) Confirm(receipts []session.Receipt) {
	ch.conn.Append(func(b []byte) []byte {
		for len(receipts) > 0 {
			first, n := &receipts[0], 1
			for n < len(receipts) && receipts[n].ID == first.ID+uint64(n) && uint32(receipts[n].ID) != 0 && errors.Is(receipts[n].Err, first.Err) {
				n++
			}
			if l := ch.senders[uint32(first.ID>>32)]; l != nil { // unless the client has detached it
				id := uint32(first.ID)
				m := wire.Disposition{Receiver: true, First: id, Last: id + uint32(n-1), Settled: true, State: ch.stateOf(first.Err)}
				l.in.confirmed += uint64(n)
				b = ch.appendDetachIfAnswered(m.Append(b, ch.number), l)
			}
			receipts = receipts[n:]
		}
		return b
	})
}

func (ch *channel) stateOf(receipt error) wire.State {
	switch {
	case receipt == nil:
		return wire.State{Key: wire.Accepted}
	case errors.Is(receipt, session.ErrUnroutable):
		return wire.State{Key: wire.Released}
	}
	return wire.State{Key: wire.Rejected, Error: told(receipt, ch.conn.peerFrameMax)}
}

// appendDetachIfAnswered detaches a link that has failed, once its last receipt is sent.
func (ch *channel) appendDetachIfAnswered(b []byte, l *link) []byte {
	if l.in.failure == nil || l.in.confirmed < l.in.shared.published {
		return b
	}
	return ch.appendDetach(b, l, true, l.in.failure)
}
