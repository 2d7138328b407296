package topology

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// linearDedupe is how many results are checked for repeats without a map.
const linearDedupe = 16

// A Router finds a message's queues. Its zero value is ready, and one goroutine uses it.
//
// It can remember its last answer. Its user may rely on that for one batch of
// publishes: all of those had arrived before the answer was found, so no later
// change to the topology need apply to them.
type Router struct {
	Reach          // the last answer
	badDelay error // its x-delay could not be read
	looped   bool  // it was a dead letter, and was kept from a queue that it had died in

	// The last question, if the same would get the same answer. Otherwise vhost is nil.
	vhost *VHost
	asked message.Message

	// Room for the work, kept from one message to the next.
	input     route.Input
	keys      [][]byte // the message's own, then CC and BCC
	matches   []*endpoint
	exchanges []*Exchange // that the message has reached
	delaying  []*Exchange // those of them that hold it back
	seen      map[*endpoint]struct{}
}

// Remembers reports whether the last answer holds for this message too.
func (r *Router) Remembers(v *VHost, m message.Message) bool {
	return r.vhost == v && m.SameAddress(r.asked) && m.BCC().Type == 0 && (!m.HasHeaders() || m.Properties().CC().Type == 0)
}

// Forget makes the last answer hold for no other message.
func (r *Router) Forget() { r.vhost = nil }

// Keys returns the keys that the last message was routed by.
func (r *Router) Keys() [][]byte { return r.keys }

// reset lets go of all that the router points to.
func (r *Router) reset() {
	*r = Router{
		Reach: Reach{queues: emptied(r.queues), parked: emptied(r.parked)},
		keys:  emptied(r.keys), matches: emptied(r.matches), exchanges: emptied(r.exchanges),
	}
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// Route finds where a client's publish goes. The error is for an x-delay that cannot be read.
func (r *Router) Route(v *VHost, m message.Message) error {
	r.gatherKeys(m)
	v.mu.RLock()
	defer v.mu.RUnlock()
	r.route(v, v.exchanges[string(m.Exchange())], m)
	return r.badDelay
}

// routeAgain is Route for a message that is in the broker already.
func (r *Router) routeAgain(v *VHost, exchange string, m message.Message, w *way) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	r.routeAgainLocked(v, exchange, m, w)
}

func (r *Router) routeAgainLocked(v *VHost, exchange string, m message.Message, w *way) {
	r.gatherKeys(m)
	r.route(v, v.exchanges[exchange], m)
	r.way = w
	if w.orParked && len(r.queues) == 0 {
		for _, q := range r.parked {
			r.visit(&q.endpoint)
		}
	}
	before := len(r.queues) + len(r.later)
	looping := func(q *Queue) bool { return loops(w.deaths, q.name) }
	r.queues, r.later = slices.DeleteFunc(r.queues, looping), slices.DeleteFunc(r.later, looping)
	r.looped = len(r.queues)+len(r.later) < before
}

func (r *Router) gatherKeys(m message.Message) {
	r.keys = append(r.keys[:0], m.RoutingKey())
	if m.HasHeaders() && !m.Rekeyed() {
		r.keys = appendKeys(r.keys, m.Properties().CC())
	}
	r.keys = appendKeys(r.keys, m.BCC())
}

func appendKeys(keys [][]byte, array field.Value) [][]byte {
	values, ok := array.AsArray()
	if !ok {
		return keys
	}
	more := keys // the loop moves this variable to the heap, which most messages are spared
	for v := range values {
		if v.Type == 'S' && len(v.Data) <= spec.MaxNameSize {
			more = append(more, v.Data)
		}
	}
	return more
}

// route follows the bindings from an exchange, which may be nil, visiting each
// exchange and queue once. The caller holds VHost.mu.
func (r *Router) route(v *VHost, from *Exchange, m message.Message) {
	r.Reach = Reach{from: from, queues: r.queues[:0], parked: r.parked[:0]}
	r.badDelay, r.exchanges, r.delaying, r.seen = nil, r.exchanges[:0], nil, nil
	r.vhost, r.asked = v, m
	if from == nil || len(r.keys) > 1 {
		r.Forget()
	}
	if from != nil {
		r.exchanges = append(r.exchanges, from)
	}
	for i := 0; i < len(r.exchanges); i++ { //nolint:intrange // the list grows
		x := r.exchanges[i]
		if x.delayed != nil {
			r.Forget()
			r.delay, r.badDelay = delayOf(m)
		}
		if x.delayed != nil && r.delay > 0 {
			r.delaying = append(r.delaying, x)
			r.waitsIn = append(r.waitsIn, x.delayed)
		} else {
			r.passThrough(x, m)
		}
	}
	if r.delaying != nil {
		r.predictLater(m)
	}
}

// predictLater goes on past the exchanges that delay the message, for a return
// or a trace. The message itself is routed again when it is due.
func (r *Router) predictLater(m message.Message) {
	atOnce, passed := len(r.queues), len(r.exchanges)
	if slices.ContainsFunc(r.delaying, func(x *Exchange) bool { return x.routing == route.Headers }) {
		m = postponed(m, r.delay) // a binding may match on x-delay, which is negative by then
	}
	for _, x := range r.delaying {
		r.passThrough(x, m)
	}
	for i := passed; i < len(r.exchanges); i++ {
		r.passThrough(r.exchanges[i], m)
	}
	r.queues, r.later = r.queues[:atOnce], r.queues[atOnce:]
}

// passThrough visits what one exchange matches or, if that is nothing, its alternate.
func (r *Router) passThrough(x *Exchange, m message.Message) {
	if x.routing.ReadsProperties() {
		p := m.Properties()
		r.input = route.Input{
			Headers: p.Headers, MessageID: p.MessageID, CorrelationID: p.CorrelationID,
			Timestamp: p.Timestamp, HasTimestamp: p.Flags&message.HasTimestamp != 0,
		}
		r.Forget() // the answer depends on more than the key
	}
	taken := false
	for _, key := range r.keysFor(x) {
		for _, e := range r.match(x, key) {
			if e.inService() {
				taken = true
				r.visit(e)
			} else {
				r.parked = append(r.parked, e.queue)
			}
		}
	}
	if name := x.terms().Alternate; !taken && name != "" {
		if alternate := x.vhost.exchanges[name]; alternate != nil {
			r.visit(&alternate.endpoint)
		}
	}
}

// keysFor leaves out CC and BCC for an exchange that does not route by key.
func (r *Router) keysFor(x *Exchange) [][]byte {
	if x.routing != route.Direct && x.routing != route.Topic {
		return r.keys[:1]
	}
	return r.keys
}

// match returns what one exchange's bindings lead to for a key, until the next call.
func (r *Router) match(x *Exchange, key []byte) []*endpoint {
	r.matches = r.matches[:0]
	if !x.isDefault() {
		r.input.Key = key
		r.matches = x.table.Match(&r.input, r.matches)
	} else if q := x.vhost.queues[string(key)]; q != nil {
		r.matches = append(r.matches, &q.endpoint)
	} else if q := x.vhost.replies[string(key)]; q != nil {
		r.matches = append(r.matches, &q.endpoint)
	}
	return r.matches
}

// visit adds a queue or an exchange to those reached, unless it is among them.
func (r *Router) visit(e *endpoint) {
	if len(r.queues)+len(r.exchanges) > linearDedupe && r.seen == nil {
		r.indexVisited()
	}
	if r.seen == nil {
		if slices.Contains(r.queues, e.queue) || slices.Contains(r.exchanges, e.exchange) {
			return
		}
	} else {
		if _, seen := r.seen[e]; seen {
			return
		}
		r.seen[e] = struct{}{}
	}
	if e.queue != nil {
		r.queues = append(r.queues, e.queue)
	} else {
		r.exchanges = append(r.exchanges, e.exchange)
	}
}

func (r *Router) indexVisited() {
	r.seen = make(map[*endpoint]struct{}, len(r.matches))
	for _, q := range r.queues {
		r.seen[&q.endpoint] = struct{}{}
	}
	for _, x := range r.exchanges {
		r.seen[&x.endpoint] = struct{}{}
	}
}
