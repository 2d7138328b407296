package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type events struct {
	Name   string `arg:"" optional:"" help:"Only those of the queue, exchange, virtual host, member, user or policy with this name."`
	Kind   string `placeholder:"KIND" help:"Only those of one kind, such as queue, exchange, vhost, member, user, permission or policy."`
	Audit  bool   `env:"-" help:"Only the audit trail: who changed users, rights and settings, and who purged, moved or deleted."`
	By     string `placeholder:"USER" env:"-" help:"Only what this user did."`
	Search string `placeholder:"TEXT" help:"Only those whose name holds this, in either case."`
	Count  uint   `short:"n" default:"50" placeholder:"N" help:"How many of the latest to show, or 0 for all that are kept (${default})."`
	Follow bool   `short:"f" help:"Go on to show new ones as they come, also after a restart or a failover."`
	Remote remote `embed:"" group:"Broker"`
}

func (*events) Help() string {
	return `Prints a line for each event, oldest first: what was created, parked, claimed, taken over or deleted, and why.
In a cluster they also tell which member was elected, went offline or came back. The audit trail is among them.

Examples:
  leveret events orders
  leveret events --vhost shop --kind queue --search reply --count 200
  leveret events --audit --by ann
  leveret events --follow --json`
}

const followPause = 250 * time.Millisecond

func (c *events) Run(r *remote) error {
	e := at("events").when(c.Audit, "audit")
	for name, value := range map[string]string{"vhost": r.VHost, "kind": c.Kind, "name": c.Name, "search": c.Search, "user": c.By, "limit": fmt.Sprint(c.Count)} {
		e.query.Set(name, value)
	}
	last, err := c.show(r, e)
	if c.Follow && err == nil {
		err = c.follow(r, e, last)
	}
	if c.Follow && r.ctx.Err() != nil { // the usual way that it ends
		return nil
	}
	return err
}

// follow shows the events after the one with the id last. Ids rise across a restart or a failover, so it waits those out.
func (c *events) follow(r *remote, from endpoint, last uint64) error {
	from.query.Del("limit")
	var inOutage bool
	for {
		select {
		case <-time.After(followPause):
		case <-r.ctx.Done():
		}
		if last != 0 {
			from.query.Set("after", strconv.FormatUint(last, 10))
		}
		newest, err := c.show(r, from)
		if err != nil && (!isOutage(err) || r.ctx.Err() != nil) {
			return err
		}
		if err != nil && !inOutage {
			r.say("%v; waiting for the broker", err)
		}
		last, inOutage = cmp.Or(newest, last), err != nil
	}
}

// show prints one answer, and returns the id of its newest event, or 0.
func (c *events) show(r *remote, from endpoint) (last uint64, err error) {
	var list []json.RawMessage
	if err := r.get(from, &list); err != nil {
		return 0, err
	}
	slices.Reverse(list)
	if r.JSON && !c.Follow {
		return 0, writeJSON(r.stdout, list, "  ")
	}
	for _, text := range list {
		var e schema.Event
		if err := json.Unmarshal(text, &e); err != nil {
			return 0, fmt.Errorf("%s does not answer like Leveret: %w", r.base, err)
		}
		last = e.ID
		if r.JSON {
			err = writeJSON(r.stdout, text, "")
		} else {
			_, err = fmt.Fprintln(r.stdout, printable(eventLine(&e)))
		}
		if err != nil {
			return 0, err
		}
	}
	return last, nil
}

// eventLine is a line and not a table's row, so that those which follow line up with it.
func eventLine(e *schema.Event) string {
	line := fmt.Sprintf("%s  %-10s  %s", e.Time.Local().Format(time.RFC3339), e.Action, e.Kind)
	if e.Name != "" {
		line += " " + fault.Quote(e.Name)
	}
	if e.VHost != "" && e.Kind != spec.KindVHost && e.Kind != spec.KindVHostLimits {
		line += " in vhost " + fault.Quote(e.VHost)
	}
	if e.Messages > 0 {
		line += ", with " + counted(e.Messages, "message")
	}
	if e.Count > 1 {
		line += fmt.Sprintf(", in %d requests since %s", e.Count, e.Since.Local().Format(time.RFC3339))
	}
	if why := whyOf(e); why != "" {
		line += ": " + why
	}
	if who := whoOf(e); who != "" {
		line += " (" + who + ")"
	}
	return line
}

// whyOf leaves out the reason that most audit records share, which says nothing.
func whyOf(e *schema.Event) string {
	if e.Details != "" || e.Rule == "request" {
		return e.Details
	}
	return e.Reason
}

func whoOf(e *schema.Event) string {
	var parts []string
	if e.User != "" {
		parts = append(parts, "user "+fault.Quote(e.User))
	}
	if from := cmp.Or(e.Connection, e.Address); from != "" {
		parts = append(parts, from)
	}
	if e.Via != "" {
		parts = append(parts, "via "+string(e.Via))
	}
	return strings.Join(parts, ", ")
}
