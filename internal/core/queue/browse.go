package queue

import (
	"math"

	"github.com/leveret-mq/leveret/internal/storage/store"
)

const maxBrowsed = 4 << 20

// A Cursor is a place among the ready messages, in the order of their delivery.
// It stays true while messages come and go. The zero Cursor is the start.
type Cursor struct {
	Rank int
	Seq  uint64
	End  uint64 // messages that came since the start are left out, so a walk ends
}

// Browse returns ready messages from a cursor on: up to count, and about
// maxBrowsed bytes. It changes nothing. The next cursor is zero if there are no more.
func (q *Queue) Browse(from Cursor, count int, fx *Effects) (found []Delivery, next Cursor, err error) {
	q.lock(fx)
	defer q.unlock()
	return q.browse(from, count)
}

// Hold is Browse that takes what it finds, until [Queue.Forget] or [Queue.Restore].
func (q *Queue) Hold(from Cursor, count int, fx *Effects) (found []Delivery, next Cursor, err error) {
	q.lock(fx)
	defer q.unlock()
	found, next, err = q.browse(from, count)
	for _, d := range found {
		d.Ref.lane.Hold(d.Ref.seq)
	}
	return found, next, err
}

// Restore puts held messages back as they were.
func (q *Queue) Restore(refs []Ref, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	for _, ref := range refs {
		ref.lane.Return(ref.seq)
		if ref.lane.ID()&store.Delayed != 0 { // the timer may have passed it over meanwhile
			q.wakeSoon()
		}
	}
	q.advance()
}

func (q *Queue) browse(at Cursor, count int) (found []Delivery, next Cursor, err error) {
	if q.sealed {
		return nil, Cursor{}, ErrGone
	}
	if q.stream != nil {
		return q.browseStream(at, count)
	}
	if at == (Cursor{}) {
		at = Cursor{Rank: math.MaxInt16, End: q.log.NextSeq()}
	}
	for work := 0; ; {
		lane, item, err := q.seek(at)
		if err != nil {
			q.failedToRead(err)
			return nil, Cursor{}, err
		}
		if lane == nil {
			return found, Cursor{}, nil
		}
		at.Rank, at.Seq = rank(lane), item.Seq
		if len(found) == count || work >= maxBrowsed {
			return found, at, nil
		}
		if q.deadline(item.Message) >= q.fx.Now() {
			found = append(found, deliveryOf(lane, item))
		}
		work += workOf(item.Message)
		at.Seq++
	}
}

// seek returns the first ready message at or after a cursor.
func (q *Queue) seek(at Cursor) (best *store.Lane, first store.Item, err error) {
	for _, lane := range q.log.Lanes() {
		var from uint64
		if lane.Ready() == 0 || rank(lane) > at.Rank || best != nil && rank(lane) < rank(best) {
			continue
		} else if rank(lane) == at.Rank {
			from = at.Seq
		}
		item, ok, err := lane.From(from)
		if err != nil {
			return nil, first, err
		}
		if ok && item.Seq < at.End && (best == nil || rank(lane) > rank(best) || item.Seq < first.Seq) {
			best, first = lane, item
		}
	}
	return best, first, nil
}
