package console

import (
	"fmt"
	"math"
	"net"
	"net/url"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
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
	// For the first message.
	VHost, URL string
}

// observe adds up the user's part of the latest sample, and records it for the charts.
func (v *visit) observe() (*sample, topology.Totals, []point) {
	s := v.sample()
	var sum topology.Totals
	for _, vh := range v.as.WatchedVHosts() {
		if one := s.vhosts[vh.Name()]; one != nil {
			sum.Add(&one.Totals)
		}
	}
	f := flowOf(&sum.Traffic)
	p, whose := point{at: s.taken}, subject{user: v.session.user}
	p.values = [measures]float64{
		published: sum.Intake[meter.Published].Rate, delivered: f.Out, acked: f.Acked,
		ready: float64(sum.Ready), unacked: float64(sum.Unacked()), delayed: float64(sum.Delayed),
		memoryUsed: float64(s.status.MemoryUsed), diskFree: float64(s.status.DiskFree),
		syncMean: milliseconds(s.syncMean), syncSlowest: milliseconds(s.syncSlowest),
	}
	if v.may(apiNodes) {
		whose = subject{}
	}
	return s, sum, v.histories.record(whose, p)
}

func milliseconds(d time.Duration) float64 {
	if d == 0 {
		return math.NaN()
	}
	return d.Seconds() * 1000
}

func (v *visit) overview() error {
	s, sum, points := v.observe()
	o := overview{Totals: sum, Cluster: v.broker.Admin.ClusterName(), Members: v.clusterHealth(), Charts: messageCharts(points)}
	for _, c := range v.visibleConnections() {
		o.Connections++
		o.Channels += c.Channels
	}
	vhosts := v.visibleVHosts()
	worst := topK[concern]{limit: maxConcerns, order: worstFirst}
	for _, vh := range vhosts {
		if one := s.vhosts[vh.Name()]; one != nil {
			o.Concerned += one.concerns.seen
			for _, c := range one.concerns.kept {
				worst.add(c)
			}
		}
	}
	o.Concerns, o.Several, o.Alarmed = worst.sorted(), len(vhosts) > 1, v.alarms() != nil
	o.Damage, o.Damaged = s.damage(vhosts)
	if len(vhosts) > 0 {
		o.VHost = vhosts[0].Name()
		o.URL = v.amqpURL(o.VHost)
	}
	if v.may(apiNodes) {
		o.Uptime, o.NodeCharts = uptime(s.status.Started), nodeCharts(points, v.broker.Limits())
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

// amqpURL is where a client on the browser's machine would connect, or "".
func (v *visit) amqpURL(vhost string) string {
	if v.config.AMQP == nil {
		return ""
	}
	_, port, _ := net.SplitHostPort(v.config.AMQP.String()) // a TCP listener's own
	scheme, host := "amqp", net.JoinHostPort((&url.URL{Host: v.r.Host}).Hostname(), port)
	if v.config.AMQPOverTLS {
		scheme = "amqps"
	}
	return fmt.Sprintf("%s://USER:PASSWORD@%s/%s", scheme, host, url.PathEscape(vhost))
}
