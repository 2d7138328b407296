package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

const (
	// A neighbourhood stops growing at maxNodes, and shows this many bindings
	// on each side of its centre and of the others.
	maxNodes     = 40
	nearBindings = 12
	farBindings  = 4
	// maxScanned is how many of an object's bindings those are chosen from.
	maxScanned = 20_000
	// maxLabel has room for any key, and so cuts only arguments.
	maxLabel = spec.MaxNameSize
)

// A place is an exchange or a queue.
type place struct {
	kind spec.Kind
	name string
}

func exchangeAt(name string) place { return place{spec.KindExchange, name} }

func queueAt(name string) place { return place{spec.KindQueue, name} }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.name, other.name), cmp.Compare(p.kind, other.kind))
}

func destinationOf(b spec.Binding) place { return place{b.DestinationKind(), b.Destination} }

// A graph is the part of a virtual host that graph.js draws.
type graph struct {
	Nodes []*node `json:"nodes"`
	Edges []*edge `json:"edges"`

	vhost  *topology.VHost
	places map[place]int
	walked map[walk]bool
	// arrivals are the detours that lead to each place. They are gathered at the first need, as that reads every queue.
	arrivals map[place][]detour
}

type node struct {
	Kind   string `json:"kind"` // a spec.Kind, or "more" for the bindings that are left out
	Label  string `json:"label"`
	Detail string `json:"detail"`
	Link   string `json:"link"`
	Focus  bool   `json:"focus"`
	Lit    bool   `json:"lit"`
}

// An edge stands for all the bindings between two places, or if dashed for another way between them,
// such as dead-lettering.
type edge struct {
	From   int      `json:"from"`
	To     int      `json:"to"`
	Labels []string `json:"labels,omitempty"`
	Dashed bool     `json:"dashed"`
	Lit    bool     `json:"lit"`
}

type walk struct {
	from       place
	downstream bool
}

func newGraph(vh *topology.VHost) *graph {
	return &graph{Nodes: []*node{}, Edges: []*edge{}, vhost: vh, places: map[place]int{}, walked: map[walk]bool{}}
}

func (g *graph) page(p place) string { return at(p.kind, g.vhost.Name(), p.name) }

// around returns the address of a place's neighbourhood.
func (g *graph) around(p place) string {
	if p.kind == spec.KindQueue {
		return link("topology", "vhost", g.vhost.Name(), "queue", p.name)
	}
	return link("topology", "vhost", g.vhost.Name(), "around", p.name, "exchange", p.name)
}

// add returns the index of a place's node.
func (g *graph) add(p place) int {
	if i, ok := g.places[p]; ok {
		return i
	}
	n := &node{Kind: string(p.kind), Label: exchangeLabel(p.name), Detail: "does not exist", Link: g.around(p)}
	if q := g.vhost.FindQueue(p.name); p.kind == spec.KindQueue && q != nil {
		d := q.Details()
		n.Detail = count(d.Ready) + " ready, " + plural(d.Consumers, "consumer")
		if d.State != topology.Running {
			n.Detail = string(d.State)
		}
	} else if x := g.vhost.FindExchange(p.name); p.kind == spec.KindExchange && x != nil {
		n.Detail = x.Details().Spec.Type
	} else {
		n.Link = g.page(p)
	}
	g.places[p], g.Nodes = len(g.Nodes), append(g.Nodes, n)
	return g.places[p]
}

// join adds a label to the edge between two nodes. A lit edge has only the labels that are lit.
func (g *graph) join(from, to int, label string, dashed, lit bool) {
	i := slices.IndexFunc(g.Edges, func(e *edge) bool { return e.From == from && e.To == to && e.Dashed == dashed })
	if i < 0 {
		i, g.Edges = len(g.Edges), append(g.Edges, &edge{From: from, To: to, Dashed: dashed})
	}
	e := g.Edges[i]
	if lit && !e.Lit {
		e.Lit, e.Labels = true, nil
	}
	if label != "" && !slices.Contains(e.Labels, label) {
		e.Labels = append(e.Labels, label)
	}
}

func (g *graph) bind(b spec.Binding, lit bool) {
	label := field.JSONText([]byte(b.Key))
	if len(b.Arguments) > 0 {
		label = strings.TrimSpace(label + " " + strings.ReplaceAll(pairsText(b.Arguments), "\n", " "))
	}
	if letters := []rune(label); len(letters) > maxLabel {
		label = string(letters[:maxLabel]) + "…"
	}
	g.join(g.add(exchangeAt(b.Source)), g.add(destinationOf(b)), label, false, lit)
}

// follow adds what lies on one side of a place, and returns those places.
func (g *graph) follow(w walk, limit int) (next []place) {
	if g.walked[w] {
		return nil
	}
	g.walked[w] = true
	g.add(w.from)
	next = g.followDetours(w, limit)
	var scan topology.Bindings
	switch q, x, isQueue := g.vhost.FindQueue(w.from.name), g.vhost.FindExchange(w.from.name), w.from.kind == spec.KindQueue; {
	case isQueue && (q == nil || w.downstream), !isQueue && x == nil:
		return next
	case isQueue:
		scan = q.Incoming()
	case w.downstream:
		scan = x.Outgoing()
	default:
		scan = x.Incoming()
	}
	first := topK[spec.Binding]{limit: limit, order: func(a, b spec.Binding) int {
		// Exchanges come first, since more lies behind them.
		return cmp.Or(cmp.Compare(oneIf(b.ToExchange), oneIf(a.ToExchange)), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Key, b.Key))
	}}
	all := scan(func(b spec.Binding) bool {
		first.add(b)
		return first.seen < maxScanned
	})
	for _, b := range first.sorted() {
		g.bind(b, false)
		if w.downstream {
			next = append(next, destinationOf(b))
		} else {
			next = append(next, exchangeAt(b.Source))
		}
	}
	if rest := all - len(first.kept); rest > 0 {
		g.addMore(w, plural(rest, "more binding"), "search them")
	}
	return next
}

// addMore stands in for what is left out on one side of a place.
func (g *graph) addMore(w walk, label, detail string) {
	from, to := g.add(w.from), len(g.Nodes)
	if !w.downstream {
		from, to = to, from
	}
	g.Nodes = append(g.Nodes, &node{Kind: "more", Label: label, Detail: detail, Link: g.page(w.from)})
	g.join(from, to, "", true, false)
}

// addNeighbourhood adds what is up to two steps before and after a place.
func (g *graph) addNeighbourhood(centre place) {
	i := g.add(centre)
	g.Nodes[i].Focus, g.Nodes[i].Link = true, g.page(centre)
	var further []walk
	for _, downstream := range []bool{false, true} {
		for _, p := range g.follow(walk{centre, downstream}, nearBindings) {
			further = append(further, walk{p, downstream})
		}
	}
	for _, w := range further {
		if len(g.Nodes) < maxNodes {
			g.follow(w, farBindings)
		}
	}
}

// addAll adds every queue, and the exchanges but for the broker's own that are not in use.
func (g *graph) addAll(exchanges []*topology.Exchange, queues []*topology.Queue) {
	for _, x := range slices.SortedFunc(slices.Values(exchanges), byName) {
		if !spec.IsBuiltinExchange(x.Name()) || x.Outgoing().Count() > 0 {
			g.follow(walk{exchangeAt(x.Name()), true}, maxNodes)
		}
	}
	for _, q := range slices.SortedFunc(slices.Values(queues), byName) {
		g.follow(walk{queueAt(q.Name()), true}, 1)
	}
}

// light adds a message's path, as far as there is room.
func (g *graph) light(t *topology.Trace) {
	room := len(g.Nodes) + nearBindings
	fits := func(p place) bool {
		_, shown := g.places[p]
		return shown || len(g.Nodes) < room
	}
	addLit := func(p place) int {
		i := g.add(p)
		g.Nodes[i].Lit = true
		return i
	}
	for _, step := range t.Steps {
		if !fits(exchangeAt(step.Exchange)) {
			continue
		}
		here := addLit(exchangeAt(step.Exchange))
		if step.Alternate != "" {
			g.join(here, addLit(exchangeAt(step.Alternate)), "alternate", true, true)
		}
		for _, b := range step.Bindings {
			if parked := !b.ToExchange && slices.Contains(step.Parked, b.Destination); !parked && fits(destinationOf(b)) {
				addLit(destinationOf(b))
				g.bind(b, true)
			}
		}
	}
}

func (g *graph) String() string {
	text, _ := json.Marshal(g) // of strings, numbers and booleans
	return string(text)
}
