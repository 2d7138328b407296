package session

import (
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A TagRange is deliveries from First to Last. It has only the low 32 bits of their tags, which wrap around.
type TagRange struct{ First, Last uint32 }

// within returns the deliveries of a range that are listed, some of which may be settled. The caller holds Connection.mu.
func (ch *Channel) within(r TagRange) []outstanding {
	first := int64(ch.lastTag) + int64(int32(r.First-uint32(ch.lastTag)))
	last := first + int64(r.Last-r.First)
	from, _ := ch.unacked.find(uint64(max(first, 0)))
	list, n := ch.unacked.list()[from:], 0
	for n < len(list) && int64(list[n].tag) <= last {
		n++
	}
	return list[:n]
}

// SettleRange is [Channel.Settle] that passes over the tags which are not awaited, and that no transaction holds back.
func (ch *Channel) SettleRange(r TagRange, outcome Outcome) {
	c := ch.conn
	if outcome != Ack {
		c.applyBatch()
		defer c.applyBatch()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	list := ch.within(r)
	for i := range list {
		if list[i].state == awaited {
			ch.settle(&list[i], outcome)
		}
	}
	ch.unacked.tidy()
}

// SettleAmended is SettleRange, with any outcome but Ack, that also changes the messages. As in RabbitMQ, only a quorum queue keeps such a change.
func (ch *Channel) SettleAmended(r TagRange, outcome Outcome, amend queue.Amendment) {
	c := ch.conn
	c.Apply()
	defer c.Apply()
	for _, d := range ch.takeAmendable(r, outcome) {
		c.copyInTurn(func() {
			if outcome == Reject {
				d.queue.Messages().RejectAmended(d.ref, amend, &c.actor.Effects)
			} else {
				d.queue.Messages().RequeueAmended(queue.Return{Ref: d.ref, Cause: returnCauses[outcome]}, amend, &c.actor.Effects)
			}
		})
	}
}

type amendable struct {
	queue *topology.Queue
	ref   queue.Ref
}

// takeAmendable settles a range, but leaves it to the caller to tell the queues that keep changes.
func (ch *Channel) takeAmendable(r TagRange, outcome Outcome) (taken []amendable) {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	list := ch.within(r)
	for i := range list {
		d := &list[i]
		if d.state != awaited {
			continue
		}
		if d.queue.Rules().Quorum && !d.revoked {
			taken = append(taken, amendable{d.queue, d.ref})
			d.revoked = true // so that the batch leaves it alone
		}
		ch.settle(d, outcome)
	}
	ch.unacked.tidy()
	return taken
}
