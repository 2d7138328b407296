package console

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// maxWhole is how many exchanges and queues a virtual host may have and be drawn whole.
const maxWhole = 32

type topologyPage struct {
	VHost                  string
	VHosts                 []string
	Focus                  *focus
	Graph                  string
	Names                  *nameChoice
	LeftOut                leftOut
	Empty, MayPublish      bool
	Exchanges              []choice
	Exchange, Key, Headers string
	Verdict                *verdict
}

type focus struct {
	Kind        spec.Kind
	Label, Page string
}

func (v *visit) topology() error {
	names := vhostNames(v.visibleVHosts())
	if len(names) == 0 {
		return invalid("you have no permission in any virtual host")
	} else if v.get("vhost") == "" {
		return v.redirect(link("topology", "vhost", names[0]))
	}
	vh, err := v.vhost()
	if err != nil {
		return err
	}
	g, exchanges, queues := newGraph(vh), vh.Exchanges(), vh.Queues()
	p := topologyPage{VHost: vh.Name(), VHosts: names, Exchanges: choices(firstNames(exchanges)...), Exchange: v.get("exchange"), Key: v.get("key"), Headers: v.get("headers")}
	if text := v.get("find"); text != "" && !v.has("key") {
		p.Names = g.findNames(text, exchanges, queues)
		if only, ok := p.Names.only(); ok {
			return v.redirect(only.Link)
		}
	}

	if centre, ok := v.centre(vh, exchanges, queues); ok {
		g.addNeighbourhood(centre)
		p.Focus = &focus{centre.kind, exchangeLabel(centre.name), g.page(centre)}
	} else {
		g.addAll(exchanges, queues)
	}
	if !v.has("exchange") && len(g.Edges) > 0 { // the likeliest to be published to
		p.Exchange = g.entrance()
	}
	if v.has("key") {
		p.Verdict = v.trace(g, p.Exchange)
	}
	p.Graph, p.Empty, p.LeftOut = g.String(), len(g.Nodes) == 0, g.leftOut(exchanges, queues)
	p.MayPublish = v.can(auth.Write, vh.Name(), p.Exchange)
	return v.show(page{template: "topology", Title: "Topology", Section: "topology", Scripts: []string{"lib/dagre.min.js", "graph.js"}, Data: p})
}

// centre returns the place to draw the neighbourhood of, unless all can be drawn.
func (v *visit) centre(vh *topology.VHost, exchanges []*topology.Exchange, queues []*topology.Queue) (place, bool) {
	switch traced := v.get("exchange"); {
	case v.has("queue"):
		return queueAt(v.get("queue")), true
	case v.has("around"):
		return exchangeAt(v.get("around")), true
	case len(exchanges)+len(queues) <= maxWhole:
		return place{}, false
	case traced != "" && vh.FindExchange(traced) != nil:
		return exchangeAt(traced), true
	}
	busiest := slices.MaxFunc(exchanges, func(a, b *topology.Exchange) int {
		return cmp.Or(cmp.Compare(a.Outgoing().Count(), b.Outgoing().Count()), byName(b, a))
	})
	return exchangeAt(busiest.Name()), true
}

// entrance returns the exchange with the most bindings drawn, of those that nothing leads to if there are any.
func (g *graph) entrance() string {
	score := make([]int, len(g.Nodes))
	for _, e := range g.Edges {
		score[e.From]++
		score[e.To] -= len(g.Edges)
	}
	name, most := "", 0
	for p, i := range g.places {
		if p.kind == spec.KindExchange && (name == "" || score[i] > most || score[i] == most && p.name < name) {
			name, most = p.name, score[i]
		}
	}
	return name
}
