package pubsub

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// QoS 2 from a client: its message goes to its queues at once, and its packet id is remembered until the
// client releases it. In a durable session, the id's row and all copies of the message are stored in one step.
// So after a crash, a message that is sent again is either known and in all of its queues, or in none.

// ErrUnknownPacket is in the receipt for the release of an id that is not in use.
var ErrUnknownPacket = errors.New("no message has this packet id")

// A Publication is a message from a client. Its slices are not kept.
type Publication struct {
	Topic      []byte // it has passed [CheckTopic]
	PacketID   uint16
	Note       Note
	Properties []byte // as in an AMQP content header
	Payload    []byte
}

var exchangeName = []byte(Exchange)

func (c *Client) newMessage(p *Publication, publisher []byte) (message.Message, error) {
	p.Note.publisher = publisher
	c.key, c.origin = AppendKey(c.key[:0], p.Topic), p.Note.appendOrigin(c.origin[:0])
	m, err := c.channel.NewMessage(&session.Draft{
		Exchange: exchangeName, RoutingKey: c.key, Properties: p.Properties, Origin: c.origin, BodySize: uint64(len(p.Payload)),
	})
	if cap(c.origin) > 1<<10 { // an idle client keeps little
		c.origin = nil
	}
	if err != nil {
		return nil, err
	}
	return m.AppendBody(p.Payload, 0), nil
}

// Publish routes a message. With QoS 1 or 2, it is acknowledged once it is safe, unless this returns an error.
func (c *Client) Publish(p *Publication) error {
	s, qos := c.session, p.Note.QoS
	if _, known := s.received[p.PacketID]; known && qos == 2 {
		c.answer(Received, p.PacketID, nil)
		return nil
	}
	c.sendAnswers() // they come first
	var publisher []byte
	if s.subscriptions.noLocal > 0 || p.Note.Retain {
		publisher = []byte(s.clientID)
	}
	m, err := c.newMessage(p, publisher)
	if err != nil {
		return err
	}
	options := session.PublishOptions{Confirm: qos > 0, ID: Accepted.Of(p.PacketID), Noted: p.Note.Retain}
	if qos == 2 {
		options.ID, options.Admitted, options.Noted = Received.Of(p.PacketID), true, options.Noted || s.record.Durable
	}
	if qos == 2 || p.Note.Retain {
		if err := c.prepare(m, &p.Note); err != nil {
			return err
		}
	}
	if err := c.channel.Publish(c.host.vhost, m, options); err != nil {
		return err
	}
	if qos == 2 {
		c.remember(p.PacketID)
	}
	return nil
}

// Refuse answers a publish for which Publish has returned an error.
func (c *Client) Refuse(qos uint8, packetID uint16, refusal error) {
	c.answer([...]Step{1: Accepted, 2: Received}[qos], packetID, refusal)
}

// prepare does what comes before a message is routed. One of QoS 2 must go to all of
// its queues or to none: if it were refused by only some, the others would get it again.
func (c *Client) prepare(m message.Message, note *Note) error {
	if err := c.channel.Admit(c.host.vhost, m, note.QoS == 2); err != nil {
		return err
	}
	if note.QoS == 2 && len(c.session.received) >= ownPackets {
		if err := c.session.admit(packetCost); err != nil {
			return err
		}
	}
	if !note.Retain {
		return nil
	}
	m.Stamp(c.host.env.Clock.Now())
	return c.host.retain(m)
}

// ownPackets is how many ids a client may have in use even when the memory for sessions is used up.
const ownPackets = 32

func (c *Client) remember(packetID uint16) {
	s := c.session
	s.putReceived(packetID, 0)
	if s.record.Durable {
		c.unstored = append(c.unstored, packetID)
		c.conn.SetPreamble(c.storeReceived)
	}
}

func (s *state) putReceived(packetID uint16, row durable.Row) (replaced durable.Row) {
	replaced, known := s.received[packetID]
	if !known {
		s.charge(packetCost)
	}
	s.change(func() {
		if s.received == nil {
			s.received = map[uint16]durable.Row{}
		}
		s.received[packetID] = row
	})
	return replaced
}

func (c *Client) storeReceived() {
	s := c.session
	for _, id := range c.unstored {
		row, _, _ := c.host.vhost.Tables().Add(receivedTable, packetRow{id: id, clientID: s.clientID}.encode()) // a failure is in the receipt
		s.putReceived(id, row)
	}
	c.unstored = c.unstored[:0]
}

// Release is the client's second step of QoS 2, after which the id may be that of a new message.
func (c *Client) Release(packetID uint16) error {
	s := c.session
	row, known := s.received[packetID]
	if !known {
		c.answer(Completed, packetID, ErrUnknownPacket)
		return nil
	}
	if row == 0 && len(c.unstored) > 0 { // the client has not waited for its answer
		c.conn.Apply()
		row = s.received[packetID]
	}
	if err := c.host.removeRow(receivedTable, row); err != nil {
		return err
	}
	s.change(func() { delete(s.received, packetID) })
	s.charge(-packetCost)
	c.answer(Completed, packetID, nil)
	return nil
}
