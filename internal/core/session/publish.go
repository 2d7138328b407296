package session

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// PublishOptions say how a publish is answered.
type PublishOptions struct {
	Mandatory bool // return it if it reaches no queue
	MustRoute bool // refuse it if it matches no queue, or fail its commit if it then reaches none
	Confirm   bool // send a receipt, with the ID and Memo below
	// Noted says that its sender has just changed a table because of it. It is routed
	// after that change, and its receipt waits until the journal has that too.
	Noted bool
	// Admitted says that it has passed [Channel.Admit] with room, so that a queue which has filled up since takes it too.
	Admitted bool
	ID       uint64
	Memo     string
}

// Publish routes a message from NewMessage. It reaches its queues when the
// batch is applied or, in a transaction, at the commit. After an error there is no receipt.
func (ch *Channel) Publish(v *topology.VHost, m message.Message, options PublishOptions) error {
	c := ch.conn
	if string(m.Exchange()) == message.CopyExchange {
		return ch.publishCopy(v, m, options)
	}
	whenFull := queue.ByOverflow
	if options.Admitted {
		whenFull = queue.Exceed
	}
	b := c.batchFor(whenFull)
	b.noted = b.noted || options.Noted
	if options.Noted || !b.Remembers(v, m) {
		if err := c.route(&b.Router, v, m); err != nil {
			return err
		}
	}
	if options.MustRoute && !b.Routable() {
		return b.NoRoute(m.RoutingKey())
	}
	if options.Mandatory && !b.Routable() {
		b.SkipDelay()
	}
	if ch.tx != nil {
		return ch.hold(m, b.Clone(), options)
	}
	ch.post(m, &b.Reach, options)
	return nil
}

// batchFor returns a batch that can take one more publish.
func (c *Connection) batchFor(whenFull queue.WhenFull) *batch {
	if b := c.batch; b != nil && (b.orderMatters || b.Full() || b.WhenFull != whenFull) {
		c.Apply()
	}
	c.beginPosting()
	b := c.openBatch()
	b.WhenFull = whenFull
	return b
}

func (ch *Channel) post(m message.Message, to *topology.Reach, options PublishOptions) {
	c := ch.conn
	m.Stamp(c.actor.Effects.Now())
	b := c.openBatch()
	b.Post(m, to)
	b.publishes = append(b.publishes, publish{ch, options})
	c.published += len(m) * max(1, to.Copies())
}

// route routes a message, and then checks that the user may publish it.
func (c *Connection) route(r *topology.Router, v *topology.VHost, m message.Message) error {
	badDelay := r.Route(v, m)
	err := cmp.Or(c.rights.allowPublish(v, r.From(), m, r.Keys()), badDelay)
	if err != nil {
		r.Forget()
	}
	return err
}

// publishCopy serves a publish to [message.CopyExchange]. A full queue refuses it, whatever its overflow.
func (ch *Channel) publishCopy(v *topology.VHost, wrapped message.Message, options PublishOptions) error {
	m, err := wrapped.Unwrap()
	if err != nil {
		return err
	}
	if ch.tx != nil {
		return fault.New(fault.PreconditionFailed, "a transaction cannot publish to %s", message.CopyExchange)
	}
	to, err := v.ReachQueue(string(wrapped.RoutingKey()))
	if err := cmp.Or(ch.conn.rights.allowCopy(v, m), err); err != nil {
		return err
	}
	if options.MustRoute && !to.Routable() {
		return to.NoRoute(wrapped.RoutingKey())
	}
	ch.conn.batchFor(queue.Refuse)
	ch.post(m, &to, options)
	return nil
}
