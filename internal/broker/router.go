package broker

import (
	"bytes"
	"slices"

	"github.com/leveret-mq/leveret/internal/field"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/route"
)

// linearDedupe is how many results are checked for repeats without a map.
const linearDedupe = 16

// A router finds a message's queues. It remembers its last answer for as long
// as one batch, all of which had arrived before the answer was found, so no
// change to the topology can make that stale.
type router struct {
	from   *Exchange
	queues []*Queue // the answer

	// The question, if the same would get the same answer.
	vhost *VHost
	asked message.Message

	input     route.Input
	keys      [][]byte
	matches   []*node
	exchanges []*Exchange
	seen      map[*node]struct{}
}

func (r *router) remembers(v *VHost, m message.Message) bool {
	return r.vhost == v && bytes.Equal(m.RoutingKey(), r.asked.RoutingKey()) && bytes.Equal(m.Exchange(), r.asked.Exchange()) &&
		m.BCC().Type == 0 && (!m.HasHeaders() || ccOf(m.Properties().Headers).Type == 0)
}

func ccOf(headers field.Table) field.Value {
	cc, _ := headers.Get(headerCC)
	return cc
}

func (r *router) forget() { r.vhost = nil }

func (r *router) reset() {
	*r = router{queues: emptied(r.queues), keys: emptied(r.keys), matches: emptied(r.matches), exchanges: emptied(r.exchanges)}
}

// prepare gathers the keys to route by: the message's own, then CC and BCC.
func (r *router) prepare(m message.Message) {
	r.keys = append(r.keys[:0], m.RoutingKey())
	if m.HasHeaders() {
		r.keys = appendKeys(r.keys, ccOf(m.Properties().Headers))
	}
	r.keys = appendKeys(r.keys, m.BCC())
}

func appendKeys(keys [][]byte, array field.Value) [][]byte {
	if array.Type == 0 {
		return keys
	}
	if values, ok := array.AsArray(); ok {
		for v := range values {
			if v.Type == 'S' && len(v.Data) <= maxNameSize {
				keys = append(keys, v.Data)
			}
		}
	}
	return keys
}

// route follows the bindings from x, visiting each exchange and queue once.
// The caller holds VHost.mu.
func (r *router) route(v *VHost, x *Exchange, m message.Message) {
	r.queues, r.exchanges, r.seen = r.queues[:0], append(r.exchanges[:0], x), nil
	r.from = x
	byKeyAlone := len(r.keys) == 1
	for i := 0; i < len(r.exchanges); i++ { //nolint:intrange // the list grows
		x := r.exchanges[i]
		if x.kind == route.Headers || x.kind == route.ConsistentHash {
			p := m.Properties()
			r.input = route.Input{
				Headers: p.Headers, MessageID: p.MessageID, CorrelationID: p.CorrelationID,
				Timestamp: p.Timestamp, HasTimestamp: p.Flags&message.HasTimestamp != 0,
			}
			byKeyAlone = false
		}
		if !r.follow(v, x) && x.hasAlternate {
			if alternate := v.exchanges[x.alternate]; alternate != nil {
				r.visit(&alternate.node)
			}
		}
	}
	if byKeyAlone {
		r.vhost, r.asked = v, m
	}
}

// follow visits what one exchange matches, and reports whether there was anything.
func (r *router) follow(v *VHost, x *Exchange) (matched bool) {
	keys := r.keys
	if x.kind != route.Direct && x.kind != route.Topic {
		keys = keys[:1]
	}
	for _, key := range keys {
		r.matches = r.matches[:0]
		if x.table != nil {
			r.input.Key = key
			r.matches = x.table.Match(&r.input, r.matches)
		} else if q := v.queues[string(key)]; q != nil {
			r.matches = append(r.matches, &q.node)
		} else if q := v.replies[string(key)]; q != nil {
			r.matches = append(r.matches, &q.node)
		}
		for _, n := range r.matches {
			if n.queue == nil || !n.queue.parked.Load() { // X6
				matched = true
				r.visit(n)
			}
		}
	}
	return matched
}

func (r *router) visit(n *node) {
	switch {
	case r.visited(n):
	case n.queue != nil:
		r.queues = append(r.queues, n.queue)
	default:
		r.exchanges = append(r.exchanges, n.exchange)
	}
}

func (r *router) visited(n *node) bool {
	if len(r.queues)+len(r.exchanges) <= linearDedupe {
		return slices.Contains(r.queues, n.queue) || slices.Contains(r.exchanges, n.exchange)
	}
	if r.seen == nil {
		r.seen = make(map[*node]struct{}, len(r.matches))
		for _, q := range r.queues {
			r.seen[&q.node] = struct{}{}
		}
		for _, x := range r.exchanges {
			r.seen[&x.node] = struct{}{}
		}
	}
	_, seen := r.seen[n]
	r.seen[n] = struct{}{}
	return seen
}
