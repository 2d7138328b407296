package pubsub

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is how queues that have come with definitions, such as RabbitMQ's, become a session.

// argOptions is the argument of a binding in which RabbitMQ keeps the options of MQTT 5.
const argOptions = "x-mqtt-subscription-opts"

const maxSubscriptionID = 1<<28 - 1

// subscriptionOf returns the one that a binding to the queue for a QoS stands for, or nil.
func subscriptionOf(b spec.Binding, qos uint8) *subscription {
	filter, err := filterOfBinding(b.Key)
	if err != nil || filter.shared || b.Source != Exchange {
		return nil
	}
	sub := &subscription{filter: filter, Options: Options{QoS: qos}}
	argument, _ := b.Arguments.Get(argOptions)
	options, _ := argument.AsTable()
	for name, value := range options.All() {
		switch string(name) {
		case "no-local":
			sub.NoLocal, _ = value.AsBool()
		case "retain-as-published":
			sub.RetainAsPublished, _ = value.AsBool()
		case "id":
			if id, _ := value.AsInt(); id > 0 && id <= maxSubscriptionID {
				sub.ID = uint32(id)
			}
		}
	}
	return sub
}

// subscriptionsInBindings returns those that the bindings of its queues stand for.
func (s *state) subscriptionsInBindings() (found []*subscription) {
	for qos := range uint8(2) {
		q := s.host.vhost.FindQueue(s.queueName(qos))
		if q == nil {
			continue
		}
		for _, b := range q.Incoming().Sorted() {
			if sub := subscriptionOf(b, qos); sub != nil {
				found = append(found, sub)
			}
		}
	}
	return found
}

// begin gives the session its client's record and what was found in bindings. A crash leaves all of that or none, since nothing is adopted twice.
func (s *state) begin(r record, found []*subscription) (err error) {
	if len(found) == 0 {
		return s.setRecord(r)
	}
	if _, err := s.host.vhost.EnsureTables(); err != nil {
		return err
	}
	s.host.env.Storage.Together(func() {
		err = s.setRecord(r)
		for i := 0; err == nil && i < len(found); i++ {
			err = s.putSubscription(found[i])
		}
	})
	return err
}

// replaceForeignBindings takes the arguments from the bindings of adopted subscriptions,
// once their options are stored. An unsubscribe would not find a binding that has any.
func (c *Client) replaceForeignBindings() (err error) {
	s := c.session
	for qos := range uint8(2) {
		q := c.host.vhost.FindQueue(s.queueName(qos))
		if q == nil || new(q.Declaration()).ForMQTT() {
			continue
		}
		for _, b := range q.Incoming().Sorted() {
			sub := subscriptionOf(b, qos)
			if len(b.Arguments) > 0 && sub != nil && s.subscriptions.needsBinding(sub.filter, qos) {
				err = cmp.Or(err, unlessRefused(c.rebind(b, s.bindingOf(sub))))
			}
		}
	}
	return err
}

func (c *Client) rebind(old, plain spec.Binding) error {
	if err := c.scope.Bind(plain); err != nil {
		return err
	}
	return c.scope.Unbind(old)
}
