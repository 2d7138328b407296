package admin

import (
	"context"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A MemberEvent is something that happened to a member of the broker's cluster.
type MemberEvent uint8

// What can happen to a member.
const (
	MemberLeads     MemberEvent = iota // it was elected
	MemberAdded                        // an operator added it
	MemberRejoining                    // it came back without its data
	MemberVoting                       // it caught up, and became a voter
	MemberRemoved                      // an operator removed it
	MemberOffline                      // the leader stopped hearing from it
	MemberOnline                       // the leader hears from it again
)

var memberEvents = [...]events.Event{
	MemberLeads:     {Action: events.Leads, Rule: events.ByElection},
	MemberAdded:     {Action: events.Added, Rule: events.ByAddition},
	MemberRejoining: {Action: events.Rejoining, Rule: events.ByLostData},
	MemberVoting:    {Action: events.Voting, Rule: events.ByCatchingUp},
	MemberRemoved:   {Action: events.Removed, Rule: events.ByRemoval},
	MemberOffline:   {Action: events.Offline, Rule: events.BySilence},
	MemberOnline:    {Action: events.Online, Rule: events.ByContact},
}

// NoteMember adds to the log of events. It does not wait for the disk: the event is stored a moment later.
func (a *Admin) NoteMember(name string, what MemberEvent) {
	e := memberEvents[what]
	e.Kind, e.Name = spec.KindMember, name
	a.env.Events.Add(e, true)
}

// Audited returns the cluster, with a record of each change that is asked of it. The members are not
// in the catalog, so the record is saved first: then no failover leaves a change without one.
func (a *Admin) Audited(cluster members.Cluster) members.Cluster { return auditedCluster{cluster, a} }

type auditedCluster struct {
	members.Cluster
	admin *Admin
}

func (c auditedCluster) Add(ctx context.Context, name, address string) error {
	return c.request(name, "to add it, at "+quote(address), func() error { return c.Cluster.Add(ctx, name, address) })
}

func (c auditedCluster) Remove(ctx context.Context, name string) error {
	return c.request(name, "to remove it", func() error { return c.Cluster.Remove(ctx, name) })
}

func (c auditedCluster) Transfer(name string) (to string, err error) {
	what := "to hand it the lead"
	if name == "" {
		what = "to hand the lead to the best placed"
	}
	err = c.request(name, what, func() (err error) {
		to, err = c.Cluster.Transfer(name)
		return err
	})
	return to, err
}

func (c auditedCluster) request(member, what string, change func() error) error {
	c.admin.Audit(events.Requested, spec.KindMember, member, what)
	err := change()
	if err != nil {
		c.admin.Audit(events.Failed, spec.KindMember, member, what+": "+err.Error())
	}
	return err
}
