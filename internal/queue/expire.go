package queue

import (
	"math"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store"
)

// never is the deadline of a message that does not expire.
const never = math.MaxInt64

func (q *Queue) expiring() bool { return q.rules.TTL != Unlimited || q.log.Timed() }

// deadline returns the last millisecond of a message's life. It follows from
// the stored arrival time, so neither a requeue nor a restart moves it.
func (q *Queue) deadline(m message.Message) int64 {
	ttl, ok := m.TTL()
	if q.rules.TTL != Unlimited && (!ok || q.rules.TTL < ttl) {
		ttl, ok = q.rules.TTL, true
	}
	if !ok {
		return never
	}
	return m.Arrival() + ttl
}

// expireHeads expires messages at the head of each lane, and sets the timer for
// the next. That is all that the queue's TTL needs: a lane is in order of arrival.
func (q *Queue) expireHeads() {
	defer q.awaitExpiry()
	for _, lane := range q.log.Lanes() {
		for lane.Ready() > 0 {
			item, ok := q.peek(lane)
			if !ok {
				break
			}
			// With a TTL of 0, a message had its one chance in the push before this.
			if deadline := q.deadline(item.Message); deadline >= q.fx.Now() && deadline != item.Message.Arrival() {
				if deadline != never {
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

// expireAnywhere expires messages by their own TTL. It then rests for about as
// long as that took, so a large backlog on disk cannot take over the queue.
func (q *Queue) expireAnywhere() {
	now := q.fx.Now()
	if expiry := q.log.Expiry(); expiry == 0 || expiry >= now || now < q.restUntil && q.restUntil-now <= rereadDelay {
		return
	}
	effort, err := q.log.Sweep(now, func(lane *store.Lane, item store.Item) bool { return q.kill(lane, item, Expired) })
	if q.restUntil = now + int64(effort.Pages/1000+effort.Loads/2+effort.Messages/10_000); err != nil {
		q.failedToRead(err)
		q.restUntil = now + rereadDelay
	}
}

func (q *Queue) awaitExpiry() {
	if expiry := q.log.Expiry(); expiry != 0 {
		q.wakeAt(max(expiry+1, min(q.restUntil, q.fx.Now()+rereadDelay))) // the clock may have been set back
	}
}

// kill removes a ready message, unless this hold of the lock has done its share.
func (q *Queue) kill(lane *store.Lane, item store.Item, reason Reason) bool {
	if !q.afford(item.Message) {
		return false
	}
	q.countDeath(reason)
	lane.Hold(item.Seq)
	if q.rules.DeadLetters {
		q.fx.dead = append(q.fx.dead, Dead{item.Message, reason, q, Ref{lane, item.Seq}})
	} else {
		lane.Settle(item.Seq)
	}
	return true
}
