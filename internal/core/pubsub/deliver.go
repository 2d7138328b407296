package pubsub

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// A message that is sent again must have the same packet id, even after a crash or a failover. So
// the id follows from the message's number in the session's queue, and nothing need be stored for it.
// Messages of groups may go to another client next, so theirs are counted, in a range of their own.
const (
	lastOwnID = 60_000
	maxWindow = 1024
)

// A Delivery is a message for a client.
type Delivery struct {
	Message         message.Message
	Note            Note // with the QoS and the retain flag that the client is to see
	PacketID        uint16
	Again           bool // the client may have been sent it before
	SubscriptionIDs []uint32
	TTL             int64 // the milliseconds that it has left, if Expires
	Expires         bool
}

// A flight is a delivery that the client has yet to answer.
type flight struct {
	tag, seq uint64
	qos      uint8
}

func ownID(seq uint64) uint16 { return uint16(seq%lastOwnID) + 1 }

// An outlet is a client as its channel sees it.
type outlet Client

// Judge implements [session.Judge].
func (o *outlet) Judge(k *session.Consumer, offer session.Offer) session.Verdict {
	c := (*Client)(o)
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	d := &c.delivery
	*d = Delivery{Message: offer.Message, Note: NoteOf(offer.Message), SubscriptionIDs: d.SubscriptionIDs[:0]}
	defer func() { d.Message, d.Note = nil, Note{} }()
	wanted, begun := c.applyTerms(k, d), c.hasBegun(k, offer.Seq)
	if begun { // whatever has become of its subscription
		d.Note.QoS = 2
	} else if !wanted {
		return session.Settled
	}
	deadline := deadlineOf(d.Message)
	d.TTL, d.Expires = max(0, deadline-offer.Now), deadline != 0
	if d.Note.QoS > 0 {
		if verdict := c.choosePacketID(k, offer, begun); verdict != session.AwaitsAck {
			return verdict
		}
	}
	switch sent := c.out.Send(d); {
	case sent == NoRoom:
		return session.NoRoom
	case sent == TooLarge: // MQTT has the broker go on as if it had been delivered
		c.warnOfSize(d.Message)
		return session.Settled
	case d.Note.QoS == 0:
		return session.Settled
	}
	if c.flights == nil {
		c.flights = map[uint16]flight{}
	}
	c.flights[d.PacketID] = flight{offer.Tag, offer.Seq, d.Note.QoS}
	return session.AwaitsAck
}

// hasBegun reports whether a message was sent with QoS 2 to an earlier connection, which did not answer.
func (c *Client) hasBegun(k *session.Consumer, seq uint64) bool {
	return c.session.unanswered > 0 && k.Tag() == ownTags[1] && c.session.released[ownID(seq)].number == seq+1
}

// errIDHeld is rare enough not to need a way to release an id from inside a delivery. [state.releaseLost] does it.
var errIDHeld = fault.New(fault.ConnectionForced, "a QoS 2 message was dropped before it could be sent again, and its packet id is needed; connect again")

// applyTerms makes a delivery what its subscriptions ask for, and reports whether any wants it.
func (c *Client) applyTerms(k *session.Consumer, d *Delivery) bool {
	s, t, key := c.session, terms{ids: d.SubscriptionIDs}, d.Message.RoutingKey()
	switch tag := k.Tag(); {
	case tag[0] == sharePrefix[0]:
		if sub := s.subscriptions.byText[tag]; sub != nil {
			t.qos = sub.QoS
			t.add(sub, sub.filter.match(key), false)
		}
	case d.Note.isCopy:
		t.qos, t.keepsRetain = ownQoS(k)*2, true
		if id := d.Note.subscriptionID; id != 0 {
			t.ids = append(t.ids, id)
		}
	default:
		s.subscriptions.match(&t, ownQoS(k), key, string(d.Note.publisher) == s.clientID)
	}
	d.Note.QoS, d.Note.Retain, d.SubscriptionIDs = min(d.Note.QoS, t.qos), d.Note.Retain && t.keepsRetain, t.ids
	return !t.unwanted()
}

// ownQoS says which of its session's queues a consumer has.
func ownQoS(k *session.Consumer) uint8 {
	if k.AutoAck() {
		return 0
	}
	return 1
}

// choosePacketID returns AwaitsAck if the delivery at hand may be sent now.
func (c *Client) choosePacketID(k *session.Consumer, offer session.Offer, begun bool) session.Verdict {
	s, d := c.session, &c.delivery
	if len(c.flights)+len(s.released)-s.unanswered >= c.window {
		return session.NoCredit
	}
	if k.Tag() != ownTags[1] {
		for d.PacketID <= lastOwnID || c.inUse(d.PacketID) { // the window is smaller than the range
			c.lastSharedID = max(c.lastSharedID+1, lastOwnID+1)
			d.PacketID = c.lastSharedID
		}
		return session.AwaitsAck
	}
	d.PacketID, d.Again = ownID(offer.Seq), offer.Redelivered
	taken := !begun && c.inUse(d.PacketID)
	if _, flying := c.flights[d.PacketID]; taken && !flying && s.released[d.PacketID].number != 0 {
		c.conn.Interrupt(errIDHeld)
	}
	if taken || d.Note.QoS == 2 && !c.stored.covers(k, offer.Seq, c.host.env.Storage) {
		return session.HeldBack
	}
	return session.AwaitsAck
}

func (c *Client) inUse(packetID uint16) bool {
	_, flying := c.flights[packetID]
	_, released := c.session.released[packetID]
	return flying || released
}

// A storedPart is how much of a session's queue is known to be committed. A message of QoS 2 is not sent before it is:
// after a crash its publisher would send it again, and another message could get its number, and so its packet id.
type storedPart struct {
	below uint64 // the messages with lower numbers are
	// And those below next are once this position is.
	next uint64
	at   durable.Position
}

// covers has the consumer resumed later if it reports false.
func (p *storedPart) covers(k *session.Consumer, seq uint64, storage *durable.Storage) bool {
	for seq >= p.below {
		if p.next <= p.below {
			p.next, p.at = k.NextSeq(), storage.Appended()
		}
		if storage.Committed() < p.at {
			waiting := storage.Notify(p.at, resumer{k})
			if waiting || storage.Committed() < p.at { // it may never be
				storage.StartCommit()
				return false
			}
		}
		p.below = p.next
	}
	return true
}

type resumer struct{ *session.Consumer }

// Committed is called by the store.
func (r resumer) Committed() { r.Resume() }

func (c *Client) warnOfSize(m message.Message) {
	if !c.warnedOfSize {
		c.warnedOfSize = true
		c.host.env.Logger.Warn("dropping messages that are over an MQTT client's Maximum Packet Size",
			"vhost", c.host.vhost.Name(), "client", c.session.clientID, "topic", swapped(m.RoutingKey()), "bytes", len(m.Body()))
	}
}

// Confirm implements [session.Output].
func (o *outlet) Confirm(receipts []session.Receipt) { o.out.Answer(receipts) }

// Cancelled implements [session.Output]. MQTT cannot end a subscription but by closing the connection.
func (o *outlet) Cancelled(k *session.Consumer) {
	o.conn.Interrupt(fault.New(fault.ConnectionForced, "queue %s, which held the session's messages, was deleted", fault.Quote(k.Queue())))
}

// Closed implements [session.Output].
func (o *outlet) Closed(cause error) { o.conn.Interrupt(cause) }

// Deliver implements [session.Output]. It is never called, since no stream is consumed.
func (*outlet) Deliver(*session.Consumer, session.Delivery) bool { return false }

// Return implements [session.Output]. It is never called, since no publish is mandatory.
func (*outlet) Return(message.Message, string) {}
