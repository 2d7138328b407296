package session

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
)

// A Delivery is a message for a client. It is kept small enough to be passed in registers.
type Delivery struct {
	stored      message.Message
	head        *message.Message // see [topology.Queue.HeadOf]
	Tag         uint64
	Redelivered bool
}

// Head returns a message that has all of the delivery, but perhaps not its body.
func (d Delivery) Head() message.Message {
	if d.head != nil {
		return *d.head
	}
	return d.stored
}

// Body returns the body.
func (d Delivery) Body() []byte { return d.stored.Body() }

// Message returns the delivery in one piece, which may take a copy.
func (d Delivery) Message() message.Message { return d.Head().WithBody(d.Body()) }

// Size returns about how many bytes the delivery takes.
func (d Delivery) Size() int { return len(d.stored) }

// An Output writes what a channel sends unasked. Any goroutine may call it,
// under the broker's locks, so it only appends to the socket's output.
type Output interface {
	// Deliver refuses if the output has no room; [Connection.Resume] must then follow.
	Deliver(c *Consumer, d Delivery) bool
	// Cancelled says that a consumer's queue was deleted or taken over.
	Cancelled(c *Consumer)
	// Return gives back a mandatory message that reached no queue, before its confirm. why may be empty.
	Return(m message.Message, why string)
	// Confirm answers publishes. The slice is not kept.
	Confirm(receipts []Receipt)
	// Closed says that the broker has closed the channel. It is called inside [Connection.Do].
	Closed(cause error)
}

// A RunOutput is an [Output] that can write several deliveries in one step.
type RunOutput interface {
	// DeliverRun is Deliver for all of a run, or for none of it.
	DeliverRun(c *Consumer, run Run) bool
}

// A Run is first deliveries with consecutive tags. Its slice is not kept.
type Run struct {
	Messages []message.Message
	FirstTag uint64
}

// Size returns about how many bytes the deliveries take.
func (r Run) Size() (size int) {
	for _, m := range r.Messages {
		size += len(m)
	}
	return size
}

// A Channel is a sequence of requests, with its own consumers and delivery tags.
type Channel struct {
	conn  *Connection
	id    uint32
	out   Output
	judge Judge // out, if that is one

	// Under the connection's turn.
	tx            *transaction // written under Connection.mu as well
	replyConsumer *Consumer    // of direct reply-to

	// Under the connection's turn too, and only if it has used [Channel.Begin].
	named     map[string]*Transaction
	rollbacks uint64 // that made deliveries unacked again

	// Under Connection.mu.
	closed         bool
	consumers      map[string]*Consumer
	producers      []*Producer
	lastTag        uint64
	unacked        unacked
	prefetch       int // for consumers yet to come
	sharedPrefetch int
	pushed         int      // unacked deliveries to consumers
	awaitingCredit waitList // of the shared prefetch, or for the end of a pause
	paused         bool     // see [Channel.Regulate]
	unconfirmed    int      // receipts that wait for the disk
	ackTimer       *time.Timer
	ackTimerAt     int64
	confirming     bool
	meter          meter.Meter

	uncommitted atomic.Int64 // publishes
}

// OpenChannel opens a channel. Its id is only for error texts.
func (c *Connection) OpenChannel(id uint32, out Output) (*Channel, error) {
	if limit := c.env.Limits.Channels; len(c.channels) >= limit {
		return nil, fault.New(fault.NotAllowed, "number of channels opened (%d) has reached the limit", limit)
	}
	if err := c.registry.addChannel(c.user); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ch := &Channel{conn: c, id: id, out: out, consumers: map[string]*Consumer{}}
	ch.judge, _ = out.(Judge)
	c.channels[ch] = struct{}{}
	ch.announce("channel.created")
	return ch, nil
}

// Close cancels the consumers and requeues what is unacked. Confirms that still
// wait for the disk are not sent. Calling it again does nothing.
func (ch *Channel) Close() {
	c := ch.conn
	c.Apply()
	if _, open := c.channels[ch]; open {
		c.registry.removeChannel(c.user)
		defer ch.announce("channel.closed") // after its consumers
	}
	ch.abortNamed()
	ch.discardTransaction()
	c.mu.Lock()
	delete(c.channels, ch)
	ch.closed = true
	consumers := slices.Collect(maps.Values(ch.consumers))
	if ch.ackTimer != nil {
		ch.ackTimer.Stop()
	}
	c.mu.Unlock()
	for _, p := range ch.Producers() {
		p.Close()
	}
	for _, k := range consumers {
		if !k.queue.Rules().SingleActive {
			k.end()
		}
	}
	// At a stop they stay taken, so that this is not one more failed delivery.
	if !c.env.Gate.Stopping() {
		ch.Recover()
	}
	// Only now, so that the next active consumer starts with what this one left unacked.
	for _, k := range consumers {
		if k.queue.Rules().SingleActive {
			k.end()
		}
	}
	c.actor.Effects.Run()
}

// lastConfirmsTimeout keeps a disk that is stuck or full from holding up a connection's other channels.
const lastConfirmsTimeout = 5 * time.Second

// CloseForError is Close that first confirms the publishes which the channel has
// taken, so that its client knows exactly which are stored. That takes one commit.
func (ch *Channel) CloseForError() {
	c := ch.conn
	c.Apply()
	c.mu.Lock()
	owesConfirms := ch.unconfirmed > 0
	c.mu.Unlock()
	if owesConfirms {
		c.peer.Flush() // earlier replies need not wait
		c.confirms.drainFor(lastConfirmsTimeout)
	}
	ch.Close()
}

// fail closes the channel, and tells the client why.
func (ch *Channel) fail(cause error) {
	ch.CloseForError()
	ch.out.Closed(cause)
}

// SetPrefetch limits unacked deliveries: for each consumer that is yet to come
// or, if shared, for all of the channel's together. 0 is no limit.
func (ch *Channel) SetPrefetch(count int, shared bool) {
	c := ch.conn
	c.Apply()
	c.mu.Lock()
	if shared {
		ch.sharedPrefetch = count
	} else {
		ch.prefetch, ch.sharedPrefetch = count, 0
	}
	c.mu.Unlock()
	c.openBatch().wakeList(&ch.awaitingCredit)
}
