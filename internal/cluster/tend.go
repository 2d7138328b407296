package cluster

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// tend is the goroutine that looks after the run: it checks the store, tells the other members how this one is, and does a leader's chores.
func (r *run) tend() {
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	var chores chores
	var appliedBefore uint64
	leaderless := time.Now()
	for {
		select {
		case <-ticker.C:
			r.log.Uncache(appliedBefore)
			appliedBefore = r.applied.Load()
		case <-r.reportNow:
		case <-r.ctx.Done():
			return
		}
		r.checkStore()
		view := r.group.View()
		news := r.ownReport(view)
		r.wasUnready.Store(news.Unready != "")
		if view.Lease != nil {
			matches := r.group.Matches()
			news.Replicated = leastMatch(view, matches)
			r.replicated.Store(news.Replicated)
			r.majorityFree.Store(r.freeOnMajority(view, news.DiskFree))
			chores.do(r, view, matches)
		}
		if view.Leader != 0 {
			leaderless = time.Now()
		} else if time.Since(leaderless) > consensus.ElectionTimeout {
			news.Roster = &view.Roster
		}
		r.links.broadcast(appendDocument(nil, frameReport, &news))
	}
}

func leastMatch(view *consensus.View, matches map[uint64]uint64) uint64 {
	least := uint64(math.MaxUint64)
	for _, m := range view.Roster.Members {
		if m.ID != 0 {
			least = min(least, matches[m.ID])
		}
	}
	return least
}

// freeOnMajority lets the disk alarm block publishers before too few disks are left to commit even an ack.
func (r *run) freeOnMajority(view *consensus.View, own int64) int64 {
	free := []int64{own}
	for _, m := range view.Roster.Members {
		if c := r.node.peers.contact(m.Name); m.Voter && m.ID != r.group.ID && c.online() {
			free = append(free, c.DiskFree)
		}
	}
	slices.Sort(free)
	if i := len(free) - (len(view.Roster.ConfState().Voters)/2 + 1); i >= 0 {
		return free[i]
	}
	return own
}

// checkStore acts on what the store has found by itself.
func (r *run) checkStore() {
	s := r.state.Load()
	if s == nil {
		return
	}
	switch err := cmp.Or(s.replica.Err(), s.replica.Damage()); {
	case isDamage(err) || s.replica.Damage() != nil:
		r.node.noteDamage(cmp.Or(s.replica.Damage(), err))
	case err != nil && !durable.Deposed(err) && !errors.Is(err, store.ErrClosed):
		r.end(err)
	}
}

// trouble returns why this node should leave the lead to another, or nil.
func (r *run) trouble() error {
	err := cmp.Or(r.node.damaged(), r.group.Stalled())
	if s := r.state.Load(); s != nil && err == nil {
		return s.replica.Trouble()
	}
	return err
}

func (r *run) ownReport(view *consensus.View) report {
	n := r.node
	free, err := n.disk.Free()
	if err != nil { // a disk that cannot tell raises no alarm
		free = math.MaxInt64
	}
	news := report{
		ID: r.group.ID, Applied: r.applied.Load(), Unready: r.unready(view), Fit: r.trouble() == nil && r.state.Load() != nil,
		Version: version.Number, MaxLevel: n.config.Levels.Max, Started: n.started, DiskFree: free,
	}
	if view.Lease != nil {
		news.Serving, news.Commit = n.servingTerm() != nil, r.group.Commit()
	}
	if t := n.servingTerm(); t != nil {
		news.Name = t.broker.Admin.ClusterName()
	}
	if n.config.Process != nil {
		news.Process = n.config.Process()
	}
	return news
}

// progress is how a follower knows that it has caught up: it reaches each commit that the leader reports soon after.
type progress struct {
	target   uint64
	targetAt time.Time
	caughtUp time.Time // it has applied all that was committed by then
}

func (r *run) takeReport(from string, news report) {
	r.node.peers.noteReport(from, news)
	if news.Roster != nil {
		r.learnRoster(*news.Roster)
	}
	if news.ID != r.group.View().Leader || news.Commit == 0 {
		return
	}
	if news.Name != "" {
		r.node.clusterName.Store(new(news.Name))
	}
	r.replicated.Store(news.Replicated)
	if r.wasUnready.Load() { // it may be ready now, and others should hear so at once
		defer wake.Up(r.reportNow)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	p, applied := &r.progress, r.applied.Load()
	if applied >= p.target {
		*p = progress{target: news.Commit, targetAt: time.Now(), caughtUp: p.targetAt}
	}
	if applied >= news.Commit {
		p.caughtUp = time.Now()
	}
}
