package session

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Pull takes the next message that may be pulled, and reports whether there was
// one. It calls deliver, under the broker's locks, with how many more are ready.
func (ch *Channel) Pull(v *topology.VHost, name string, autoAck bool, deliver func(d Delivery, remaining int)) (bool, error) {
	return ch.pull(v, name, nil, autoAck, deliver)
}

// PullThrough is Pull for a message that the client gives to one of its consumers.
func (ch *Channel) PullThrough(k *Consumer, deliver func(d Delivery, remaining int)) (bool, error) {
	return ch.pull(k.queue.VHost(), k.queue.Name(), k, k.AutoAck(), deliver)
}

func (ch *Channel) pull(v *topology.VHost, name string, through *Consumer, autoAck bool, deliver func(d Delivery, remaining int)) (bool, error) {
	c, scope := ch.conn, ch.conn.In(v)
	by := scope.begin()
	defer scope.end()
	q, err := scope.usableQueue(name)
	if err != nil {
		return false, err
	}
	if rules := q.Rules(); rules.Quorum && rules.SingleActive && through == nil {
		return false, fault.New(fault.ResourceLocked, "cannot obtain access to locked %s. A quorum queue with a single active consumer takes no basic.get", q.Label())
	}
	if autoAck {
		c.autoAcks.Store(true)
	} else if err := ch.checkRoomForUnacked(); err != nil {
		return false, err
	}
	var room reservation
	defer room.end() // after c.mu is unlocked, since it flushes
	d, remaining, err := c.pullInTurn(q, by, autoAck, &room)
	if d.Message == nil {
		return false, err
	}
	now := by.Effects.Now()
	by.Effects.Run() // A1: if this was a drained queue's last message, the queue goes before the answer

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := q.CheckOwner(by); err != nil && !autoAck {
		// The queue was taken over before this delivery was listed, so the takeover did not requeue it.
		c.openBatch().settle(q, d.Ref, Release)
		return false, err
	}
	ch.lastTag++
	d.Count(&ch.meter, meter.Pulled, autoAck, now)
	if !autoAck {
		ch.await(outstanding{queue: q, consumer: through, pulled: true, deadline: now + q.AckTimeout().Milliseconds()}, d)
	}
	deliver(Delivery{d.Message, q.HeadOf(&d), ch.lastTag, d.Redelivered}, remaining)
	return true, nil
}

// smallPull is the largest body that is pulled with no reservation.
const smallPull = 32 << 10

// A reservation is room for the answer to one pull. The zero value has room for a small one.
type reservation struct {
	size int
	done func()
}

func (r *reservation) end() {
	if r.done != nil {
		r.done()
	}
	*r = reservation{}
}

// pullInTurn takes a message once there is room for it, so that pulls together hold a bounded amount of memory.
func (c *Connection) pullInTurn(q *topology.Queue, by *topology.Actor, autoAck bool, room *reservation) (d queue.Delivery, remaining int, err error) {
	for {
		if c.reserve != nil {
			// With a margin, or rivals that keep changing the queue's head could send it back in line again and again.
			by.Effects.PullLimit = max(smallPull, 2*room.size)
		}
		d, remaining, err = q.Pull(by, autoAck)
		size, tooLarge := errors.AsType[queue.TooLargeError](err)
		switch {
		case tooLarge:
			room.end()
			by.Effects.Run()
			room.size = int(size)
			room.done, err = c.reserve(room.size)
			if err != nil {
				return d, 0, err
			}
		case errors.Is(err, queue.ErrBusy) && c.peer.Cause() == nil:
			room.end()
			c.catchUp()
		default:
			return d, remaining, err
		}
	}
}

func (ch *Channel) checkRoomForUnacked() error {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	room := c.roomForUnacked(nil)
	switch {
	case room:
		return nil
	case c.unacked >= c.env.Limits.Unacked:
		return fault.New(fault.PreconditionFailed, "this connection has %d unacknowledged deliveries, which is the limit; acknowledge some first", c.unacked)
	}
	return fault.New(fault.PreconditionFailed, "this connection has %d unacknowledged deliveries, and all together are at the limit of %d; acknowledge some first",
		c.unacked, c.registry.unacked.Limit)
}
