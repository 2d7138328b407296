package bridge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// removalGrace is how long a bridge that is removed or replaced gets to finish its messages, and to tidy up.
const removalGrace = 10 * time.Second

// A Supervisor keeps one bridge running for each that a broker's parameters and policies ask for. It is a [bridges.Runner].
type Supervisor struct {
	broker   *broker.Broker
	driver   *driver.Driver
	protocol driver.Protocol
	memory   *pool
	pipes    atomic.Uint64 // how many connections there have been inside the process
	working  sync.WaitGroup
	wakeUp   chan struct{}

	changesMu sync.Mutex
	changes   map[string]map[subject]bool // by virtual host. The zero subject stands for all.

	mu      sync.Mutex
	running map[string]map[subject]map[string]*bridge // by virtual host, subject and id
	alive   map[string][]*bridge                      // by id, oldest first; with those that are stopping
	closed  bool
}

// Start runs a broker's bridges until Close. protocol is AMQP 0-9-1, for the ends in this broker.
func Start(b *broker.Broker, d *driver.Driver, protocol driver.Protocol) *Supervisor {
	s := &Supervisor{
		broker: b, driver: d, protocol: protocol, memory: newPool(b.Limits()), wakeUp: make(chan struct{}, 1),
		changes: map[string]map[subject]bool{}, running: map[string]map[subject]map[string]*bridge{}, alive: map[string][]*bridge{},
	}
	b.Admin.RunBridgesWith(s)
	b.Hosts.WatchFederation(func(l spec.Label) { s.note(l.VHost, subject{bridges.Kind(l.Kind), l.Name}) })
	for _, v := range b.Hosts.All() {
		s.Changed(v.Name())
	}
	s.working.Go(func() {
		for open := true; open; {
			<-s.wakeUp
			s.withChanges(func() { open = !s.closed })
		}
	})
	return s
}

// Close gives the bridges some time to finish the messages in hand, and returns once all have stopped.
// It follows [broker.Broker.Stop], and comes before the driver's connections are closed.
func (s *Supervisor) Close(grace time.Duration) {
	s.mu.Lock()
	s.closed = true
	for _, line := range s.alive {
		for _, b := range line {
			b.retire(grace)
		}
	}
	s.mu.Unlock()
	wake.Up(s.wakeUp)
	s.working.Wait()
}

// Changed implements [bridges.Runner].
func (s *Supervisor) Changed(vhost string) { s.note(vhost, subject{}) }

func (s *Supervisor) note(vhost string, changed subject) {
	s.changesMu.Lock()
	defer s.changesMu.Unlock()
	if s.changes[vhost] == nil {
		s.changes[vhost] = map[subject]bool{}
	}
	s.changes[vhost][changed] = true
	wake.Up(s.wakeUp)
}

// withChanges acts on the changes so far, and then runs f under the lock. So whoever has made a change sees its effect.
func (s *Supervisor) withChanges(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changesMu.Lock()
	changes := s.changes
	s.changes = map[string]map[subject]bool{}
	s.changesMu.Unlock()
	if !s.closed {
		for vhost, subjects := range changes {
			s.reconcile(vhost, subjects)
		}
	}
	f()
}

func (s *Supervisor) reconcile(vhost string, subjects map[subject]bool) {
	survey, running := s.survey(vhost), s.running[vhost]
	if running == nil {
		running = map[subject]map[string]*bridge{}
	}
	if subjects[subject{}] {
		survey.addSubjects(subjects)
		for each := range running {
			subjects[each] = true
		}
	}
	for each := range subjects {
		before, wanted, after := running[each], survey.blueprints(each), map[string]*bridge{}
		for id, b := range before {
			if p := wanted[id]; p != nil && p.sameAs(b.blueprint) {
				after[id] = b
				wake.Up(b.bindings)
			} else {
				b.unwanted.Store(p == nil)
				b.retire(removalGrace)
			}
		}
		for id, p := range wanted {
			if after[id] == nil {
				after[id] = s.start(p)
			}
		}
		keepUnlessEmpty(running, each, after)
	}
	keepUnlessEmpty(s.running, vhost, running)
}

func keepUnlessEmpty[Outer, Inner comparable, V any](in map[Outer]map[Inner]V, key Outer, value map[Inner]V) {
	if len(value) == 0 {
		delete(in, key)
	} else {
		in[key] = value
	}
}

// start runs a bridge once the one that it replaces has stopped.
func (s *Supervisor) start(p *blueprint) *bridge {
	id, now := p.id(), time.Now()
	b := &bridge{blueprint: new(*p), supervisor: s, bindings: make(chan struct{}, 1), done: make(chan struct{})}
	b.aborted, b.abort = context.WithCancel(context.Background())
	b.ctx, b.stop = context.WithCancel(b.aborted)
	b.report.logger, b.report.began = s.broker.Logger().With("link", b.title(), "vhost", p.vhost), now
	b.report.status = bridges.Status{ID: id, Kind: p.kind, VHost: p.vhost, Name: p.name, Owner: p.parameter.Owner, State: bridges.Starting, Since: now}
	if p.parameter.Stopped {
		b.report.status.State = bridges.Stopped
	}
	switch p.kind {
	case bridges.KindShovel:
		b.job = newShovel(b)
	case bridges.KindQueue:
		b.job = newQueueLink(b)
	case bridges.KindExchange:
		b.job = newExchangeLink(b)
	}
	earlier := slices.Clone(s.alive[id])
	s.alive[id] = append(s.alive[id], b)
	s.working.Go(func() {
		for _, other := range earlier {
			<-other.done
		}
		b.run()
		b.abort()
		close(b.done)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.alive[id] = slices.DeleteFunc(s.alive[id], func(other *bridge) bool { return other == b })
		if len(s.alive[id]) == 0 {
			delete(s.alive, id)
		}
	})
	return b
}

// Statuses implements [bridges.Runner].
func (s *Supervisor) Statuses() (all []bridges.Status) {
	var running []*bridge
	s.withChanges(func() {
		for _, ofVHost := range s.running {
			for _, ofSubject := range ofVHost {
				running = slices.AppendSeq(running, maps.Values(ofSubject))
			}
		}
	})
	for _, b := range running {
		all = append(all, b.report.read())
	}
	slices.SortFunc(all, func(a, b bridges.Status) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Upstream, b.Upstream), cmp.Compare(a.ID, b.ID))
	})
	return all
}

// Restart implements [bridges.Runner].
func (s *Supervisor) Restart(vhost, id string) (found bool) {
	s.withChanges(func() {
		for _, ofSubject := range s.running[vhost] {
			if b := ofSubject[id]; b != nil && !s.closed {
				b.retire(removalGrace)
				ofSubject[id], found = s.start(b.blueprint), true
			}
		}
	})
	return found
}

// AwaitRemoved implements [bridges.Runner].
func (s *Supervisor) AwaitRemoved(ctx context.Context, vhost, shovel string) {
	removed := blueprint{subject: subject{bridges.KindShovel, shovel}, vhost: vhost, parameter: &bridges.Parameter{Key: bridges.Key{Name: shovel}}}
	var line []*bridge
	s.withChanges(func() { line = slices.Clone(s.alive[removed.id()]) })
	for _, b := range line {
		if b.ctx.Err() == nil { // a new one of that name
			return
		}
		select {
		case <-b.done:
		case <-ctx.Done():
		}
	}
}
