package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"sync"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const defaultBuffer = 512

// ConsumeOptions shape a [Consumer].
type ConsumeOptions struct {
	Tag       string // unique on the channel; the broker makes one if it is empty
	AutoAck   bool   // a message is gone from its queue as soon as it is sent
	Exclusive bool   // be the queue's only consumer
	Prefetch  int    // the most unacked deliveries; 0 is no limit
	Buffer    int    // the most deliveries that wait in this process; the default is 512
	Args      Args
}

// A Consumer is pushed a queue's messages. Take them with Next, NextBatch, All or Handle,
// from any number of goroutines. A slow consumer holds up nothing else: the
// broker stops sending when its buffer is full.
type Consumer struct {
	channel    *Channel
	queue      string
	options    ConsumeOptions
	life       context.Context // its cause is why the consumer ended
	end        context.CancelCauseFunc
	arrived    chan struct{} // has a token while waiting may hold something
	cancelling bool          // guarded by conn.mu

	mu       sync.Mutex
	waiting  deliveries
	link     *link
	credit   int    // how many more the broker may push over link
	lastSeen uint64 // the tag of the last delivery over link that was taken
	released bool   // the rest have been given back
	reading  reading
}

// Consume starts a consumer. It lasts until it is cancelled; ctx bounds only
// this call. For a stream, see [Channel.ReadStream].
func (ch *Channel) Consume(ctx context.Context, queue string, options ConsumeOptions) (*Consumer, error) {
	return ch.consume(ctx, queue, reading{}, options)
}

func (ch *Channel) consume(ctx context.Context, queue string, from reading, options ConsumeOptions) (*Consumer, error) {
	options.Buffer = int(cmp.Or(clamp(options.Buffer), defaultBuffer))
	options.Args = maps.Clone(options.Args)
	c := &Consumer{channel: ch, queue: queue, options: options, reading: from, arrived: make(chan struct{}, 1)}
	k := c.consumeCall(options.Buffer)
	k.accepted = func(l *link, r *pb.Response) {
		c.options.Tag = r.GetConsume().GetConsumerTag()
		c.reading.begin(r.GetConsume(), options.Args) // nobody else has the consumer yet
		c.life, c.end = context.WithCancelCause(ch.life)
		c.moveTo(l)
		if c.life.Err() == nil {
			ch.consumers[c.options.Tag] = c
			ch.declared().addConsumer(queue)
		}
	}
	k.abandoned = func() { _ = c.Cancel(ch.life) }
	if err := ch.do(ctx, k); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Consumer) consumeCall(window int) call {
	ch, o := c.channel, c.options
	r := &pb.BasicConsumeRequest{
		ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, ConsumerTag: o.Tag, QueueName: c.queue,
		AutoAck: o.AutoAck, Exclusive: o.Exclusive, Args: o.Args, Prefetch: new(clamp(o.Prefetch)), Window: clamp(window),
	}
	c.mu.Lock()
	c.reading.addTo(r)
	c.mu.Unlock()
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Consume{Consume: r}}}
}

// moveTo starts the consumer's accounts on a link, and returns its window
// there. The broker will send unacked messages again, so those are dropped.
func (c *Consumer) moveTo(l *link) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.options.AutoAck {
		c.waiting = deliveries{}
	}
	c.lastSeen = 0
	c.link, c.credit = l, max(1, c.options.Buffer-c.waiting.count)
	return c.credit
}

// Tag returns the consumer's tag.
func (c *Consumer) Tag() string { return c.options.Tag }

func (c *Consumer) receive(r *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.reading.setOffsets(&r.deliveries)
	if c.options.AutoAck { // they outlast the link
		c.reading.pass(last)
	}
	c.waiting.addAll(&r.deliveries)
	c.credit -= r.pushed
	c.signal()
}

func (c *Consumer) signal() {
	select {
	case c.arrived <- struct{}{}:
	default:
	}
}

// take moves the oldest waiting deliveries into batch, and grants the room that they leave.
func (c *Consumer) take(batch []Delivery) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.options.AutoAck && (c.released || c.life.Err() != nil || c.link.isDown()) {
		return 0 // these are back in their queue, or on their way
	}
	n := c.waiting.take(batch)
	if n == 0 {
		return 0
	}
	for i := range n {
		batch[i].Tag.channel, batch[i].autoAck = c.channel, c.options.AutoAck
	}
	c.lastSeen = batch[n-1].Tag.number
	if !c.options.AutoAck {
		c.reading.pass(batch[n-1].Offset)
	}
	if c.waiting.count > 0 {
		c.signal()
	}
	if room := c.options.Buffer - c.waiting.count - c.credit; 2*room >= c.options.Buffer && c.life.Err() == nil {
		c.credit += room
		r := &pb.GrantRequest{ChannelId: c.channel.id, VhostName: c.channel.vhost, ConsumerTag: c.options.Tag, Count: clamp(room), NoResponse: true}
		_ = c.link.sendNow(request{envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Grant{Grant: r}}})
	}
	return n
}

// Next waits for a delivery. Once the consumer has ended, the error matches
// [ErrCancelled] or [ErrClosed]. Auto-acked deliveries that had already arrived
// come before that error.
func (c *Consumer) Next(ctx context.Context) (Delivery, error) {
	var one [1]Delivery
	_, err := c.NextBatch(ctx, one[:])
	return one[0], err
}

// NextBatch is Next for as many deliveries as have arrived and fit in batch. It waits
// only for the first, and returns how many it has put there. With an error that is 0.
func (c *Consumer) NextBatch(ctx context.Context, batch []Delivery) (int, error) {
	if len(batch) == 0 {
		return 0, errors.New("leveret: NextBatch needs a slice whose length is at least 1")
	}
	for {
		if ctx.Err() != nil {
			c.signal() // in case this call took another's token
			return 0, c.channel.conn.whyEnded(ctx)
		}
		ended := c.life.Err() != nil
		if n := c.take(batch); n > 0 {
			return n, nil
		}
		if ended {
			return 0, context.Cause(c.life)
		}
		select {
		case <-c.arrived:
		case <-c.life.Done():
		case <-ctx.Done():
		}
	}
}

// All yields each delivery. It ends quietly when the application cancels the
// consumer or closes its channel or connection, and otherwise yields the error
// that ended it. Leaving the loop does not cancel the consumer.
func (c *Consumer) All(ctx context.Context) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for {
			d, err := c.Next(ctx)
			asked := err == ErrCancelled || err == ErrClosed //nolint:errorlint // any other ending wraps these
			if asked || !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// Handle calls handler with each delivery, on the caller's goroutine, until
// [Consumer.All] would end or handler returns an error. A handler that returns
// [ErrStale] does not end it, so a handler can end with `return d.Ack()`.
func (c *Consumer) Handle(ctx context.Context, handler func(Delivery) error) error {
	for d, err := range c.All(ctx) {
		if err == nil {
			err = handler(d)
		}
		if err != nil && !errors.Is(err, ErrStale) {
			return err
		}
	}
	return nil
}

// Pull asks for one message to be delivered through this consumer, and reports
// whether the queue had one. That is how a consumer gets messages published
// with the choice [Pull].
func (c *Consumer) Pull(ctx context.Context) (bool, error) {
	if c.life.Err() != nil {
		return false, context.Cause(c.life)
	}
	r, err := c.channel.call(ctx, c.channel.pullCall(c.queue, c.options.Tag, false))
	return err == nil && !r.GetPull().GetEmpty(), err
}

// Cancel ends the consumer. Deliveries that were taken can still be acked.
// Those that were not go back to the queue, where that does not count as a
// failed delivery; or, if auto-acked, they stay for Next.
func (c *Consumer) Cancel(ctx context.Context) error {
	ch := c.channel
	ch.conn.mu.Lock()
	if c.cancelling || c.life.Err() != nil {
		ch.conn.mu.Unlock()
		return nil
	}
	c.cancelling = true
	c.release()
	r := &pb.BasicCancelRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, ConsumerTag: c.options.Tag, QueueName: c.queue}
	// Deliveries may arrive until the response does.
	err := ch.conn.current.Load().link.sendNow(request{
		id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Cancel{Cancel: r}},
		reply: func(*pb.Response, error) {
			ch.conn.mu.Lock()
			defer ch.conn.mu.Unlock()
			c.finish(ErrCancelled)
		},
	})
	if err != nil {
		c.finish(ErrCancelled)
	}
	ch.conn.mu.Unlock()
	select {
	case <-c.life.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// finish ends the consumer on this side. conn.mu is held.
func (c *Consumer) finish(cause error) {
	ch := c.channel
	if ch.consumers[c.options.Tag] != c {
		return
	}
	delete(ch.consumers, c.options.Tag)
	ch.declared().forgetConsumer(c.queue)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.end(cause)
	if c.options.AutoAck {
		return
	}
	if ch.life.Err() == nil && !c.released { // the broker ended it, and these still count as unacked there
		for d := range c.waiting.all() {
			_ = d.Tag.link.sendNow(ch.rejection(d.Tag.number, true))
		}
	}
	c.waiting = deliveries{}
}

// release gives back the deliveries that the application has not taken, those
// still on their way too, so that they do not count toward a delivery limit.
func (c *Consumer) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.options.AutoAck || c.released {
		return
	}
	c.released = true
	r := &pb.ReleaseRequest{ChannelId: c.channel.id, VhostName: c.channel.vhost, ConsumerTag: c.options.Tag, LastSeen: c.lastSeen, NoResponse: true}
	_ = c.link.sendNow(request{envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Release{Release: r}}}) // a lost link returns them too
}
