package queue

import "github.com/leveret-mq/leveret/internal/meter"

// Ack removes delivered messages.
func (q *Queue) Ack(refs []Ref, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.remove(refs)
	q.count(meter.Acked, len(refs))
}

// forget removes messages that have been dead-lettered.
func (q *Queue) forget(refs []Ref, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.remove(refs)
}

func (q *Queue) remove(refs []Ref) {
	for _, ref := range refs {
		ref.lane.Settle(ref.seq)
	}
}

// Requeue puts delivered messages back in their old places. The consumers that
// this gives room are resumed in the same step, so they keep their priority and turn.
func (q *Queue) Requeue(refs []Ref, fx *Effects, freed ...*Consumer) {
	q.lock(fx)
	defer q.unlock()
	for _, c := range freed {
		q.rejoin(c)
	}
	for _, ref := range refs {
		if limit := q.rules.DeliveryLimit; limit != Unlimited && int64(ref.lane.Deliveries(ref.seq)) > limit {
			q.discard(ref, DeliveryLimit)
		} else {
			ref.lane.Return(ref.seq)
		}
	}
	q.trim() // as in RabbitMQ, before a consumer can take the excess
	q.advance()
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
		return
	}
	m, err := ref.lane.Read(ref.seq)
	if err != nil {
		ref.lane.Return(ref.seq)
		q.failedToRead(err)
	} else if m != nil {
		q.fx.dead = append(q.fx.dead, Dead{m, reason, q, ref})
	}
}
