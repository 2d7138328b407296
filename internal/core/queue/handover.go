package queue

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// maxRunSize bounds a run of messages, so that to a socket's budget it is like one small message.
const maxRunSize = 16 << 10

// handOver gives messages of one lane straight to consumers that will not ack them, if no other
// waits for a push. The log would only take them in and let them go. It returns how many went.
func (q *Queue) handOver(entries []*store.Entry) (handed int) {
	if entries[0].Message.Kind() == message.Pull || q.log.Ready() > 0 && q.front(message.Pull) != nil {
		return 0
	}
	for c := q.turns.first(); c != nil && c.AutoAck && handed < len(entries); c = q.turns.first() {
		hasEveryTurn := c.next == c
		if hasEveryTurn && c.Runs != nil {
			handed += q.offerRun(c, entries[handed:])
		} else if taken := q.offer(c, Delivery{Message: entries[handed].Message}); taken {
			handed++
		}
	}
	for _, e := range entries[:handed] {
		e.Accepted, e.Copies = true, e.Copies+1
	}
	return handed
}

// offerRun is [Queue.offer] for as many of the entries as make a run, which is at least one.
func (q *Queue) offerRun(c *Consumer, entries []*store.Entry) (taken int) {
	room := runs.Get().(*[]message.Message)
	run, size := (*room)[:0], 0
	for _, e := range entries {
		size += len(e.Message)
		if size > maxRunSize && len(run) > 0 {
			break
		}
		run = append(run, e.Message)
	}
	taken = c.Runs.OfferRun(run, q.fx.Now())
	clear(run)
	*room = run
	runs.Put(room)
	if taken == 0 {
		q.turns.leave(c)
		return 0
	}
	q.ensureMeter().Add(meter.DeliveredAutoAck, taken, q.fx.Now())
	q.flushLater(c)
	return taken
}

var runs = sync.Pool{New: func() any { return new([]message.Message) }}
