package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/cluster/roster"
	"github.com/leveret-mq/leveret/internal/storage/raftlog"
)

// A run is a member at work, from one opening of its raft log to its close.
type run struct {
	node  *Node
	log   *raftlog.Log
	group *consensus.Group
	links *links

	ctx     context.Context
	end     context.CancelCauseFunc // with an interlude, a logLost, or an error that stops the node
	running sync.WaitGroup

	state        atomic.Pointer[state] // nil while it is being opened, and if it is damaged
	applied      atomic.Uint64
	replicated   atomic.Uint64 // every member's log reaches this far
	behind       chan struct{} // signalled while the leader lacks the entries that this node needs
	majorityFree atomic.Int64  // on the leader: the bytes that a majority of the disks have free
	wasUnready   atomic.Bool   // in its last report
	reportNow    chan struct{}

	handingOver chan struct{} // holds a token during a handover

	mu       sync.Mutex
	term     *term  // the latest
	resigned uint64 // a term in which this node is not to serve any more
	progress progress
}

// An interlude ends a run in order to do something with the log alone. Another run follows.
type interlude func() error

func (interlude) Error() string { return "the node is starting raft again" }

var startAgain = interlude(func() error { return nil })

// runOn returns nil if another run is to follow.
func (n *Node) runOn(log *raftlog.Log) error {
	self, err := consensus.ParseMembers(log.State().Members)
	if err == nil {
		err = checkLevel(n.config.Name, n.config.Levels, self.Roster)
	}
	if err != nil {
		return err
	}
	r := &run{node: n, log: log, behind: make(chan struct{}, 1), reportNow: make(chan struct{}, 1), handingOver: make(chan struct{}, 1)}
	r.ctx, r.end = context.WithCancelCause(n.ctx)
	r.links = newLinks(r)
	r.majorityFree.Store(math.MaxInt64)
	r.group, err = consensus.Start(consensus.Config{
		Log: log, Logger: n.logger, Storage: r, Send: r.links.send, Fail: r.raftFailed, NeedSnapshot: func() { wake.Up(r.behind) },
	})
	if err != nil {
		r.end(err)
		return err
	}
	r.links.setRoster(self.Roster)
	n.update(func() { n.run, n.waiting = r, "this node is starting" })
	for _, work := range []func(){r.keepState, r.watchView, r.tend, r.heal, r.scrub, r.followHistory} {
		r.running.Go(work)
	}

	<-r.ctx.Done()
	r.group.Stop()
	n.update(func() { n.run = nil })
	r.enlist() // fails, but only once those that came before it are counted
	r.running.Wait()
	if next, ok := errors.AsType[interlude](context.Cause(r.ctx)); ok {
		return next()
	}
	return context.Cause(r.ctx)
}

// enlist makes the run wait for the caller, who then calls running.Done. It reports false if the run is over.
func (r *run) enlist() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return false
	}
	r.running.Add(1)
	return true
}

func (r *run) raftFailed(err error) {
	if isDamage(err) || errors.Is(err, consensus.ErrEntriesLost) {
		err = logLost{err}
	}
	r.end(err)
}

// serve serves another member's stream until it ends.
func (r *run) serve(in *incoming) {
	if !r.enlist() {
		return
	}
	defer r.running.Done()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	closeWith(ctx, in.Conn)
	r.node.peers.replaceStream(streamKey{in.From.Name, in.Purpose}, cancel)
	switch in.Purpose {
	case forControl, forEntries:
		r.receive(ctx, in)
	case toJoin, toFetch:
		r.serveSnapshot(ctx, in)
	case forHistory:
		r.serveHistory(ctx, in)
	default:
		in.reply(fmt.Errorf("this release has no stream for %q", in.Purpose))
	}
}

// watchView passes on each change of leader or roster.
func (r *run) watchView() {
	n := r.node
	var leader uint64
	for view := r.group.View(); ; view = r.group.View() {
		r.links.setRoster(view.Roster)
		n.update(func() {})
		wake.Up(r.reportNow)
		if p, known := r.links.find(view.Leader); known && view.Leader != leader {
			n.logger.Info("the cluster has a leader", "leader", p.Name, "term", view.Term)
			r.comparePeers(view.Roster)
		} else if view.Leader == 0 && leader != 0 {
			n.logger.Info("the cluster has lost its leader", "term", view.Term)
		}
		leader = view.Leader
		if err := checkLevel(n.config.Name, n.config.Levels, view.Roster); err != nil {
			r.end(err)
		}
		r.learnRoster(view.Roster)
		select {
		case <-view.Replaced:
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *run) comparePeers(members roster.Roster) {
	if n := r.node; !slices.Equal(members.Names(), n.config.names()) {
		n.peers.warnOnce("--peers does not list the cluster's members, who are " + strings.Join(members.Names(), ", ") +
			"; they count all the same, but a node that loses its data finds them only by that list")
	}
}

// learnRoster acts on a committed roster that may be newer than this node's own.
func (r *run) learnRoster(newer roster.Roster) {
	n, view := r.node, r.group.View()
	if newer.Index < view.Roster.Index {
		return
	}
	if _, member := newer.ByID(r.group.ID); !member {
		// It tries to join, which succeeds once its name is, or is again, a member's.
		r.end(logLost{errors.New("the cluster no longer counts it as a member")})
		return
	}
	// A node may have the entry of a roster and not know that it is committed. By its older
	// one it may need the vote of a node that is gone, and yet have the only log that can win.
	if newer.Index > view.Roster.Index && view.Leader == 0 {
		r.end(interlude(func() error {
			state := r.log.State()
			if stored, _ := consensus.ParseMembers(state.Members); stored.Roster.Index >= newer.Index {
				return nil
			}
			n.logger.Info("learnt of a change of members from a peer")
			state.Members = consensus.Members{ID: r.group.ID, Roster: newer}.Encode()
			return r.log.Append(state, nil)
		}))
	}
}

// maxKeptLog bounds the log that is kept for a member that is away. One that is further behind gets a snapshot.
const maxKeptLog = 256 // files

// Retention implements [consensus.Storage].
func (r *run) Retention(size int64) (needed, wanted uint64, budget int64) {
	if s := r.state.Load(); s != nil {
		needed = s.replica.Retired()
	}
	budget = maxKeptLog * r.node.config.logFileSize()
	if free, err := r.node.disk.Free(); err == nil {
		spare := free + size - r.node.config.Broker.StoreOptions().LowSpace // the log must never be what raises the alarm
		budget = min(budget, spare/4)
	}
	return needed, r.replicated.Load(), budget
}

// WithReserve implements [consensus.Storage].
func (r *run) WithReserve(write func() error) error {
	if s := r.state.Load(); s != nil {
		return s.replica.WithReserve(write)
	}
	return write()
}
