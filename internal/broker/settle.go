package broker

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/meter"
)

// An Outcome is what a client does with a delivery.
type Outcome uint8

// The outcomes.
const (
	Ack     Outcome = iota
	Requeue         // back to its place
	Reject          // dead-letter or drop
	outcomes
)

// Settle settles one delivery or, with multiple, all up to it; with tag 0, all there are.
func (ch *Channel) Settle(tag uint64, multiple bool, outcome Outcome) error {
	c := ch.conn
	if outcome != Ack {
		c.Apply()
		defer c.Apply()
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
			refusal := d.queue.locked("It was taken over, and delivery " + strconv.FormatUint(tag, 10) + " was requeued.")
			ch.settle(d, Requeue)
			ch.unacked.tidy()
			return refusal
		}
		if list = list[:i+1]; !multiple {
			list = list[i:]
		}
	}
	for i := range list {
		switch d := &list[i]; {
		case d.state != awaited:
		case ch.tx != nil:
			d.state = committed
			ch.tx.settlements = append(ch.tx.settlements, settlement{d.tag, outcome})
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
	b := c.open()
	if !d.revoked {
		b.settle(d.queue, d.ref, outcome)
	}
	ch.meter.Add(meter.Acked, oneIf(outcome == Ack), c.fx.Now())
	if k := d.consumer; k != nil {
		k.held--
		ch.held--
		b.wake(k)
		if len(ch.starved) > 0 {
			b.wakeList(&ch.starved)
		}
	}
	if len(c.overdrawn) > 0 {
		b.wakeList(&c.overdrawn)
	}
	*d = outstanding{tag: d.tag, state: settled}
	ch.unacked.alive--
	c.unacked--
}

// Recover requeues every unacked delivery, even in a transaction.
func (ch *Channel) Recover() {
	c := ch.conn
	c.Apply()
	defer c.Apply()
	c.mu.Lock()
	defer c.mu.Unlock()
	list := ch.unacked.list()
	for i := range list {
		if list[i].state == awaited {
			ch.settle(&list[i], Requeue)
		}
	}
	ch.unacked.tidy()
}
