package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is the lists of names that go with the graph: those to choose from, and those that it leaves out.

const maxPlaces = 12

// A placeList is the first of some exchanges and queues, each with the address of its neighbourhood.
type placeList struct {
	Places []placeLink
	More   int
}

type placeLink struct {
	Kind        spec.Kind
	Label, Link string
}

func (g *graph) listOf(first *topK[place]) (list placeList) {
	for _, p := range first.sorted() {
		list.Places = append(list.Places, placeLink{p.kind, exchangeLabel(p.name), g.around(p)})
	}
	list.More = first.seen - len(list.Places)
	return list
}

// A nameChoice is the places whose names have some text in them.
type nameChoice struct {
	Text string
	placeList
}

// findNames ignores case, and puts the closest names first.
func (g *graph) findNames(text string, exchanges []*topology.Exchange, queues []*topology.Queue) *nameChoice {
	lower := strings.ToLower(text)
	first := topK[place]{limit: maxPlaces, order: func(a, b place) int {
		return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(oneIf(b.name == text), oneIf(a.name == text)), a.compare(b))
	}}
	consider := func(p place) {
		if strings.Contains(strings.ToLower(exchangeLabel(p.name)), lower) {
			first.add(p)
		}
	}
	for _, x := range exchanges {
		consider(exchangeAt(x.Name()))
	}
	for _, q := range queues {
		consider(queueAt(q.Name()))
	}
	return &nameChoice{text, g.listOf(&first)}
}

// only returns the place that is meant, if there is no doubt: no other has the text, or no other has it as its whole name.
func (c *nameChoice) only() (placeLink, bool) {
	if len(c.Places) == 1 || len(c.Places) > 1 && c.Places[0].Label == c.Text && c.Places[1].Label != c.Text {
		return c.Places[0], true
	}
	return placeLink{}, false
}

// suggestNames answers the field "Go to a name" as it is typed in.
func (v *visit) suggestNames() error {
	vh, err := v.vhost()
	if err != nil {
		return v.tell(http.StatusNotFound, outcome{Tone: "bad", Text: explain(err)})
	}
	var choice *nameChoice
	if text := v.get("find"); text != "" {
		choice = newGraph(vh).findNames(text, vh.Exchanges(), vh.Queues())
	}
	return v.render(http.StatusOK, "topology", "names", choice)
}

// leftOut is what a virtual host has and its graph does not show.
type leftOut struct {
	Exchanges, Queues int
	Unused            int       // of the broker's own exchanges, which those do not count
	Unbound           placeList // which no walk along bindings would come to
}

func (g *graph) leftOut(exchanges []*topology.Exchange, queues []*topology.Queue) (out leftOut) {
	unbound := topK[place]{limit: maxPlaces, order: place.compare}
	for _, x := range exchanges {
		p := exchangeAt(x.Name())
		if _, drawn := g.places[p]; drawn {
			continue
		}
		bound := x.Outgoing().Count()+x.Incoming().Count() > 0
		if !bound && spec.IsBuiltinExchange(p.name) {
			out.Unused++
			continue
		}
		out.Exchanges++
		if !bound {
			unbound.add(p)
		}
	}
	for _, q := range queues {
		p := queueAt(q.Name())
		if _, drawn := g.places[p]; drawn {
			continue
		}
		out.Queues++
		if q.Incoming().Count() == 0 {
			unbound.add(p)
		}
	}
	out.Unbound = g.listOf(&unbound)
	return out
}

// Summary counts them in words, or is empty if there are none.
func (out leftOut) Summary() string {
	var parts []string
	if out.Queues > 0 {
		parts = append(parts, plural(out.Queues, "queue"))
	}
	if out.Exchanges > 0 {
		parts = append(parts, plural(out.Exchanges, "exchange"))
	}
	if out.Unused > 0 {
		parts = append(parts, plural(out.Unused, "unused built-in exchange"))
	}
	return strings.Join(parts, ", ")
}
