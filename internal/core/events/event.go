// Package events remembers what became of queues, exchanges and virtual hosts, so
// that an operator, or a 404, can say why one is gone. It also keeps the audit trail,
// which says who changed or removed what: see audit.go. headers.go has
// the forms of what amq.rabbitmq.event is told. It calls durable.
//
// Lock order: Log.saving, which is held over a commit; then Log.mu or reporter.mu,
// which any goroutine may take under any other lock.
package events

import (
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// An Action is what happened to an object.
type Action string

// The actions.
const (
	Created   Action = "created"
	Deleted   Action = "deleted"
	Parked    Action = "parked"
	Unclaimed Action = "unclaimed"
	Claimed   Action = "claimed"
	TakenOver Action = "taken-over"
	Started   Action = "started" // of the broker, or of a shovel or an upstream after a restore

	// Of a cluster's members.

	Leads     Action = "leads"
	Added     Action = "added"
	Rejoining Action = "rejoining"
	Voting    Action = "voting"
	Removed   Action = "removed"
	Offline   Action = "offline"
	Online    Action = "online"

	// Of the audit trail, beside Created and Deleted.

	Changed   Action = "changed"
	Set       Action = "set"
	Cleared   Action = "cleared"
	Purged    Action = "purged"
	Moved     Action = "moved"
	Taken     Action = "taken"
	SetAside  Action = "set-aside"
	Closed    Action = "closed"
	Imported  Action = "imported"
	Exported  Action = "exported"
	Requested Action = "requested"
	Begun     Action = "begun"
	Finished  Action = "finished"
	Failed    Action = "failed"
)

// A Rule is why something happened.
type Rule string

// The rules. Their names are stored and shown.
const (
	ByDeclare       Rule = "declare"
	ByImport        Rule = "import"
	ByRequest       Rule = "delete"
	ByUnused             = Rule(spec.Unused)
	ByDrained            = Rule(spec.Drained)
	ByUnbound       Rule = "unbound"
	ByOwnerExit     Rule = "owner-exit"
	ByExpiry        Rule = "expires"
	ByVHostDeletion Rule = "vhost-deleted"
	ByToken         Rule = "owner-token"
	ByStart         Rule = "start"
	ByAsking        Rule = "request" // of an audit record that has no other

	// Of a cluster's members.

	ByElection   Rule = "election"
	ByAddition   Rule = "cluster-add"
	ByLostData   Rule = "lost-data"
	ByCatchingUp Rule = "caught-up"
	ByRemoval    Rule = "cluster-remove"
	BySilence    Rule = "silence"
	ByContact    Rule = "contact"
)

var reasons = map[Rule]string{
	ByDeclare:       "it was declared",
	ByImport:        "definitions were imported",
	ByRequest:       "a client or an operator asked for it",
	ByAsking:        "a client or an operator asked for it",
	ByUnused:        "it was auto-delete, and its last consumer went",
	ByDrained:       "it was auto-delete, and had no bindings, consumers or messages left",
	ByUnbound:       "it was auto-delete, and its last binding went",
	ByOwnerExit:     "it was exclusive, and its owner's connection closed",
	ByExpiry:        "it was unused for longer than its x-expires",
	ByVHostDeletion: "its virtual host was deleted",
	ByToken:         "another connection declared it with its x-owner-token",
	ByStart:         "what was not durable before this is gone",

	ByElection:   "a majority of the members elected it",
	ByAddition:   "an operator added it to the cluster",
	ByLostData:   "it has lost its data, and does not vote until it has a new copy",
	ByCatchingUp: "it has caught up with the leader",
	ByRemoval:    "an operator removed it from the cluster",
	BySilence:    "the leader no longer hears from it",
	ByContact:    "the leader hears from it again",
}

// An Event is a step in the life of a queue, an exchange, the broker or a cluster's
// member, or a record of the audit trail.
type Event struct {
	ID    uint64 // higher for later events, also across a restart
	Time  time.Time
	VHost string
	// VHostID tells the virtual host from an earlier one of that name, which may have been someone else's.
	VHostID    int64
	Kind       spec.Kind
	Name       string
	Action     Action
	Rule       Rule
	spec.Actor     // through whom it came about; zero for a timer
	Messages   int // that the queue held, or that were taken from it

	// Only an audit record has these.
	Audited bool
	Details string    // in words, and never a secret
	Count   int       // how many like actions it stands for
	Since   time.Time // when the first of those was
}

// Reason puts the rule into words.
func (e *Event) Reason() string { return reasons[e.Rule] }

// Timestamp is how errors give a time.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// A Filter chooses events. A zero field chooses all.
type Filter struct {
	VHost, Name   string
	Kind          spec.Kind
	Search        string // a part of the name, in any case
	Audited       bool   // only the audit trail
	User          string // who did it
	Before, After uint64 // ids
	Limit         int
}

// Admits applies all of the filter but its limit.
func (f *Filter) Admits(e *Event) bool {
	switch {
	case f.VHost != "" && f.VHost != e.VHost, f.Kind != "" && f.Kind != e.Kind, f.Name != "" && f.Name != e.Name:
		return false
	case f.Audited && !e.Audited, f.User != "" && f.User != e.User:
		return false
	case f.Before != 0 && e.ID >= f.Before, e.ID <= f.After:
		return false
	}
	return f.Search == "" || strings.Contains(strings.ToLower(e.Name), strings.ToLower(f.Search))
}
