package metrics

import (
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

// An object is a queue or an exchange.
type object interface {
	Name() string
	VHost() *topology.VHost
}

// A table has some figures of each object. The format wants a family's series together, so
// an object's are far apart. They are read at one time all the same, so that they add up.
type table[O object] struct {
	kind     string // the label that has an object's name
	objects  []O
	families []family
	values   []float64 // for each object, one of each family, or NaN if it has none
}

func readTable[O object, Figures any](kind string, objects []O, columns []column[Figures], read func(O) Figures) table[O] {
	t := table[O]{kind: kind, objects: objects, values: make([]float64, 0, len(objects)*len(columns))}
	for _, c := range columns {
		t.families = append(t.families, c.family)
	}
	var figures Figures // outside the loop, since it escapes to the heap
	for _, o := range objects {
		figures = read(o)
		for _, c := range columns {
			t.values = append(t.values, c.value(&figures))
		}
	}
	return t
}

// size is the memory that the table takes. The objects are the broker's own.
func (t *table[O]) size() int { return budget.SizeOf(t.objects) + budget.SizeOf(t.values) }

func (t *table[O]) write(w *textWriter) {
	for i, f := range t.families {
		for row, o := range t.objects {
			if value := t.values[row*len(t.families)+i]; !math.IsNaN(value) {
				w.sample(f, value, label{t.kind, o.Name()}, label{"vhost", o.VHost().Name()})
			}
		}
	}
}

// inOrder lists some objects of each virtual host.
func inOrder[O object](vhosts []*topology.VHost, list func(*topology.VHost) []O) []O {
	lists := make([][]O, len(vhosts))
	for i, v := range vhosts {
		lists[i] = topology.ByName(list(v))
	}
	return slices.Concat(lists...)
}

var vhostStatus = family{onlyDetailed + "vhost_status", gauge, "Always 1, since a virtual host runs for as long as the broker does."}

// objectReadings are all the series whose number grows with the broker.
type objectReadings struct {
	vhosts    []*topology.VHost
	queues    queueReadings
	streams   streamReadings
	exchanges exchangeReadings
}

func readObjects(s *scrape, vhosts []*topology.VHost) *objectReadings {
	if s.vhosts != nil {
		vhosts = slices.DeleteFunc(vhosts, func(v *topology.VHost) bool { return !slices.Contains(s.vhosts, v.Name()) })
	}
	return &objectReadings{vhosts, readQueues(s, vhosts), readStreams(s, vhosts), readExchanges(s, vhosts)}
}

func (r *objectReadings) size() int {
	return budget.SizeOf(r.vhosts) + r.queues.size() + budget.SizeOf(r.queues.drops) + r.streams.size() + r.exchanges.size()
}

func (r *objectReadings) write(w *textWriter) {
	for _, v := range r.vhosts {
		w.sample(vhostStatus, 1, label{"vhost", v.Name()})
	}
	r.queues.write(w)
	r.streams.write(w)
	r.exchanges.write(w)
}
