package queue

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A Ref names a message that was delivered and awaits an ack.
type Ref struct {
	lane *store.Lane
	seq  uint64
}

// Seq returns the message's number in its queue. A stored message keeps it across restarts and failovers.
func (r Ref) Seq() uint64 { return r.seq }

// A Delivery is a message on its way out.
type Delivery struct {
	Message     message.Message
	Ref         Ref
	Returns     int // how often its delivery has failed, in a queue that counts that
	Redelivered bool
}

func deliveryOf(lane *store.Lane, item store.Item) Delivery {
	d := Delivery{item.Message, Ref{lane, item.Seq}, item.Returns, item.Redelivered}
	if retried(lane) {
		d.Returns, d.Redelivered = d.Returns+d.Message.Returns(), true
	}
	return d
}

// advance does all that the queue's state calls for.
func (q *Queue) advance() {
	if q.log.Ready() == 0 || q.stream != nil {
		return
	}
	q.push()
	if q.rules.Limited() {
		q.trim()
	}
	if q.expiring() { // last, so that the timer is set for the head that remains
		q.expireHeads()
	}
}

// push hands out messages while a consumer has room.
func (q *Queue) push() {
	for c := q.turns.first(); c != nil; c = q.turns.first() {
		lane, item, err := q.next(message.Pull)
		if lane == nil || err != nil {
			return
		}
		taken := q.offer(c, deliveryOf(lane, item))
		if taken {
			q.take(lane, c.needsNoAck)
		}
	}
}

// offer gives the consumer whose turn it is a message, and passes the turn on.
func (q *Queue) offer(c *Consumer, d Delivery) bool {
	c.needsNoAck = c.AutoAck
	if !c.Sink.Offer(d, q.fx.Now()) {
		q.turns.leave(c)
		return false
	}
	d.Count(q.ensureMeter(), meter.Delivered, c.needsNoAck, q.fx.Now())
	q.turns[0] = c.next
	q.flushLater(c)
	return true
}

func (q *Queue) take(lane *store.Lane, autoAck bool) {
	q.passPriorityTurn(lane)
	if autoAck {
		lane.Pop()
	} else {
		lane.Take()
	}
}

// ErrBusy means that expired messages are in the way: run the effects and try again.
var ErrBusy = errors.New("the queue is expiring messages")

// next returns the first message that has not expired and is not of the given kind.
func (q *Queue) next(except message.Kind) (*store.Lane, store.Item, error) {
	for {
		lane := q.front(except)
		if lane == nil || q.hasPostponedTooMuch() {
			return nil, store.Item{}, nil
		}
		item, ok := q.peek(lane)
		if !ok {
			return nil, item, q.readErr
		}
		if !q.expiring() || q.deadline(item.Message) >= q.fx.Now() {
			return lane, item, nil
		}
		cleared := q.kill(lane, item, Expired) || q.postponeExpiry(lane, item)
		if !cleared {
			return nil, item, ErrBusy
		}
	}
}

// A TooLargeError is about the size of the next message's body, which is over [Effects.PullLimit].
type TooLargeError int

func (TooLargeError) Error() string { return "the next message needs more room" }

// checkPullLimit reads nothing from disk.
func (q *Queue) checkPullLimit() error {
	limit := q.fx.PullLimit
	if limit == 0 || q.log.ReadyBytes() <= int64(limit) {
		return nil
	}
	if lane := q.front(message.Push); lane != nil && lane.HeadSize() > limit {
		return TooLargeError(lane.HeadSize())
	}
	return nil
}

// Pull takes the oldest message that may be pulled, and says how many more are
// ready. If there is none, the delivery's Message is nil.
func (q *Queue) Pull(autoAck bool, fx *Effects) (d Delivery, remaining int, err error) {
	q.lock(fx)
	defer q.unlock()
	if q.sealed || q.parked {
		return d, 0, ErrGone
	}
	q.lastUse = fx.Now()
	if err := q.checkPullLimit(); err != nil {
		return d, 0, err
	}
	lane, item, err := q.next(message.Push)
	if lane == nil {
		if err == nil {
			q.count(meter.PulledEmpty, 1)
		}
		return d, 0, err
	}
	d = deliveryOf(lane, item)
	d.Count(q.ensureMeter(), meter.Pulled, autoAck, fx.Now())
	q.take(lane, autoAck)
	q.advance()
	return d, q.log.Ready(), nil
}
