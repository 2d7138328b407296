package pubsub

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// QoS 2 to a client: when the client says that it has a message, that is acked in its queue and its packet id gets a
// row, in one step. Only once both are committed is the client told to release the id. So until then a crash
// has the message sent again under the same id, which the client knows, and afterwards it has only the release sent again.

// Ack is the client's first answer to a delivery of that QoS. If the client has refused it, it is dead-lettered or dropped.
// An id that is not in use is ignored: its message may be about to be sent again.
func (c *Client) Ack(qos uint8, packetID uint16, refused bool) error {
	s := c.session
	s.mu.Lock()
	f := c.flights[packetID]
	_, released := s.released[packetID]
	over := f.qos == qos && (qos == 1 || refused) && !slices.Contains(c.arrived, packetID)
	if over {
		delete(c.flights, packetID)
	}
	s.mu.Unlock()
	switch {
	case over && refused:
		return c.channel.Settle(f.tag, false, session.Reject)
	case over:
		return c.channel.Settle(f.tag, false, session.Ack)
	case qos == 2 && released:
		c.answer(Released, packetID, nil)
	case qos == 2 && f.qos == 2 && !slices.Contains(c.arrived, packetID):
		c.arrived = append(c.arrived, packetID)
	}
	return nil
}

// releaseArrived acks the messages that the client has just said it has.
func (c *Client) releaseArrived() (err error) {
	if len(c.arrived) == 0 {
		return nil
	}
	s, ids := c.session, c.arrived
	c.arrived = c.arrived[:0]
	tags := make([]uint64, len(ids))
	for i, id := range ids {
		s.putRelease(id, release{}) // before its flight goes, so that the id is in use throughout
		s.change(func() {
			tags[i] = c.flights[id].tag
			delete(c.flights, id)
		})
	}
	if s.record.Durable {
		err = c.ackWithRows(ids, tags)
	} else {
		for _, tag := range tags {
			err = cmp.Or(err, c.channel.Settle(tag, false, session.Ack))
		}
	}
	for i := 0; err == nil && i < len(ids); i++ {
		c.answer(Released, ids[i], nil)
	}
	return err
}

func (c *Client) ackWithRows(ids []uint16, tags []uint64) error {
	var failure error
	err := c.channel.AckWithRows(tags, func() {
		for _, id := range ids {
			failure = cmp.Or(failure, c.session.storeRelease(id, 0))
		}
	})
	if err != nil { // nothing was acked, so the messages come again
		for _, id := range ids {
			_ = c.session.dropRelease(id) // it has no row
		}
	}
	return cmp.Or(err, failure)
}

// Complete is the client's last step of QoS 2.
func (c *Client) Complete(packetID uint16) error {
	if slices.Contains(c.arrived, packetID) { // the client has not waited for its answer
		if err := c.releaseArrived(); err != nil {
			return err
		}
	}
	err := c.session.dropRelease(packetID)
	c.channel.Wake(c.consumers[1])
	return err
}

func (s *state) storeRelease(packetID uint16, from int64) error {
	row, _, err := s.host.vhost.Tables().Add(releasedTable, packetRow{packetID, from, s.clientID}.encode())
	if err == nil {
		s.putRelease(packetID, release{row, from})
	}
	return err
}

func (s *state) putRelease(packetID uint16, r release) (replaced durable.Row) {
	old, known := s.released[packetID]
	if !known {
		s.charge(packetCost)
	}
	s.change(func() {
		if s.released == nil {
			s.released = map[uint16]release{}
		}
		s.released[packetID] = r
	})
	return old.row
}

func (s *state) dropRelease(packetID uint16) error {
	r, known := s.released[packetID]
	if !known {
		return nil
	}
	s.change(func() { delete(s.released, packetID) })
	s.charge(-packetCost)
	return s.host.removeRow(releasedTable, r.row)
}

// noteExpiring is for a client that leaves. If a QoS 2 message that is on its way expires before
// the client returns, its id must still be released, or the client would drop the next message that has it.
func (c *Client) noteExpiring() (err error) {
	s := c.session
	s.mu.Lock()
	flights := c.flights
	c.flights = nil
	s.mu.Unlock()
	for id, f := range flights {
		if f.qos == 2 && f.deadline != 0 && s.record.Durable {
			err = errors.Join(err, s.storeRelease(id, f.deadline))
		}
	}
	return err
}

// resendReleases is for a client that has returned. It sends them in their first order, which is that of their rows.
func (c *Client) resendReleases() error {
	s, now := c.session, c.host.env.Clock.Now()
	ids := slices.SortedFunc(maps.Keys(s.released), func(a, b uint16) int { return cmp.Compare(s.released[a].row, s.released[b].row) })
	for _, id := range ids {
		if s.released[id].from < now {
			c.answer(Released, id, nil)
		} else if err := s.dropRelease(id); err != nil { // its message is sent again
			return err
		}
	}
	if len(c.answers) > 0 { // at once, since Connect has waited for the journal
		c.channel.Answer(false, c.answers...)
		c.answers = c.answers[:0]
	}
	return nil
}
