package cluster

import (
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/raftlog"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// keepState is the goroutine that applies committed entries. Damage to the state ends only it, and any other error the run.
func (r *run) keepState() {
	err := r.applyWithCatalog()
	switch {
	case r.ctx.Err() != nil:
	case r.log.Damage() != nil:
		r.end(logLost{r.log.Damage()})
	case isDamage(err):
		r.node.noteDamage(err)
	default:
		r.end(err)
	}
}

func (r *run) applyWithCatalog() error {
	c, rows, err := durable.OpenCatalog(r.node.disk, nil)
	if err != nil {
		return err
	}
	// A leader's memory may be ahead of what is committed. So after each term that
	// this node has led, it goes back to its manifest, and applies the entries again.
	for err == nil {
		err = r.applyFromManifest(c, rows)
		if err == nil {
			rows, err = c.Load()
		}
	}
	return errors.Join(err, c.Close())
}

// applyFromManifest returns nil when a term of this node's is over.
func (r *run) applyFromManifest(c *catalog.Catalog, rows *catalog.Definitions) error {
	r.node.clusterName.Store(new(admin.ClusterNameIn(rows)))
	s, err := openState(r.node.disk, c, rows, r.node.self(), r.node.config.Broker.StoreOptions())
	if err != nil {
		return err
	}
	a := applier{run: r, state: s, index: s.replica.Retired()}
	err = a.checkLog(r.log)
	if err == nil {
		r.applied.Store(a.index)
		r.state.Store(s)
		err = a.applyCommitted()
	}
	r.state.Store(nil)
	if a.term != nil {
		a.term.abandon()
		<-a.term.over
	}
	return errors.Join(err, s.replica.Close())
}

// An applier takes one replica through the log.
type applier struct {
	run    *run
	state  *state
	index  uint64 // of the last entry that it has applied
	ofTerm uint64 // and that entry's term
	term   *term  // set once the replica leads
}

func (a *applier) checkLog(log *raftlog.Log) (err error) {
	base, last := log.Bounds()
	switch {
	case a.index > last:
		return logLost{consensus.ErrEntriesLost}
	case a.index < base:
		return missingEntries(a.run.node.disk, a.index)
	}
	a.ofTerm, err = log.Term(a.index)
	return err
}

func missingEntries(disk vfs.FS, after uint64) error {
	return format.Damage(disk, raftlog.Dir, 0, fmt.Errorf("the entries after %d, which the manifest needs, are missing", after))
}

func (a *applier) applyCommitted() error {
	r := a.run
	for r.ctx.Err() == nil {
		view := r.group.View()
		if a.term != nil && a.term.view.Reign.Err() != nil {
			return nil
		}
		// With the first entry of its own term, a leader has applied all that was committed before.
		if a.term == nil && view.Lease != nil && a.ofTerm == view.Term && view.Roster.Founded {
			a.term = r.beginTerm(view, a.state)
		}
		if commit := r.group.Commit(); commit > a.index {
			if err := a.applyUpTo(commit); err != nil {
				return err
			}
			continue
		}
		select {
		case <-r.group.Committed():
		case <-view.Replaced:
		case <-r.ctx.Done():
		}
	}
	return r.ctx.Err()
}

func (a *applier) applyUpTo(commit uint64) error {
	entries, err := a.run.log.Entries(a.index+1, commit+1, readAtOnce)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if a.term != nil && e.GetTerm() != a.term.view.Term { // its reign is over
			return nil
		}
		if err := a.apply(e); err != nil {
			return err
		}
		a.index, a.ofTerm = e.GetIndex(), e.GetTerm()
		a.run.applied.Store(a.index)
	}
	return nil
}

func (a *applier) apply(e *pb.Entry) error {
	if a.term != nil {
		return a.term.committed(e)
	}
	if view := a.run.group.View(); e.GetTerm() != a.ofTerm && (view.Lease == nil || view.Term != e.GetTerm()) {
		a.state.replica.ForgetHandover()
	}
	return a.state.follow(a.run.ctx, e)
}
