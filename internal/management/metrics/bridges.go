package metrics

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

// This file is shovels and federation links.

var (
	shovelCount = family{"rabbitmq_shovel_dynamic", gauge, "Shovels, by status."}
	linkCount   = family{"rabbitmq_federation_links", gauge, "Federation links, by status."}

	// linkColumns have a series for each link if queues do, and otherwise one for their sum.
	linkColumns = []column[bridges.Status]{
		{family{"leveret_link_running", gauge, "Shovels and federation links that have both of their connections."},
			func(b *bridges.Status) float64 { return oneIf(b.State == bridges.Running) }},
		{family{"leveret_link_held_up", gauge, "Links whose destination has an alarm, or has not taken some of their messages."},
			func(b *bridges.Status) float64 { return oneIf(b.Blocked || b.Retrying) }},
		{family{"leveret_link_messages_pending", gauge, "Messages that links have taken, and their destinations have not confirmed."},
			func(b *bridges.Status) float64 { return float64(b.Pending) }},
		{family{"leveret_link_messages_forwarded_total", counter, "Messages that links have moved, each since it was last set or restarted."},
			func(b *bridges.Status) float64 { return float64(b.Moved.Total) }},
		{family{"leveret_link_errors_total", counter, "Errors of links, each since it was last set or restarted."},
			func(b *bridges.Status) float64 { return float64(b.Errors) }},
	}
	// The text of an error is left out, since it names hosts and users, and the metrics need no sign-in.
	linkLastError = family{"leveret_link_last_error_timestamp_seconds", gauge, "When a link last had an error. The label has its cause."}
)

// linkReadings are the statuses of a scrape that wants them.
type linkReadings struct {
	all  []bridges.Status
	each bool
}

func readLinks(s *scrape, runner bridges.Runner) linkReadings {
	if s.endpoint == detailed {
		return linkReadings{}
	}
	return linkReadings{runner.Statuses(), s.endpoint == perObject}
}

func (r linkReadings) size() int { return budget.SizeOf(r.all) }

func (r linkReadings) write(w *textWriter) {
	r.writeCounts(w, shovelCount, bridges.KindShovel)
	r.writeCounts(w, linkCount, bridges.KindExchange, bridges.KindQueue)
	for _, c := range linkColumns {
		var sum float64
		for i := range r.all {
			sum += c.value(&r.all[i])
			if r.each {
				w.sample(c.family, c.value(&r.all[i]), linkLabels(&r.all[i])...)
			}
		}
		if !r.each {
			w.sample(c.family, sum)
		}
	}
	for _, b := range r.all {
		if r.each && b.Errors > 0 {
			w.sample(linkLastError, float64(b.LastError.At.Unix()), append(linkLabels(&b), label{"cause", string(b.LastError.Cause)})...)
		}
	}
}

func (r linkReadings) writeCounts(w *textWriter, f family, kinds ...bridges.Kind) {
	for _, state := range []bridges.State{bridges.Starting, bridges.Running, bridges.Failed, bridges.Stopped} {
		var count float64
		for i := range r.all {
			count += oneIf(r.all[i].State == state && slices.Contains(kinds, r.all[i].Kind))
		}
		w.sample(f, count, label{"status", kinds[0].StateName(state)})
	}
}

func linkLabels(b *bridges.Status) []label {
	return []label{{"id", b.ID}, {"kind", string(b.Kind)}, {"name", b.Name}, {"upstream", b.Upstream}, {"vhost", b.VHost}}
}
