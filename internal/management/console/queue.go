package console

import (
	"cmp"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

type queuePage struct {
	*queueRow
	Notes         []outcome
	CanPublish    bool
	Ranges        []rangeChoice
	Charts        []chart
	Holder        *client
	Life          []pair
	Drops         []pair
	Settings      []settingRow
	ConsumerTable excerpt[*consumerRow]
	Bound         table[bindingRow]
	Events        []eventRow
	Log           *streamPanel // nil unless it is a stream
}

func (v *visit) queue() error {
	vh, q, err := v.findQueue()
	if vh != nil && q == nil {
		return v.gone(vh, spec.KindQueue)
	} else if err != nil {
		return err
	}
	d := v.queueRow(q)
	p := queuePage{
		queueRow: d, Drops: dropFacts(d.Dropped), Life: lifeOf(d, q.Life()), Settings: settingRows(q.Settings()), Events: v.eventsOf(vh, spec.KindQueue),
		ConsumerTable: v.someConsumers(session.ConsumersOf(q), link("consumers", "vhost", vh.Name(), "q", q.Name())),
		Bound:         v.bindingTable(vh, q.Incoming()),
	}
	if p.Log = v.streamPanel(vh, q, d); p.Log != nil {
		p.Life = append(p.Life, pair{"Retention", p.Log.Retention})
	}
	if window := q.Rules().DedupWindow; window > 0 {
		p.Life = append(p.Life, pair{"Deduplication", "A message id is remembered for " + span(time.Duration(window)*time.Millisecond) +
			". It has dropped " + plural(int(d.Duplicates), "duplicate") + " since the broker started."})
	}
	if owner := session.OwnerOf(&d.QueueDetails); owner != nil {
		p.Holder = new(v.clientOf(owner))
	}
	p.Notes = append(healthNotes(q, d), asNotes(queueWarnings(q, &d.Spec))...)
	p.CanPublish, p.Ranges = v.can(auth.Write, vh.Name(), defaultExchange), v.rangeChoices()
	p.Charts = messageCharts(v.past(v.chartRange(), flowPoint(time.Now(), &d.Traffic, depthsOf(d.Ready, d.Unacked(), d.Delayed)), q.History()))
	return v.show(page{template: "queue", Title: q.Name(), Section: "queues", Live: true, Scripts: chartScripts(), Data: p})
}

// lifeOf puts into words who may use a queue, and what would end it.
func lifeOf(d *queueRow, life topology.Life) (facts []pair) {
	say := func(name, value string) { facts = append(facts, pair{name, value}) }
	exit := d.Lifecycle.OwnerExit
	switch {
	case d.State == topology.Parked:
		say("Parked", "Since "+ago(d.HeldSince)+", when its owner went. Nothing is routed to it. The next connection to declare it finds its bindings and persistent messages.")
	case d.State == topology.Unclaimed:
		say("Unclaimed", "Since "+ago(d.HeldSince)+", when its owner went or the broker started. It collects messages for the first connection to declare it.")
	case d.Spec.Exclusive && exit == spec.Keep:
		say("When the owner goes", "It keeps its messages, and goes on collecting more.")
	case d.Spec.Exclusive && exit == spec.Park:
		say("When the owner goes", "It is parked with its persistent messages.")
	case d.Spec.Exclusive:
		say("When the owner goes", "It is deleted with its messages.")
	default:
		say("Owner", "None: any connection with permission may use it.")
	}
	if d.HasToken {
		say("Owner token", "Set. Only a declare with the same token claims it or takes it over.")
	}
	switch {
	case d.Type == "quorum" || d.Stream != nil:
		say("After a restart", "It is still there, with all its messages.")
	case d.Spec.Durable && (!d.Spec.Exclusive || exit != spec.Delete):
		say("After a restart", "It is still there, with its persistent messages.")
	default:
		say("After a restart", "It is gone.")
	}
	switch d.Lifecycle.AutoDelete {
	case spec.Unused:
		return append(facts, autoDeleteFacts("When its last consumer goes, with its messages.", life)...)
	case spec.Drained:
		return append(facts, autoDeleteFacts("Once it has no bindings, consumers or messages.", life)...)
	}
	return append(facts, pair{"Auto-delete", "No."})
}

// dropFacts lists how many messages were dropped, and why.
func dropFacts(drops topology.Drops) (facts []pair) {
	for cause, n := range drops {
		if n > 0 {
			facts = append(facts, pair{count(int(n)), "Because " + topology.DropCause(cause).Words() + "."})
		}
	}
	return facts
}

func autoDeleteFacts(rule string, life topology.Life) []pair {
	if life.Grace > 0 {
		rule += " That must last for " + span(life.Grace) + "."
	}
	state := pair{"Kept alive by", "Nothing, but it has lost nothing yet, so it stays."}
	if life.KeptBy != nil {
		state.Value = "Its " + strings.Join(life.KeptBy, " and ") + "."
	} else if !life.DeleteAt.IsZero() {
		state.Value = "Only its grace, which ends in " + span(max(time.Until(life.DeleteAt), 0).Round(time.Second)) + "."
	}
	return []pair{{"Auto-delete", rule}, state}
}

type settingRow struct {
	Name, Value, Origin, Policy string
	Overridden                  []string
}

func settingRows(settings []spec.Setting) (rows []settingRow) {
	durations := map[string]bool{}
	for _, g := range queueOptions() {
		for _, o := range g.options {
			durations[o.name] = o.kind == millisOption
		}
	}
	for _, s := range settings {
		text := func(o spec.Offer) string {
			if n, ok := o.Value.AsInt(); ok && durations[s.Name] {
				return span(time.Duration(n) * time.Millisecond)
			} else if o.Value.Type == 0 {
				return "none"
			}
			return valueText(o.Value)
		}
		row := settingRow{Name: s.Name, Value: text(s.Offer), Origin: string(s.Origin), Policy: s.Policy}
		for _, o := range s.Overridden {
			row.Overridden = append(row.Overridden, text(o)+" from "+cmp.Or(o.Policy, "the argument"))
		}
		rows = append(rows, row)
	}
	return rows
}
