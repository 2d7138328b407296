package pubsub

import (
	"cmp"
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// MaxSubscriptions bounds those of one session.
const MaxSubscriptions = 10_000

// RetainHandling says when a subscription is sent the retained messages that it matches.
type RetainHandling uint8

// The choices, with their values in MQTT 5.
const (
	SendAlways RetainHandling = iota
	SendIfNew
	SendNever
)

// A Request is one filter of a SUBSCRIBE.
type Request struct {
	Filter Filter
	// Options has the QoS that is granted, once the request is served.
	Options  Options
	Retained RetainHandling
	Err      error // why it was refused

	sub, old *subscription // sub is nil until it is admitted
}

// Subscribe adds or replaces subscriptions, durably if the session is, and in order. [Client.SendRetained] follows.
// It serves the first few, which share their syncs, and returns how many that were.
func (c *Client) Subscribe(requests []*Request) (served int) {
	served = distinctFilters(requests)
	c.subscribeTogether(requests[:served])
	return served
}

// maxTogether bounds how long a stop or a takeover waits for a SUBSCRIBE.
const maxTogether = 500

// distinctFilters returns how many of the first requests can be served together.
func distinctFilters(requests []*Request) int {
	seen := map[string]bool{}
	for _, r := range requests {
		if seen[r.Filter.Text] || len(seen) == maxTogether {
			break
		}
		seen[r.Filter.Text] = true
	}
	return len(seen)
}

// subscribeTogether takes all requests through each step before the next, so that they share its sync.
//
// A row is stored after its queue is made and before it is bound. So a
// crash never leaves a binding that the session does not know of.
func (c *Client) subscribeTogether(requests []*Request) {
	s := c.session
	step := func(do func(*Request) error) {
		for _, r := range requests {
			if r.Err == nil {
				r.Err = do(r)
			}
		}
	}
	var added claim
	step(func(r *Request) error { return c.admit(r, &added) })

	c.createAhead(c.groupQueuesOf(requests))
	step(func(r *Request) error { return c.declareQueueOf(r.sub) })

	changes := func(r *Request) bool { return r.old == nil || r.old.Options != r.Options }
	step(func(r *Request) error {
		if !changes(r) {
			return nil
		}
		err := s.putSubscription(r.sub)
		if err == nil && r.old != nil && r.old.QoS == 2 {
			err = c.keepQoS2()
		}
		return err
	})
	if slices.ContainsFunc(requests, func(r *Request) bool { return r.Err == nil && changes(r) }) {
		err := c.AwaitRows()
		step(func(*Request) error { return err })
	}

	var bindings []topology.Declaration
	step(func(r *Request) error {
		err := c.consumeQueueOf(r.sub)
		if err == nil {
			bindings = append(bindings, topology.Declaration{Binding: new(s.bindingOf(r.sub))})
		}
		return err
	})
	c.createAhead(bindings)
	step(func(r *Request) error { return c.bind(r.sub) })

	for _, r := range requests {
		switch {
		case r.Err != nil && r.sub != nil:
			r.Err = errors.Join(r.Err, c.restore(r.sub, r.old))
		case r.Err == nil && !r.Filter.shared && (r.Retained == SendAlways || r.Retained == SendIfNew && r.old == nil):
			c.unsent = append(c.unsent, r.sub)
		}
	}
}

// A claim is what new subscriptions will take of the session's limits, once they are stored.
type claim struct{ count, cost int }

func (c *Client) admit(r *Request, added *claim) error {
	s := c.session
	if r.Filter.shared { // QoS 2 would tie a message to one client while that is away
		r.Options.QoS = min(r.Options.QoS, 1)
	}
	sub, old := &subscription{filter: r.Filter, Options: r.Options}, s.subscriptions.byText[r.Filter.Text]
	b := s.bindingOf(sub)
	if err := cmp.Or(c.scope.AllowBinding(b), c.checkConsumable(b.Destination)); err != nil {
		return err
	}
	if old == nil {
		if len(s.subscriptions.byText)+added.count >= MaxSubscriptions {
			return fault.New(fault.NotAllowed, "the session has %d subscriptions, which is the limit", MaxSubscriptions)
		}
		if err := s.admit(added.cost + sub.cost()); err != nil {
			return err
		}
		*added = claim{added.count + 1, added.cost + sub.cost()}
		if r.Filter.shared {
			c.host.joinGroup(r.Filter)
		}
	}
	r.sub, r.old = sub, old
	return nil
}

// createAhead makes what it can with few commits. Each is then declared as ever, which finds it there or says why it is refused.
func (c *Client) createAhead(declarations []topology.Declaration) {
	for len(declarations) > 1 {
		created := c.scope.Create(slices.Values(declarations))
		declarations = declarations[max(created, 1):]
	}
}

func (c *Client) consumeQueueOf(sub *subscription) error {
	if sub.filter.shared {
		return c.consumeGroup(sub.filter)
	}
	return c.consumeOwn(min(sub.QoS, 1))
}

// restore undoes an install that has failed.
func (c *Client) restore(sub, old *subscription) (err error) {
	s := c.session
	if old == nil {
		return c.forget(sub.filter)
	}
	if s.subscriptions.byText[sub.filter.Text] != old {
		err = s.putSubscription(&subscription{filter: old.filter, Options: old.Options})
	}
	return err
}

// keepQoS2 follows the end of a subscription that had QoS 2, after which a start could not tell which messages were sent with that.
func (c *Client) keepQoS2() error {
	if !c.session.record.Durable {
		return nil
	}
	return c.noteUnanswered()
}

// AwaitRows returns once the changes to the subscriptions are committed, if the session is durable.
func (c *Client) AwaitRows() error {
	if !c.session.record.Durable {
		return nil
	}
	return c.conn.AwaitJournal()
}

// putSubscription stores a subscription if the session is durable.
func (s *state) putSubscription(sub *subscription) (err error) {
	if s.record.Durable {
		sub.row, err = s.host.addRow(subscriptionsTable, encode(subscriptionRow{s.clientID, sub.filter.Text, sub.Options}))
		if err != nil {
			return err
		}
	}
	if old := s.adoptSubscription(sub); old != nil {
		return s.host.removeRow(subscriptionsTable, old.row)
	}
	return nil
}

func (s *state) adoptSubscription(sub *subscription) (replaced *subscription) {
	s.change(func() { replaced = s.subscriptions.put(sub) })
	if replaced == nil {
		s.charge(sub.cost())
	}
	return replaced
}

// Unsubscribe ends a subscription, and reports whether there was one. Messages that wait in the session
// are still delivered. [Client.AwaitRows] follows the last of a packet.
func (c *Client) Unsubscribe(filter Filter) (existed bool, err error) {
	s := c.session
	sub := s.subscriptions.byText[filter.Text]
	if sub == nil {
		return false, nil
	}
	if !filter.shared { // before its row goes, for the same reason as in subscribeTogether
		s.change(func() { s.subscriptions.remove(filter.Text) })
		err = c.unbindUnlessNeeded(filter, min(sub.QoS, 1))
		s.change(func() { s.subscriptions.put(sub) })
	}
	if err == nil {
		err = c.forget(filter)
	}
	if err == nil && sub.QoS == 2 {
		err = c.keepQoS2()
	}
	return true, err
}

// forget takes a subscription from the session, and the session from its group.
func (c *Client) forget(filter Filter) (err error) {
	s := c.session
	if filter.shared {
		c.stopConsumingGroup(filter)
	}
	var sub *subscription
	s.change(func() { sub = s.subscriptions.remove(filter.Text) })
	if sub != nil {
		s.charge(-sub.cost())
		err = c.host.removeRow(subscriptionsTable, sub.row)
	}
	if !filter.shared {
		return err
	}
	return c.withEffects(func(fx *queue.Effects) error {
		c.host.leaveGroup(filter, fx)
		return err
	})
}

func (s *state) bindingOf(sub *subscription) spec.Binding {
	b := spec.Binding{Source: Exchange, Destination: s.queueName(sub.QoS), Key: sub.filter.bindingKey()}
	if sub.filter.shared {
		b.Destination = groupQueueName(sub.filter)
	}
	return b
}

// bind also takes away the binding that the subscription had with another QoS, but only afterwards, so that no message falls between.
func (c *Client) bind(sub *subscription) error {
	if err := c.scope.Bind(c.session.bindingOf(sub)); err != nil || sub.filter.shared {
		return err
	}
	return c.unbindUnlessNeeded(sub.filter, 1-min(sub.QoS, 1))
}

func (c *Client) unbindUnlessNeeded(filter Filter, qos uint8) error {
	s := c.session
	if !c.claimed[qos] || s.subscriptions.needsBinding(filter, qos) {
		return nil
	}
	return c.scope.Unbind(spec.Binding{Source: Exchange, Destination: s.queueName(qos), Key: filter.bindingKey()})
}

func (c *Client) declareQueueOf(sub *subscription) error {
	if sub.filter.shared {
		return c.declareGroupQueue(sub.filter)
	}
	return c.declareOwnQueue(min(sub.QoS, 1))
}

func (c *Client) declareOwnQueue(qos uint8) error {
	if c.claimed[qos] {
		return nil
	}
	s := c.session
	err := c.declare(spec.MQTTQueue(s.queueName(qos), qos, s.record.Durable, false))
	c.claimed[qos] = err == nil
	return err
}

// declare makes a queue, or claims the one that is there, however that was declared.
func (c *Client) declare(declared spec.Queue) error {
	if q := c.host.vhost.FindQueue(declared.Name); q != nil {
		declared = q.Declaration()
	}
	_, err := c.scope.DeclareQueue(declared)
	return err
}

// ownTags are the consumer tags of a session's two queues.
var ownTags = [2]string{"mqtt-qos0", "mqtt-qos1"}

func (c *Client) consumeOwn(qos uint8) error {
	if c.consumers[qos] != nil {
		return nil
	}
	err := c.consume(c.session.queueName(qos), ownTags[qos], qos == 0)
	c.consumers[qos] = c.channel.Consumer(ownTags[qos])
	return err
}

// checkConsumable is for a queue that need not exist yet.
func (c *Client) checkConsumable(name string) error {
	if q := c.host.vhost.FindQueue(name); q != nil && q.IsStream() {
		return fault.New(fault.PreconditionFailed, "%s is a stream, which cannot hold an MQTT subscription", q.Label())
	}
	return c.scope.AllowQueue(auth.Read, name)
}

func (c *Client) consume(name, tag string, autoAck bool) error {
	if err := c.checkConsumable(name); err != nil { // again, since the queue may have been replaced
		return err
	}
	return c.channel.Consume(c.host.vhost, session.ConsumerSpec{Queue: name, Tag: tag, AutoAck: autoAck}, func(string) {})
}
