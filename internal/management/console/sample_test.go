package console

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

func TestViewersShareASampleAndNobodyElseTakesOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		first, second := r.signedIn("guest"), r.signedIn("guest")
		time.Sleep(time.Hour)
		check.Equal(t, r.samples, 0)
		first.get("")
		second.get("")
		check.Equal(t, r.samples, 1)
		time.Sleep(time.Hour)
		check.Equal(t, r.samples, 1)
		second.header.Set("HX-Request", "true")
		check.Equal(t, second.get("queues").Header().Get("Leveret-Refresh"), "2000")
		check.Equal(t, r.samples, 2)
	})
}

func TestPagesWaitForWhatAllOfThemCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		check.Equal(t, p.after("a", time.Millisecond), quickest)
		check.Equal(t, p.after("a", time.Hour), quickest) // which may be a hiccup
		check.Equal(t, p.after("a", time.Hour), slowest)
		time.Sleep(slowest)
		check.Equal(t, p.after("a", 100*time.Millisecond), 5*time.Second)
		p.after("b", 100*time.Millisecond)
		check.Equal(t, p.after("b", 100*time.Millisecond), 10*time.Second)
	})
}

func TestTheNodesPointsAreBounded(t *testing.T) {
	var points []point
	for i := range 10_000 {
		points = withPoint(points, point{at: time.Unix(int64(i), 0)})
	}
	check.Equal(t, len(points), int(chartSpan/time.Second)+1)
}

func TestAChartShowsWhatHappenedWhileNobodyLooked(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		b.Connect().HasQueue(coretest.Durable("q"), "a", "b", "c", "d", "e")
		time.Sleep(12 * time.Second)
		c := console{broker: b.Broker}
		points := c.past(chartRanges[0], point{at: time.Now()}, b.Hosts.Find("/").FindQueue("q").History())
		var got [][2]float64
		for _, p := range points[len(points)-4:] {
			got = append(got, [2]float64{p.values[published], p.values[ready]})
		}
		check.Equal(t, got, [][2]float64{{0, 0}, {1, 5}, {0, 5}, {0, 0}})
	})
}

func TestAChartHasAGapWhereNobodyLooked(t *testing.T) {
	points := withPoint([]point{{time.Unix(0, 0), [measures]float64{ready: 1}}}, point{time.Unix(300, 0), [measures]float64{ready: 2000}})
	c := newChart(points, "", "", "count", line{measure: ready})
	check.Equal(t, c.Data, "[[0,299,300],[1,null,2000]]")
	check.Equal(t, c.Lines[0].Now, "2,000")
}
