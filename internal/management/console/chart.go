package console

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
)

const (
	chartSpan = 10 * time.Minute
	chartStep = 5 * time.Second
)

// A measure is one line of a chart.
type measure int

const (
	published measure = iota
	delivered
	acked
	routed
	unroutable
	ready
	unacked
	delayed
	memoryUsed
	diskFree
	syncMean
	syncSlowest
	measures
)

type point struct {
	at     time.Time
	values [measures]float64 // NaN where there was nothing to measure
}

// withPoint adds a point, and drops those that are too old to be drawn. It changes nothing that an earlier result holds.
func withPoint(points []point, p point) []point {
	if len(points) > 0 && p.at.Sub(points[len(points)-1].at) > slowest+quickest { // nobody was looking, so the lines get a gap
		gap := point{at: p.at.Add(-time.Second)}
		for m := range gap.values {
			gap.values[m] = math.NaN()
		}
		points = append(points, gap)
	}
	points = append(points, p)
	return points[slices.IndexFunc(points, func(old point) bool { return p.at.Sub(old.at) <= chartSpan }):]
}

func flowPoint(at time.Time, traffic *meter.Reading, d history.Depths) point {
	f := flowOf(traffic)
	return point{at, [measures]float64{
		published: f.In, delivered: f.Out, acked: f.Acked,
		routed: traffic[meter.Routed].Rate, unroutable: traffic[meter.Returned].Rate + traffic[meter.Dropped].Rate,
		ready: float64(d.Ready), unacked: float64(d.Unacked), delayed: float64(d.Delayed),
	}}
}

// A chartRange is how far back the charts of messages go. Its step is the finest that the history keeps for so long.
type chartRange struct {
	key, Label string
	age, step  time.Duration
}

var chartRanges = []chartRange{
	{"10m", "10 minutes", chartSpan, chartStep},
	{"1h", "hour", time.Hour, time.Minute},
	{"1d", "day", 24 * time.Hour, 10 * time.Minute},
	{"7d", "7 days", history.Span, time.Hour},
}

// chartRange returns the one that the visit asks for, or the shortest.
func (v *visit) chartRange() chartRange {
	return chartRanges[max(slices.IndexFunc(chartRanges, func(r chartRange) bool { return r.key == v.get("range") }), 0)]
}

type rangeChoice struct {
	ID, Label, Link string
	Chosen          bool
}

func (v *visit) rangeChoices() (all []rangeChoice) {
	query := v.r.URL.Query()
	for _, r := range chartRanges {
		query.Set("range", r.key)
		all = append(all, rangeChoice{"range-" + r.key, r.Label, v.r.URL.Path + "?" + query.Encode(), r == v.chartRange()})
	}
	return all
}

// past returns the recorded points of the sum of some sources, and then the present one.
func (c *console) past(r chartRange, present point, sources ...history.Source) (points []point) {
	// A long step is shown as far as it has come, or the last hour would be missing from the week.
	unfinished := r.step > chartStep
	recorded, _ := c.broker.History.Query(history.Range{Age: r.age, Step: r.step, RoundUp: unfinished}).Read(sources...) // a page is worth showing without them
	for i := 1; i < len(recorded); i++ {
		from, to := recorded[i-1].Time, recorded[i].Time
		if !to.Before(present.at) {
			to = present.at.Add(-time.Second)
			if !unfinished || to.Sub(from) < chartStep {
				break
			}
		}
		var traffic meter.Reading
		for e, n := range recorded[i].Counts {
			traffic[e].Rate = float64(n-recorded[i-1].Counts[e]) / to.Sub(from).Seconds()
		}
		points = append(points, flowPoint(to, &traffic, recorded[i].Depths))
	}
	return append(points, present)
}

func depthsOf(ready, unacked, delayed int) history.Depths {
	return history.Depths{Ready: int64(ready), Unacked: int64(unacked), Delayed: int64(delayed)}
}

// A chart is drawn by charts.js.
type chart struct {
	ID, Title, Unit, Note string
	Lines                 []line
	// Data is JSON: the times in seconds, then each line's values.
	Data string
}

type line struct {
	measure       measure
	Label, Colour string
	Now           string
}

func newChart(points []point, id, title, unit string, lines ...line) chart {
	columns := make([][]*float64, 1+len(lines))
	add := func(column int, value float64) {
		var rounded *float64
		if !math.IsNaN(value) {
			rounded = new(math.Round(value*1e4) / 1e4)
		}
		columns[column] = append(columns[column], rounded)
	}
	for _, p := range points {
		add(0, float64(p.at.UnixMilli())/1000)
		for j, l := range lines {
			add(1+j, p.values[l.measure])
		}
	}
	for i, l := range lines {
		lines[i].Now = inUnit(points[len(points)-1].values[l.measure], unit)
	}
	data, _ := json.Marshal(columns) // of finite numbers
	return chart{ID: id, Title: title, Unit: unit, Lines: lines, Data: string(data)}
}

// messageCharts are those that a queue and the overview share.
func messageCharts(points []point) []chart {
	return []chart{
		newChart(points, "rates", "Message rates", "rate",
			line{measure: published, Label: "Publish", Colour: "blue"},
			line{measure: delivered, Label: "Deliver", Colour: "green"},
			line{measure: acked, Label: "Ack", Colour: "violet"}),
		newChart(points, "backlog", "Backlog", "count",
			line{measure: ready, Label: "Ready", Colour: "amber"},
			line{measure: unacked, Label: "Unacked", Colour: "blue"},
			line{measure: delayed, Label: "Delayed", Colour: "violet"}),
	}
}
