package queue

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A Handle names one message for as long as it stays in its lane, also across a restart or a failover.
type Handle struct {
	Seq  uint64
	Lane store.LaneID
	// Mark tells the message from a later one with the same number, as in a queue that was declared again.
	Mark uint32
}

func markOf(m message.Message) uint32 {
	sum := crc32.ChecksumIEEE(binary.LittleEndian.AppendUint64(nil, uint64(m.Arrival())))
	return crc32.Update(crc32.Update(sum, crc32.IEEETable, m.RawProperties()), crc32.IEEETable, m.Body())
}

func matchOf(lane *store.Lane, item store.Item, state State) Match {
	return Match{deliveryOf(lane, item), Handle{item.Seq, lane.ID(), markOf(item.Message)}, state}
}

// Picked is what became of the first few of some handles. They are few enough to keep in memory.
type Picked struct {
	Matches []Match
	Gone    int      // no message has the handle
	Busy    int      // the message is not in a state for what was asked
	Rest    []Handle // for the next call
}

// Read returns the messages that handles name, and changes nothing.
func (q *Queue) Read(handles []Handle, fx *Effects) (Picked, error) {
	return q.pick(handles, fx, func(Match, bool) bool { return true })
}

// HoldPicked is Read that takes the messages, until [Queue.Forget] or [Queue.Restore]. It leaves those that await an ack.
func (q *Queue) HoldPicked(handles []Handle, fx *Effects) (Picked, error) {
	return q.pick(handles, fx, func(m Match, taken bool) bool {
		if !taken {
			m.Ref.lane.Hold(m.Ref.seq)
		}
		return !taken
	})
}

// Remove drops the messages. One that awaits an ack goes too, since a message that
// keeps failing is hardly ever ready. Whatever its consumer then answers has no effect.
func (q *Queue) Remove(handles []Handle, fx *Effects) (Picked, error) {
	return q.pick(handles, fx, func(m Match, taken bool) bool {
		switch {
		case !taken:
			m.Ref.lane.Hold(m.Ref.seq)
		case m.State == Delayed, slices.ContainsFunc(q.postponed, func(p postponed) bool { return p.Ref == m.Ref }):
			return false // it is on its way elsewhere
		}
		m.Ref.lane.Settle(m.Ref.seq)
		return true
	})
}

// pick returns what it has done along with any error.
func (q *Queue) pick(handles []Handle, fx *Effects, act func(m Match, taken bool) bool) (p Picked, err error) {
	q.lock(fx)
	defer q.unlock()
	p.Rest = handles
	if q.sealed {
		return p, ErrGone
	}
	// Each may take a page from disk, with the lock held.
	const maxPages, samePage = 16, 64
	var before Handle
	for size, pages := 0, 0; len(p.Rest) > 0 && size < maxBrowsed && pages < maxPages; p.Rest = p.Rest[1:] {
		h := p.Rest[0]
		if h.Lane != before.Lane || h.Seq-before.Seq > samePage {
			before = h
			pages++
		}
		m, taken, err := q.lookup(h)
		switch {
		case err != nil:
			q.failedToRead(err)
			return p, err
		case m.Message == nil:
			p.Gone++
		case act(m, taken):
			p.Matches = append(p.Matches, m)
			size += len(m.Message)
		default:
			p.Busy++
		}
	}
	return p, nil
}

func (q *Queue) lookup(h Handle) (m Match, taken bool, err error) {
	lane := q.log.Lane(h.Lane)
	if lane == nil || h.Lane&store.State != 0 {
		return m, false, nil
	}
	var item store.Item
	if q.stream != nil {
		item, err = q.streamItem(h)
	} else {
		item, taken, err = lane.Lookup(h.Seq)
	}
	if err != nil || item.Message == nil {
		return m, false, err
	}
	if m = matchOf(lane, item, stateOf(lane, taken)); m.Handle != h {
		return Match{}, false, nil
	}
	return m, taken, nil
}
