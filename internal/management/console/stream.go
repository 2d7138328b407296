package console

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// This file is what a stream's page has beyond a queue's, and the forms that only streams have.

const (
	apiPutOffset    = "PUT /api/queues/{vhost}/{name}/offsets/{consumer}"
	apiDeleteOffset = "DELETE /api/queues/{vhost}/{name}/offsets/{consumer}"
)

func maxAgeOption() option {
	return option{name: "x-max-age", label: "Longest age", help: "A stream removes older messages. A number and one of Y, M, D, h, m and s, such as 7D."}
}

func dedupOption() option {
	return option{name: "x-deduplication-window", label: "Deduplication window", kind: millisOption,
		help: "A message is dropped if one with the same message id came within this time."}
}

func streamOptions() []optionGroup {
	return []optionGroup{
		{"Retention", []option{
			maxAgeOption(),
			{name: "x-max-length-bytes", label: "Most bytes", kind: numberOption, help: "The oldest messages go once the newer ones take this much."},
		}},
		{"Delivery", []option{dedupOption()}},
	}
}

func (v *visit) streamForm() error {
	basics := fields(
		input{Name: "name", Label: "Name", Value: v.get("name"), Required: true, Help: "The default exchange routes to a stream by its name."},
		v.vhostInput(v.vhostsWith(auth.Configure)),
	)
	options := optionFields(streamOptions(), nil)
	options[0].Open = true
	return v.showForm("queues", form{Title: "New stream", Submit: "Create stream", Back: link("queues"), Groups: append(basics, options...),
		Intro: "Consumers read a stream and never empty it. With no retention, here or in a policy, it grows until the disk alarm blocks publishers."})
}

func (v *visit) declareStream() error {
	arguments, err := v.readOptions(streamOptions())
	vh, vhostErr := v.vhost()
	if err := cmp.Or(err, vhostErr); err != nil {
		return err
	}
	name := v.get("name")
	declared := spec.Queue{Arguments: arguments.With("x-queue-type", field.String(spec.Stream.String()))}
	if err := cmp.Or(refuseExisting(vh.FindQueue(name) != nil, spec.KindQueue, name), v.confirm(unreadWarnings(declared.UnreadArguments()))); err != nil {
		return err
	}
	err = v.call(apiPutQueue, schema.QueueBody{Durable: true, Arguments: declared.Arguments}, vh.Name(), name)
	return v.done(err, at(spec.KindQueue, vh.Name(), name), "Created stream %s.", quote(name))
}

// A streamPanel has offsets as text with no separators, so that they can be pasted into a form or a command.
type streamPanel struct {
	First, Last string // "" if it is empty
	Retention   string
	Offsets     excerpt[offsetRow] // those that are furthest behind
	Problem     string             // why those are not shown
}

type offsetRow struct {
	Name           string
	Next           uint64
	Lag, Consumers int
}

func (v *visit) streamPanel(vh *topology.VHost, q *topology.Queue, d *queueRow) *streamPanel {
	if d.Stream == nil {
		return nil
	}
	p := &streamPanel{Retention: retentionOf(q)}
	if has := d.Stream; has.First < has.End {
		p.First, p.Last = strconv.FormatUint(has.First, 10), strconv.FormatUint(has.End-1, 10)
	}
	var stored []schema.StoredOffset
	err := v.as.Act(vh, func(c *session.Connection) (err error) {
		stored, err = api.StoredOffsets(c, vh, q.Name())
		return err
	})
	if err != nil {
		p.Problem = explain(err)
	}
	const shown = 50
	slices.SortStableFunc(stored, func(a, b schema.StoredOffset) int { return cmp.Compare(b.Lag, a.Lag) })
	p.Offsets.Total = len(stored)
	for _, o := range stored[:min(len(stored), shown)] {
		p.Offsets.Rows = append(p.Offsets.Rows, offsetRow{o.Name, o.Next, int(o.Lag), o.Consumers})
	}
	return p
}

func retentionOf(q *topology.Queue) string {
	rules := q.Rules()
	age, bytes := span(time.Duration(min(rules.MaxAge, spec.MaxMillis))*time.Millisecond), size(rules.MaxBytes)
	switch {
	case rules.MaxAge > 0 && rules.MaxBytes != spec.Unlimited:
		return "Messages go after " + age + ", or once newer ones take " + bytes + "."
	case rules.MaxAge > 0:
		return "Messages go after " + age + "."
	case rules.MaxBytes != spec.Unlimited:
		return "Messages go once newer ones take " + bytes + "."
	}
	return "None. It grows until the disk alarm blocks publishers."
}

// Lag is for a stream's consumer.
func (row *consumerRow) Lag() int { return int(row.Reading.Lag) }

func (v *visit) offsetForm() error {
	return v.showForm("queues", form{Title: "Move the offset of", Subject: v.get("consumer"), Submit: "Move offset", Back: v.queuePage(),
		Intro: "The consumers of this name go on from there, so they read messages again or pass over some. Stop them first.",
		Groups: fields(input{Name: "offset", Label: "Go on from", Required: true,
			Help: "One of first, last, next, an offset, an age such as 10m or 7D, or a time such as 2026-03-01T14:30:00Z."})})
}

func (v *visit) moveOffset() error {
	err := v.call(apiPutOffset, schema.OffsetBody{Offset: schema.Start(v.get("offset"))}, v.get("vhost"), v.get("name"), v.get("consumer"))
	return v.done(err, v.queuePage(), "Moved the offset of %s.", quote(v.get("consumer")))
}

func (v *visit) askDeleteOffset() error {
	return v.showForm("queues", form{Title: "Forget the offset of", Subject: v.get("consumer"), Submit: "Forget offset", Back: v.queuePage(), Dangerous: true,
		Intro: "The next consumer of this name begins where it asks to, as if it were the first."})
}

func (v *visit) deleteOffset() error {
	err := v.call(apiDeleteOffset, nil, v.get("vhost"), v.get("name"), v.get("consumer"))
	return v.done(err, v.queuePage(), "Forgot the offset of %s.", quote(v.get("consumer")))
}
