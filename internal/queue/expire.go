package queue

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store"
)

// One hold of the lock kills at most maxDeaths bytes of messages, each counted
// as at least deathCost. The timer goes on from there, at the disk's pace.
const (
	maxDeaths = 4 << 20
	deathCost = 1 << 10
)

func (q *Queue) expiring() bool { return q.rules.TTL != Unlimited || q.log.Timed() }

// deadline returns the last millisecond of a message's life. It follows from
// the stored arrival time, so neither a requeue nor a restart moves it.
func (q *Queue) deadline(m message.Message) int64 {
	ttl, ok := m.TTL()
	if q.rules.TTL != Unlimited && (!ok || q.rules.TTL < ttl) {
		ttl, ok = q.rules.TTL, true
	}
	if !ok {
		return math.MaxInt64
	}
	return m.Arrival() + ttl
}

// sweep expires messages at the head of each lane, and sets the timer for the next.
func (q *Queue) sweep() {
	for _, lane := range q.log.Lanes() {
		for lane.Ready() > 0 {
			item, ok := q.peek(lane)
			if !ok {
				break
			}
			// With a TTL of 0, a message had its one chance in the push before this.
			if deadline := q.deadline(item.Message); deadline >= q.fx.Now() && deadline != item.Message.Arrival() {
				if deadline != math.MaxInt64 {
					q.wakeAt(deadline + 1)
				}
				break
			}
			if !q.kill(lane, item, Expired) {
				return
			}
		}
	}
}

// kill removes the message at the head of a lane, unless this hold of the lock has done its share.
func (q *Queue) kill(lane *store.Lane, item store.Item, reason Reason) bool {
	if q.deaths >= maxDeaths {
		q.wakeAt(q.fx.Now())
		return false
	}
	q.countDeath(reason)
	q.deaths += max(len(item.Message), deathCost)
	if q.rules.DeadLetters {
		q.fx.dead = append(q.fx.dead, Dead{item.Message, reason, q, Ref{lane, item.Seq}})
	}
	take(lane, !q.rules.DeadLetters)
	return true
}

// wakeAt has the queue advance no later than the given Unix millisecond.
func (q *Queue) wakeAt(at int64) {
	if q.timerAt != 0 && q.timerAt <= at {
		return
	}
	q.timerAt = at
	wait := time.Until(time.UnixMilli(at))
	if q.timer == nil {
		q.timer = time.AfterFunc(wait, func() { q.host.Background(q.Wake) })
	} else {
		q.timer.Reset(wait)
	}
}

// Wake does what has fallen due. The host calls it once for a recovered queue.
func (q *Queue) Wake(fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.timerAt = 0
	q.advance()
}

// Stop stops the queue's timer, when the broker stops.
func (q *Queue) Stop() {
	q.log.Lock()
	defer q.log.Unlock()
	q.stopTimer()
}

func (q *Queue) stopTimer() {
	if q.timer != nil {
		q.timer.Stop()
	}
}
