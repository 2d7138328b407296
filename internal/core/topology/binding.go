package topology

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A binding is stored when both its ends are. A broker may have millions, so it is kept to 48 bytes.
type binding struct {
	id      int64 // in the catalog, or 0
	source  *Exchange
	to      *endpoint
	text    string // its key, and then its arguments as a sorted field table
	place   int32  // in to.incoming
	keySize uint8
}

func newBinding(source *Exchange, to *endpoint, key string, sortedArguments field.Table) *binding {
	return &binding{source: source, to: to, text: key + string(sortedArguments), keySize: uint8(len(key))}
}

func (b *binding) key() string { return b.text[:b.keySize] }

func (b *binding) arguments() field.Table { return field.Table(b.text[b.keySize:]) }

// A bindingKey tells bindings apart.
type bindingKey struct {
	source  *Exchange
	to      *endpoint
	text    string
	keySize uint8
}

func (b *binding) identity() bindingKey { return bindingKey{b.source, b.to, b.text, b.keySize} }

func (b *binding) spec() spec.Binding {
	return spec.Binding{Source: b.source.name, Destination: b.to.name, ToExchange: b.to.queue == nil, Key: b.key(), Arguments: b.arguments()}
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
	b := newBinding(source, to, s.Key, arguments)
	if source.outgoing.find(b.identity()) != nil {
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
	row := catalog.Binding{ID: b.id, Source: b.source.id, Key: b.key(), Arguments: b.arguments()}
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
	b.place, b.to.incoming = int32(len(b.to.incoming)), append(b.to.incoming, b)
	b.source.outgoing.add(b)
	b.source.table.Add(b.key(), b.arguments(), b.to)
	b.source.noteBound(true)
	b.source.tellFederation()
}

func (b *binding) detachFromDestination() {
	all, last := b.to.incoming, len(b.to.incoming)-1
	all[b.place], all[last].place = all[last], b.place
	all[last], b.to.incoming = nil, all[:last]
	if last < cap(all)/4 {
		b.to.incoming = slices.Clone(b.to.incoming)
	}
}

func (b *binding) detachFromSource() {
	b.source.outgoing.remove(b)
	b.source.table.Remove(b.key(), b.arguments(), b.to)
	b.source.noteBound(b.source.outgoing.count() > 0)
	b.source.tellFederation()
}

// Bind adds a binding, unless it is there. s has passed [spec.Binding.Check].
func (v *VHost) Bind(by *Actor, s spec.Binding) error {
	return v.change(func() error {
		a := additions{vhost: v}
		b, err := a.draftBindingFor(by, &s)
		if b == nil {
			return err
		}
		return v.commitAlone(addition{binding: b, by: by})
	})
}

// Unbind removes a binding, if it is there. s has passed [spec.Binding.Check].
func (v *VHost) Unbind(by *Actor, s spec.Binding) error {
	return v.change(func() error {
		a := additions{vhost: v}
		source, to, err := a.ends(by, &s)
		if err != nil || source == nil || to == nil {
			return err
		}
		r := v.newRemoval()
		if s.EveryKey {
			err = r.takeBindingsBetween(source, to, by.Rights)
		} else {
			err = by.Rights.AllowBindingKey(source, s.Key)
			if b := source.outgoing.find(newBinding(source, to, s.Key, s.Arguments.Sorted()).identity()); b != nil {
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
	for _, b := range to.incoming {
		if b.source != source {
			continue
		}
		if err := rights.AllowBindingKey(source, b.key()); err != nil {
			return err
		}
		r.takeBinding(b)
	}
	return nil
}
