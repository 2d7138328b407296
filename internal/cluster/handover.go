package cluster

import (
	"cmp"
	"context"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/cluster/roster"
)

// successor returns the member of that name if it can take the lead, or with "" the best placed.
func (r *run) successor(view *consensus.View, name string) (best roster.Member, err error) {
	if _, found := view.Roster.Find(name); !found && name != "" {
		return best, errNoMember(name)
	}
	if name == r.node.config.Name {
		return best, fault.New(fault.PreconditionFailed, "%s leads the cluster already", name)
	}
	var ofBest report
	for _, m := range view.Roster.Members {
		c := r.node.peers.contact(m.Name)
		able := m.Voter && m.ID != r.group.ID && c.online() && c.ID == m.ID && c.Fit
		switch {
		case m.Name == name && (!able || c.Unready == catchingUp):
			return best, fault.New(fault.PreconditionFailed, "%s cannot take the lead now: %s", name, cmp.Or(c.problem, c.Unready, "it is not ready"))
		case m.Name == name:
			return m, nil
		case able && name == "" && (best.ID == 0 || !r.isBetterPlaced(ofBest, c.report)):
			best, ofBest = m, c.report
		}
	}
	if best.ID == 0 {
		return best, fault.New(fault.PreconditionFailed, "no other member can take the lead now")
	}
	return best, nil
}

// isBetterPlaced goes first by disk space, since a leader that is low on it blocks every publisher.
func (r *run) isBetterPlaced(a, b report) bool {
	limit := r.node.config.Broker.Limits.WithDefaults().DiskFree
	if hasRoom := a.DiskFree >= limit; hasRoom != (b.DiskFree >= limit) {
		return hasRoom
	}
	return a.Applied > b.Applied
}

// handOver stops this node's broker in good order, if it leads, and gives the lead to that member or else to the best.
func (r *run) handOver(name string) {
	select {
	case r.handingOver <- struct{}{}:
		defer func() { <-r.handingOver }()
	case <-r.ctx.Done():
		return
	}
	view := r.group.View()
	if view.Lease == nil {
		return
	}
	r.mu.Lock()
	r.resigned = view.Term
	t := r.term
	r.mu.Unlock()
	if t != nil {
		t.resign()
	}
	to, found := view.Roster.Find(name)
	if !found {
		to, _ = r.successor(view, "") // with none, its id is 0
	}
	if to.ID != 0 {
		r.group.Transfer(view.Term, to.ID)
		r.awaitAnotherLeader()
	}
	// A term has one broker, and a transfer that was given up may yet take effect. So only a new election can follow.
	if view.Reign.Err() == nil {
		r.end(startAgain)
	}
}

// awaitAnotherLeader waits a short time, in which the next leader may need this node's vote.
func (r *run) awaitAnotherLeader() {
	ctx, cancel := context.WithTimeout(r.ctx, consensus.ElectionTimeout)
	defer cancel()
	for view := r.group.View(); view.Leader == 0 || view.Leader == r.group.ID; view = r.group.View() {
		select {
		case <-view.Replaced:
		case <-ctx.Done():
			return
		}
	}
}
