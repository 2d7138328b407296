package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/proptest"
)

func TestTopKIsTheStartOfASort(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		values, limit := rapid.SliceOf(rapid.IntRange(0, 30)).Draw(t, "values"), rapid.IntRange(1, 8).Draw(t, "limit")
		first := topK[int]{limit: limit, order: cmp.Compare[int]}
		for _, value := range values {
			first.add(value)
		}
		end := min(limit, len(values))
		skip := rapid.IntRange(0, end).Draw(t, "skip")
		if got, want := first.from(skip), slices.Sorted(slices.Values(values))[skip:end]; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// addQueues declares q000000 and on, each bound to amq.topic by its name.
func (r *rig) addQueues(n int) {
	r.act(func(c *session.Connection, vh *topology.VHost) error {
		for i := range n {
			name := fmt.Sprintf("q%06d", i)
			if err := cmp.Or(check.Err(c.In(vh).DeclareQueue(spec.Queue{Name: name})), c.In(vh).Bind(spec.Binding{Source: "amq.topic", Destination: name, Key: name})); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestPages(t *testing.T) {
	r := newRig(t)
	r.addQueues(120)
	v := r.signedIn("guest")
	v.post("publish", "vhost", "/", "key", "q000077")
	name := regexp.MustCompile(`>q0*(\d+)</a>`)
	for query, want := range map[string]string{
		"":                     "50: 0 to 49",
		"page=2":               "50: 50 to 99",
		"page=99999999999":     "20: 100 to 119",
		"page=-1&sort=unknown": "50: 0 to 49",
		"sort=-name":           "50: 119 to 70",
		"sort=-ready":          "50: 77 to 48",
		"sort=ready&page=3":    "20: 101 to 77",
		"q=Q00011+9":           "1: 119 to 119",
		"show=messages":        "1: 77 to 77",
		"show=attention":       "1: 77 to 77",
	} {
		rows := name.FindAllStringSubmatch(v.send(http.MethodGet, root+"queues?"+query, "").Body.String(), -1)
		if got := fmt.Sprintf("%d: %s to %s", len(rows), rows[0][1], rows[len(rows)-1][1]); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

func TestSearchesCoverWhatRowsShow(t *testing.T) {
	topic := newRig(t).Hosts.Find("/").FindExchange("amq.topic")
	table := field.Table(nil).Append("max-length", field.Int(20))
	for search, want := range map[string][]bool{
		"topic /": {true, false, false}, "max-length=20": {false, true, true}, "operator queues": {false, false, true}, "internal": {false, false, false},
	} {
		l := &list{words: strings.Fields(search), VHosts: []string{"/", "second"}}
		check.Equal(t, []bool{
			l.findsExchange(topic), l.findsBinding(spec.Binding{Arguments: table}, "q"),
			l.findsPolicy(&spec.Policy{Name: "p", Operator: true, ApplyTo: "queues", Definition: table}),
		}, want)
	}
}

func TestAQueueIsFoundByEachBadgeOfItsRow(t *testing.T) {
	r := newRig(t)
	r.addQueues(1)
	row := &queueRow{QueueDetails: topology.QueueDetails{State: topology.Parked, Type: "quorum", Spec: spec.Queue{Exclusive: true, AutoDelete: true}}}
	for _, symptom := range reflect.ValueOf(&row.health).Elem().Fields() {
		symptom.SetBool(true)
	}
	var badges strings.Builder
	for _, name := range []string{"health", "traits"} {
		check.OK(t, readAssets().pages["queues"].ExecuteTemplate(&badges, name, row))
	}
	for word := range strings.FieldsSeq(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(badges.String(), "")) {
		if l := (list{words: []string{word}}); !l.findsQueue(r.Hosts.Find("/").FindQueue("q000000"), func(*topology.Queue) *queueRow { return row }) {
			t.Errorf("a search for %q misses the row", word)
		}
	}
}

func TestANeighbourhoodIsBounded(t *testing.T) {
	r := newRig(t)
	r.addQueues(500)
	g := newGraph(r.Hosts.Find("/"))
	g.addNeighbourhood(exchangeAt("amq.topic"))
	check.Equal(t, len(g.Nodes), 1+nearBindings+1)
	check.Equal(t, g.Nodes[1].Label, "q000000")
	check.Equal(t, g.Nodes[len(g.Nodes)-1].Label, strconv.Itoa(500-nearBindings)+" more bindings")

	// The path of a message is drawn even where the neighbourhood has left it out.
	r.act(func(c *session.Connection, vh *topology.VHost) error {
		trace, err := c.In(vh).Trace(topology.TraceSpec{Exchange: "amq.topic", Key: "q000499"})
		g.light(&trace)
		return err
	})
	var drawn graph
	check.OK(t, json.Unmarshal([]byte(g.String()), &drawn))
	lit := slices.DeleteFunc(drawn.Edges, func(e *edge) bool { return !e.Lit })
	check.Equal(t, len(lit), 1)
	check.Equal(t, drawn.Nodes[lit[0].To].Label, "q000499")
}

// BenchmarkQueueList answers the pages that look at each of 100,000 queues.
func BenchmarkQueueList(b *testing.B) {
	r := newRig(b)
	r.addQueues(100_000)
	v := r.signedIn("guest")
	for _, address := range []string{
		"queues", "queues?q=9999", "queues?sort=-ready", "queues?sort=-in", "queues?page=1000", "queues?sort=-in&page=2000",
		"queues?show=attention", "queues?show=ownerless", "topology?vhost=%2F", "exchange?vhost=%2F&name=amq.topic",
	} {
		b.Run(address, func(b *testing.B) {
			for b.Loop() {
				check.Equal(b, v.send(http.MethodGet, root+address, "").Code, http.StatusOK)
			}
		})
	}
	b.Run("sample", func(b *testing.B) {
		for b.Loop() {
			(&examination{history: r.History, before: new(examination), findings: map[history.Key]finding{}}).sampleVHost(r.Hosts.Find("/"))
		}
	})
}
