package topology

import (
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A QueueState says whether a queue is in service.
type QueueState string

// The states.
const (
	Running   QueueState = "running"
	Parked    QueueState = "parked"    // it has no owner, and takes no messages
	Unclaimed QueueState = "unclaimed" // it has no owner, and collects messages
	Damaged   QueueState = "damaged"   // some of its messages cannot be read, and hold up those behind them
)

func (q *Queue) state() QueueState {
	switch {
	case q.parked.Load():
		return Parked
	case q.declared.Exclusive && q.owner.Load() == nil:
		return Unclaimed
	default:
		return Running
	}
}

// QueueDetails describe a queue for an operator.
type QueueDetails struct {
	VHost      string
	Spec       spec.Queue
	Type       string
	State      QueueState
	Lifecycle  spec.Lifecycle
	Owner      Owner     // nil for none
	HeldSince  time.Time // when an exclusive queue came to its owner or its state
	HasToken   bool
	Governance spec.Governance
	Dropped    Drops
	queue.Details
}

// Details describes the queue.
func (q *Queue) Details() QueueDetails {
	d := QueueDetails{
		VHost: q.vhost.name, Spec: q.declared.Queue, Type: q.declared.Type.String(), State: q.state(), Lifecycle: q.declared.Lifecycle,
		HasToken: q.token.Load() != nil, Governance: q.terms().Governance, Dropped: q.Drops(), Details: q.messages.Details(q.vhost.env.Clock.Now()),
	}
	if d.Damage != nil {
		d.State = Damaged
	}
	if actor := q.owner.Load(); actor != nil {
		d.Owner = actor.Owner
	}
	if q.declared.Exclusive {
		d.HeldSince = time.UnixMilli(q.heldSince.Load())
	}
	return d
}

// Gauges returns the figures that only monitors read, which cost more than the details.
func (q *Queue) Gauges() queue.Gauges { return q.messages.Gauges(q.vhost.env.Clock) }

// Stats returns the queue's counts, which cost less than its details.
func (q *Queue) Stats() queue.Stats { return q.messages.Stats() }

// Drops returns what the queue has dropped.
func (q *Queue) Drops() Drops { return q.drops.Load().read() }

// DeadLetterExchange returns the exchange that gets the queue's dead letters.
func (q *Queue) DeadLetterExchange() (name string, ok bool) {
	t := q.terms()
	return t.DeadLetterExchange, t.Rules.DeadLetters
}

// Settings returns what the queue's arguments, policies and defaults come to.
func (q *Queue) Settings() []spec.Setting {
	q.vhost.changes.Lock()
	ps := q.vhost.policies
	q.vhost.changes.Unlock()
	return q.declared.Explain(ps, q.vhost.env.Limits.AckTimeout)
}

// ExchangeDetails describe an exchange for an operator.
type ExchangeDetails struct {
	VHost      string
	Spec       spec.Exchange
	Governance spec.Governance
	Traffic    meter.Reading
	// Of an exchange that delays messages: how many wait, and how many reached no queue when they were due.
	Delayed int
	Dropped Drops
	Damage  error // why some of those that wait cannot be read, or nil
}

// Details describes the exchange.
func (x *Exchange) Details() ExchangeDetails {
	d := ExchangeDetails{VHost: x.vhost.name, Spec: x.declared, Governance: x.terms().Governance, Traffic: x.intake.read(x.vhost.env.Clock.Now())}
	if x.delayed != nil {
		d.Delayed, d.Dropped = x.heldMessages(), x.delayed.Drops()
		d.Damage = x.delayed.messages.Damage()
	}
	return d
}

// Stored reports whether the exchange survives a restart.
func (x *Exchange) Stored() bool {
	x.vhost.changes.Lock()
	defer x.vhost.changes.Unlock()
	return x.id != 0 || x.isDefault()
}

// Alternate returns the exchange that gets what this one cannot route.
func (x *Exchange) Alternate() (name string, ok bool) {
	name = x.terms().Alternate
	return name, name != ""
}

// A Life says what keeps a queue or an exchange from deleting itself.
type Life struct {
	// KeptBy lists which of "bindings", "consumers" and "messages" do. It is empty
	// if nothing has been lost yet, a grace is running, or there is no auto-delete.
	KeptBy   []string
	Grace    time.Duration
	DeleteAt time.Time // when a running grace ends
}

// Life says what keeps the queue alive.
func (q *Queue) Life() Life {
	if q.autoDelete() == "" {
		return Life{}
	}
	q.vhost.changes.Lock()
	defer q.vhost.changes.Unlock()
	s, drained := q.messages.Stats(), q.autoDelete() == spec.Drained
	return q.life(drained && len(q.incoming) > 0, s.Consumers > 0, drained && s.Messages > 0)
}

// Life says what keeps the exchange alive.
func (x *Exchange) Life() Life {
	if !x.declared.AutoDelete {
		return Life{}
	}
	x.vhost.changes.Lock()
	defer x.vhost.changes.Unlock()
	return x.life(x.outgoing.count() > 0, false, x.heldMessages() > 0)
}

func (e *endpoint) life(byBindings, byConsumers, byMessages bool) Life {
	l := Life{Grace: e.gracePeriod()}
	if byBindings {
		l.KeptBy = append(l.KeptBy, "bindings")
	}
	if byConsumers {
		l.KeptBy = append(l.KeptBy, "consumers")
	}
	if byMessages {
		l.KeptBy = append(l.KeptBy, "messages")
	}
	if e.grace != nil && l.KeptBy == nil {
		l.DeleteAt = e.vhost.env.Clock.Wall(e.graceEnd())
	}
	return l
}
