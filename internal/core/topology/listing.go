package topology

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is the one way to list a virtual host. It takes VHost.changes only to
// copy a list of pointers, and never the lock that routing needs. So it holds up
// no publisher however many objects there are. Lists come in no order, since a
// reader who shows a part of many need not sort them all.

// Queues returns the queues.
func (v *VHost) Queues() []*Queue {
	v.changes.Lock()
	defer v.changes.Unlock()
	return values(v.queues)
}

// Exchanges returns the exchanges, the default one too.
func (v *VHost) Exchanges() []*Exchange {
	v.changes.Lock()
	defer v.changes.Unlock()
	return values(v.exchanges)
}

func values[T any](m map[string]T) []T { return slices.AppendSeq(make([]T, 0, len(m)), maps.Values(m)) }

// ByName sorts queues or exchanges, and returns them.
func ByName[T interface{ Name() string }](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.Name(), b.Name()) })
	return objects
}

// Policies returns the policies and operator policies, highest priority first.
func (v *VHost) Policies() []spec.Policy {
	v.changes.Lock()
	defer v.changes.Unlock()
	list := make([]spec.Policy, len(v.policies))
	for i, p := range v.policies {
		list[i] = p.Policy
	}
	return list
}

// Bindings are some of a virtual host's bindings, which the default exchange's implicit
// routes are not. Calling it shows them to visit, in no order, until that returns false,
// and returns how many there are in all. visit must not call this package.
type Bindings func(visit func(spec.Binding) bool) (total int)

// Count returns how many there are, without looking at each.
func (b Bindings) Count() int { return b(func(spec.Binding) bool { return false }) }

// Sorted returns them all.
func (b Bindings) Sorted() (all []spec.Binding) {
	b(func(s spec.Binding) bool {
		all = append(all, s)
		return true
	})
	return spec.SortBindings(all)
}

func (v *VHost) bindings(all iter.Seq[*binding], count func() int) Bindings {
	return func(visit func(spec.Binding) bool) int {
		v.changes.Lock()
		defer v.changes.Unlock()
		for b := range all {
			if !visit(b.spec()) {
				break
			}
		}
		return count()
	}
}

// Outgoing returns the bindings from the exchange.
func (x *Exchange) Outgoing() Bindings {
	return x.vhost.bindings(x.outgoing.all, x.outgoing.count)
}

// Incoming returns the bindings to the queue or the exchange.
func (e *endpoint) Incoming() Bindings {
	all := func(yield func(*binding) bool) { slices.Values(e.incoming)(yield) } // which is read only under the lock
	return e.vhost.bindings(all, func() int { return len(e.incoming) })
}

// Bindings returns all of the virtual host's bindings.
func (v *VHost) Bindings() Bindings {
	return v.bindings(v.allBindings, func() (n int) {
		for _, x := range v.exchanges {
			n += x.outgoing.count()
		}
		return n
	})
}

func (v *VHost) allBindings(yield func(*binding) bool) {
	for _, x := range v.exchanges {
		for b := range x.outgoing.all {
			if !yield(b) {
				return
			}
		}
	}
}

// Contents are what an import needs to make a virtual host's topology again.
type Contents struct {
	Exchanges []spec.Exchange
	Queues    []spec.Queue
	Bindings  []spec.Binding
}

// Export returns the topology at one moment, in order, without the built-in exchanges and
// the queues that go with their connections. A queue's arguments spell out its lifecycle.
func (v *VHost) Export() (c Contents) {
	v.changes.Lock()
	defer v.changes.Unlock()
	lasting := func(q *Queue) bool { return !q.declared.Exclusive || q.Stored() }
	for _, x := range ByName(values(v.exchanges)) {
		if !spec.IsBuiltinExchange(x.name) {
			s := x.declared
			s.InMemory = false
			c.Exchanges = append(c.Exchanges, s)
		}
	}
	for _, q := range ByName(values(v.queues)) {
		if lasting(q) {
			s := q.declared.Queue
			s.Arguments = q.declared.Lifecycle.SpellOut(s.Arguments)
			c.Queues = append(c.Queues, s)
		}
	}
	for b := range v.allBindings {
		if b.to.queue == nil || lasting(b.to.queue) {
			c.Bindings = append(c.Bindings, b.spec())
		}
	}
	spec.SortBindings(c.Bindings)
	return c
}
