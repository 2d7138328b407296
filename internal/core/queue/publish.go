package queue

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// ErrFull is the refusal of a queue at its length limit.
var ErrFull = errors.New("a queue is at its length limit and rejects publishes")

// WhenFull is what a sender wants of a queue that is at its length limit.
type WhenFull uint8

const (
	// ByOverflow follows the queue's x-overflow.
	ByOverflow WhenFull = iota
	// SenderRetries does too, but never dead-letters a message that it refuses, which is
	// about to come again. It takes none of those behind that one, to keep their order.
	SenderRetries
	// Refuse never drops another message to make room.
	Refuse
	// Exceed never refuses, for a message that has been confirmed and has nowhere
	// else to wait. A parked queue takes it too.
	Exceed
)

// Publish takes messages in order, and marks each entry with what became of it.
// A queue that is out of service marks none, and returns false.
func (q *Queue) Publish(entries []*store.Entry, whenFull WhenFull, fx *Effects) (inService bool) {
	q.lock(fx)
	defer q.unlock()
	switch {
	case q.sealed, q.parked && whenFull != Exceed:
		return false
	case q.rules.DelaysOnly:
		q.publishDelayed(entries)
	case q.rules.DedupWindow > 0 && whenFull != Refuse:
		q.publishOnce(entries, whenFull)
	case q.stream != nil:
		q.append(store.StreamLane, entries)
	case q.rules.Limited() && !q.fits(entries):
		for i, e := range entries {
			admitted := q.admit(e, whenFull)
			if admitted {
				q.append(q.laneOf(e.Message), entries[i:i+1])
			} else if whenFull == SenderRetries {
				break
			}
		}
	default:
		q.publishUnlimited(entries)
	}
	return true
}

func (q *Queue) publishUnlimited(entries []*store.Entry) {
	direct := 0
	for len(entries) > 0 {
		lane := q.laneOf(entries[0].Message)
		n := 1
		for n < len(entries) && q.laneOf(entries[n].Message) == lane {
			n++
		}
		handed := 0
		if lane&store.Durable == 0 {
			handed = q.handOver(entries[:n])
		}
		if handed < n {
			q.append(lane, entries[handed:n])
		}
		direct, entries = direct+handed, entries[n:]
	}
	if direct > 0 {
		q.count(meter.Published, direct)
	}
}

func (q *Queue) append(lane store.LaneID, entries []*store.Entry) {
	before := q.log.Len()
	if q.stream != nil {
		_, _ = q.stream.Append(entries) // which has an error only for a state
	} else {
		q.log.Append(lane, entries)
	}
	q.appended(before)
}

// appended follows an append to a queue that had so many messages.
func (q *Queue) appended(before int) {
	q.count(meter.Published, q.log.Len()-before)
	q.lenBefore = max(q.lenBefore, q.log.Len()) // so that losing these at once counts as a loss
	if q.stream != nil {
		q.retainAgain(q.stream.Retain(q.rules, q.fx.Now()))
	}
	q.advance()
}

// fits reports whether the queue can take all of these and stay within its limits.
func (q *Queue) fits(entries []*store.Entry) bool {
	delayed, bytes := q.log.Delayed()
	for _, e := range entries {
		bytes += int64(len(e.Message.Body()))
	}
	return !q.exceeds(delayed+len(entries), bytes)
}

// WouldRefuse reports whether the queue is too full for a message with a body of that size, and drops no other for it.
func (q *Queue) WouldRefuse(bodySize int) bool {
	q.log.Lock()
	defer q.log.Unlock()
	delayed, bytes := q.log.Delayed()
	return q.stream == nil && q.rules.Overflow != spec.DropHead && q.exceeds(delayed+1, bytes+int64(bodySize))
}

// admit refuses a message that does not fit. Retries and waiting dead letters
// count, since they are still the queue's.
func (q *Queue) admit(e *store.Entry, whenFull WhenFull) bool {
	delayed, bytes := q.log.Delayed()
	full := q.exceeds(delayed+1, bytes+int64(len(e.Message.Body())))
	if !full || whenFull == Exceed || q.rules.Overflow == spec.DropHead && whenFull != Refuse {
		return true
	}
	e.Refusal = ErrFull
	if q.rules.Overflow == spec.RejectPublishDLX && q.rules.DeadLetters && whenFull == ByOverflow {
		q.countDeath(MaxLen)
		q.send(Outgoing{Message: e.Message, Reason: MaxLen})
	}
	return false
}

// exceeds reports whether the ready messages, with some more, are over a limit.
func (q *Queue) exceeds(count int, bytes int64) bool {
	r := q.rules
	return r.MaxLength != spec.Unlimited && int64(q.log.Ready()+count) > r.MaxLength ||
		r.MaxBytes != spec.Unlimited && q.log.ReadyBytes()+bytes > r.MaxBytes
}

// trim drops messages from the head until the queue is within its limits.
func (q *Queue) trim() {
	for q.rules.Overflow == spec.DropHead && q.exceeds(0, 0) {
		lane := q.front(everyKind)
		item, ok := q.peek(lane)
		if !ok {
			return
		}
		q.passPriorityTurn(lane)
		killed := q.kill(lane, item, MaxLen)
		if !killed {
			return
		}
	}
}
