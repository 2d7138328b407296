package topology

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is what the event exchange is told of queues, exchanges and bindings, with RabbitMQ's keys and headers.

func (e *endpoint) headers(fx *queue.Effects) events.Headers {
	h := events.By(fx.Actor).Text("vhost", e.vhost.name).Text("name", e.name)
	if e.queue != nil {
		h = h.Text("type", "rabbit_"+e.queue.declared.Type.String()+"_queue")
	}
	return h
}

func (q *Queue) announceCreated(fx *queue.Effects) {
	q.vhost.env.Announce("queue.created", func() events.Headers {
		s, owner := &q.declared, ""
		if q.owner.Load() != nil {
			owner = fx.Actor.Connection
		}
		return q.headers(fx).Bool("durable", s.Durable).Bool("auto_delete", s.AutoDelete).Bool("exclusive", s.Exclusive).
			Text("owner_pid", owner).Terms("arguments", s.Arguments)
	})
}

func (x *Exchange) announceCreated(fx *queue.Effects) {
	x.vhost.env.Announce("exchange.created", func() events.Headers {
		s := &x.declared
		return x.headers(fx).Text("type", s.Type).Bool("durable", s.Durable).Bool("auto_delete", s.AutoDelete).Bool("internal", s.Internal).
			Text("policy", x.terms().Governance.Policy).Terms("arguments", s.Arguments)
	})
}

func (e *endpoint) announce(key string, fx *queue.Effects) {
	e.vhost.env.Announce(key, func() events.Headers { return e.headers(fx) })
}

func (b *binding) announce(key string, fx *queue.Effects) {
	v := b.source.vhost
	v.env.Announce(key, func() events.Headers {
		return events.By(fx.Actor).Text("vhost", v.name).Text("source_kind", string(spec.KindExchange)).Text("source_name", b.source.name).
			Text("destination_kind", string(b.to.kind())).Text("destination_name", b.to.name).
			Text("routing_key", b.key()).Terms("arguments", b.arguments())
	})
}

func (r *removal) announce(fx *queue.Effects) {
	if !r.vhost.env.Announcing() {
		return
	}
	for _, b := range r.bindings {
		b.announce("binding.deleted", fx)
	}
	for _, q := range r.queues {
		if r.why[&q.endpoint] == events.ByOwnerExit { // which RabbitMQ puts down to no user
			q.announce("queue.deleted", new(queue.Effects))
		} else {
			q.announce("queue.deleted", fx)
		}
	}
	for _, x := range r.exchanges {
		x.announce("exchange.deleted", fx)
	}
}

// announcePolicy follows a change of policies, before which the queue was governed as given.
func (q *Queue) announcePolicy(before spec.Governance, fx *queue.Effects) {
	switch now := q.terms().Governance; {
	case now.Policy == before.Policy && now.OperatorPolicy == before.OperatorPolicy && string(now.Definition) == string(before.Definition):
	case now.Policy == "" && now.OperatorPolicy == "":
		q.announce("queue.policy.cleared", fx)
	default:
		q.vhost.env.Announce("queue.policy.updated", func() events.Headers {
			inForce := *q.vhost.policies.Find(cmp.Or(now.Policy, now.OperatorPolicy), now.Policy == "")
			inForce.Definition = now.Definition
			return q.headers(fx).Policy(&inForce)
		})
	}
}
