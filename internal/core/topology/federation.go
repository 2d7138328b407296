package topology

import (
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file tells whoever runs federation's links about the queues and exchanges that policies federate.

// A FederationWatcher is told of one that has come or gone, or whose bindings have. It is called under the topology's locks.
type FederationWatcher func(spec.Label)

type federationWatch = atomic.Pointer[FederationWatcher]

// WatchFederation sets the only watcher. It is not told of a change of policies.
func (h *Hosts) WatchFederation(w FederationWatcher) { h.env.federation.Store(&w) }

// Federation returns what its policy says. As in RabbitMQ, that does not hold for an internal exchange.
func (x *Exchange) Federation() spec.Federation {
	if x.Internal() {
		return spec.Federation{}
	}
	return spec.FederationOf(x.terms().Definition)
}

// Federation returns what its policy says. That does not hold for a stream, an exclusive queue, or one of federation's own.
func (q *Queue) Federation() spec.Federation {
	if _, internal := q.declared.Arguments.Get(spec.ArgInternalPurpose); internal || q.declared.Exclusive || q.IsStream() {
		return spec.Federation{}
	}
	return spec.FederationOf(q.terms().Definition)
}

func (e *endpoint) tellFederation() {
	var f spec.Federation
	if e.queue != nil {
		f = e.queue.Federation()
	} else {
		f = e.exchange.Federation()
	}
	if watcher := e.vhost.env.federation.Load(); watcher != nil && f != (spec.Federation{}) {
		(*watcher)(e.Label())
	}
}
