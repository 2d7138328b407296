package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

// resignTimeout is how long a leader that hands over waits for its last commits.
const resignTimeout = 3 * time.Second

// A term is the life of one broker. It ends in one of two ways:
//
//	resigned   the broker stops in good order, and all that it did is committed
//	abandoned  the reign is over, and what is not committed yet is left to the next leader
type term struct {
	run   *run
	view  *consensus.View
	state *state

	ctx       context.Context // ends when the broker is to stop, with what its clients are told
	stop      context.CancelCauseFunc
	abandoned chan struct{}
	abandon   func()
	over      chan struct{} // closed once the broker is

	// These are set while the node is serving with this term.
	broker    *broker.Broker
	service   Service
	accepting sync.RWMutex

	mu      sync.Mutex
	changes []chan error // of the catalog, which are proposed and not yet applied; oldest first
}

// beginTerm returns nil if this node has begun to hand over.
func (r *run) beginTerm(view *consensus.View, s *state) *term {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resigned == view.Term {
		return nil
	}
	t := &term{run: r, view: view, state: s, abandoned: make(chan struct{}), over: make(chan struct{})}
	t.ctx, t.stop = context.WithCancelCause(context.Background())
	t.abandon = sync.OnceFunc(func() {
		s.replica.Abandon(durable.ErrDeposed)
		close(t.abandoned)
		t.stop(durable.ErrDeposed)
	})
	context.AfterFunc(view.Reign, t.abandon)
	r.term = t
	logs := s.replica.Lead(t.propose)
	go func() {
		defer close(t.over)
		err := t.serve(logs)
		if isDamage(err) {
			r.node.noteDamage(err)
		} else if err != nil && t.ctx.Err() == nil && !durable.Deposed(err) {
			r.end(err)
		}
	}()
	return t
}

func (t *term) serve(logs durable.Logs) error {
	n := t.run.node
	rows, err := t.state.catalog.Load()
	if err != nil {
		return err
	}
	config := n.config.Broker
	config.Node = n.config.Name
	config.History = n.history
	config.Cluster, config.Term = operator{t.run}, &durable.Term{Replica: t.state.replica, Logs: logs, AwaitLease: t.awaitLease, MajorityFree: t.run.majorityFree.Load}
	t.broker, err = broker.OpenWith(config, replicatedCatalog{t.state.catalog, t}, rows)
	if err != nil {
		return err
	}
	t.broker.Admin.NoteMember(n.config.Name, admin.MemberLeads)
	t.service, err = n.config.Lead(t.broker)
	if err != nil {
		return errors.Join(err, t.broker.Close())
	}
	n.update(func() { n.serving = t })
	wake.Up(t.run.reportNow)

	<-t.ctx.Done()
	n.update(func() { n.serving = nil })
	t.accepting.Lock() // waits for the streams that are being handed to the service
	defer t.accepting.Unlock()
	t.broker.Stop()
	t.service.Stop(context.Cause(t.ctx))
	return t.broker.Close()
}

// resign returns once the broker is closed.
func (t *term) resign() {
	t.stop(shutdown.ErrStopping)
	defer time.AfterFunc(resignTimeout, t.abandon).Stop()
	<-t.over
}

func (t *term) awaitLease(cancel <-chan struct{}) error {
	switch {
	case t.view.Lease.Await(cancel):
		return nil
	case t.view.Reign.Err() != nil:
		return durable.ErrDeposed
	}
	return durable.ErrCancelled
}

func (t *term) propose(entry []byte) error {
	select {
	case <-t.abandoned:
	default:
		if t.run.group.Propose(t.view.Term, entry) == nil {
			return nil
		}
	}
	return durable.ErrDeposed
}

// committed is given this term's entries. The broker has their effects in memory already, and waits to hear that they are safe.
func (t *term) committed(e *pb.Entry) error {
	switch kindOf(e) {
	case ofJournal:
		t.state.replica.Commit(e.GetIndex())
		return nil
	case ofCatalog:
		_, err := t.state.changeCatalog(t.run.ctx, e)
		if err != nil && !errors.Is(err, catalog.ErrRejected) {
			return cannotApply(e, err)
		}
		t.mu.Lock()
		t.changes[0] <- err
		t.changes = t.changes[1:]
		t.mu.Unlock()
	}
	t.state.replica.Skip(e.GetIndex(), len(e.Data))
	return nil
}

// A replicatedCatalog is the catalog as the leader's broker sees it: a change goes through the log.
type replicatedCatalog struct {
	*catalog.Catalog
	term *term
}

// Commit returns once a majority has the change, and this node has applied it.
func (c replicatedCatalog) Commit(change *catalog.Change) error {
	t, applied := c.term, make(chan error, 1)
	entry := format.AppendRecord(nil, format.RecordCatalog, change.Append(nil))
	t.mu.Lock()
	err := t.propose(entry)
	if err == nil {
		t.changes = append(t.changes, applied)
	}
	t.mu.Unlock()
	if err != nil {
		return err
	}
	select {
	case err := <-applied:
		return err
	case <-t.abandoned:
		return durable.ErrDeposed
	}
}

// Close leaves the catalog open, since it outlives the term.
func (replicatedCatalog) Close() error { return nil }
