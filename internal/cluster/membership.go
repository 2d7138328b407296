package cluster

import (
	"context"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cluster/roster"
	"github.com/leveret-mq/leveret/internal/core/members"
)

// An operator is the cluster as the broker's management sees it. It implements [members.Cluster].
type operator struct{ run *run }

func (o operator) Status() members.Status { return o.run.status() }

func (o operator) Add(ctx context.Context, name, address string) error {
	if err := (Peer{name, address}).check(); err != nil {
		return err
	}
	return o.run.changeRoster(ctx, func(now roster.Roster) (*roster.Roster, error) {
		for _, m := range now.Members {
			switch {
			case m.Name == name && m.Address == address:
				return nil, nil
			case m.Name == name || m.Address == address:
				return nil, fault.New(fault.PreconditionFailed, "%s is a member already, at %s", m.Name, m.Address)
			}
		}
		if len(now.Members) == maxMembers {
			return nil, fault.New(fault.PreconditionFailed, "a cluster has at most %d members", maxMembers)
		}
		return new(now.With(roster.Member{Name: name, Address: address})), nil
	})
}

func (o operator) Remove(ctx context.Context, name string) error {
	r := o.run
	if _, found := r.group.View().Roster.Find(name); !found {
		return errNoMember(name)
	}
	return r.changeRoster(ctx, func(now roster.Roster) (*roster.Roster, error) {
		m, found := now.Find(name)
		switch {
		case !found:
			return nil, nil
		case m.ID == r.group.ID:
			return nil, fault.New(fault.PreconditionFailed, "%s leads the cluster; transfer the lead first", name)
		}
		next := now.Dismiss(m)
		voters := len(next.ConfState().Voters)
		if ready := r.status().ReadyWithout(name); ready <= voters/2 {
			return nil, fault.New(fault.PreconditionFailed, "without %s only %d of %d voters would be ready, which is no majority", name, ready, voters)
		}
		return &next, nil
	})
}

func (o operator) Transfer(name string) (string, error) {
	r := o.run
	to, err := r.successor(r.group.View(), name)
	// An operator may have seen that a member is ready before its next report has said so here.
	if err != nil && pause(r.node.ctx, 3*reportEvery) {
		to, err = r.successor(r.group.View(), name)
	}
	if err != nil {
		return "", err
	}
	if r.enlist() {
		go func() {
			defer r.running.Done()
			r.handOver(to.Name)
		}()
	}
	return to.Name, nil
}

func errNoMember(name string) error {
	return fault.New(fault.NotFound, "the cluster has no member %s", fault.Quote(name))
}

func errNotLeading(name string) error {
	return fault.New(fault.ConnectionForced, "%s does not lead the cluster", name)
}

// admit makes a node that has no log a learner.
func (r *run) admit(ctx context.Context, name string, id uint64) error {
	return r.changeRoster(ctx, func(now roster.Roster) (*roster.Roster, error) {
		switch m, found := now.Find(name); {
		case !found:
			return nil, mistakef("%s is not a member of the cluster; to make it one, run 'leveret cluster add'", name)
		case m.ID == r.group.ID:
			return nil, mistakef("two nodes are named %s", name)
		case m.ID != id:
			return new(now.Admit(m, id)), nil
		}
		return nil, nil
	})
}

// changeRoster commits the steps that next returns, one at a time, until it returns none.
func (r *run) changeRoster(ctx context.Context, next func(roster.Roster) (*roster.Roster, error)) error {
	ctx, cancel := context.WithTimeout(ctx, slowAnswer/2)
	defer cancel()
	for {
		view := r.group.View()
		if view.Lease == nil || view.Reign.Err() != nil {
			return errNotLeading(r.node.config.Name)
		}
		step, err := next(view.Roster)
		if step == nil {
			return err
		}
		r.group.ProposeRoster(view, *step)
		select {
		case <-view.Replaced:
		case <-time.After(10 * time.Millisecond): // another step was under way
		case <-ctx.Done():
			return fault.New(fault.ConnectionForced, "a majority has not committed the change of members yet; it may still do so")
		}
	}
}
