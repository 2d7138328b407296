package topology

import (
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A binding is stored when both its ends are.
type binding struct {
	id        int64 // in the catalog, or 0
	source    *Exchange
	to        *endpoint
	key       string
	arguments string // a sorted field table
}

// A bindingKey tells apart the bindings of one source.
type bindingKey struct {
	to             *endpoint
	key, arguments string
}

func (b *binding) identity() bindingKey { return bindingKey{b.to, b.key, b.arguments} }

func (b *binding) spec() spec.Binding {
	return spec.Binding{Source: b.source.name, Destination: b.to.name, ToExchange: b.to.queue == nil, Key: b.key, Arguments: field.Table(b.arguments)}
}

// draftBinding returns nil and no error if the binding is there. Either end may be nil.
func (v *VHost) draftBinding(source *Exchange, to *endpoint, s *spec.Binding) (*binding, error) {
	switch {
	case source == nil:
		return nil, v.NotFound(spec.KindExchange, s.Source)
	case to == nil:
		return nil, v.NotFound(s.DestinationKind(), s.Destination)
	}
	arguments := s.Arguments.Sorted()
	if err := source.table.Check(s.Key, arguments); err != nil {
		return nil, err
	}
	b := &binding{source: source, to: to, key: s.Key, arguments: string(arguments)}
	if source.outgoing[b.identity()] != nil {
		return nil, nil
	}
	if err := v.env.admit("binding", arguments); err != nil {
		return nil, err
	}
	return b, nil
}

// record gives a binding that is to be stored its id, and adds it to a change.
func (b *binding) record(change *catalog.Change) {
	if b.marksSource() {
		row := b.source.row()
		row.WasBound = true
		change.PutExchange(row)
	}
	if b.source.id == 0 || b.to.id == 0 {
		return
	}
	b.id = b.source.vhost.env.Storage.IDs().NewID()
	row := catalog.Binding{ID: b.id, Source: b.source.id, Key: b.key, Arguments: []byte(b.arguments)}
	if b.to.queue != nil {
		row.ToQueue = b.to.id
	} else {
		row.ToExchange = b.to.id
	}
	change.PutBinding(row)
}

// install puts a new binding in service, which ends the graces that were waiting for one.
func (b *binding) install(fx *queue.Effects) {
	b.source.vhost.showToRouting(b.attach)
	b.announce("binding.created", fx)
	b.source.wasBound = b.source.wasBound || b.marksSource()
	b.source.cancelGrace()
	if q := b.to.queue; q != nil && q.autoDelete() == spec.Drained {
		q.cancelGrace()
	}
}

func (b *binding) attach() {
	if b.to.incoming == nil {
		b.to.incoming = map[*binding]struct{}{}
	}
	b.to.incoming[b] = struct{}{}
	b.source.outgoing[b.identity()] = b
	b.source.table.Add(b.key, field.Table(b.arguments), b.to)
	b.source.noteBound(true)
	b.source.tellFederation()
}

func (b *binding) detachFromSource() {
	delete(b.source.outgoing, b.identity())
	b.source.table.Remove(b.key, field.Table(b.arguments), b.to)
	b.source.noteBound(len(b.source.outgoing) > 0)
	b.source.tellFederation()
}

// ends returns a binding's ends, either of which may be nil. The caller holds VHost.changes.
func (v *VHost) ends(by *Actor, s *spec.Binding) (source *Exchange, to *endpoint, err error) {
	source = v.exchanges[s.Source]
	if x := v.exchanges[s.Destination]; s.ToExchange && x != nil {
		return source, &x.endpoint, nil
	}
	if q := v.queues[s.Destination]; !s.ToExchange && q != nil {
		return source, &q.endpoint, q.CheckOwner(by)
	}
	return source, nil, nil
}

// Bind adds a binding, unless it is there. s has passed [spec.Binding.Check].
func (v *VHost) Bind(by *Actor, s spec.Binding) error {
	return v.change(func() error {
		source, to, err := v.ends(by, &s)
		if err == nil && source != nil && to != nil {
			err = by.Rights.AllowBindingKey(source, s.Key)
		}
		if err != nil {
			return err
		}
		b, err := v.draftBinding(source, to, &s)
		if b == nil {
			return err
		}
		var change catalog.Change
		b.record(&change)
		if err := v.env.Storage.Commit(&change); err != nil {
			return err
		}
		b.install(&by.Effects)
		return nil
	})
}

// Unbind removes a binding, if it is there. s has passed [spec.Binding.Check].
func (v *VHost) Unbind(by *Actor, s spec.Binding) error {
	return v.change(func() error {
		source, to, err := v.ends(by, &s)
		if err != nil || source == nil || to == nil {
			return err
		}
		r := v.newRemoval()
		if s.EveryKey {
			err = r.takeBindingsBetween(source, to, by.Rights)
		} else {
			err = by.Rights.AllowBindingKey(source, s.Key)
			if b := source.outgoing[bindingKey{to, s.Key, string(s.Arguments.Sorted())}]; b != nil {
				r.takeBinding(b)
			}
		}
		if err != nil {
			return err
		}
		return r.commit(&by.Effects)
	})
}

func (r *removal) takeBindingsBetween(source *Exchange, to *endpoint, rights Rights) error {
	for b := range to.incoming {
		if b.source != source {
			continue
		}
		if err := rights.AllowBindingKey(source, b.key); err != nil {
			return err
		}
		r.takeBinding(b)
	}
	return nil
}
