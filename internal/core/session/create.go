package session

import (
	"cmp"
	"iter"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Create is for declarations that a client has sent without waiting for their answers. It makes the objects of the
// first of them with one commit, and returns how many that were. Each new queue is empty, and has no consumers.
// The caller serves the next one as ever. declarations may be read more than once, and on another goroutine.
func (s Scope) Create(declarations iter.Seq[topology.Declaration]) (created int) {
	created, _ = s.create(declarations) // after a failure, each is tried by itself
	return created
}

func (s Scope) create(declarations iter.Seq[topology.Declaration]) (created int, err error) {
	by := s.begin()
	defer s.end()
	for first := range declarations {
		if !s.vhost.NeedsCommit(first) {
			return 0, nil
		}
		break
	}
	return s.vhost.Create(by, func(yield func(topology.Declaration) bool) {
		for d := range declarations {
			if !s.mayCreate(d) || !yield(d) {
				return
			}
		}
	})
}

func (s Scope) mayCreate(d topology.Declaration) bool {
	switch {
	case d.Queue != nil:
		return d.Queue.Name != "" && s.allow(auth.Configure, spec.KindQueue, d.Queue.Name) == nil
	case d.Exchange != nil:
		return cmp.Or(d.Exchange.Check(), s.allow(auth.Configure, spec.KindExchange, d.Exchange.Name)) == nil
	}
	return s.checkBinding(d.Binding) == nil
}

// createWithOthers lets one declaration share a commit with those of other clients, and reports whether that has served it.
func (s Scope) createWithOthers(d topology.Declaration) (served bool, err error) {
	if !s.vhost.NeedsCommit(d) {
		return false, nil
	}
	own := topology.Declaration{Exchange: cloned(d.Exchange), Queue: cloned(d.Queue), Binding: cloned(d.Binding)}
	created, err := s.create(func(yield func(topology.Declaration) bool) { yield(own) })
	return created == 1 || err != nil, err
}

// cloned lets the original stay on its caller's stack.
func cloned[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
