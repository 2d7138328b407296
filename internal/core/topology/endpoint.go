package topology

import (
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// An endpoint is what queues and exchanges have in common: a binding can lead to
// one, and one can delete itself. Exactly one of queue and exchange is set.
type endpoint struct {
	vhost    *VHost
	name     string
	queue    *Queue
	exchange *Exchange

	// Under VHost.changes. A queue's id is fixed before any other goroutine sees the queue.
	id       int64 // in the catalog, or 0 if it is not stored
	incoming []*binding
	grace    *grace // nil unless x-auto-delete-after is running
}

// Name returns the name of the queue or the exchange.
func (e *endpoint) Name() string { return e.name }

// VHost returns its virtual host.
func (e *endpoint) VHost() *VHost { return e.vhost }

// Label names it for an error.
func (e *endpoint) Label() spec.Label { return e.vhost.Label(e.kind(), e.name) }

func (e *endpoint) kind() spec.Kind {
	if e.queue != nil && e.queue.delaysOf == nil {
		return spec.KindQueue
	}
	return spec.KindExchange
}

// identity is what consistent hashing places keys by, so it must never change its form.
func (e *endpoint) identity() string { return string(e.kind()) + " " + e.name }

// inService is X6: nothing is routed to a parked queue.
func (e *endpoint) inService() bool { return e.queue == nil || !e.queue.parked.Load() }

// heldMessages returns how many messages would go with it.
func (e *endpoint) heldMessages() int {
	q := e.queue
	if q == nil {
		q = e.exchange.delayed
	}
	if q == nil {
		return 0
	}
	return q.messages.Stats().Messages
}

// putRow adds its row to a change, if it is stored.
func (e *endpoint) putRow(change *catalog.Change, inGrace bool) {
	switch {
	case e.id == 0:
	case e.queue != nil:
		row := e.queue.row()
		row.InGrace = inGrace
		change.PutQueue(row)
	default:
		row := e.exchange.row()
		row.InGrace = inGrace
		change.PutExchange(row)
	}
}
