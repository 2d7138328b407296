package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A ConsumerSpec is what a consumer is started with. With no tag, the broker picks one.
type ConsumerSpec struct {
	Queue, Tag         string
	AutoAck, Exclusive bool
	Arguments          field.Table
	// Window, if above 0, is how many deliveries the consumer may be sent, acked
	// or not, until [Channel.Grant] adds more.
	Window int
	// Prefetch, unless nil, takes the place of the channel's setting for new consumers.
	Prefetch *int
}

// A Consumer is a subscription of a channel to a queue.
//
// The queue offers it messages until it refuses one. It is then either stalled on
// credit of its own, or in one wait list for something that it shares with others.
// Whoever frees that resumes it.
type Consumer struct {
	subscription queue.Consumer
	channel      *Channel
	queue        *topology.Queue
	tag          string
	arguments    field.Table
	ownTimeout   time.Duration
	windowed     bool
	reading      *reading    // nil unless its queue is a stream
	cumulation   *cumulation // see [Consumer.Cumulate]
	link         *link       // nil unless it is one

	// Under Connection.mu.
	prefetch, unacked int
	window            int
	refusals          refusalRun
	stopped           bool      // see [Channel.Release]
	stalled           bool      // on its own prefetch or window
	waitsIn           *waitList // on something that it shares
}

// Tag returns the consumer's name on its channel.
func (k *Consumer) Tag() string { return k.tag }

// Queue returns the name of its queue.
func (k *Consumer) Queue() string { return k.queue.Name() }

// VHost returns the name of its virtual host.
func (k *Consumer) VHost() string { return k.queue.VHost().Name() }

// Consumes reports whether the consumer was started on the queue of that name.
func (k *Consumer) Consumes(vhost, name string) bool {
	return k.VHost() == vhost && (k.Queue() == name || name == topology.ReplyTo && k == k.channel.replyConsumer)
}

// AutoAck reports whether its deliveries need no ack.
func (k *Consumer) AutoAck() bool { return k.subscription.AutoAck }

// Consumer returns the consumer with that tag, or nil.
func (ch *Channel) Consumer(tag string) *Consumer {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	return ch.consumers[tag]
}

// Consume starts a consumer. It calls started, under the broker's locks, before
// the first delivery: that is where the answer is written.
func (ch *Channel) Consume(v *topology.VHost, s ConsumerSpec, started func(tag string)) error {
	scope := ch.conn.In(v)
	by := scope.begin()
	defer scope.end()
	k, err := ch.newConsumer(scope, s)
	if err != nil {
		return err
	}
	return k.start(by, func() { started(k.tag) })
}

func (k *Consumer) start(by *topology.Actor, started func()) error {
	ch, c := k.channel, k.channel.conn
	return k.queue.AddConsumer(by, &k.subscription, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		ch.consumers[k.tag] = k
		c.consumers++
		k.announce("consumer.created")
		c.contain(started)
	})
}

func (ch *Channel) newConsumer(scope Scope, s ConsumerSpec) (*Consumer, error) {
	k := &Consumer{channel: ch, windowed: s.Window > 0, window: s.Window}
	return k, k.prepare(scope, s)
}

// prepare finds the consumer's queue, and checks its arguments.
func (k *Consumer) prepare(scope Scope, s ConsumerSpec) (err error) {
	ch := k.channel
	k.tag, k.arguments = s.Tag, slices.Clone(s.Arguments)
	k.prefetch = ch.prefetch // which only the connection's turn changes
	if s.Prefetch != nil {
		k.prefetch = *s.Prefetch
	}
	if k.tag == "" {
		k.tag = spec.RandomName("amq.ctag-")
	}
	if err := cmp.Or(ch.admit(k.tag), ch.conn.env.Limits.CheckArguments(s.Arguments)); err != nil {
		return err
	}
	switch {
	case k.link != nil && k.link.replies:
		k.queue = scope.vhost.OpenReplyAddress()
	case k.link == nil && s.Queue == topology.ReplyTo:
		err = k.openReplyAddress(scope.vhost, s.AutoAck)
	default:
		k.queue, err = scope.usableQueue(s.Queue)
	}
	if err != nil {
		return err
	}
	arguments, err := spec.ParseConsumerArguments(s.Arguments, k.queue.Label(), k.queue.IsStream())
	if err != nil {
		k.closeReplyAddress()
		return err
	}
	if s.AutoAck {
		ch.conn.autoAcks.Store(true)
	}
	k.ownTimeout = arguments.AckTimeout
	k.subscription = queue.Consumer{
		Sink: k, Priority: arguments.Priority, AutoAck: s.AutoAck,
		Exclusive: s.Exclusive && !k.queue.Rules().Quorum && !k.queue.IsStream(), // which ignore the flag, as in RabbitMQ
	}
	if _, ok := ch.out.(RunOutput); ok && s.AutoAck {
		k.subscription.Runs = k
	}
	if k.queue.IsStream() {
		return k.readByDeliveries(arguments)
	}
	return nil
}

func (k *Consumer) openReplyAddress(v *topology.VHost, autoAck bool) error {
	switch {
	case k.channel.replyConsumer != nil:
		return fault.New(fault.PreconditionFailed, "reply consumer already set")
	case !autoAck:
		return fault.New(fault.PreconditionFailed, "reply consumer cannot acknowledge")
	}
	k.queue, k.channel.replyConsumer = v.OpenReplyAddress(), k
	return nil
}

// closeReplyAddress does nothing for an ordinary consumer.
func (k *Consumer) closeReplyAddress() {
	ch := k.channel
	switch {
	case ch.replyConsumer == k:
		ch.replyConsumer = nil
	case k.link != nil && k.link.replies:
		k.link.replies = false
	default:
		return
	}
	k.queue.VHost().CloseReplyAddress(k.queue, &ch.conn.actor.Effects)
}

func (ch *Channel) admit(tag string) error {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	switch limit := c.env.Limits.Consumers; {
	case len(tag) > spec.MaxNameSize:
		return fault.New(fault.PreconditionFailed, "a consumer tag is at most %d bytes, not %d", spec.MaxNameSize, len(tag))
	case ch.consumers[tag] != nil:
		return fault.New(fault.NotAllowed, "attempt to reuse consumer tag %s", fault.Quote(tag))
	case c.consumers >= limit:
		return fault.New(fault.NotAllowed, "reached maximum (%d) of consumers per connection", limit)
	}
	return nil
}

func (k *Consumer) ackTimeout() time.Duration { return cmp.Or(k.ownTimeout, k.queue.AckTimeout()) }

// Cancel ends a consumer, if there is one with that tag. Its unacked deliveries stay unacked.
func (ch *Channel) Cancel(tag string) {
	k := ch.Consumer(tag)
	ch.conn.applyBatch()
	ch.conn.settleDeferred(k)
	ch.conn.applyBatch()
	if k != nil {
		k.end()
		ch.conn.actor.Effects.Run()
	}
}

func (k *Consumer) end() {
	c := k.channel.conn
	k.queue.Messages().RemoveConsumer(&k.subscription, &c.actor.Effects)
	if k.link != nil {
		k.queue.Messages().ForgetDrain(&k.subscription)
	}
	c.mu.Lock()
	k.unlist()
	c.mu.Unlock()
	k.closeReplyAddress()
}

// unlist takes the consumer from its channel, and reports whether it was still there. The caller holds Connection.mu.
func (k *Consumer) unlist() bool {
	ch := k.channel
	if ch.consumers[k.tag] != k {
		return false
	}
	delete(ch.consumers, k.tag)
	ch.conn.consumers--
	if k.reading != nil {
		k.reading.stopWaitingForAnswer()
	}
	k.announce("consumer.deleted")
	// Taking it out of its wait list would cost a search. It stays there, where
	// resuming it does nothing, until most of the list are consumers that have gone.
	list := k.waitsIn
	k.waitsIn = nil
	if list != nil && len(*list) > 2*ch.conn.consumers {
		*list = slices.DeleteFunc(*list, func(other *Consumer) bool { return other.waitsIn != list })
	}
	return true
}

// Cancelled implements [queue.Sink].
func (k *Consumer) Cancelled() {
	ch := k.channel
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	wasListed := k.unlist()
	if wasListed && !ch.closed {
		ch.conn.contain(func() { ch.out.Cancelled(k) })
	}
}

// Unacked implements [queue.Sink].
func (k *Consumer) Unacked() int {
	k.channel.conn.mu.Lock()
	defer k.channel.conn.mu.Unlock()
	return k.unacked
}

// Flush implements [queue.Sink].
func (k *Consumer) Flush(crowded bool) {
	if k.link != nil {
		k.finishSpentDrain()
	}
	if c := k.channel.conn; crowded && k.hasAmpleCredit() {
		c.contain(c.peer.FlushSoon)
	} else {
		c.contain(c.peer.Flush)
	}
}

// hasAmpleCredit is false if more deliveries would soon have to wait for the client's answer to these.
func (k *Consumer) hasAmpleCredit() bool {
	ch := k.channel
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ample := func(unacked, prefetch int) bool { return prefetch == 0 || 2*unacked < prefetch }
	return ample(k.unacked, k.prefetch) && ample(ch.pushed, ch.sharedPrefetch) && (!k.windowed || k.window > 0)
}
