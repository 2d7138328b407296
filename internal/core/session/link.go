package session

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is consumers as AMQP 1.0 has them. Such a link has no prefetch. Its client sets how far its
// count of deliveries may go, and can ask it to drain: to send what there is, and then to give up the rest of that credit.

// A LinkOutput is the [Output] of a channel whose consumers are links.
type LinkOutput interface {
	// Credited tells a link's client of its credit. It is called like Deliver, and in order with it.
	Credited(k *Consumer, c Credit)
	// RightsChanged has the output end the links that the user could no longer open. It is called inside [Connection.Do].
	RightsChanged()
	// Describe may be called by any goroutine, under no lock.
	Describe() ChannelLinks
}

// Credit is where a link stands.
type Credit struct {
	Count     uint32 // its deliveries and the credit that it has given up, which wraps around
	Left      uint32
	Available uint32 // about how many messages wait for it
	Drained   bool
}

// A link is what such a consumer has beyond others. Its credit is Consumer.window.
type link struct {
	replies bool // its queue is a reply address of its own

	// Under Connection.mu.
	limit    uint32 // the count at which the credit ends
	draining bool
	offset   uint64 // of the delivery that is being written, if that is from a stream
}

// A LinkSpec is what a link is opened with.
type LinkSpec struct {
	ConsumerSpec
	// Replies gives the link a new reply address for its queue. Unlike [topology.ReplyTo], a channel may have many.
	Replies bool
	// Match, unless nil, chooses a stream's messages. It is called by one goroutine at a time.
	Match func(message.Message) bool
}

// OpenLink is [Channel.Consume] for a channel with a [LinkOutput]. The link has no credit yet.
func (ch *Channel) OpenLink(v *topology.VHost, s LinkSpec, started func(*Consumer)) error {
	scope := ch.conn.In(v)
	by := scope.begin()
	defer scope.end()
	k := &Consumer{channel: ch, windowed: true, link: &link{replies: s.Replies}}
	if err := k.prepare(scope, s.ConsumerSpec); err != nil {
		return err
	}
	if s.Match != nil && k.reading == nil {
		k.closeReplyAddress()
		return fault.New(fault.NotImplemented, "only a stream can be read with a filter expression, and %s is not one", k.queue.Label())
	}
	if s.Match != nil {
		k.subscription.Reading.Match = s.Match
	}
	return k.start(by, func() { started(k) })
}

// CloseLink ends a link. Its unsettled deliveries are requeued, and do not count as failed.
func (ch *Channel) CloseLink(k *Consumer) {
	ch.Release(k, 0)
	k.end()
	ch.conn.actor.Effects.Run()
}

// CheckAllowed says whether the user could still open the link.
func (k *Consumer) CheckAllowed() error {
	if k.link.replies {
		return k.channel.conn.rights.allowVHost(k.VHost())
	}
	return k.channel.conn.rights.allow(auth.Read, k.queue.Label())
}

// ReadsStream reports whether the consumer's queue is a stream.
func (k *Consumer) ReadsStream() bool { return k.reading != nil }

// SetCredit takes a client's word that it has seen a count, and wants so many more deliveries after that.
// Those that are on their way to it use some of that credit. A drain is answered by [LinkOutput.Credited].
func (ch *Channel) SetCredit(k *Consumer, seen, credit uint32, drain bool) {
	c := ch.conn
	if drain {
		c.Apply() // what it has just published or given back is available
	}
	c.mu.Lock()
	count := k.credit().Count
	onTheWay := max(int32(count-seen), 0)
	k.window = int(min(max(int64(credit)-int64(onTheWay), 0), math.MaxInt32))
	k.link.limit, k.link.draining = count+uint32(k.window), drain
	if k.window > 0 && k.stalled {
		c.openBatch().wake(k)
	}
	c.mu.Unlock()
	if drain {
		k.queue.Messages().Drain(&k.subscription, k.ranDry, &c.actor.Effects)
		c.Apply()
		k.finishSpentDrain()
	}
}

// EchoCredit has [LinkOutput.Credited] called, once the link has been sent what it can be at once.
func (ch *Channel) EchoCredit(k *Consumer) {
	ch.conn.Apply()
	available := k.available()
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	credit := k.credit()
	credit.Available = available
	ch.out.(LinkOutput).Credited(k, credit)
}

// credit needs Connection.mu.
func (k *Consumer) credit() Credit {
	return Credit{Count: k.link.limit - uint32(k.window), Left: uint32(k.window)}
}

// available takes the queue's lock.
func (k *Consumer) available() uint32 {
	if k.reading != nil {
		return uint32(min(k.queue.Messages().Progress(&k.subscription).Lag, math.MaxUint32))
	}
	return uint32(min(int64(k.queue.Stats().Ready), math.MaxUint32))
}

// ranDry ends a drain because the queue, which is locked, has nothing more.
func (k *Consumer) ranDry() {
	k.channel.conn.mu.Lock()
	defer k.channel.conn.mu.Unlock()
	k.finishDrain(0)
}

// finishSpentDrain ends a drain whose deliveries have used all the credit. The caller holds no lock.
func (k *Consumer) finishSpentDrain() {
	c := k.channel.conn
	c.mu.Lock()
	spent := k.link.draining && k.window == 0
	c.mu.Unlock()
	if !spent {
		return
	}
	available := k.available()
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.window == 0 { // unless the client has given more meanwhile
		k.finishDrain(available)
	}
}

func (k *Consumer) finishDrain(available uint32) {
	ch := k.channel
	if !k.link.draining || ch.closed {
		return
	}
	k.link.draining, k.window = false, 0
	ch.conn.contain(func() {
		ch.out.(LinkOutput).Credited(k, Credit{Count: k.link.limit, Available: available, Drained: true})
	})
}

// Regulate calls open between two deliveries, and until the next call pauses the channel's consumers if that returns false.
// It is for an output with a flow control of its own, which holds up one channel and not its connection.
func (ch *Channel) Regulate(open func() bool) {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	ch.paused = !open()
	if !ch.paused && len(ch.awaitingCredit) > 0 {
		c.openBatch().wakeList(&ch.awaitingCredit)
	}
}

// SkipTag is called inside Regulate, for a message that the output sends by itself. It returns the tag that this takes.
func (ch *Channel) SkipTag() uint64 {
	ch.lastTag++
	return ch.lastTag
}

// The rest is called only inside [Output.Deliver].

// Pause pauses the channel's consumers after this delivery; see [Channel.Regulate].
func (ch *Channel) Pause() { ch.paused = true }

// Stop says that the consumer can never take this delivery, which Deliver then refuses. It is offered no more.
func (k *Consumer) Stop() { k.stopped = true }

// Offset returns that of a link's delivery from a stream.
func (k *Consumer) Offset() uint64 { return k.link.offset }

// Stored returns the message without what [Delivery.Head] adds. To a link, a stream's message comes as it is stored, encoded or not.
func (d Delivery) Stored() message.Message { return d.stored }

// Failures returns how often the delivery of a link's message has failed, in a queue that counts that.
func (d Delivery) Failures() uint32 {
	if d.head == nil {
		return 0
	}
	value, _ := d.head.Properties().Headers.Get("x-delivery-count")
	count, _ := value.AsInt()
	return uint32(count)
}
