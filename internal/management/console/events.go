package console

import (
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

type eventRow struct {
	*events.Event
	Tone, Link string
}

var eventTones = map[events.Action]string{
	events.Created: "good", events.Deleted: "bad", events.Parked: "warn", events.Unclaimed: "warn", events.Claimed: "info", events.TakenOver: "info",
	events.Leads: "info", events.Rejoining: "warn", events.Voting: "good", events.Offline: "bad", events.Online: "good",
	events.Changed: "info", events.Set: "info", events.Imported: "info", events.Moved: "info", events.Cleared: "warn", events.Closed: "warn",
	events.Purged: "bad", events.Taken: "bad", events.SetAside: "bad", events.Failed: "bad", events.Finished: "good",
}

func (v *visit) findEvents(filter events.Filter) (rows []eventRow) {
	for _, e := range v.broker.Admin.Events(v.session.user, filter) {
		row := eventRow{Event: &e, Tone: eventTones[e.Action]}
		if (e.Kind == spec.KindQueue || e.Kind == spec.KindExchange) && v.as.Sees(e.VHost) {
			row.Link = at(e.Kind, e.VHost, e.Name)
		}
		rows = append(rows, row)
	}
	return rows
}

// eventsOf returns the latest of the object that the visit names.
func (v *visit) eventsOf(vh *topology.VHost, kind spec.Kind) []eventRow {
	if v.get("name") == "" { // which the filter takes for any
		return nil
	}
	return v.findEvents(events.Filter{VHost: vh.Name(), Kind: kind, Name: v.get("name"), Limit: 10})
}

// A kindChoice is an option of the page's filter.
type kindChoice struct {
	Kind  spec.Kind
	Label string
}

// kindChoices leaves out the kinds that the user could see nothing of.
func (v *visit) kindChoices() []kindChoice {
	choices := []kindChoice{
		{spec.KindQueue, "Queues"}, {spec.KindExchange, "Exchanges"}, {spec.KindVHost, "Virtual hosts"},
		{spec.KindVHostLimits, "Limits of virtual hosts"}, {spec.KindPolicy, "Policies"}, {spec.KindOperatorPolicy, "Operator policies"},
	}
	if v.may(apiCluster) {
		choices = append(choices, kindChoice{spec.KindConnection, "Connections"})
		if v.broker.Cluster != nil {
			choices = append(choices, kindChoice{spec.KindMember, "Members"})
		}
	}
	if v.session.user.Is(auth.Administrator) {
		choices = append(choices, []kindChoice{
			{spec.KindUser, "Users"}, {spec.KindPermission, "Permissions"}, {spec.KindTopicPermission, "Topic permissions"},
			{spec.KindUserLimits, "Limits of users"}, {spec.KindParameter, "Parameters"}, {spec.KindDefinitions, "Definitions"}, {spec.KindBackup, "Backups"},
		}...)
	}
	return choices
}

func (v *visit) events() error {
	p := struct {
		table[eventRow]
		Kind              spec.Kind
		Kinds             []kindChoice
		Audit             bool
		By, Newest, Older string
	}{Kind: spec.Kind(v.get("kind")), Kinds: v.kindChoices(), Audit: v.get("audit") != "", By: v.get("by")}
	p.list = v.newList()
	before, _ := strconv.ParseUint(v.get("before"), 10, 64) // anything else is the newest
	filter := events.Filter{VHost: p.VHost, Kind: p.Kind, Audited: p.Audit, User: p.By, Before: before}
	if p.Search == "" { // a search looks at more than the filter can, and so needs them all
		filter.Limit = pageSize + 1
	}
	p.Rows = slices.DeleteFunc(v.findEvents(filter), func(e eventRow) bool { return !p.findsEvent(e) })
	if len(p.Rows) > pageSize {
		p.Rows = p.Rows[:pageSize]
		p.Older = p.with("before", strconv.FormatUint(p.Rows[pageSize-1].ID, 10))
	}
	if before != 0 {
		p.Newest = p.with("before", "")
	}
	return v.show(page{template: "events", Title: "Events", Section: "events", Live: true, Data: p})
}

// gone stands in for the page of a queue or an exchange that is not there, until it is again.
func (v *visit) gone(vh *topology.VHost, kind spec.Kind) error {
	p := struct {
		VHost, Name string
		Kind        spec.Kind
		Events      []eventRow
		Last        *eventRow
	}{VHost: vh.Name(), Kind: kind, Name: v.get("name"), Events: v.eventsOf(vh, kind)}
	if len(p.Events) > 0 && p.Events[0].Action == events.Deleted {
		p.Last = &p.Events[0]
	}
	return v.show(page{template: "gone", Title: p.Name, Section: string(kind) + "s", Live: true, Scripts: chartScripts(), Data: p})
}
