package bridge

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// checkEvery is how often a link makes sure that its relay is still there.
const checkEvery = 30 * time.Second

// A relay is an [exchangeLink]'s exchange upstream, which has copies of the bindings here.
type relay struct {
	link         *exchangeLink
	source       *connection
	here         route.Site
	name, suffix string
	bound        map[binding]bool
}

// A binding is one to a relay. Those here that differ only in their destination need only one.
type binding struct{ key, arguments string }

func (l *exchangeLink) newRelay(source *connection, here route.Site, suffix string) *relay {
	return &relay{link: l, source: source, here: here, name: l.queueName + " " + suffix, suffix: suffix}
}

// takeOver gives the relay every binding, and then deletes the other. A channel serves requests in order.
func (r *relay) takeOver(ctx context.Context, other *relay) error {
	r.source.Send(&wire.QueueBind{Queue: r.link.queueName, Exchange: r.name, NoWait: true})
	r.update()
	return ask[*wire.ExchangeDeleteOk](ctx, r.source, &wire.ExchangeDelete{Exchange: other.name})
}

// follow passes changes of the bindings on. It waits for no answer: a refusal closes the channel, which the mover sees.
func (r *relay) follow(ctx context.Context) {
	check := time.Tick(checkEvery)
	for {
		select {
		case <-r.link.bindings:
			began := time.Now()
			r.update()
			r.source.Flush()
			sleep(ctx, 4*time.Since(began)) // an update reads every binding, under a lock that declarations need
		case <-check:
			r.source.Send(&wire.ExchangeDeclare{Exchange: r.name, Passive: true, NoWait: true})
			r.source.Flush()
		case <-ctx.Done():
			return
		}
	}
}

// update binds before it unbinds, or an auto-delete exchange upstream could go in between.
func (r *relay) update() {
	own := map[binding]bool{}
	r.link.exchange.Outgoing()(func(b spec.Binding) bool {
		own[binding{b.Key, string(b.Arguments)}] = true
		return true
	})
	wanted, from := make(map[binding]bool, len(own)), r.link.upstreamName
	for b := range own {
		arguments, travels := r.arguments(field.Table(b.arguments))
		if !travels {
			continue
		}
		b.arguments = string(arguments)
		wanted[b] = true
		if !r.bound[b] {
			r.source.Send(&wire.ExchangeBind{Source: from, Destination: r.name, RoutingKey: b.key, Arguments: arguments, NoWait: true})
		}
	}
	for b := range r.bound {
		if !wanted[b] {
			r.source.Send(&wire.ExchangeUnbind{Source: from, Destination: r.name, RoutingKey: b.key, Arguments: field.Table(b.arguments), NoWait: true})
		}
	}
	r.bound = wanted
}

// arguments adds this hop to those of a binding. It travels as far upstream as
// a message could come from, and never back to where it has been.
func (r *relay) arguments(own field.Table) (_ field.Table, travels bool) {
	left := int64(r.link.upstream.MaxHops)
	earlier, _ := own.Get(argBoundFrom)
	hops, _ := earlier.AsArray()
	for latest := range hops {
		hop, _ := latest.AsTable()
		value, _ := hop.Get("hops")
		theirs, _ := value.AsInt()
		left = min(left, max(theirs, 0)-1)
		break
	}
	if _, cycle := r.source.site.In(earlier); cycle || left <= 0 {
		return nil, false
	}
	// A message never has x-bound-from, so it would match nothing. The binding here drops what matches only the rest.
	if match, _ := own.Text("x-match"); match == "all-with-x" {
		own = own.With("x-match", field.String("all"))
	}
	hop := r.here.Append(nil).
		Append("exchange", field.String(r.here.VHost+":"+r.link.name+" "+r.suffix)).
		Append("hops", field.Value{Type: 's', Data: binary.BigEndian.AppendUint16(nil, uint16(left))}) // older RabbitMQs read only a short
	return withHop(own, argBoundFrom, hop), true
}
