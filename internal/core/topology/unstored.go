package topology

import "github.com/leveret-mq/leveret/internal/core/queue"

// A restart takes the bindings that are not stored. As in RabbitMQ, a transient
// auto-delete exchange that had no others goes with them, though it is stored.
// The catalog marks such an exchange as wasBound, to tell it from one that never had a binding (E2).

// marksSource reports whether b is the first such binding of such an exchange.
func (b *binding) marksSource() bool {
	x := b.source
	return b.to.id == 0 && x.id != 0 && x.declared.AutoDelete && !x.declared.Durable && !x.wasBound
}

// deleteUnbound deletes those exchanges at a start, before a client can find one.
func (v *VHost) deleteUnbound(fx *queue.Effects) {
	err := v.change(func() error {
		r := v.newRemoval()
		r.atStart = true
		for _, x := range v.exchanges {
			if x.wasBound && x.outgoing.count() == 0 {
				r.takeUnboundOrGrace(x)
			}
		}
		return r.commit(fx)
	})
	if err != nil { // the next start tries again
		v.env.Logger.Error("could not delete the exchanges that have lost their bindings", "vhost", v.name, "error", err)
	}
}
