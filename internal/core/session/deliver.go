package session

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/queue"
)

// A waitList is consumers that wait for the same thing, longest first.
type waitList []*Consumer

func (k *Consumer) waitIn(list *waitList) {
	if k.waitsIn == nil {
		*list, k.waitsIn = append(*list, k), list
	}
}

// Resume is called, outside Do, when the output has room again after it refused a delivery.
func (c *Connection) Resume() { c.resumeInBackground(&c.awaitingRoom) }

func (c *Connection) resumeInBackground(list *waitList) {
	c.contain(func() { c.env.Background(func(fx *queue.Effects) { c.resumeWaiting(list, fx) }) })
}

// resumeWaiting resumes consumers until one has to wait again. That one goes to
// the back, so a busy queue cannot starve the others.
func (c *Connection) resumeWaiting(list *waitList, fx *queue.Effects) {
	for k := c.nextWaiting(list, nil); k != nil; k = c.nextWaiting(list, k) {
		k.queue.Messages().Resume(&k.subscription, fx)
	}
}

// nextWaiting takes the first consumer from a list, unless the one that was resumed last is back in it.
func (c *Connection) nextWaiting(list *waitList, last *Consumer) *Consumer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(*list) == 0 || last != nil && last.waitsIn == list {
		return nil
	}
	k := (*list)[0]
	(*list)[0], *list, k.waitsIn = nil, (*list)[1:], nil
	return k
}

// Offer implements [queue.Sink].
func (k *Consumer) Offer(d queue.Delivery, now int64) (taken bool) {
	k.channel.conn.contain(func() { taken = k.offer(d, now) })
	return taken
}

func (k *Consumer) offer(d queue.Delivery, now int64) (taken bool) {
	c := k.channel.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if judge := k.channel.judge; judge != nil {
		return k.hasCredit() && k.submit(judge, &d, now)
	}
	return k.hasCredit() && k.send(&d, k.queue.HeadOf(&d), now)
}

// OfferRun implements [queue.RunSink].
func (k *Consumer) OfferRun(run []message.Message, now int64) (taken int) {
	k.channel.conn.contain(func() { taken = k.offerRun(run, now) })
	return taken
}

func (k *Consumer) offerRun(run []message.Message, now int64) (taken int) {
	ch := k.channel
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	if !k.hasCredit() {
		return 0
	}
	if k.windowed {
		run = run[:min(len(run), k.window)]
	}
	if written := ch.out.(RunOutput).DeliverRun(k, Run{run, ch.lastTag + 1}); !written {
		k.waitIn(&ch.conn.awaitingRoom)
		return 0
	}
	ch.lastTag += uint64(len(run))
	k.window -= len(run)
	ch.meter.Add(meter.DeliveredAutoAck, len(run), now)
	return len(run)
}

// hasCredit reports whether the consumer may be sent a delivery. If not, it is resumed once it may. The caller holds Connection.mu.
func (k *Consumer) hasCredit() bool {
	ch := k.channel
	c := ch.conn
	acks := !k.subscription.AutoAck
	switch {
	case k.stopped || ch.closed || c.closed || c.env.Gate.Stopping():
		return false
	case k.windowed && k.window == 0, acks && k.prefetch > 0 && k.unacked >= k.prefetch:
		k.stalled = true
		return false
	case ch.paused, acks && ch.sharedPrefetch > 0 && ch.pushed >= ch.sharedPrefetch:
		k.waitIn(&ch.awaitingCredit)
		return false
	}
	room := !acks || c.roomForUnacked(k)
	if !room {
		k.stalled = true // its own ack may make room, wherever it is in the list
		k.waitIn(&c.awaitingAcks)
	}
	return room
}

// send follows hasCredit, and reports whether the output had room.
func (k *Consumer) send(d *queue.Delivery, head *message.Message, now int64) bool {
	ch, acks := k.channel, !k.subscription.AutoAck
	written := ch.out.Deliver(k, Delivery{d.Message, head, ch.lastTag + 1, d.Redelivered})
	if !written {
		if !k.stopped { // see [Consumer.Stop]
			k.waitIn(&ch.conn.awaitingRoom)
		}
		return false
	}
	k.noteSent(d, acks, now)
	return true
}

func (k *Consumer) noteSent(d *queue.Delivery, acks bool, now int64) {
	ch := k.channel
	ch.lastTag++
	k.window--
	d.Count(&ch.meter, meter.Delivered, !acks, now)
	if acks {
		k.unacked++
		ch.pushed++
		ch.await(outstanding{queue: k.queue, consumer: k, deadline: now + k.ackTimeout().Milliseconds()}, *d)
	}
}

// Grant lets a consumer that has a window be sent n more deliveries.
func (ch *Channel) Grant(k *Consumer, n int) {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	k.window = int(min(int64(k.window)+int64(n), math.MaxInt32))
	c.openBatch().wake(k)
}
