package topology

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// An Env is what a topology, and the packages above it, need of those below.
type Env struct {
	Logger  *slog.Logger
	Limits  spec.Limits
	Gate    *shutdown.Gate
	Storage *durable.Storage
	Clock   *clock.Clock
	Events  *events.Log
	Alarm   *alarm.Alarm
	Node    string // the name of the node that runs the broker
	History *history.Recorder
	// OnQueueDeleted, unless nil, is called under VHost.changes. It is set before there are any queues.
	OnQueueDeleted func(v *VHost, name string)

	// Counts for the whole broker, which outlive its virtual hosts.
	Churn    meter.Shared // of connections, channels and queues
	Intake   meter.Shared // of publishes and confirms
	Departed meter.Shared // what the queues of erased virtual hosts did
	drops    dropLog

	scheduler  *queue.Scheduler
	streams    *stream.Env
	announcer  announcer
	federation federationWatch
}

// NewEffects returns an empty Effects. actor may be nil.
func (e *Env) NewEffects(actor *spec.Actor) queue.Effects {
	return queue.Effects{Clock: e.Clock, Actor: actor}
}

// Background runs work that a timer asked for, and all that follows from it, unless the broker is stopping.
func (e *Env) Background(work func(*queue.Effects)) {
	e.Gate.Background(func() {
		fx := e.NewEffects(nil)
		work(&fx)
		fx.Run()
	})
}

// HasRoom implements [queue.Broker].
func (e *Env) HasRoom() bool { return e.Alarm.RoomForOwnWork() }

// KeepPace implements [queue.Broker].
func (e *Env) KeepPace() { e.Storage.KeepPace(e.Gate.Stopped(), nil) }

// Duplicates is [queue.Scheduler.Duplicates].
func (e *Env) Duplicates() uint64 { return e.scheduler.Duplicates() }

// CountChurn counts one object that came or went.
func (e *Env) CountChurn(event meter.Event) {
	e.Churn.Update(func(m *meter.Meter) { m.Add(event, 1, e.Clock.Now()) })
}

// admit is asked before a queue, an exchange or a binding is made. These cannot
// go to disk, and blocking publishers does not slow their makers.
func (e *Env) admit(what string, arguments field.Table) error {
	if e.Alarm.MemoryExhausted() {
		return fault.New(fault.PreconditionFailed, "no new %s can be made: the broker is out of memory (its limit is %d MiB)", what, e.Limits.Memory>>20)
	}
	return e.Limits.CheckArguments(arguments)
}

// Hosts are a broker's virtual hosts.
type Hosts struct {
	env *Env
	// OnErased, unless nil, is told of each that has been erased. It is set before any is.
	OnErased func(*VHost)

	mu     sync.RWMutex
	byName map[string]*VHost
}

// Find returns a virtual host, or nil.
func (h *Hosts) Find(name string) *VHost {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.byName[name]
}

// All returns the virtual hosts, in order of name.
func (h *Hosts) All() []*VHost {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.SortedFunc(maps.Values(h.byName), func(a, b *VHost) int { return cmp.Compare(a.name, b.name) })
}

// NotFound is the error for a virtual host that is not there. If it was deleted lately, it says when.
func (h *Hosts) NotFound(name string) error {
	return fault.New(fault.NotFound, "vhost %s not found%s", fault.Quote(name), h.env.Events.WhyMissing(0, spec.KindVHost, name))
}

func (h *Hosts) add(v *VHost) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byName[v.name] = v
}

// Erase deletes a virtual host with all that is in it.
func (h *Hosts) Erase(v *VHost, fx *queue.Effects) error {
	if v.Options().Protected {
		return fault.New(fault.PreconditionFailed, "vhost %s is protected from deletion", fault.Quote(v.name))
	}
	if err := v.change(func() error { return v.erase(fx) }); err != nil {
		return err
	}
	if h.OnErased != nil {
		h.OnErased(v)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byName, v.name)
	return nil
}

// Close publishes the last announcements, stops every timer, and stores how long each queue
// with x-expires has been unused. The gate is closed, and nothing else is running.
func (h *Hosts) Close() error {
	if h.env.Announcing() {
		h.env.publishWaiting(new(h.env.NewEffects(nil)))
		h.env.warnOfDropped()
	}
	var change catalog.Change
	for _, v := range h.All() {
		for _, q := range v.queues {
			q.stopTimers()
			if q.Stored() && q.terms().Expires > 0 && !q.inUseAtStop.Load() {
				change.SetUnusedSince(q.id, q.messages.Stats().LastUse)
			}
		}
		for _, x := range v.exchanges {
			x.stopTimers()
		}
	}
	return h.env.Storage.Commit(&change)
}
