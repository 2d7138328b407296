package console

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

type overview struct {
	topology.Totals
	Cluster               string
	Uptime                time.Duration // zero unless the user may see the node
	Connections, Channels int
	Concerns              []concern
	Damage                []topology.Damage
	Concerned, Damaged    int
	Several, Alarmed      bool
	Members               clusterHealth
	Charts, NodeCharts    []chart
	Ranges                []rangeChoice
	Strays                []stray // the first of Strayed
	Strayed               int
	Unroutable            float64 // dropped per second
	Elsewhere             int     // warnings in virtual hosts that the user only monitors
	Admitted              bool    // to some virtual host
	First                 *firstMessage
}

// observe adds up the user's part of a sample, and of the history.
func (v *visit) observe(s *sample) (sum topology.Totals, points []point) {
	var sources []history.Source
	for _, vh := range v.as.WatchedVHosts() {
		sources = append(sources, vh.History())
		if one := s.vhosts[vh.Name()]; one != nil {
			sum.Add(&one.Totals)
		}
	}
	if v.may(apiNodes) {
		sources = []history.Source{v.broker.History.Broker()}
	}
	present := flowPoint(s.taken, &sum.Traffic, depthsOf(sum.Ready, sum.Unacked(), sum.Delayed))
	present.values[published] = sum.Intake[meter.Published].Rate
	return sum, v.past(v.chartRange(), present, sources...)
}

func milliseconds(d time.Duration) float64 {
	if d == 0 {
		return math.NaN()
	}
	return d.Seconds() * 1000
}

func (v *visit) overview() error {
	s := v.sample()
	sum, points := v.observe(s)
	o := overview{Totals: sum, Cluster: v.broker.Admin.ClusterName(), Members: v.clusterHealth(), Charts: messageCharts(points)}
	for _, c := range v.visibleConnections() {
		o.Connections++
		o.Channels += c.Channels
	}
	vhosts := v.visibleVHosts()
	worst := topK[concern]{limit: maxConcerns, order: worstFirst}
	for _, vh := range vhosts {
		if one := s.vhosts[vh.Name()]; one != nil {
			o.Strays = append(o.Strays, one.strays[:min(len(one.strays), maxConcerns-len(o.Strays))]...)
			o.Strayed += len(one.strays)
			o.Unroutable += one.Intake[meter.Dropped].Rate
			o.Concerned += one.concerns.seen
			for _, c := range one.concerns.kept {
				worst.add(c)
			}
		}
	}
	o.Concerns, o.Several, o.Alarmed = worst.sorted(), len(vhosts) > 1, v.alarms() != nil
	o.Damage, o.Damaged = s.damage(vhosts)
	for _, vh := range v.as.WatchedVHosts() {
		if one := s.vhosts[vh.Name()]; one != nil && !v.as.Sees(vh.Name()) {
			o.Elsewhere += one.concerns.seen + len(one.strays) + len(one.damage)
		}
	}
	o.Ranges, o.Admitted = v.rangeChoices(), len(vhosts) > 0
	if o.Queues == 0 {
		o.First = v.firstMessage(vhosts)
	}
	if v.may(apiNodes) {
		o.Uptime, o.NodeCharts = uptime(s.status.Started), nodeCharts(s.nodePoints, v.broker.Limits())
	}
	return v.show(page{template: "overview", Title: "Overview", Live: true, Scripts: chartScripts(), Data: &o})
}

func uptime(since time.Time) time.Duration {
	return max(time.Since(since).Truncate(time.Second), time.Second)
}

func chartScripts() []string { return []string{"lib/uPlot.iife.min.js", "charts.js"} }

func nodeCharts(points []point, limits spec.Limits) []chart {
	memory := newChart(points, "memory", "Memory", "bytes", line{measure: memoryUsed, Label: "In use", Colour: "blue"})
	if limits.Memory > 0 {
		memory.Note = "limit " + size(limits.Memory)
	}
	disk := newChart(points, "disk", "Disk", "bytes", line{measure: diskFree, Label: "Free", Colour: "green"})
	disk.Note = "blocks under " + size(limits.DiskFree)
	return []chart{memory, disk, newChart(points, "sync", "Sync latency", "ms",
		line{measure: syncMean, Label: "Mean", Colour: "violet"}, line{measure: syncSlowest, Label: "Slowest", Colour: "amber"})}
}
