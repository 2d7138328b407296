package pubsub

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// QoS 2 to a client: when the client says that it has a message, that is acked in its queue and its packet id gets a
// row, in one step. Only once both are committed is the client told to release the id. So until then a crash
// has the message sent again under the same id, which the client knows, and afterwards it has only the release sent again.
//
// A client that leaves may hold the ids of the QoS 2 messages that it has not answered, so these get rows too. If such a
// message has gone by its return, its id is released: the client would take the next message with that id for a duplicate.
// After a crash, the next start makes those rows from what is in the queue, so that a delivery need not wait for one.

// Ack is the client's first answer to a delivery of that QoS. If the client has refused it, it is dead-lettered or dropped.
// An id that is not in use is ignored: its message may be about to be sent again.
func (c *Client) Ack(qos uint8, packetID uint16, refused bool) error {
	s := c.session
	s.mu.Lock()
	f := c.flights[packetID]
	r, held := s.released[packetID]
	over := f.qos == qos && (qos == 1 || refused) && !slices.Contains(c.arrived, packetID)
	if over {
		delete(c.flights, packetID)
	}
	s.mu.Unlock()
	switch {
	case over && refused:
		return cmp.Or(c.channel.Settle(f.tag, false, session.Reject), s.dropRelease(packetID))
	case over:
		return c.channel.Settle(f.tag, false, session.Ack)
	case qos == 2 && held && r.number == 0:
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
		s.putRelease(id, release{row: s.released[id].row}) // before its flight goes, so that the id is in use throughout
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
			_ = c.session.dropRelease(id) // its connection is about to close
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
	s := c.session
	r, held := s.released[packetID]
	if !held || r.number != 0 {
		return nil
	}
	if err := c.host.removeRow(releasedTable, r.row); err != nil {
		return err
	}
	// A queue may number its messages anew after a start, so the next one can have an id from before. It must then wait
	// until the row is gone for good: after a crash, a second release would make the client take that message twice.
	if c.inherited > 0 {
		c.inherited--
		s.change(func() { c.stored = storedPart{} })
	}
	s.forgetRelease(packetID)
	c.channel.Wake(c.consumers[1])
	return nil
}

func (s *state) storeRelease(packetID uint16, number uint64) error {
	row, _, err := s.host.vhost.Tables().Add(releasedTable, packetRow{packetID, number, s.clientID}.encode())
	if err != nil {
		return err
	}
	return s.host.removeRow(releasedTable, s.putRelease(packetID, release{row, number}))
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
		s.unanswered += r.unanswered() - old.unanswered()
	})
	return old.row
}

func (r release) unanswered() int { return int(min(r.number, 1)) }

func (s *state) dropRelease(packetID uint16) error {
	return s.host.removeRow(releasedTable, s.forgetRelease(packetID))
}

func (s *state) forgetRelease(packetID uint16) durable.Row {
	r, known := s.released[packetID]
	if known {
		s.charge(-packetCost)
		s.change(func() {
			delete(s.released, packetID)
			s.unanswered -= r.unanswered()
		})
	}
	return r.row
}

// noteUnanswered is for a lasting session whose client leaves, or ends a subscription that had QoS 2.
func (c *Client) noteUnanswered() (err error) {
	s := c.session
	s.mu.Lock()
	flights := maps.Clone(c.flights)
	s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(flights)) {
		if f := flights[id]; f.qos == 2 && s.released[id].number == 0 {
			err = errors.Join(err, s.storeRelease(id, f.seq+1))
		}
	}
	return err
}

// maxLookedAt bounds the search for what was in flight. That can be behind a window of
// other messages in flight, and behind those whose acks had not been committed yet.
const maxLookedAt = 16 * maxWindow

// recoverUnanswered is for a start. It releases lost ids now, since a queue that is empty numbers its messages anew.
//
// If the client was connected, it also does what noteUnanswered could not. A message stays in its queue while it is in
// flight, so they are among the first there. Some of those may not have been sent, and to release such an id does no harm.
func (s *state) recoverUnanswered() error {
	q := s.host.vhost.FindQueue(s.queueName(1))
	if err := s.releaseLost(); err != nil || q == nil || s.record.LeftAt != 0 || !s.record.Durable || s.subscriptions.withQoS[2] == 0 {
		return err
	}
	var found []uint64
	err := q.Messages().EachRedelivered(maxLookedAt, func(seq uint64, m message.Message) bool {
		if s.getsWithQoS2(m) {
			found = append(found, seq)
		}
		return len(found) < maxWindow
	})
	for _, seq := range found {
		if _, known := s.released[ownID(seq)]; !known && err == nil {
			err = s.storeRelease(ownID(seq), seq+1)
		}
	}
	return err
}

// getsWithQoS2 takes a message of the session's queue for QoS 1 and 2.
func (s *state) getsWithQoS2(m message.Message) bool {
	note := NoteOf(m)
	if note.QoS < 2 || note.isCopy {
		return note.QoS == 2
	}
	var t terms
	s.subscriptions.match(&t, 1, m.RoutingKey(), string(note.publisher) == s.clientID)
	return t.qos == 2
}

// releaseLost releases the ids of unanswered messages that will not be sent again.
func (s *state) releaseLost() (err error) {
	q := s.host.vhost.FindQueue(s.queueName(1))
	for _, id := range s.releasesInOrder() {
		number, waits := s.released[id].number, false
		if number != 0 && q != nil {
			waits, err = q.Messages().WillRedeliver(number-1, s.host.env.Clock.Now())
		}
		if number != 0 && !waits && err == nil {
			err = s.storeRelease(id, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// releasesInOrder returns their ids in the order of their rows, which is that in which they were first sent.
func (s *state) releasesInOrder() []uint16 {
	return slices.SortedFunc(maps.Keys(s.released), func(a, b uint16) int { return cmp.Compare(s.released[a].row, s.released[b].row) })
}

// resendReleases follows the answer to a client that has returned.
func (c *Client) resendReleases() {
	for _, id := range c.session.releasesInOrder() {
		if c.session.released[id].number == 0 {
			c.answer(Released, id, nil)
		}
	}
	c.inherited = len(c.answers)
	if c.inherited > 0 { // at once, since Connect has waited for the journal
		c.channel.Answer(false, c.answers...)
		c.answers = c.answers[:0]
	}
}
