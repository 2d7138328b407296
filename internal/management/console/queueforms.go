package console

import (
	"cmp"
	"net/url"
	"strconv"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func (v *visit) queueForm() error {
	basics := fields(
		input{Name: "name", Label: "Name", Value: v.get("name"), Required: true, Help: "The default exchange routes to a queue by its name."},
		v.vhostInput(v.vhostsWith(auth.Configure)),
		checkbox("durable", "Durable", "The queue and its persistent messages survive a restart.", true),
		checkbox("auto_delete", "Auto-delete", "The broker deletes it when it is no longer needed. Lifecycle says when.", false),
	)
	return v.showForm("queues", form{Title: "New queue", Submit: "Create queue", Back: link("queues"),
		Groups: append(basics, optionFields(queueOptions(), nil)...)})
}

func (v *visit) declareQueue() error {
	arguments, err := v.readOptions(queueOptions())
	vh, vhostErr := v.vhost()
	if err := cmp.Or(err, vhostErr); err != nil {
		return err
	}
	name := v.get("name")
	declared := spec.Queue{Arguments: arguments}
	warnings := append(deadLetterWarningsOf(vh, name, arguments, "x-"), unreadWarnings(declared.UnreadArguments())...)
	if err := cmp.Or(refuseExisting(vh.FindQueue(name) != nil, spec.KindQueue, name), v.confirm(warnings)); err != nil {
		return err
	}
	err = v.call(apiPutQueue, schema.QueueBody{Durable: v.flag("durable"), AutoDelete: v.flag("auto_delete"), Arguments: arguments}, vh.Name(), name)
	return v.done(err, at(spec.KindQueue, vh.Name(), name), "Created queue %s.", quote(name))
}

// findQueue returns the queue that the visit names.
func (v *visit) findQueue() (*topology.VHost, *topology.Queue, error) {
	vh, err := v.vhost()
	if err != nil {
		return nil, nil, err
	}
	q := vh.FindQueue(v.get("name"))
	if q == nil {
		return vh, nil, notFound(spec.KindQueue, v.get("name"))
	}
	return vh, q, nil
}

func (v *visit) queuePage() string { return at(spec.KindQueue, v.get("vhost"), v.get("name")) }

func (v *visit) askPurge() error {
	_, q, err := v.findQueue()
	if err != nil {
		return err
	}
	d := q.Details()
	return v.showStakes("queues", form{Title: "Purge queue", Subject: q.Name(), Dangerous: true, Back: v.queuePage(),
		Intro:  "The messages are dropped for good. Unacknowledged ones stay.",
		Facts:  []pair{{"Ready", count(d.Ready)}, {"Delayed", count(d.Delayed)}},
		Submit: "Purge " + plural(d.Ready+d.Delayed, "message")}, []stake{{"message", d.Ready + d.Delayed}})
}

func (v *visit) purge() error {
	vh, q, err := v.findQueue()
	if err != nil {
		return err
	}
	s := q.Stats()
	if err := v.checkStakes([]stake{{"message", s.Ready + s.Delayed}}); err != nil {
		return err
	}
	var purged int
	err = v.as.Act(vh, func(c *session.Connection) (err error) { // as the route does, which gives no count
		purged, err = c.In(vh).Purge(q.Name())
		return err
	})
	return v.done(err, v.queuePage(), "Purged %s.", plural(purged, "message"))
}

func (v *visit) askDeleteQueue() error {
	vh, q, err := v.findQueue()
	if err != nil {
		return err
	}
	d := q.Details()
	warnings := sourceWarnings(vh, q.Incoming())
	if sources := q.DeadLetterSources(); len(sources) > 0 {
		warnings = append(warnings, "These queues send it their dead letters, which would reach no queue: "+someOf(namesOf(sources))+".")
	}
	return v.showStakes("queues", form{Title: "Delete queue", Subject: q.Name(), Dangerous: true, Back: v.queuePage(), Warnings: warnings,
		Intro:  "Its messages and bindings go with it for good, and its consumers are cancelled.",
		Facts:  []pair{{"Messages", count(d.Messages)}, {"Consumers", count(d.Consumers)}, {"Bindings", count(q.Incoming().Count())}},
		Submit: "Delete queue and " + plural(d.Messages, "message")}, queueStakes(d.Stats))
}

func queueStakes(s queue.Stats) []stake {
	return []stake{{"message", s.Messages}, {"consumer", s.Consumers}}
}

func (v *visit) deleteQueue() error {
	vh, q, err := v.findQueue()
	if err != nil {
		return err
	}
	stakes := queueStakes(q.Stats())
	if err := v.checkStakes(stakes); err != nil {
		return err
	}
	// Where the form showed none, the broker checks that in one step with the deletion.
	none := func(s stake) string {
		shown, relied := v.shown(s)
		return strconv.FormatBool(relied && shown == 0)
	}
	conditions := url.Values{"if-empty": {none(stakes[0])}, "if-unused": {none(stakes[1])}}
	if err := v.as.Do(new(reply), api.Call{Route: apiDeleteQueue, Names: []string{vh.Name(), q.Name()}, Query: conditions}); err != nil {
		return cmp.Or(v.checkStakes(queueStakes(q.Stats())), err)
	}
	return v.done(nil, link("queues"), "Deleted queue %s.", quote(q.Name()))
}
