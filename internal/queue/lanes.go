package queue

import (
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store"
)

// A lane's id is whether its messages are back from a retry's delay, then their
// priority, then their kind, then store.Durable. Each combination waits apart,
// so no kind blocks another. The ids are stored. delay.go has the delayed lanes.
const (
	kindShift                  = 1
	kindMask                   = 3
	priorityShift              = 3
	retriedLane   store.LaneID = 1 << 11
)

// everyKind is a kind that no lane has, so excluding it leaves them all.
const everyKind message.Kind = kindMask

func (q *Queue) laneOf(m message.Message) store.LaneID {
	id := store.LaneID(min(m.Priority(), q.rules.MaxPriority))<<priorityShift | store.LaneID(m.Kind())<<kindShift
	return id | q.durability(m)
}

func (q *Queue) durability(m message.Message) store.LaneID {
	if q.rules.Durable && m.Persistent() {
		return store.Durable
	}
	return 0
}

func retried(lane *store.Lane) bool { return lane.ID()&retriedLane != 0 }

// rank orders lanes for delivery, highest first: by priority, and within one, retries first.
func rank(lane *store.Lane) int {
	id := lane.ID()
	return int(id&^retriedLane>>priorityShift<<1 | id/retriedLane)
}

func kindOf(lane *store.Lane) message.Kind { return message.Kind(lane.ID() >> kindShift & kindMask) }

// front returns the lane with the oldest message of the highest rank,
// leaving out one kind, or nil.
func (q *Queue) front(except message.Kind) (best *store.Lane) {
	for _, lane := range q.log.Lanes() {
		switch {
		case lane.Ready() == 0 || kindOf(lane) == except:
		case best == nil || rank(lane) > rank(best):
			best = lane
		case rank(lane) < rank(best):
			if !retried(lane) { // then the rest are lower still
				return best
			}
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
