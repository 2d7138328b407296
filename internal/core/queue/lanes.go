package queue

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/store"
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
	if q.stream != nil {
		return store.StreamLane
	}
	priority := min(m.Priority(), q.rules.MaxPriority)
	if q.rules.Quorum && m.Priority() >= leastHighPriority {
		priority = 1
	}
	return store.LaneID(priority)<<priorityShift | q.normalLaneOf(m)
}

// normalLaneOf is laneOf without the message's priority.
func (q *Queue) normalLaneOf(m message.Message) store.LaneID {
	return store.LaneID(m.Kind())<<kindShift | q.durability(m)
}

func (q *Queue) durability(m message.Message) store.LaneID {
	if q.rules.Durable && (m.Persistent() || q.rules.KeepsTransient()) {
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

func priorityOf(lane *store.Lane) uint8 { return uint8(lane.ID() >> priorityShift) }

// A quorum queue has two priorities, as in RabbitMQ 4.2. So that neither starves,
// every third turn goes to the older of their two first messages.
const (
	leastHighPriority = 5
	turnsInRound      = 3
)

// front returns the lane whose first message is next, leaving out one kind, or nil.
func (q *Queue) front(except message.Kind) *store.Lane {
	best := q.frontUpTo(math.MaxUint8, except)
	if !q.rules.Quorum || best == nil || priorityOf(best) == 0 || q.jumpsTurns(best) {
		return best
	}
	normal := q.frontUpTo(0, except)
	if normal != nil && (q.jumpsTurns(normal) || q.priorityTurn == turnsInRound-1 && normal.Head() < best.Head()) {
		return normal
	}
	return best
}

// jumpsTurns reports whether a lane's first message has come back, which puts it ahead of both priorities.
func (q *Queue) jumpsTurns(lane *store.Lane) bool {
	return retried(lane) || !q.rules.RequeuesAtBack() && lane.HeadWasDelivered()
}

// passPriorityTurn comes just before the first message of the lane from front leaves it.
func (q *Queue) passPriorityTurn(lane *store.Lane) {
	if q.rules.Quorum && !q.jumpsTurns(lane) {
		q.priorityTurn = (q.priorityTurn + 1) % turnsInRound
	}
}

// frontUpTo returns the lane with the oldest message of the highest rank, up to a priority.
func (q *Queue) frontUpTo(priority uint8, except message.Kind) (best *store.Lane) {
	for _, lane := range q.log.Lanes() {
		switch {
		case lane.Ready() == 0 || kindOf(lane) == except || priorityOf(lane) > priority:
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
	if q.readErr == nil || q.readErr.Error() != err.Error() {
		q.fx.failures = append(q.fx.failures, failure{q, err})
	}
	q.readErr = err
	q.wakeAt(q.fx.Now() + rereadDelay)
}
