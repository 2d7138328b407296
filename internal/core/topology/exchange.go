package topology

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// An Exchange routes messages along its bindings.
type Exchange struct {
	endpoint
	declared spec.Exchange
	routing  route.Kind
	current  atomic.Pointer[spec.ExchangeTerms]
	delayed  *Queue // the hidden queue of its delayed messages; nil unless it delays
	intake   intake

	// Written under both of the virtual host's locks.
	table    route.Table[*endpoint] // nil for the default exchange
	outgoing outgoing

	// Under VHost.changes.
	wasBound bool // see unstored.go
}

// newDefaultExchange has no bindings and no policy: it routes by the queue's name.
func (v *VHost) newDefaultExchange() *Exchange {
	x := &Exchange{declared: spec.Exchange{Type: string(route.Direct), Durable: true}, routing: route.Direct}
	x.endpoint = endpoint{vhost: v, exchange: x}
	x.current.Store(new(spec.ExchangeTerms))
	x.intake.begin(history.StoredKey(history.DefaultExchange, v.id, v.name, ""), v)
	return x
}

// newExchange returns an exchange that is not yet recorded or installed.
func (v *VHost) newExchange(s spec.Exchange) (x *Exchange, err error) {
	s.Arguments = slices.Clone(s.Arguments)
	x = &Exchange{declared: s}
	x.endpoint = endpoint{vhost: v, name: s.Name, exchange: x}
	if x.routing, err = s.Routing(); err != nil {
		return nil, err
	}
	if s.Delays() {
		x.delayed = x.newDelayQueue()
	}
	x.table, err = route.New(x.routing, s.Arguments, (*endpoint).identity)
	return x, err
}

// draftExchange is newExchange for one that a client or an operator asks for.
func (v *VHost) draftExchange(s spec.Exchange) (*Exchange, error) {
	if err := cmp.Or(v.env.admit("exchange", s.Arguments), s.CheckNew(v.name)); err != nil {
		return nil, err
	}
	return v.newExchange(s)
}

func (x *Exchange) terms() *spec.ExchangeTerms { return x.current.Load() }

func (x *Exchange) isDefault() bool { return x.table == nil }

// Internal reports whether only other exchanges may send to it.
func (x *Exchange) Internal() bool { return x.declared.Internal }

// RoutesByTopic reports whether topic permissions hold for it.
func (x *Exchange) RoutesByTopic() bool { return x.routing == route.Topic }

// CountIntake counts publishes to the exchange: there, in its virtual host and in the broker.
func (x *Exchange) CountIntake(count func(*meter.Meter)) {
	x.intake.update(count)
	x.vhost.countIntake(count)
}

// CountProduced counts publishes that went straight to a stream. History
// otherwise learns of publishes from the exchanges, and these pass none.
func (v *VHost) CountProduced(messages int, now int64) {
	v.countIntake(func(m *meter.Meter) {
		m.Add(meter.Published, messages, now)
		m.Add(meter.Routed, messages, now)
	})
	v.history.Count(meter.Counts{meter.Published: uint64(messages), meter.Routed: uint64(messages)})
}

func (v *VHost) countIntake(count func(*meter.Meter)) {
	v.intake.Update(count)
	v.env.Intake.Update(count)
}

// ExchangeRow returns an exchange as the catalog holds it.
func ExchangeRow(id, vhost int64, s spec.Exchange) catalog.Exchange {
	return catalog.Exchange{
		ID: id, VHost: vhost, Name: s.Name, Type: s.Type, Durable: s.Durable, AutoDelete: s.AutoDelete, Internal: s.Internal, Arguments: s.Arguments,
	}
}

func (x *Exchange) row() catalog.Exchange {
	row := ExchangeRow(x.id, x.vhost.id, x.declared)
	row.InGrace, row.WasBound = x.grace != nil, x.wasBound
	if x.delayed != nil {
		row.DelayLog = x.delayed.id
	}
	return row
}

// record gives the exchange its ids, and adds it to a change.
func (x *Exchange) record(change *catalog.Change) {
	ids := x.vhost.env.Storage.IDs()
	x.id = ids.NewID()
	if x.delayed != nil {
		x.delayed.id = ids.NewLogID()
	}
	change.PutExchange(x.row())
}

// install puts the exchange in service. recovered has its delayed messages, unless it is new.
func (x *Exchange) install(recovered durable.Logs) {
	v := x.vhost
	x.current.Store(x.declared.Terms(v.policies))
	if x.delayed != nil {
		x.delayed.start(recovered, v.env.Clock.Now())
	}
	x.intake.begin(x.newHistoryKey(history.StoredExchange, history.TransientExchange), v)
	v.showToRouting(func() { v.exchanges[x.name] = x })
	x.tellFederation()
}

func (x *Exchange) installNew(why events.Rule, fx *queue.Effects) {
	x.install(nil)
	x.vhost.logEvent(&x.endpoint, events.Created, why, fx)
	x.announceCreated(fx)
}

func (x *Exchange) stopTimers() {
	x.stopGrace()
	if x.delayed != nil {
		x.delayed.stopTimers()
	}
}

// DeclareExchange makes an exchange, or checks that the one there is equivalent. s has passed [spec.Exchange.Check].
func (v *VHost) DeclareExchange(by *Actor, s spec.Exchange) error {
	return v.change(func() error {
		x := v.exchanges[s.Name]
		if x == nil {
			return v.createExchange(by, s)
		}
		if err := x.declared.CheckEquivalent(v.name, s); err != nil {
			return err
		}
		x.renewGrace()
		if x.id == 0 && s.Stored() {
			return x.storeNow()
		}
		return nil
	})
}

func (v *VHost) createExchange(by *Actor, s spec.Exchange) error {
	a := additions{vhost: v}
	x, err := a.draftExchangeFor(by, s)
	if err != nil {
		return err
	}
	return v.commitAlone(addition{exchange: x, by: by})
}

// storeNow stores an exchange that was in memory, with its bindings, for a client that relies on that.
func (x *Exchange) storeNow() error {
	var change catalog.Change
	x.record(&change)
	bindings := slices.AppendSeq(slices.Clone(x.incoming), x.outgoing.all)
	for _, b := range bindings {
		if b.id == 0 { // one from the exchange to itself is listed twice
			b.record(&change)
		}
	}
	err := x.vhost.env.Storage.Commit(&change)
	if err != nil {
		x.id = 0
		for _, b := range bindings {
			b.id = 0
		}
	}
	return err
}

// DeleteExchange deletes an exchange, if it exists. It is not one of the broker's own.
func (v *VHost) DeleteExchange(by *Actor, name string, ifUnused bool) error {
	return v.change(func() error {
		x := v.exchanges[name]
		if x == nil {
			return nil
		}
		if ifUnused && x.outgoing.count() > 0 {
			return fault.New(fault.PreconditionFailed, "%s in use", x.Label())
		}
		r := v.newRemoval()
		taken := r.takeExchange(x, events.ByRequest, func(delayed queue.Stats) bool { return !ifUnused || delayed.Messages == 0 })
		if !taken {
			return fault.New(fault.PreconditionFailed, "%s in use: delayed messages wait at it", x.Label())
		}
		return r.commit(&by.Effects)
	})
}
