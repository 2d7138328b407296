package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/cluster/roster"
	"github.com/leveret-mq/leveret/internal/core/members"
)

// maxLag is how far behind the leader a follower may be, and still count as caught up.
const maxLag = 3 * time.Second

const catchingUp = "this node is catching up with the leader"

// Unready returns "" if this node is a voter that has caught up and knows a leader, or else why not.
func (n *Node) Unready() string {
	n.mu.Lock()
	r, waiting := n.run, n.waiting
	n.mu.Unlock()
	switch {
	case n.ctx.Err() != nil:
		return "this node is stopping"
	case r == nil:
		return waiting
	}
	return r.unready(r.group.View())
}

// Unavailable is Unready for a load balancer. A follower whose disk is full still takes clients
// to the leader. The members' disks fill together, and consumers must get in to empty them.
func (n *Node) Unavailable() string {
	reason := n.Unready()
	r := n.currentRun()
	if reason == "" || r == nil || n.ctx.Err() != nil || n.damaged() != nil {
		return reason
	}
	view := r.group.View()
	if self, _ := view.Roster.ByID(r.group.ID); self.Voter && r.trouble() != nil {
		return r.whyNobodyServes(view)
	}
	return reason
}

func (r *run) unready(view *consensus.View) string {
	self, _ := view.Roster.ByID(r.group.ID)
	r.mu.Lock()
	caughtUp := r.progress.caughtUp
	r.mu.Unlock()
	if why := r.whyNobodyServes(view); why != "" {
		return why
	}
	switch trouble := r.trouble(); {
	case view.Lease != nil:
		return ""
	case r.node.damaged() != nil:
		return "this node's data is damaged, and it is fetching a new copy"
	case trouble != nil:
		return "this node cannot write to its data directory: " + trouble.Error()
	case !self.Voter || time.Since(caughtUp) > maxLag:
		return catchingUp
	}
	return ""
}

// whyNobodyServes returns "" if there is a leader that takes clients.
func (r *run) whyNobodyServes(view *consensus.View) string {
	n := r.node
	leader, known := r.links.find(view.Leader)
	switch {
	case !view.Roster.Founded:
		return "the cluster is being founded, and waits for " + r.describe(view.Roster, func(m roster.Member) bool { return !m.Voter })
	case view.Lease != nil && n.servingTerm() != nil && view.Lease.Holds():
		return ""
	case view.Lease == nil && known && n.peers.contact(leader.Name).Serving:
		return ""
	}
	absent := func(m roster.Member) bool {
		c := n.peers.contact(m.Name)
		return m.Lost != 0 || m.Voter && m.ID != r.group.ID && (!c.online() || c.ID != m.ID)
	}
	voters, reached := len(view.Roster.ConfState().Voters), 0
	for _, m := range view.Roster.Members {
		if m.Voter && !absent(m) {
			reached++
		}
	}
	switch {
	case reached <= voters/2:
		return fmt.Sprintf("this node cannot reach a majority of the cluster, so nothing can be confirmed: it has %d of %d votes, and lacks %s",
			reached, voters, r.describe(view.Roster, absent))
	case known:
		return "the leader, " + leader.Name + ", is not serving yet"
	}
	return "the cluster is electing a leader"
}

// describe names some members, each with why it cannot be dialed.
func (r *run) describe(all roster.Roster, include func(roster.Member) bool) string {
	var names []string
	for _, m := range all.Members {
		switch problem := r.node.peers.contact(m.Name).problem; {
		case !include(m):
		case problem != "":
			names = append(names, m.Name+" ("+problem+")")
		default:
			names = append(names, m.Name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "its leader")
}

// Status returns what this node knows of the cluster.
func (n *Node) Status() members.Status {
	if r := n.currentRun(); r != nil {
		return r.status()
	}
	status := members.Status{ID: n.self().Cluster, Name: *n.clusterName.Load(), Node: n.config.Name}
	for _, p := range n.config.Peers {
		m := members.Member{Name: p.Name, Address: p.Address, Role: members.Learner}
		if p.Name == n.config.Name {
			m.Online, m.LastSeen, m.Started, m.Unready = true, time.Now(), n.started, n.Unready()
		}
		status.Members = append(status.Members, m)
	}
	return status
}

func (r *run) status() members.Status {
	n, view := r.node, r.group.View()
	leader, _ := r.links.find(view.Leader)
	status := members.Status{
		ID: n.self().Cluster, Node: n.config.Name, Leader: leader.Name, Term: view.Term, Level: view.Roster.Level,
		Commit: r.group.Commit(), Name: *n.clusterName.Load(),
	}
	if view.Lease == nil {
		status.Commit = max(status.Commit, n.peers.contact(leader.Name).Commit)
	}
	for _, m := range view.Roster.Members {
		c := n.peers.contact(m.Name)
		if m.Name == n.config.Name {
			c = contact{report: r.ownReport(view), heard: time.Now()}
		}
		member := members.Member{
			Name: m.Name, Address: n.config.locate(m.Name, m.Address).Address, Role: members.Learner, Rejoining: m.Lost != 0,
			Online: c.online(), LastSeen: c.heard, Unready: c.Unready, Lag: status.Commit - min(c.Applied, status.Commit),
			Version: c.Version, MaxLevel: c.MaxLevel, Started: c.Started, DiskFree: c.DiskFree, Process: c.Process,
		}
		if linked, found := r.links.find(m.ID); found {
			member.Address = linked.Address
		}
		switch {
		case m.ID == view.Leader && m.ID != 0:
			member.Role = members.Leader
		case m.Voter:
			member.Role = members.Follower
		}
		switch {
		case m.ID == 0:
			member.Unready = "it has not joined yet"
		case !member.Online:
			member.Unready = cmp.Or(c.problem, "it does not answer")
		}
		status.Members = append(status.Members, member)
	}
	return status
}
