package session

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

const headerDelivery = "x-delivery"

// A Draft is a publish whose body is still to come. Its slices are not kept.
type Draft struct {
	Exchange, RoutingKey []byte
	Properties           []byte // as in an AMQP content header
	BodySize             uint64
	Kind                 message.Kind // if Any, the header x-delivery decides
	Origin               message.Origin
}

// NewMessage checks a draft, and returns a message for the body to be appended to.
func (ch *Channel) NewMessage(d *Draft) (message.Message, error) {
	limits := &ch.conn.env.Limits
	switch {
	case d.BodySize > uint64(limits.MessageSize):
		return nil, fault.New(fault.PreconditionFailed, "message size %d is larger than configured max size %d", d.BodySize, limits.MessageSize)
	case len(d.Exchange) > spec.MaxNameSize || len(d.RoutingKey) > spec.MaxNameSize:
		return nil, fault.New(fault.PreconditionFailed, "an exchange's name and a routing key are each at most %d bytes", spec.MaxNameSize)
	case len(d.Properties) > limits.PropertiesSize():
		return nil, fault.New(fault.PreconditionFailed, "the message's properties take %d bytes, and the limit is %d", len(d.Properties), limits.PropertiesSize())
	}
	if err := limits.CheckOrigin(len(d.Origin)); err != nil {
		return nil, err
	}
	var p message.Properties
	if err := p.Parse(d.Properties, limits.TableDepth); err != nil {
		return nil, err
	}
	var e message.Envelope // a literal would be built elsewhere and copied, which shows in a profile
	e.Exchange, e.RoutingKey, e.Properties, e.Origin = d.Exchange, d.RoutingKey, d.Properties, d.Origin
	e.Persistent, e.Priority, e.Kind = p.DeliveryMode == message.PersistentMode, p.Priority, d.Kind
	if p.Flags&(message.HasHeaders|message.HasUserID|message.HasExpiration|message.HasReplyTo) != 0 {
		if err := ch.interpret(&p, &e); err != nil {
			return nil, err
		}
	}
	return message.New(&e, int(d.BodySize)), nil
}

// interpret acts on the properties that mean something to the broker.
func (ch *Channel) interpret(p *message.Properties, e *message.Envelope) error {
	if user := ch.conn.user; p.Flags&message.HasUserID != 0 && !ch.conn.registry.users.MayClaim(user, p.UserID) {
		return fault.New(fault.PreconditionFailed, "user_id property set to %s but authenticated user was %s", fault.Quote(p.UserID), fault.Quote(user.Name))
	}
	if p.Flags&message.HasExpiration != 0 {
		var err error
		e.HasTTL = true
		e.TTL, err = strconv.ParseInt(string(p.Expiration), 10, 64)
		if err != nil || e.TTL < 0 || e.TTL > spec.MaxMillis {
			return fault.New(fault.PreconditionFailed, "invalid expiration %s: it must be a whole number of milliseconds, from 0 to %d", fault.Quote(p.Expiration), int64(spec.MaxMillis))
		}
	}
	if err := interpretHeaders(p.Headers, e); err != nil {
		return err
	}
	replying := string(p.ReplyTo) == topology.ReplyTo
	if replying {
		if ch.replyConsumer == nil {
			return fault.New(fault.PreconditionFailed, "fast reply consumer does not exist")
		}
		p.ReplyTo = []byte(ch.replyConsumer.queue.Name())
	}
	if e.BCC.Type != 0 {
		p.Headers = p.Headers.Without(message.HeaderBCC)
	}
	if replying || e.BCC.Type != 0 {
		e.Properties = p.Append(nil)
	}
	return nil
}

var kindNames = map[string]message.Kind{"any": message.Any, "push": message.Push, "pull": message.Pull}

func interpretHeaders(headers field.Table, e *message.Envelope) error {
	for name, value := range headers.All() {
		switch string(name) {
		case message.HeaderCC, message.HeaderBCC:
			if _, ok := value.AsArray(); !ok {
				return fault.New(fault.PreconditionFailed, "invalid message: header %s must be an array, not %s", name, value.TypeName())
			}
			if string(name) == message.HeaderBCC {
				e.BCC = value
			}
		case headerDelivery:
			kind, ok := kindNames[string(value.Data)]
			if !ok || value.Type != 'S' && value.Type != 'x' {
				return fault.New(fault.PreconditionFailed, "invalid message: header %s is %s, and must be any, push or pull", headerDelivery, fault.Quote(value.String()))
			}
			if e.Kind == message.Any {
				e.Kind = kind
			}
		}
	}
	return nil
}
