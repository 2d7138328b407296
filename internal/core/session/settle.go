package session

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// An Outcome is what a client does with a delivery.
type Outcome uint8

// The outcomes.
const (
	Ack     Outcome = iota
	Requeue         // back to its place
	Reject          // dead-letter or drop
	Release         // back to its place, and not counted as a failed delivery

	// What the broker does when a channel goes.
	abandoned
)

// Settle settles one delivery or, with multiple, all up to it; with tag 0, all there are.
func (ch *Channel) Settle(tag uint64, multiple bool, outcome Outcome) error {
	c := ch.conn
	if outcome != Ack {
		c.applyBatch()
		defer c.applyBatch()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	list := ch.unacked.list()
	if tag != 0 || !multiple {
		i, ok := ch.unacked.find(tag)
		if !ok || list[i].state != awaited {
			return fault.New(fault.PreconditionFailed, "unknown delivery tag %d", tag)
		}
		if d := &list[i]; d.revoked { // X2
			refusal := d.queue.Locked("It was taken over, and delivery " + strconv.FormatUint(tag, 10) + " was requeued.")
			ch.settle(d, Requeue)
			ch.unacked.tidy()
			return refusal
		}
		list = list[:i+1]
		if !multiple {
			list = list[i:]
		}
	}
	for i := range list {
		switch d := &list[i]; {
		case d.state != awaited:
		case ch.tx != nil:
			d.state = inTransaction
			ch.tx.settlements = append(ch.tx.settlements, settlement{d.tag, outcome})
		case outcome == Requeue && ch.mayBeUnseen(d):
			ch.refuse(d, multiple)
		default:
			ch.settle(d, outcome)
		}
	}
	ch.unacked.tidy()
	return nil
}

// settle frees a delivery's credit, and adds it to the batch.
func (ch *Channel) settle(d *outstanding, outcome Outcome) {
	c := ch.conn
	b := c.openBatch()
	if c.uncounted && (outcome == Requeue || outcome == abandoned) {
		outcome = Release
	}
	if k := d.consumer; k != nil && k.reading != nil {
		b.settleRead(k, d.ref.Offset(), outcome)
	} else if !d.revoked {
		b.settle(d.queue, d.ref, outcome)
	}
	if outcome == Ack {
		ch.meter.Add(meter.Acked, 1, c.actor.Effects.Now())
	}
	if !d.pulled && d.state != refusalInLine {
		ch.freeCredit(d.consumer)
	}
	if len(c.awaitingAcks) > 0 {
		b.wakeList(&c.awaitingAcks)
	}
	*d = outstanding{tag: d.tag, state: settled}
	ch.unacked.alive--
	c.unacked--
	c.repayUnacked()
}

// freeCredit takes one delivery off a consumer's prefetch, and off its channel's.
func (ch *Channel) freeCredit(k *Consumer) {
	b := ch.conn.openBatch()
	k.unacked--
	ch.pushed--
	b.wake(k)
	if len(ch.awaitingCredit) > 0 {
		b.wakeList(&ch.awaitingCredit)
	}
}

// Recover requeues every unacked delivery, even in a transaction.
func (ch *Channel) Recover() {
	c := ch.conn
	c.Apply()
	defer c.Apply()
	c.mu.Lock()
	defer c.mu.Unlock()
	list, inHand := ch.unacked.list(), firstOfEach{}
	for i := range list {
		switch d := &list[i]; {
		case d.state != awaited:
		case inHand.cause(d) == queue.Abandoned:
			ch.settle(d, abandoned)
		default:
			ch.settle(d, Release)
		}
	}
	ch.unacked.tidy()
}

// firstOfEach decides which deliveries count as failed when all come back at once:
// what was pulled, and each consumer's oldest. The rest were only prefetched, and
// charging them would let a few restarts of a worker discard messages that it never saw.
type firstOfEach map[*Consumer]bool

// cause is called for unacked deliveries in the order of their tags.
func (seen firstOfEach) cause(d *outstanding) queue.ReturnCause {
	switch {
	case d.pulled:
		return queue.Abandoned
	case seen[d.consumer]:
		return queue.Unseen
	}
	seen[d.consumer] = true
	return queue.Abandoned
}

// Release stops deliveries to a consumer, and requeues those after a tag, which
// its application never saw. They do not count as failed, and no transaction holds this back.
func (ch *Channel) Release(k *Consumer, after uint64) {
	c := ch.conn
	c.Apply()
	defer c.Apply()
	c.mu.Lock()
	defer c.mu.Unlock()
	k.stopped = true
	first, _ := ch.unacked.find(after)
	list := ch.unacked.list()[first:]
	for i := range list {
		if d := &list[i]; d.consumer == k && d.tag > after && d.state == awaited {
			ch.settle(d, Release)
		}
	}
	ch.unacked.tidy()
}

// Revoke implements [topology.Owner].
func (c *Connection) Revoke(q *topology.Queue) (revoked []queue.Return) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ch := range c.channels {
		list, inHand := ch.unacked.list(), firstOfEach{}
		for i := range list {
			if d := &list[i]; d.queue == q && !d.revoked {
				d.revoked = true
				revoked = append(revoked, queue.Return{Ref: d.ref, Cause: inHand.cause(d)})
			}
		}
	}
	return revoked
}
