package topology

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A Draft is an operator's changes to one virtual host, such as a part of an import.
// Each is checked against what is there and the changes before it, and adds its
// rows to a [catalog.Change] that the caller owns. Nothing shows until Install.
//
// The caller calls Finish, commits the change, calls Install if that worked, and
// always calls Release. Until then the draft holds VHost.changes. Only one
// goroutine at a time may hold more than one draft.
type Draft struct {
	additions
	hosts   *Hosts
	isNew   bool
	builtIn []*Exchange // of a new virtual host

	// The virtual host as it will be.
	options  spec.VHostOptions
	quotas   spec.Quotas
	policies spec.Policies
	ttls     map[*Queue]spec.TTLHistory // of queues whose TTL the policies shorten
	// SparedUntil is the last millisecond whose messages a new TTL spares, or 0.
	SparedUntil int64
}

// A Conflict is the error of a queue or an exchange that is there with other settings.
type Conflict struct{ Err error }

func (c Conflict) Error() string { return c.Err.Error() }

func conflict(err error) error {
	if err == nil {
		return nil
	}
	return Conflict{err}
}

// Draft begins changes to a virtual host that exists.
func (h *Hosts) Draft(name string, change *catalog.Change) (*Draft, error) {
	v := h.Find(name)
	if v == nil {
		return nil, noVHost(name)
	}
	return h.newDraft(v, change), nil
}

// DraftNew begins a new virtual host, with the exchanges that each has.
func (h *Hosts) DraftNew(name string, change *catalog.Change) (*Draft, error) {
	if name == "" {
		return nil, fault.New(fault.PreconditionFailed, "a virtual host needs a name")
	}
	if err := spec.CheckName("virtual host", name); err != nil {
		return nil, err
	}
	v := newVHost(h.env, h.env.Storage.IDs().NewID(), name)
	d := h.newDraft(v, change)
	d.isNew = true
	change.PutVHost(catalog.VHost{ID: v.id, Name: name})
	for _, s := range spec.BuiltinExchanges {
		x, _ := v.newExchange(s) // these are sound
		x.record(change)
		d.newExchanges, d.builtIn = with(d.newExchanges, x.name, x), append(d.builtIn, x)
	}
	return d, nil
}

func (h *Hosts) newDraft(v *VHost, change *catalog.Change) *Draft {
	v.changes.Lock()
	return &Draft{additions: additions{vhost: v, change: change}, hosts: h, options: v.Options(), quotas: v.Quotas(), policies: v.policies}
}

// VHostID returns the virtual host's id in the catalog.
func (d *Draft) VHostID() int64 { return d.vhost.id }

// Additions are how many objects a draft adds.
type Additions struct{ Exchanges, Queues, Bindings int }

// CountInto adds the draft's additions to a sum, but for the exchanges that every virtual host has.
func (d *Draft) CountInto(sum *Additions) {
	sum.Exchanges += len(d.newExchanges) - len(d.builtIn)
	sum.Queues += len(d.newQueues)
	sum.Bindings += len(d.newBindings)
}

// Install shows the changes, once they are committed. It cannot fail.
func (d *Draft) Install(fx *queue.Effects) {
	v := d.vhost
	v.options.Store(new(d.options))
	v.quotas.Store(new(d.quotas))
	if d.changesPolicies() {
		d.installPolicies(fx)
	}
	for _, x := range d.builtIn {
		x.install(nil)
		x.announceCreated(fx)
	}
	for _, step := range d.steps {
		step.install(fx)
	}
	if d.isNew {
		d.hosts.add(v)
	}
}

// Release ends the draft, whether or not it was installed.
func (d *Draft) Release() { d.vhost.changes.Unlock() }

// PutExchange adds an exchange, unless an equivalent one is there.
func (d *Draft) PutExchange(s spec.Exchange) error {
	v := d.vhost
	if err := s.Check(); err != nil {
		return err
	}
	if x := d.exchange(s.Name); x != nil {
		return conflict(x.declared.CheckEquivalent(v.name, s))
	}
	x, err := v.draftExchange(s)
	if err != nil {
		return err
	}
	d.add(addition{exchange: x})
	return nil
}

// PutQueue adds a queue, unless an equivalent one is there. An exclusive one is unclaimed.
func (d *Draft) PutQueue(s spec.Queue) error {
	v, existing := d.vhost, d.queue(s.Name)
	s = withDefaultType(s, existing, d.options)
	if existing != nil {
		if s.Exclusive != existing.declared.Exclusive {
			return conflict(existing.Locked(lockedElsewhere))
		}
		return conflict(existing.declared.CheckEquivalent(v.name, s, spec.RabbitMQLifecycle))
	}
	if err := v.checkQueueQuota(d.quotas, s.Name, len(v.queues)+len(d.newQueues)); err != nil {
		return err
	}
	q, err := v.draftQueue(s, spec.IsServerName(s.Name), spec.RabbitMQLifecycle, d.policies)
	switch {
	case err != nil:
		return err
	case s.Name == "":
		return fault.New(fault.PreconditionFailed, "a queue needs a name")
	case s.Exclusive && !q.declared.Stored():
		return fault.New(fault.PreconditionFailed, "an exclusive queue that does not park belongs to a connection")
	}
	d.add(addition{queue: q})
	return nil
}

// PutBinding adds a binding, unless it is there.
func (d *Draft) PutBinding(s spec.Binding) error {
	if err := s.Check(); err != nil {
		return err
	}
	var to *endpoint
	if x := d.exchange(s.Destination); s.ToExchange && x != nil {
		to = &x.endpoint
	} else if q := d.queue(s.Destination); !s.ToExchange && q != nil {
		if q.owner.Load() != nil { // X2
			return q.Locked(lockedElsewhere)
		}
		to = &q.endpoint
	}
	b, err := d.vhost.draftBinding(d.exchange(s.Source), to, &s)
	if b != nil && !d.newBindings[b.identity()] {
		d.add(addition{binding: b})
	}
	return err
}
