package session

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// rights check what a user may do. A pattern can be slow, so none is matched
// under the lock that routing needs. They are the connection's [topology.Rights].
type rights struct {
	user     *auth.User
	operator bool // the request came through the management API
	expiry   expiry
	clientID *auth.ClientID // nil but for MQTT; under the connection's turn
}

// allow is where every permission on a queue or an exchange is checked.
func (r *rights) allow(right auth.Right, object spec.Label) error {
	if object.Kind == spec.KindExchange {
		object.Name = cmp.Or(object.Name, "amq.default")
	}
	if r.user.In(object.VHost).Allows(right, object.Name) {
		return nil
	}
	return fault.New(fault.AccessRefused, "%s access to %s refused for user %s", right, object, fault.Quote(r.user.Name))
}

func (r *rights) allowVHost(name string) error {
	if r.user.In(name) == nil {
		return fault.New(fault.AccessRefused, "access to vhost %s refused for user %s", fault.Quote(name), fault.Quote(r.user.Name))
	}
	return nil
}

// allowAny is the check of a passive declare.
func (r *rights) allowAny(object spec.Label) error {
	if p := r.user.In(object.VHost); p.Allows(auth.Read, object.Name) || p.Allows(auth.Write, object.Name) {
		return nil
	}
	return r.allow(auth.Configure, object)
}

// allowKey checks a topic permission, if the exchange is of the type that has them.
func (r *rights) allowKey(right auth.Right, x *topology.Exchange, key []byte) error {
	if !x.RoutesByTopic() || r.user.AllowsClientTopic(r.clientID, right, x.VHost().Name(), x.Name(), key) {
		return nil
	}
	return fault.New(fault.AccessRefused, "%s access to topic %s in %s refused for user %s", right, fault.Quote(key), x.Label(), fault.Quote(r.user.Name))
}

// allowPublish checks a message that has been routed. x is nil if its exchange does not exist.
func (r *rights) allowPublish(v *topology.VHost, x *topology.Exchange, m message.Message, keys [][]byte) error {
	if x == nil {
		name := string(m.Exchange())
		return cmp.Or(r.allow(auth.Write, v.Label(spec.KindExchange, name)), v.NotFound(spec.KindExchange, name))
	}
	if err := r.allow(auth.Write, x.Label()); err != nil {
		return err
	}
	if x.Internal() {
		return fault.New(fault.AccessRefused, "cannot publish to internal %s", x.Label())
	}
	for _, key := range keys {
		if err := r.allowKey(auth.Write, x, key); err != nil {
			return err
		}
	}
	return nil
}

// allowCopy asks for the right to reach any queue, and for the right to publish
// what the message claims to be: consumers may trust its exchange and key.
func (r *rights) allowCopy(v *topology.VHost, m message.Message) error {
	exchange := string(m.Exchange())
	err := cmp.Or(r.allow(auth.Write, v.Label(spec.KindExchange, "")), r.allow(auth.Write, v.Label(spec.KindExchange, exchange)))
	if x := v.FindExchange(exchange); err == nil && x != nil {
		return r.allowKey(auth.Write, x, m.RoutingKey())
	}
	return err
}

// AllowFlow is the check for making messages flow from one object to another.
func (r *rights) AllowFlow(from, to spec.Label) error {
	return cmp.Or(r.allow(auth.Write, to), r.allow(auth.Read, from))
}

// AllowBindingKey implements [topology.Rights].
func (r *rights) AllowBindingKey(source *topology.Exchange, key string) error {
	return r.allowKey(auth.Read, source, []byte(key))
}

// MayRemoveOwnerless implements [topology.Rights].
func (r *rights) MayRemoveOwnerless() bool { return r.operator && r.user.Is(auth.Administrator) }

// SetClientID gives topic permissions their {client_id}.
func (c *Connection) SetClientID(id string) { c.rights.clientID = &auth.ClientID{ID: id} }

// AllowQueue checks a right to a queue, which need not exist.
func (s Scope) AllowQueue(right auth.Right, name string) error {
	return s.allow(right, spec.KindQueue, name)
}

// AllowBinding checks the rights that a binding to a queue needs, which need not exist.
func (s Scope) AllowBinding(b spec.Binding) error {
	x := s.vhost.FindExchange(b.Source)
	if x == nil {
		return s.vhost.NotFound(spec.KindExchange, b.Source)
	}
	rights := &s.conn.rights
	return cmp.Or(rights.AllowFlow(x.Label(), s.vhost.Label(spec.KindQueue, b.Destination)), rights.AllowBindingKey(x, b.Key))
}

// AllowPublish checks the rights that it takes to publish a message, by its own key.
func (s Scope) AllowPublish(m message.Message) error {
	return s.conn.rights.allowPublish(s.vhost, s.vhost.FindExchange(string(m.Exchange())), m, [][]byte{m.RoutingKey()})
}
