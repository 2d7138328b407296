package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is what goes into the audit trail, and details.go puts it into words. A step of a
// plan that leaves things as they are is not recorded, so a tool may apply its settings again and again.

// Audit records an action that is no change to the catalog, such as a backup that is
// [events.Begun]. It returns once the record is saved, if the disk allows. The caller holds no lock.
func (a *Admin) Audit(action events.Action, kind spec.Kind, name, details string) {
	a.env.Events.Audit(events.Event{Action: action, Kind: kind, Name: name, Details: details, Actor: a.actor})
	_ = a.env.Gate.Request(func() error { // a broker that is stopping saves it as it closes
		a.env.Events.SaveUrgent()
		return nil
	})
}

// CloseConnections closes some of one user's connections, with a reason for their clients.
func (a *Admin) CloseConnections(user string, connections []*session.Connection, reason string) {
	if len(connections) == 0 {
		return
	}
	for _, c := range connections {
		c.Disconnect(reason)
	}
	details := fmt.Sprintf("of user %s, with the reason %s", fault.Quote(user), fault.Quote(reason))
	if more := len(connections) - 1; more > 0 {
		details = fmt.Sprintf("and %d more %s", more, details)
	}
	a.Audit(events.Closed, spec.KindConnection, connections[0].Name(), details)
}

// record adds a record, and returns it until the next. The plan has a draft of vhost, unless that is empty.
func (p *plan) record(action events.Action, kind spec.Kind, vhost, name, details string) *events.Event {
	e := events.Event{Action: action, Kind: kind, VHost: vhost, Name: name, Details: details, Actor: p.admin.actor}
	if vhost != "" {
		e.VHostID = p.drafts[vhost].VHostID()
	}
	p.records = append(p.records, e)
	return &p.records[len(p.records)-1]
}

func (p *plan) recordUser(u *UserDefinition) {
	before, action := p.user(u.Name), events.Changed
	if before == nil {
		action = events.Created
	}
	if details := describeUser(before, u); details != "" {
		p.record(action, spec.KindUser, "", u.Name, details)
	}
}

// recordGrant also announces it. It takes nil for a permission that is cleared.
func (p *plan) recordGrant(user string, where grant, patterns *auth.Patterns) {
	before := cmp.Or(p.grants[user][where], p.admin.grants[user][where])
	p.grants.set(user, where, patterns)
	p.afterCommit(func() { p.admin.grants.set(user, where, patterns) })
	p.announce(where.key(patterns), func(h events.Headers) events.Headers { return where.describeTo(h, user, patterns) })
	kind := spec.KindPermission
	if where.topic {
		kind = spec.KindTopicPermission
	}
	switch {
	case patterns != nil && (before == nil || *before != *patterns):
		p.record(events.Set, kind, where.vhost, user, instead(describeGrant(where, patterns), describeGrant(where, before)))
	case patterns == nil && before != nil:
		p.record(events.Cleared, kind, where.vhost, user, "was "+describeGrant(where, before))
	}
}

func (p *plan) recordQuotas(kind spec.Kind, vhost, name string, before, after spec.Quotas) {
	switch {
	case maps.Equal(before, after):
	case len(after) == 0:
		p.record(events.Cleared, kind, vhost, name, "was "+describeQuotas(before))
	default:
		p.record(events.Set, kind, vhost, name, instead(describeQuotas(after), describeQuotas(before)))
	}
}

// recordGlobal leaves out the value, which may be a secret, unless it is the cluster's name.
func (p *plan) recordGlobal(name string, value json.RawMessage) {
	p.admin.mu.RLock()
	before := p.admin.globals[name]
	p.admin.mu.RUnlock()
	switch now, was := compact(value), compact(before); {
	case now == was:
	case name == GlobalClusterName:
		p.record(events.Set, spec.KindParameter, "", name, instead(now, was))
	default:
		p.record(events.Set, spec.KindParameter, "", name, "")
	}
}

// maxImportRecords is how many of an import's changes get a record of their own.
const maxImportRecords = 200

// recordImport follows the steps of an import. It counts all that they change, and cuts their records down to the weightiest.
func (p *plan) recordImport(skipped int) {
	changed := map[spec.Kind]int{}
	for i, e := range p.records {
		p.records[i].Rule = events.ByImport
		changed[e.Kind]++
	}
	var added topology.Additions
	for _, d := range p.drafts {
		d.CountInto(&added)
	}
	changed[spec.KindExchange], changed[spec.KindQueue] = added.Exchanges, added.Queues
	var counts []string
	for _, kind := range spec.Kinds {
		if changed[kind] > 0 {
			counts = append(counts, fmt.Sprint(kind, " ", changed[kind]))
		}
	}
	if added.Bindings > 0 {
		counts = append(counts, fmt.Sprint("binding ", added.Bindings))
	}
	details := "added or changed: " + cmp.Or(strings.Join(counts, ", "), "nothing")
	if skipped > 0 {
		details += fmt.Sprintf("; %d not taken", skipped)
	}
	if unlisted := len(p.records) - maxImportRecords; unlisted > 0 {
		slices.SortStableFunc(p.records, func(a, b events.Event) int { return cmp.Compare(p.weightOf(&b), p.weightOf(&a)) })
		p.records = p.records[:maxImportRecords]
		details += fmt.Sprintf("; %d of the changes have no record of their own", unlisted)
	}
	p.record(events.Imported, spec.KindDefinitions, "", "", details).Rule = events.ByImport
}

// weightOf keeps a large import from hiding a new administrator, or a change to a user who was there.
func (p *plan) weightOf(e *events.Event) int {
	if e.Kind != spec.KindUser && e.Kind != spec.KindPermission && e.Kind != spec.KindTopicPermission {
		return 0
	}
	switch u := p.user(e.Name); {
	case e.Kind == spec.KindUser && u != nil && slices.Contains(u.Tags, auth.Administrator):
		return 2
	case p.admin.HasUser(e.Name):
		return 1
	}
	return 0
}
