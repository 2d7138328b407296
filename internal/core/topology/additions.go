package topology

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// additions are new exchanges, queues and bindings that share one commit. Each is checked against what is
// there and those before it, and has its rows in the change. Their maker holds VHost.changes until they are installed.
type additions struct {
	vhost  *VHost
	change *catalog.Change

	newExchanges map[string]*Exchange
	newQueues    map[string]*Queue
	newBindings  map[bindingKey]bool
	steps        []addition
}

// An addition has one of its three objects.
type addition struct {
	exchange *Exchange
	queue    *Queue
	binding  *binding
	by       *Actor // nil for an import
}

func (a *additions) exchange(name string) *Exchange {
	return cmp.Or(a.vhost.exchanges[name], a.newExchanges[name])
}

func (a *additions) queue(name string) *Queue { return cmp.Or(a.vhost.queues[name], a.newQueues[name]) }

// add records an object that has been drafted.
func (a *additions) add(step addition) {
	a.steps = append(a.steps, step)
	step.record(a.change)
	switch x, q := step.exchange, step.queue; {
	case x != nil:
		a.newExchanges = with(a.newExchanges, x.name, x)
	case q != nil:
		a.newQueues = with(a.newQueues, q.name, q)
	default:
		a.newBindings = with(a.newBindings, step.binding.identity(), true)
	}
}

func (step addition) record(change *catalog.Change) {
	switch {
	case step.queue != nil:
		step.queue.record(change)
	case step.binding != nil:
		step.binding.record(change)
	case step.by == nil || step.exchange.declared.Stored():
		step.exchange.record(change)
	}
}

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// install puts the object in service. fx is for an import.
func (step addition) install(fx *queue.Effects) {
	why := events.ByImport
	if step.by != nil {
		why, fx = events.ByDeclare, &step.by.Effects
	}
	switch {
	case step.exchange != nil:
		step.exchange.installNew(why, fx)
	case step.queue != nil:
		if q := step.queue; q.owner.Load() != nil {
			q.setOwner(step.by)
		}
		step.queue.installNew(why, fx)
	default:
		step.binding.install(fx)
	}
}

// commitAlone carries out a client's one addition.
func (v *VHost) commitAlone(step addition) error {
	var change catalog.Change
	step.record(&change)
	if err := v.env.Storage.Commit(&change); err != nil {
		return err
	}
	step.install(nil)
	return nil
}

// draftExchangeFor checks a client's new exchange.
func (a *additions) draftExchangeFor(by *Actor, s spec.Exchange) (*Exchange, error) {
	v := a.vhost
	if s.Name == spec.EventExchange.Name && !by.Rights.MaySwitchEvents() {
		return nil, fault.New(fault.AccessRefused, "%s is turned off; an administrator can declare it over the management API", v.Label(spec.KindExchange, s.Name))
	}
	x, err := v.draftExchange(s)
	if alternate := s.Alternate(); err == nil && alternate != "" {
		err = by.Rights.AllowFlow(x.Label(), v.Label(spec.KindExchange, alternate))
	}
	return x, err
}

// draftQueueFor checks a client's new queue.
func (a *additions) draftQueueFor(by *Actor, s spec.Queue, serverNamed bool) (*Queue, error) {
	v := a.vhost
	q, err := v.draftQueue(s, serverNamed, by.Defaults, v.policies)
	if err != nil {
		return nil, err
	}
	if serverNamed && q.declared.Type != spec.Classic {
		return nil, fault.New(fault.PreconditionFailed, "Cannot declare a server-named queue for type rabbit_%s_queue", q.declared.Type)
	}
	if err := v.checkQueueQuota(v.Quotas(), q.name, len(v.queues)+len(a.newQueues)); err != nil {
		return nil, err
	}
	if exchange, ok := s.DeadLetterExchange(); ok {
		if err := by.Rights.AllowFlow(q.Label(), v.Label(spec.KindExchange, exchange)); err != nil {
			return nil, err
		}
	}
	if s.Exclusive {
		q.owner.Store(by) // for the bindings that follow; the owner learns of it at the install
	}
	return q, nil
}

// draftBindingFor checks a client's binding. It returns nil and no error if that is there.
func (a *additions) draftBindingFor(by *Actor, s *spec.Binding) (*binding, error) {
	source, to, err := a.ends(by, s)
	if err == nil && source != nil && to != nil {
		err = by.Rights.AllowBindingKey(source, s.Key)
	}
	if err != nil {
		return nil, err
	}
	b, err := a.vhost.draftBinding(source, to, s)
	if b == nil || a.newBindings[b.identity()] {
		return nil, err
	}
	return b, nil
}

// ends returns a binding's ends, either of which may be nil.
func (a *additions) ends(by *Actor, s *spec.Binding) (source *Exchange, to *endpoint, err error) {
	source = a.exchange(s.Source)
	if x := a.exchange(s.Destination); s.ToExchange && x != nil {
		return source, &x.endpoint, nil
	}
	if q := a.queue(s.Destination); !s.ToExchange && q != nil {
		return source, &q.endpoint, q.CheckOwner(by)
	}
	return source, nil, nil
}
