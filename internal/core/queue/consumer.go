package queue

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/stream"
)

// A Sink is where a consumer's messages go.
type Sink interface {
	// Offer takes a message or, if there is no credit or room, refuses it. It
	// then gets no more until [Queue.Resume]. The queue is locked.
	Offer(d Delivery, now int64) bool
	// Cancelled says that the queue was deleted or taken over. The queue is locked.
	Cancelled()
	// Unacked returns how many of its deliveries await an ack. The queue is locked.
	Unacked() int
	// Flush sends what Offer and Cancelled gathered, without blocking; see [Effects.Crowded].
	// The queue is not locked, so calls may overlap.
	Flush(crowded bool)
}

// A RunSink is a [Sink] that needs no acks, and takes several messages for the price of one.
type RunSink interface {
	// OfferRun is Offer for new messages. It takes the first few, or refuses. The slice is not kept.
	OfferRun(run []message.Message, now int64) (taken int)
}

// A Consumer is one subscription. Its exported fields do not change once it is added.
type Consumer struct {
	Sink      Sink
	Runs      RunSink // the sink, if it is one
	Priority  int64
	AutoAck   bool
	Exclusive bool
	Reading   *stream.ReaderSpec // for a stream, and otherwise nil

	reader       *stream.Reader
	queue        *Queue
	next, prev   *Consumer // in its ring, unless it is waiting to be resumed
	older, newer *Consumer // in the consumerList
	awaitsFlush  bool      // it is in the present Effects
	needsNoAck   bool      // the message that it was offered last
}

// NeedsNoAck is called inside [Sink.Offer], by one that takes the message. It is then settled at once.
func (c *Consumer) NeedsNoAck() { c.needsNoAck = true }

// NextSeq is called inside [Sink.Offer]. It returns the number that the queue's next message will have.
func (c *Consumer) NextSeq() uint64 { return c.queue.log.NextSeq() }

// ErrExclusive is the refusal of a consumer that is, or would be beside, an exclusive one.
var ErrExclusive = errors.New("in exclusive use")

// AddConsumer subscribes c. It calls added, with the queue locked, before c gets anything.
func (q *Queue) AddConsumer(c *Consumer, added func(), fx *Effects) error {
	q.lock(fx)
	defer q.unlock()
	if q.sealed || q.parked {
		return ErrGone
	}
	others := q.consumers.count > 0
	if c.Exclusive && (others || q.rules.SingleActive) || others && q.consumers.oldest.Exclusive {
		return ErrExclusive
	}
	if q.stream != nil {
		var err error
		if c.reader, err = q.stream.Open(*c.Reading); err != nil {
			return err
		}
	}
	c.queue = q
	q.consumers.add(c)
	added()
	switch {
	case c.reader != nil:
		c.reader.Join()
	case !q.rules.SingleActive:
		q.resume(c)
	case q.active == nil:
		q.activateNext()
	case q.rules.Quorum && c.Priority > q.active.Priority:
		q.turns.leave(q.active)
		q.yielding = true
		q.finishYielding()
	}
	return nil
}

// activateNext chooses the single active consumer, if there is any consumer.
func (q *Queue) activateNext() {
	q.active, q.yielding = q.consumers.nextActive(), false
	if q.active != nil {
		q.resume(q.active)
	}
}

// finishYielding follows each settlement. The wait for the last keeps the queue's order across a takeover.
func (q *Queue) finishYielding() {
	if q.yielding && q.active.Sink.Unacked() == 0 {
		q.activateNext()
	}
}

// standsBy reports whether c gets nothing because the queue has a single active consumer.
func (q *Queue) standsBy(c *Consumer) bool {
	return q.rules.SingleActive && c != q.active || c.reader != nil && !c.reader.Progress().Active
}

// RemoveConsumer ends a subscription, if it has not ended.
func (q *Queue) RemoveConsumer(c *Consumer, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	if c.queue == nil {
		return
	}
	if c.reader != nil {
		c.reader.Close()
	}
	q.turns.leave(c)
	q.consumers.remove(c)
	c.queue, q.lostConsumer, q.lastUse = nil, true, fx.Now()
	if c == q.active {
		q.activateNext()
	}
}

// Evict cancels the consumers for the sake of a new owner. The queue then
// counts as just declared: it has lost nothing.
func (q *Queue) Evict(fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.cancelConsumers()
	q.deserted, q.emptied = 0, 0
}

func (q *Queue) cancelConsumers() {
	if q.stream != nil {
		q.stream.Disband()
	}
	for c := range q.consumers.all() {
		if c.reader != nil {
			c.reader.Close()
		}
		q.consumers.remove(c)
		c.queue, c.next, c.prev = nil, nil, nil
		c.Sink.Cancelled()
		q.flushLater(c)
	}
	q.turns, q.active, q.yielding = nil, nil, false
}

// Resume offers messages again to a consumer that refused one.
func (q *Queue) Resume(c *Consumer, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.resume(c)
}

func (q *Queue) resume(c *Consumer) {
	if c.reader != nil {
		c.reader.Wake()
		return
	}
	rejoined := q.rejoin(c)
	if rejoined {
		q.advance()
	}
}

// rejoin gives a consumer a turn again, and reports whether it was waiting for one.
func (q *Queue) rejoin(c *Consumer) bool {
	waiting := c.queue != nil && !q.standsBy(c) && !q.yielding && c.next == nil
	if waiting {
		q.turns.join(c)
	}
	return waiting
}

func (q *Queue) flushLater(c *Consumer) {
	if !c.awaitsFlush {
		c.awaitsFlush = true
		q.fx.flush = append(q.fx.flush, c)
	}
}

// turns are the consumers that may have room: a ring for each priority, highest
// first, each held by the consumer whose turn it is.
type turns []*Consumer

func (t turns) first() *Consumer {
	if len(t) == 0 {
		return nil
	}
	return t[0]
}

func (t turns) ring(c *Consumer) (int, bool) {
	return slices.BinarySearchFunc(t, c.Priority, func(held *Consumer, p int64) int { return cmp.Compare(p, held.Priority) })
}

func (t *turns) join(c *Consumer) {
	i, ok := t.ring(c)
	if !ok {
		c.next, c.prev = c, c
		*t = slices.Insert(*t, i, c)
		return
	}
	c.next, c.prev = (*t)[i], (*t)[i].prev
	c.next.prev, c.prev.next = c, c
}

func (t *turns) leave(c *Consumer) {
	if c.next == nil {
		return
	}
	switch i, _ := t.ring(c); {
	case c.next == c:
		*t = slices.Delete(*t, i, i+1)
	case (*t)[i] == c:
		(*t)[i] = c.next
	}
	c.next.prev, c.prev.next = c.prev, c.next
	c.next, c.prev = nil, nil
}
