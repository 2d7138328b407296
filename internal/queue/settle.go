package queue

import (
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/meter"
)

// Ack removes delivered messages.
func (q *Queue) Ack(refs []Ref, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.remove(refs)
	q.count(meter.Acked, len(refs))
}

// Forget removes messages that have been dead-lettered or moved.
func (q *Queue) Forget(refs []Ref, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.remove(refs)
}

func (q *Queue) remove(refs []Ref) {
	for _, ref := range refs {
		ref.lane.Settle(ref.seq)
	}
}

// Requeue puts delivered messages back in their old places, or aside for a retry.
// The consumers that this gives room are resumed in the same step, so they keep
// their priority and turn. If [Rules.RequeueReads], the caller passes a few at a time.
func (q *Queue) Requeue(refs []Ref, fx *Effects, freed ...*Consumer) {
	q.lock(fx)
	defer q.unlock()
	for _, c := range freed {
		q.rejoin(c)
	}
	for _, ref := range refs {
		q.requeue(ref)
	}
	q.trim() // as in RabbitMQ, before a consumer can take the excess
	q.advance()
}

// RequeueReads reports whether a requeue may read messages from disk and write them anew.
func (r *Rules) RequeueReads() bool {
	return r.RetryDelay > 0 || r.DeadLetters && r.DeliveryLimit != Unlimited
}

// CountsReturns reports whether it matters how often a message has come back.
func (r *Rules) CountsReturns() bool { return r.RetryDelay > 0 || r.DeliveryLimit != Unlimited }

func (q *Queue) requeue(ref Ref) {
	if !q.rules.CountsReturns() {
		ref.lane.Return(ref.seq)
		return
	}
	var m message.Message
	returns := int64(ref.lane.Deliveries(ref.seq))
	if q.rules.RetryDelay > 0 || retried(ref.lane) {
		if m = q.read(ref); m == nil {
			return
		}
		returns += int64(m.Returns())
	}
	switch {
	case q.rules.DeliveryLimit != Unlimited && returns > q.rules.DeliveryLimit:
		q.discard(ref, DeliveryLimit)
	case q.rules.RetryDelay > 0 && q.retry(m, returns):
		ref.lane.Settle(ref.seq)
	default:
		ref.lane.Return(ref.seq)
	}
}

// read returns a taken message, or nil. One that cannot be read is ready again.
func (q *Queue) read(ref Ref) message.Message {
	m, err := ref.lane.Read(ref.seq)
	if err != nil {
		ref.lane.Return(ref.seq)
		q.failedToRead(err)
		return nil
	}
	return m
}

// Reject dead-letters or drops delivered messages. It may read each from disk
// and hold it until the effects run, so the caller passes a few at a time.
func (q *Queue) Reject(refs []Ref, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	for _, ref := range refs {
		q.discard(ref, Rejected)
	}
}

func (q *Queue) discard(ref Ref, reason Reason) {
	q.countDeath(reason)
	if !q.rules.DeadLetters {
		ref.lane.Settle(ref.seq)
	} else if m := q.read(ref); m != nil {
		q.fx.dead = append(q.fx.dead, Dead{m, reason, q, ref})
	}
}
