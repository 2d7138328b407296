package streamledger

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// ErrBroken is wrapped by the error of an audit that could read all, and found it wrong.
var ErrBroken = errors.New("a promise is broken")

// A Summary is what two copies of a broker must agree on. Where Produced begins is not in it, since each applies the retention when it starts.
type Summary struct {
	ProducedEnd, LastID, StoredOffset int
}

// holdings are all that a broker has.
type holdings struct {
	Summary
	messages map[string][]message.Message
}

func (c *Client) holdings() (h holdings, err error) {
	s := c.scope()
	id, idErr := s.LastPublishingID(Produced, producerName) // first, since it waits until all can be seen
	stats, statsErr := s.StreamStats(Produced)
	last, found, offsetErr := s.StoredOffset(OnceStream, consumerName)
	h = holdings{Summary{ProducedEnd: int(stats.End), LastID: int(id)}, map[string][]message.Message{}}
	if found {
		h.StoredOffset = int(last) + 1
	}
	err = cmp.Or(idErr, statsErr, offsetErr)
	for _, queue := range []string{Produced, OnceStream, OnceQueue} {
		for page, first := (topology.Page{}), true; err == nil && (first || page.Next != ""); first = false {
			page, err = s.Peek(queue, page.Next, 100)
			for _, m := range page.Messages {
				h.messages[queue] = append(h.messages[queue], m.Message)
			}
		}
	}
	return h, err
}

// Audit holds a broker that nobody else publishes to against the facts up to a moment. It runs in the connection's turn.
//
// With resend, it then sends again all whose fate is unknown, and more, and wants each of those once.
// So it finds an id that is remembered without its message, and a message without its id.
func (l *Ledger) Audit(conn *session.Connection, vhost *topology.VHost, moment int, resend bool) (Summary, error) {
	c, err := l.Join(conn, vhost, func() (int, bool) { return 0, false })
	if err != nil {
		return Summary{}, err
	}
	defer c.channel.Close()
	before, err := c.holdings()
	if err == nil {
		err = l.check(before, moment, 0)
	}
	if err != nil || !resend {
		return before.Summary, err
	}

	l.mu.Lock()
	sent := l.sent
	c.nextNumber = l.produced.at(moment)
	l.mu.Unlock()
	err = cmp.Or(c.Produce((before.ProducedEnd-c.nextNumber)/perID+1), c.send(0, sent))
	after, readErr := c.holdings()
	if err = cmp.Or(err, readErr); err == nil {
		err = l.check(after, moment, sent)
	}
	if err == nil && after.ProducedEnd != before.ProducedEnd+perID {
		err = fmt.Errorf("%w: one new publication has taken %s from %d to %d messages", ErrBroken, Produced, before.ProducedEnd, after.ProducedEnd)
	}
	if err != nil {
		err = fmt.Errorf("once all is sent again: %w", err)
	}
	return before.Summary, err
}

// check also wants the ids below resent.
func (l *Ledger) check(h holdings, moment, resent int) error {
	defer l.lock()()
	err := cmp.Or(
		l.checkSeen(h, moment), l.checkProduced(h, moment), l.checkResumed(h.StoredOffset, moment),
		l.checkOnce(h, OnceStream, moment, resent), l.checkOnce(h, OnceQueue, moment, resent),
	)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return nil
}

func (l *Ledger) checkSeen(h holdings, moment int) error {
	for at, seen := range l.seen {
		messages, first := h.messages[at.stream], 0
		if at.stream == Produced {
			first = h.ProducedEnd - len(messages)
		}
		switch i := at.offset - first; {
		case seen.moment > moment || i < 0:
		case i >= len(messages):
			return fmt.Errorf("offset %d of %s was read at %d, and is free again", at.offset, at.stream, seen.moment)
		case offsetOf(messages[i]) != at.offset || string(messages[i].Body()) != seen.body:
			return fmt.Errorf("offset %d of %s was %.12q at %d, and is %.12q", at.offset, at.stream, seen.body, seen.moment, messages[i].Body())
		}
	}
	return nil
}

func (l *Ledger) checkProduced(h holdings, moment int) error {
	const recordOverhead = 32 // at most
	messages, size := h.messages[Produced], 0
	first := h.ProducedEnd - len(messages)
	for i, m := range messages {
		if numberOf(m.Body()) != first+i || offsetOf(m) != first+i {
			return fmt.Errorf("%s has %.12q with offset %d, where message %d should be", Produced, m.Body(), offsetOf(m), first+i)
		}
		size += len(m) + recordOverhead
	}
	switch confirmed := l.produced.at(moment); {
	case h.ProducedEnd < confirmed:
		return fmt.Errorf("%s has had %d messages, though %d were confirmed", Produced, h.ProducedEnd, confirmed)
	case h.ProducedEnd != h.LastID*perID:
		return fmt.Errorf("%s has had %d messages, and its producer's last id is %d", Produced, h.ProducedEnd, h.LastID)
	case first > 0 && size < l.retained:
		return fmt.Errorf("%s has kept %d bytes, and its retention is %d", Produced, size, l.retained)
	}
	return nil
}

func (l *Ledger) checkOnce(h holdings, queue string, moment, resent int) error {
	has := map[int]bool{}
	for _, m := range h.messages[queue] {
		n := numberOf(m.Body())
		if n < 0 || has[n] {
			return fmt.Errorf("%s has %.12q, which is a duplicate or was never sent", queue, m.Body())
		}
		has[n] = true
	}
	for n := range l.sent {
		if at, confirmed := l.confirmed[n]; !has[n] && (n < resent || confirmed && at <= moment) {
			return fmt.Errorf("%s lacks message %d", queue, n)
		}
	}
	return nil
}
