package topology

import (
	"iter"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// This file is group commit for declarations. Those that a client has sent without waiting, and those of clients
// that come while the catalog is busy, share one commit. It serves only what succeeds and is new. Whatever it
// leaves takes the ordinary way, which gives the reason, or compares it with what is there.

// maxCreations bounds how long one commit keeps others from changing the virtual host.
const maxCreations = 1000

// A Declaration has one of these, which has passed its Check and its permission's.
type Declaration struct {
	Exchange *spec.Exchange
	Queue    *spec.Queue // that has a name of the client's own
	Binding  *spec.Binding
}

// A creation is one call of [VHost.Create].
type creation struct {
	by           *Actor
	declarations iter.Seq[Declaration]
	created      int
	err          error
	done         chan struct{}
}

// creations wait for VHost.changes. The first of them serves all. Their lock is taken after any other.
type creations struct {
	mu      sync.Mutex
	waiting []*creation
}

func (all *creations) join(c *creation) (first bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.waiting = append(all.waiting, c)
	return len(all.waiting) == 1
}

func (all *creations) take() (taken []*creation) {
	all.mu.Lock()
	defer all.mu.Unlock()
	taken, all.waiting = all.waiting, nil
	return taken
}

// Create makes the objects of the first declarations, and returns how many that were. A binding that is there
// counts as made. It may read one declaration more than that, and may do so on another goroutine, while it waits.
// If the commit fails, it makes none.
func (v *VHost) Create(by *Actor, declarations iter.Seq[Declaration]) (created int, err error) {
	own := &creation{by: by, declarations: declarations, done: make(chan struct{})}
	if first := v.creations.join(own); first {
		v.serveCreations()
	}
	<-own.done
	return own.created, own.err
}

func (v *VHost) serveCreations() {
	v.changes.Lock()
	defer v.changes.Unlock()
	all, failure := v.creations.take(), fault.ErrPanicked
	defer func() {
		for _, c := range all {
			if failure != nil && c.created > 0 {
				c.created, c.err = 0, failure
			}
			close(c.done)
		}
	}()
	if v.CheckExists() != nil {
		return
	}
	a := additions{vhost: v, change: new(catalog.Change)}
	for _, c := range all {
		for d := range c.declarations {
			if isNew := a.draftIfNew(c.by, d); !isNew {
				break
			}
			if c.created++; c.created*len(all) >= maxCreations {
				break
			}
		}
	}
	if err := v.env.Storage.Commit(a.change); err != nil {
		failure = err
		return
	}
	for _, step := range a.steps {
		step.install(nil)
		if step.queue != nil {
			v.env.CountChurn(meter.QueueDeclared)
		}
	}
	failure = nil
}

func (a *additions) draftIfNew(by *Actor, d Declaration) bool {
	var err error
	step := addition{by: by}
	switch {
	case d.Binding != nil:
		if step.binding, err = a.draftBindingFor(by, d.Binding); step.binding == nil {
			return err == nil
		}
	case d.Queue != nil && a.queue(d.Queue.Name) == nil:
		step.queue, err = a.draftQueueFor(by, withDefaultType(*d.Queue, nil, a.vhost.Options()), false)
	case d.Exchange != nil && a.exchange(d.Exchange.Name) == nil:
		step.exchange, err = a.draftExchangeFor(by, *d.Exchange)
	default:
		return false
	}
	if err == nil {
		a.add(step)
	}
	return err == nil
}

// NeedsCommit reports whether the declaration would write to the catalog, as things stand. Others gain nothing from [VHost.Create].
func (v *VHost) NeedsCommit(d Declaration) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	switch {
	case d.Queue != nil:
		return d.Queue.Durable && v.queues[d.Queue.Name] == nil
	case d.Exchange != nil:
		return d.Exchange.Stored() && v.exchanges[d.Exchange.Name] == nil
	case d.Binding.ToExchange:
		return true
	}
	q := v.queues[d.Binding.Destination]
	return q != nil && q.Stored()
}
