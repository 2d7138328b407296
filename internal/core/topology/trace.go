package topology

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// maxTraced bounds the exchanges, the bindings and the queues that a trace lists.
const maxTraced = 1000

// maxMisses bounds the misses of a step, and the differences that each names.
const maxMisses = 5

// A TraceSpec is a message to trace.
type TraceSpec struct {
	Exchange, Key string
	Headers       field.Table
}

// A Trace is where a message would go.
type Trace struct {
	Steps  []TraceStep // the first is of the exchange that it is published to
	Queues []TracedQueue
	// Refusal is why this user could not publish it. The rest is traced all the same.
	Refusal string
	Cut     bool // there is more than is listed
}

// A TraceStep is a message's way through one exchange.
type TraceStep struct {
	Exchange, Type string
	Bindings       []spec.Binding // that match; of the default exchange, its implicit routes
	Misses         []Miss         // of a headers exchange, the few bindings that came nearest to matching
	Parked         []string       // queues among their destinations that take nothing
	Alternate      string         // the exchange that it goes on to, as nothing took it
	Note           string         // why nothing took it, or that it is delayed
}

// A Miss is a binding of a headers exchange that does not match.
type Miss struct {
	spec.Binding
	Differences []route.Difference
}

// Reason says which headers differed.
func (m *Miss) Reason() string {
	var reasons []string
	for _, d := range m.Differences[:min(len(m.Differences), maxMisses)] {
		reasons = append(reasons, d.String())
	}
	if rest := len(m.Differences) - len(reasons); rest > 0 {
		reasons = append(reasons, fmt.Sprintf("and %d more", rest))
	}
	return cmp.Or(strings.Join(reasons, "; "), "it asks for any of its headers, and names none that counts")
}

// A TracedQueue is a queue that a message would reach.
type TracedQueue struct {
	Name  string
	Delay time.Duration // of the first copy: one that is also reached through a delay gets another then
}

// Trace routes a message as a publish would, and publishes nothing.
func (v *VHost) Trace(m message.Message) (t Trace, err error) {
	err = v.change(func() error { // so that the bindings stand still, without the lock that publishers share
		var r Router
		_ = r.Route(v, m) // the caller reports a bad x-delay, as it does any other refusal
		if r.from == nil {
			return v.NotFound(spec.KindExchange, string(m.Exchange()))
		}
		t.follow(v, &r)
		return nil
	})
	return t, err
}

func (t *Trace) follow(v *VHost, r *Router) {
	for i, q := range slices.Concat(r.queues, r.later) {
		t.Queues = append(t.Queues, TracedQueue{Name: q.name})
		if i >= len(r.queues) {
			t.Queues[i].Delay = time.Duration(r.delay) * time.Millisecond
		}
	}
	slices.SortFunc(t.Queues, func(a, b TracedQueue) int { return strings.Compare(a.Name, b.Name) })
	t.Queues = cut(t.Queues, maxTraced, t)
	room := maxTraced
	for _, x := range cut(r.exchanges, maxTraced, t) {
		step := r.step(v, x)
		step.Bindings, step.Parked = cut(spec.SortBindings(step.Bindings), room, t), cut(step.Parked, room, t)
		room -= len(step.Bindings)
		t.Steps = append(t.Steps, step)
	}
}

func cut[T any](list []T, most int, t *Trace) []T {
	t.Cut = t.Cut || len(list) > most
	return list[:min(len(list), most)]
}

func (r *Router) step(v *VHost, x *Exchange) TraceStep {
	if x.isDefault() { // matching it reads the maps of queues and reply addresses
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	step := TraceStep{Exchange: x.name, Type: x.declared.Type}
	reached, taken := map[*endpoint]bool{}, false
	for _, key := range r.keysFor(x) {
		for _, n := range r.match(x, key) {
			reached[n] = true
		}
	}
	for n := range reached {
		step.Bindings = append(step.Bindings, r.bindingsTo(x, n)...)
		if n.inService() {
			taken = true
		} else {
			step.Parked = append(step.Parked, n.name)
		}
	}
	slices.Sort(step.Parked)
	if x.routing == route.Headers {
		step.Misses = nearestMisses(x, r.input.Headers, reached)
	}
	var notes []string
	if slices.Contains(r.delaying, x) {
		notes = append(notes, fmt.Sprintf("it is delayed by %d ms", r.delay))
	}
	if !taken {
		notes = append(notes, r.whyNone(x, len(step.Parked) > 0))
	}
	if alternate := x.terms().Alternate; !taken && alternate != "" {
		if v.exchanges[alternate] != nil {
			step.Alternate = alternate
		} else {
			notes = append(notes, "its alternate exchange "+fault.Quote(alternate)+" does not exist")
		}
	}
	step.Note = strings.Join(notes, "; ")
	return step
}

// bindingsTo tries each binding between the two on its own, in a table like the exchange's.
func (r *Router) bindingsTo(x *Exchange, to *endpoint) (matching []spec.Binding) {
	if x.isDefault() {
		return []spec.Binding{{Destination: to.name, Key: to.name}}
	}
	table, _ := route.New(x.routing, x.declared.Arguments, (*endpoint).identity) // as the exchange's own was made
	for _, b := range to.incoming {
		if b.source != x {
			continue
		}
		table.Add(b.key(), b.arguments(), to)
		matches := func(key []byte) bool {
			r.input.Key = key
			return len(table.Match(&r.input, nil)) > 0
		}
		if slices.ContainsFunc(r.keysFor(x), matches) {
			matching = append(matching, b.spec())
		}
		table.Remove(b.key(), b.arguments(), to)
	}
	return matching
}

// nearestMisses leaves out the bindings to where the message goes anyway.
func nearestMisses(x *Exchange, headers field.Table, reached map[*endpoint]bool) (nearest []Miss) {
	compare := route.Compare(headers)
	for b := range x.outgoing.all {
		differences, matches := compare(b.arguments())
		if matches || reached[b.to] {
			continue
		}
		miss := Miss{b.spec(), differences}
		at, _ := slices.BinarySearchFunc(nearest, miss, func(a, b Miss) int {
			return cmp.Or(cmp.Compare(len(a.Differences), len(b.Differences)), cmp.Compare(a.Destination, b.Destination), bytes.Compare(a.Arguments, b.Arguments))
		})
		nearest = slices.Insert(nearest, at, miss)
		nearest = nearest[:min(len(nearest), maxMisses)]
	}
	return nearest
}

func (r *Router) whyNone(x *Exchange, parked bool) string {
	switch key := fault.Quote(r.keys[0]); {
	case parked:
		return "only parked queues match, and they take nothing"
	case x.isDefault():
		return fault.Of(x.vhost.NotFound(spec.KindQueue, string(r.keys[0]))).Reason
	case x.outgoing.count() == 0:
		return "it has no bindings"
	case x.routing == route.Headers:
		return fmt.Sprintf("none of its bindings (%d) matches these headers", x.outgoing.count())
	default:
		return fmt.Sprintf("none of its bindings (%d) matches the key %s", x.outgoing.count(), key)
	}
}
