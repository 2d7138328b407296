package session

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Scope is a connection in one virtual host, for requests about its topology.
// Each applies the connection's batch first, checks the user's right, and finishes
// all that follows from it before it returns (A1).
type Scope struct {
	conn  *Connection
	vhost *topology.VHost
}

// In returns the connection's scope in a virtual host from [Connection.VHost].
func (c *Connection) In(v *topology.VHost) Scope { return Scope{c, v} }

// begin starts a request. The caller defers end.
func (s Scope) begin() *topology.Actor {
	s.conn.Apply()
	return &s.conn.actor
}

func (s Scope) end() { s.conn.actor.Effects.Run() }

func (s Scope) allow(right auth.Right, kind spec.Kind, name string) error {
	return s.conn.rights.allow(right, s.vhost.Label(kind, name))
}

// DeclareExchange makes an exchange, or checks that the one there is equivalent.
func (s Scope) DeclareExchange(x spec.Exchange) error {
	if served, err := s.createWithOthers(topology.Declaration{Exchange: &x}); served {
		return err
	}
	by := s.begin()
	defer s.end()
	if err := cmp.Or(x.Check(), s.allow(auth.Configure, spec.KindExchange, x.Name)); err != nil {
		return err
	}
	return s.vhost.DeclareExchange(by, x)
}

// InspectExchange is a passive declare.
func (s Scope) InspectExchange(name string) error {
	s.begin()
	if name == "" {
		return spec.ErrDefaultExchange
	}
	if err := s.conn.rights.allowAny(s.vhost.Label(spec.KindExchange, name)); err != nil {
		return err
	}
	if s.vhost.FindExchange(name) == nil {
		return s.vhost.NotFound(spec.KindExchange, name)
	}
	return nil
}

// DeleteExchange deletes an exchange, if it exists.
func (s Scope) DeleteExchange(name string, ifUnused bool) error {
	by := s.begin()
	defer s.end()
	switch {
	case name == "":
		return spec.ErrDefaultExchange
	case name == spec.EventExchange.Name && by.Rights.MaySwitchEvents():
	case spec.IsReserved(name):
		return fault.New(fault.AccessRefused, "deletion of system %s not allowed", s.vhost.Label(spec.KindExchange, name))
	}
	if err := s.allow(auth.Configure, spec.KindExchange, name); err != nil {
		return err
	}
	return s.vhost.DeleteExchange(by, name, ifUnused)
}

// DeclareQueue makes a queue, or checks that the one there is equivalent.
func (s Scope) DeclareQueue(declared spec.Queue) (topology.QueueInfo, error) {
	if topology.IsReplyAddress(declared.Name) {
		return s.InspectQueue(declared.Name)
	}
	if served, err := s.createWithOthers(topology.Declaration{Queue: &declared}); served {
		return topology.QueueInfo{Name: declared.Name}, err
	}
	by := s.begin()
	defer s.end()
	serverNamed := declared.Name == ""
	if serverNamed {
		declared.Name = spec.NewServerName()
	}
	if err := s.allow(auth.Configure, spec.KindQueue, declared.Name); err != nil {
		return topology.QueueInfo{}, err
	}
	q, info, revoked, err := s.vhost.DeclareQueue(by, declared, serverNamed)
	if len(revoked) > 0 {
		s.conn.requeue(q, revoked, nil)
		info = q.Touch(by)
	}
	return info, err
}

// InspectQueue is a passive declare.
func (s Scope) InspectQueue(name string) (topology.QueueInfo, error) {
	by := s.begin()
	defer s.end()
	if topology.IsReplyAddress(name) {
		return s.vhost.InspectReplyAddress(name)
	}
	if err := s.conn.rights.allowAny(s.vhost.Label(spec.KindQueue, name)); err != nil {
		return topology.QueueInfo{}, err
	}
	q := s.vhost.FindQueue(name)
	if q == nil {
		return topology.QueueInfo{}, s.vhost.NotFound(spec.KindQueue, name)
	}
	if err := q.CheckOwner(by); err != nil {
		return topology.QueueInfo{}, err
	}
	return q.Touch(by), nil
}

// DeleteQueue deletes a queue, if it exists, and returns how many waiting messages went with it.
func (s Scope) DeleteQueue(name string, ifUnused, ifEmpty bool) (int, error) {
	by := s.begin()
	defer s.end()
	if err := s.allow(auth.Configure, spec.KindQueue, name); err != nil {
		return 0, err
	}
	return s.vhost.DeleteQueue(by, name, ifUnused, ifEmpty)
}

// Bind adds a binding, unless it is there.
func (s Scope) Bind(b spec.Binding) error {
	if served, err := s.createWithOthers(topology.Declaration{Binding: &b}); served {
		return err
	}
	return s.changeBinding(b, s.vhost.Bind)
}

// Unbind removes a binding, if it is there.
func (s Scope) Unbind(b spec.Binding) error { return s.changeBinding(b, s.vhost.Unbind) }

func (s Scope) changeBinding(b spec.Binding, change func(*topology.Actor, spec.Binding) error) error {
	by := s.begin()
	defer s.end()
	if err := s.checkBinding(&b); err != nil {
		return err
	}
	return change(by, b)
}

func (s Scope) checkBinding(b *spec.Binding) error {
	from, to := s.vhost.Label(spec.KindExchange, b.Source), s.vhost.Label(b.DestinationKind(), b.Destination)
	return cmp.Or(b.Check(), s.conn.rights.AllowFlow(from, to))
}

// CheckOwner refuses a request that names another connection's exclusive queue.
func (s Scope) CheckOwner(name string) error {
	if q := s.vhost.FindQueue(name); q != nil {
		return q.CheckOwner(&s.conn.actor)
	}
	return nil
}

// readableQueue returns a queue that the user may look into.
func (s Scope) readableQueue(name string) (*topology.Queue, error) {
	if err := s.allow(auth.Read, spec.KindQueue, name); err != nil {
		return nil, err
	}
	if q := s.vhost.FindQueue(name); q != nil {
		return q, nil
	}
	return nil, s.vhost.NotFound(spec.KindQueue, name)
}

// usableQueue returns a queue that the connection may take messages from.
func (s Scope) usableQueue(name string) (*topology.Queue, error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return nil, err
	}
	return q, q.CheckOwner(&s.conn.actor)
}

// Purge drops a queue's ready and delayed messages, durably, and returns how many there were.
func (s Scope) Purge(name string) (int, error) {
	by := s.begin()
	q, err := s.usableQueue(name)
	if err != nil {
		return 0, err
	}
	purged, err := q.Purge(by)
	if err == nil {
		s.audit(events.Purged, spec.KindQueue, name, purged, "")
	}
	s.end()
	if err == nil && q.Stored() { // even if it found nothing, which may be thanks to a purge that is not synced yet
		err = s.conn.awaitDisk(s.conn.env.Storage.Appended())
	}
	return purged, err
}

// SetAsideDamaged is [topology.VHost.SetAsideDamaged]. Like a purge it needs the right to
// read, but it may act on an exclusive queue, whose owner can do nothing about the damage.
func (s Scope) SetAsideDamaged(kind spec.Kind, name string) (topology.SetAside, error) {
	by := s.begin()
	defer s.end()
	if err := s.allow(auth.Read, kind, name); err != nil {
		return topology.SetAside{}, err
	}
	result, err := s.vhost.SetAsideDamaged(by, kind, name)
	s.audit(events.SetAside, kind, name, result.Messages, "")
	return result, err
}

// Peek is [topology.Queue.Peek].
func (s Scope) Peek(name, cursor string, count int) (topology.Page, error) {
	by := s.begin()
	defer s.end()
	q, err := s.readableQueue(name)
	if err != nil {
		return topology.Page{}, err
	}
	return q.Peek(by, cursor, count)
}

// Move carries out one step of a move, and returns once it is on disk. It needs the
// rights of a pull, and of a publish through the default exchange.
func (s Scope) Move(step topology.MoveSpec) (moved topology.Moved, err error) {
	by := s.begin()
	defer s.end()
	q, err := s.readableQueue(step.From)
	if err = cmp.Or(err, s.allow(auth.Write, spec.KindExchange, ""), s.conn.CheckUnblocked()); err != nil {
		return moved, err
	}
	if moved, err = q.Move(by, step); err != nil {
		return moved, err
	}
	s.auditMove(step, moved.Moved)
	s.conn.catchUp() // transient messages wait for no sync, and would fill memory
	return moved, s.conn.awaitDisk(s.conn.env.Storage.Appended())
}

// Trace routes a message as a publish would, and publishes nothing.
func (s Scope) Trace(traced topology.TraceSpec) (topology.Trace, error) {
	var p message.Properties
	p.SetHeaders(traced.Headers)
	m, err := (&Channel{conn: s.conn}).NewMessage(&Draft{Exchange: []byte(traced.Exchange), RoutingKey: []byte(traced.Key), Properties: p.Append(nil)})
	if err != nil {
		return topology.Trace{}, err
	}
	t, err := s.vhost.Trace(m)
	if refusal := s.conn.route(new(topology.Router), s.vhost, m); refusal != nil {
		t.Refusal = fault.Of(refusal).Reason
	}
	return t, err
}
