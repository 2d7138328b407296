package session

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Messages are those of one queue, or the delayed ones of an exchange, for a user who may read them.
type Messages struct {
	scope Scope
	kind  spec.Kind
	name  string
	// Holder is for its counts, and to present a message.
	Holder *topology.Queue
}

// Messages opens them to an operator's search.
func (s Scope) Messages(kind spec.Kind, name string) (*Messages, error) {
	if err := s.allow(auth.Read, kind, name); err != nil {
		return nil, err
	}
	q, err := s.vhost.Holder(kind, name)
	return &Messages{s, kind, name, q}, err
}

// Read is [topology.Queue.ReadPicked].
func (m *Messages) Read(handles []queue.Handle) (queue.Picked, error) {
	by := m.scope.begin()
	defer m.scope.end()
	return m.Holder.ReadPicked(by, handles)
}

// Delete drops messages, and returns once that is on disk. Like a purge, it needs only the right to read.
func (m *Messages) Delete(handles []queue.Handle) (result topology.Handled, err error) {
	err = m.inSteps(handles, func(by *topology.Actor, handles []queue.Handle) ([]queue.Handle, error) {
		return m.Holder.DeletePicked(by, handles, &result)
	})
	m.scope.audit(events.Taken, m.kind, m.name, result.Done, "deleted")
	return result, err
}

// Move is [Scope.Move] for chosen messages.
func (m *Messages) Move(handles []queue.Handle, target topology.MoveSpec) (result topology.Handled, err error) {
	s := m.scope
	err = m.inSteps(handles, func(by *topology.Actor, handles []queue.Handle) ([]queue.Handle, error) {
		if err := cmp.Or(s.allow(auth.Write, spec.KindExchange, ""), s.conn.CheckUnblocked()); err != nil {
			return nil, err
		}
		return m.Holder.MovePicked(by, handles, target, &result)
	})
	s.audit(events.Moved, m.kind, m.name, result.Done, destinationOf(target))
	return result, err
}

func (m *Messages) inSteps(handles []queue.Handle, step func(*topology.Actor, []queue.Handle) (rest []queue.Handle, err error)) (err error) {
	s := m.scope
	for len(handles) > 0 && err == nil {
		handles, err = step(s.begin(), handles)
		s.end()
		s.conn.catchUp()
	}
	return cmp.Or(err, s.conn.awaitDisk(s.conn.env.Storage.Appended()))
}
