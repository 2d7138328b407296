package console

import (
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A detour is a way in the graph that is no binding: that of a queue's dead letters, or to an alternate exchange.
type detour struct {
	from, to place
	label    string
}

func deadLetterDetour(q *topology.Queue) (d detour, ok bool) {
	exchange, ok := q.DeadLetterExchange()
	d = detour{queueAt(q.Name()), exchangeAt(exchange), "dead letters"}
	if key, hasKey := q.DeadLetterKey(); exchange == "" && hasKey { // the default exchange has no binding to draw
		d.to = queueAt(key)
	}
	return d, ok
}

func alternateDetour(x *topology.Exchange) (d detour, ok bool) {
	alternate, ok := x.Alternate()
	return detour{exchangeAt(x.Name()), exchangeAt(alternate), "alternate"}, ok
}

func (g *graph) detourFrom(p place) (d detour, ok bool) {
	if q := g.vhost.FindQueue(p.name); p.kind == spec.KindQueue && q != nil {
		return deadLetterDetour(q)
	} else if x := g.vhost.FindExchange(p.name); p.kind == spec.KindExchange && x != nil {
		return alternateDetour(x)
	}
	return d, false
}

func (g *graph) detoursTo(p place) []detour {
	if g.arrivals == nil {
		g.arrivals = map[place][]detour{}
		note := func(d detour, ok bool) {
			if ok {
				g.arrivals[d.to] = append(g.arrivals[d.to], d)
			}
		}
		for _, q := range g.vhost.Queues() {
			note(deadLetterDetour(q))
		}
		for _, x := range g.vhost.Exchanges() {
			note(alternateDetour(x))
		}
	}
	return g.arrivals[p]
}

// followDetours adds those on one side of a place, and returns their other ends.
func (g *graph) followDetours(w walk, limit int) (next []place) {
	add := func(d detour) { g.join(g.add(d.from), g.add(d.to), d.label, true, false) }
	if w.downstream {
		if d, ok := g.detourFrom(w.from); ok {
			add(d)
			next = append(next, d.to)
		}
		return next
	}
	first := topK[detour]{limit: limit, order: func(a, b detour) int { return a.from.compare(b.from) }}
	for _, d := range g.detoursTo(w.from) {
		first.add(d)
	}
	for _, d := range first.sorted() {
		add(d)
		next = append(next, d.from)
	}
	if rest := first.seen - len(next); rest > 0 {
		g.addMore(w, plural(rest, "more source"), "of dead or unroutable messages")
	}
	return next
}
