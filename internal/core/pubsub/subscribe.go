package pubsub

import (
	"cmp"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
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

// Subscribe adds or replaces a subscription, durably if the session is, and returns its QoS. [Client.SendRetained] follows.
//
// Its row is stored after its queue is made and before it is bound. So a
// crash never leaves a binding that the session does not know of.
func (c *Client) Subscribe(filter Filter, options Options, retained RetainHandling) (granted uint8, err error) {
	s := c.session
	if filter.shared { // QoS 2 would tie a message to one client while that is away
		options.QoS = min(options.QoS, 1)
	}
	sub, old := &subscription{filter: filter, Options: options}, s.subscriptions.byText[filter.Text]
	if err := c.admitSubscription(sub, old == nil); err != nil {
		return 0, err
	}
	if old == nil && filter.shared {
		c.host.joinGroup(filter)
	}
	if err := c.install(sub, old); err != nil {
		return 0, errors.Join(err, c.restore(sub, old))
	}
	if !filter.shared && (retained == SendAlways || retained == SendIfNew && old == nil) {
		c.unsent = append(c.unsent, sub)
	}
	return options.QoS, nil
}

func (c *Client) admitSubscription(sub *subscription, isNew bool) error {
	s := c.session
	b := s.bindingOf(sub)
	if err := cmp.Or(c.scope.AllowBinding(b), c.checkConsumable(b.Destination)); err != nil || !isNew {
		return err
	}
	if len(s.subscriptions.byText) >= MaxSubscriptions {
		return fault.New(fault.NotAllowed, "the session has %d subscriptions, which is the limit", MaxSubscriptions)
	}
	return s.admit(sub.cost())
}

func (c *Client) install(sub, old *subscription) error {
	if err := c.declareQueueOf(sub); err != nil {
		return err
	}
	if old == nil || old.Options != sub.Options {
		if err := c.session.putSubscription(sub); err != nil {
			return err
		}
		if err := c.awaitRows(); err != nil {
			return err
		}
	}
	var err error
	if sub.filter.shared {
		err = c.consumeGroup(sub.filter)
	} else {
		err = c.consumeOwn(min(sub.QoS, 1))
	}
	if err != nil {
		return err
	}
	return c.bind(sub)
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

func (c *Client) awaitRows() error {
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

// Unsubscribe ends a subscription, and reports whether there was one. Messages that wait in the session are still delivered.
func (c *Client) Unsubscribe(filter Filter) (existed bool, err error) {
	s := c.session
	sub := s.subscriptions.byText[filter.Text]
	if sub == nil {
		return false, nil
	}
	if !filter.shared { // before its row goes, for the same reason as in Subscribe
		s.change(func() { s.subscriptions.remove(filter.Text) })
		err = c.unbindUnlessNeeded(filter, min(sub.QoS, 1))
		s.change(func() { s.subscriptions.put(sub) })
	}
	if err == nil {
		err = c.forget(filter)
	}
	if err == nil {
		err = c.awaitRows()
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
