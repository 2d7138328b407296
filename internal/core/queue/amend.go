package queue

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// An Amendment returns a changed copy of a message that its consumer gives back.
type Amendment func(message.Message) message.Message

// RequeueAmended is [Queue.Requeue] for one delivery, whose place a changed copy takes. That goes
// ahead of the ready messages, like a retry. While the disk has no room for copies, the change is left out.
func (q *Queue) RequeueAmended(r Return, amend Amendment, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	switch {
	case q.deleted:
		return
	case !q.mustPostpone():
		q.requeueAmended(r, amend)
	case r.Cause != Unseen && q.rules.RequeueReads():
		q.postpone(postponed{Return: r})
	default:
		q.requeue(r.Ref, r.Cause)
	}
	q.trim()
	q.finishYielding()
	q.advance()
}

func (q *Queue) requeueAmended(r Return, amend Amendment) {
	m := q.read(r.Ref)
	if m == nil {
		return
	}
	returns, failed := int64(r.Ref.lane.CountReturn(r.Ref.seq)+m.Returns()), r.Cause != Unseen
	if !failed {
		returns--
	}
	m = amend(m)
	var copied bool
	switch {
	case failed && q.rules.DeliveryLimit != spec.Unlimited && returns > q.rules.DeliveryLimit:
		q.die(m, r.Ref, DeliveryLimit)
		return
	case failed && q.rules.RetryDelay > 0:
		copied = q.retry(m, returns)
	case failed && q.rules.RequeuesAtBack():
		copied = q.appendAgain(m, returns)
	default:
		e := q.keepDeadline(m)
		e.Returns, e.Due = returns, q.fx.Now()
		entry := store.Entry{Message: m.Copy(&e, m.Arrival())}
		q.log.Append(q.laneOf(m)|retriedLane, []*store.Entry{&entry})
		copied = entry.Accepted
	}
	if copied {
		r.Ref.lane.Settle(r.Ref.seq)
	} else {
		r.Ref.lane.Return(r.Ref.seq)
	}
}

// RejectAmended is [Queue.Reject] for one delivery, whose dead letter is changed on the same terms.
func (q *Queue) RejectAmended(ref Ref, amend Amendment, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	switch {
	case q.deleted:
		return
	case !q.rules.DeadLetters:
		q.discard(ref, Rejected)
	case q.mustPostpone():
		q.postpone(postponed{Return{Ref: ref}, Rejected})
	default:
		if m := q.read(ref); m != nil {
			q.die(amend(m), ref, Rejected)
		}
	}
	q.finishYielding()
}
