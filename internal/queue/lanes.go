package queue

import (
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store"
)

// A lane's id is its priority, then its kind, then store.Durable. Each
// combination waits apart, so no kind blocks another. The ids are stored.
const (
	kindShift     = 1
	kindMask      = 3
	priorityShift = 3
)

// everyKind is a kind that no lane has, so excluding it leaves them all.
const everyKind message.Kind = kindMask

func (q *Queue) laneOf(m message.Message) store.LaneID {
	id := store.LaneID(min(m.Priority(), q.rules.MaxPriority))<<priorityShift | store.LaneID(m.Kind())<<kindShift
	if q.rules.Durable && m.Persistent() {
		id |= store.Durable
	}
	return id
}

func kindOf(lane *store.Lane) message.Kind { return message.Kind(lane.ID() >> kindShift & kindMask) }

// front returns the lane with the oldest message of the highest priority,
// leaving out one kind, or nil.
func (q *Queue) front(except message.Kind) (best *store.Lane) {
	for _, lane := range q.log.Lanes() {
		switch {
		case lane.Ready() == 0 || kindOf(lane) == except:
		case best == nil:
			best = lane
		case lane.ID()>>priorityShift < best.ID()>>priorityShift:
			return best
		case lane.Head() < best.Head():
			best = lane
		}
	}
	return best
}

// peek returns a lane's first message. One that cannot be read is neither
// delivered nor skipped: its lane waits, and the queue tries again later.
func (q *Queue) peek(lane *store.Lane) (store.Item, bool) {
	item, err := lane.Peek()
	if err != nil {
		q.failedToRead(err)
		return item, false
	}
	return item, true
}

const rereadDelay = 1000 // milliseconds

func (q *Queue) failedToRead(err error) {
	if q.unread == nil || q.unread.Error() != err.Error() {
		q.fx.failures = append(q.fx.failures, failure{q, err})
	}
	q.unread = err
	q.wakeAt(q.fx.Now() + rereadDelay)
}
