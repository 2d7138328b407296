package session

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is what a link asks about the queue or the exchange at its end.

// CheckTarget says whether the user may publish to an exchange, with some key, and whether that exists.
func (s Scope) CheckTarget(exchange string) error {
	x := s.vhost.FindExchange(exchange)
	if x == nil {
		return cmp.Or(s.allow(auth.Write, spec.KindExchange, exchange), s.vhost.NotFound(spec.KindExchange, exchange))
	}
	return s.conn.rights.allowPublish(s.vhost, x, nil, nil)
}

// CheckQueueExists needs no right, as a publisher can tell anyway. The queue may be a reply address.
func (s Scope) CheckQueueExists(name string) error {
	if topology.IsReplyAddress(name) {
		_, err := s.vhost.InspectReplyAddress(name)
		return err
	}
	if s.vhost.FindQueue(name) == nil {
		return s.vhost.NotFound(spec.KindQueue, name)
	}
	return nil
}

// CheckClaim says whether the user may publish a message that has this user id.
func (c *Connection) CheckClaim(id []byte) error {
	if c.registry.users.MayClaim(c.user, id) {
		return nil
	}
	return fault.New(fault.AccessRefused, "user_id property set to %s but authenticated user was %s",
		fault.Quote(id[:min(len(id), spec.MaxNameSize)]), fault.Quote(c.user.Name))
}

// DeclareTemporaryQueue makes an exclusive queue whose name begins with a prefix. [Scope.DeleteTemporaryQueue] follows.
func (s Scope) DeclareTemporaryQueue(prefix string) (*topology.Queue, error) {
	by := s.begin()
	defer s.end()
	name := spec.RandomName(prefix)
	if err := s.allow(auth.Configure, spec.KindQueue, name); err != nil {
		return nil, err
	}
	q, _, _, err := s.vhost.DeclareQueue(by, spec.Queue{Name: name, Exclusive: true}, true)
	return q, err
}

// DeleteTemporaryQueue needs no right, since the user may have lost that.
func (s Scope) DeleteTemporaryQueue(q *topology.Queue) error {
	by := s.begin()
	defer s.end()
	_, err := s.vhost.DeleteQueue(by, q.Name(), false, false)
	return err
}

// BindingsLike returns the bindings that differ from b at most in their arguments. It needs some right to their source.
func (s Scope) BindingsLike(b spec.Binding) (found []spec.Binding, err error) {
	s.begin()
	if err := cmp.Or(b.Check(), s.conn.rights.allowAny(s.vhost.Label(spec.KindExchange, b.Source))); err != nil {
		return nil, err
	}
	var incoming topology.Bindings
	if x := s.vhost.FindExchange(b.Destination); b.ToExchange && x != nil {
		incoming = x.Incoming()
	} else if q := s.vhost.FindQueue(b.Destination); !b.ToExchange && q != nil {
		incoming = q.Incoming()
	} else {
		return nil, nil
	}
	incoming(func(other spec.Binding) bool {
		if other.Source == b.Source && other.Key == b.Key {
			found = append(found, other)
		}
		return true
	})
	return spec.SortBindings(found), nil
}

// Node returns the name of the node that serves the connection.
func (c *Connection) Node() string { return c.env.Node }
