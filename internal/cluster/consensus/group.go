package consensus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/cluster/roster"
	"github.com/leveret-mq/leveret/internal/storage/raftlog"
)

// What may be on its way to one follower. A slow one then gets no more, and holds up nobody.
const (
	maxMessageBytes  = 1 << 20
	maxInflightBytes = 8 << 20
	maxInflight      = 256
)

var (
	// ErrNotLeading is the error of a proposal for a term that this node does not lead.
	ErrNotLeading = errors.New("this node does not lead")
	// ErrEntriesLost stops a node whose log lacks entries that it has acknowledged.
	ErrEntriesLost = errors.New("its log lacks entries that it once had, so it is cut short or an older copy")
)

// Config is what a group is started with. No function in it may block, or call the group.
type Config struct {
	Log    *raftlog.Log
	Logger *slog.Logger
	// Send passes a message on, and reports false if it had to drop it.
	Send func(to uint64, m *pb.Message) bool
	// Fail is told why the group has stopped by itself.
	Fail func(error)
	// NeedSnapshot is called, again and again, while the leader no longer has the entries that this node lacks.
	NeedSnapshot func()
	// Storage is asked by the log's writer, which may block.
	Storage Storage
}

// A View is what a node knows of who leads. It is replaced, never changed.
type View struct {
	Term   uint64
	Leader uint64 // 0 if none is known
	Roster roster.Roster
	// Reign ends when the term or the leader changes.
	Reign context.Context
	// Lease is set if this node is the leader.
	Lease *Lease
	// Replaced is closed when there is a newer view.
	Replaced chan struct{}
}

// A Group is one member's raft, from one opening of its log to its close.
type Group struct {
	ID uint64

	config    Config
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	writer    *writer
	view      atomic.Pointer[View]
	commit    atomic.Uint64
	committed chan struct{}

	mu         sync.Mutex
	node       *raft.RawNode // nil once it has stopped
	endReign   context.CancelFunc
	roster     roster.Roster
	members    []byte // the id and the roster, as the log keeps them
	lastIndex  uint64
	rosterDue  uint64 // the index that must be applied before the roster can be changed again
	quietUntil time.Time
}

// Start starts the member whose id and roster the log has. The caller closes the log, after Stop.
func Start(config Config) (*Group, error) {
	state := config.Log.State()
	self, err := ParseMembers(state.Members)
	if err != nil {
		return nil, err
	}
	g := &Group{ID: self.ID, config: config, roster: self.Roster, members: state.Members, committed: make(chan struct{}, 1)}
	g.ctx, g.stop = context.WithCancel(context.Background())
	_, g.lastIndex = config.Log.Bounds()
	g.commit.Store(state.Applied)
	g.writer = newWriter(g, state)
	g.node, err = raft.NewRawNode(&raft.Config{
		ID: g.ID, Storage: storage{config.Log, g}, Applied: state.Applied, Logger: newLogger(config.Logger),
		ElectionTick: int(ElectionTimeout / tick), HeartbeatTick: 1, PreVote: true, CheckQuorum: true,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		MaxSizePerMsg: maxMessageBytes, MaxInflightBytes: maxInflightBytes, MaxInflightMsgs: maxInflight,
	})
	if err != nil {
		return nil, err
	}
	g.publish(state.Term, 0, false)
	g.beginQuietly()
	g.running.Go(g.writer.run)
	g.running.Go(g.runTicks)
	return g, nil
}

// Stop returns once nothing more is written or sent.
func (g *Group) Stop() {
	g.mu.Lock()
	g.halt()
	g.mu.Unlock()
	g.running.Wait()
}

func (g *Group) halt() {
	g.node = nil
	if lease := g.View().Lease; lease != nil {
		lease.until.Store(0)
	}
	g.stop()
}

// View returns the present one.
func (g *Group) View() *View { return g.view.Load() }

// Commit returns the index up to which entries are committed, and in this node's log.
func (g *Group) Commit() uint64 { return g.commit.Load() }

// Committed is signalled when Commit has grown. It is for one reader.
func (g *Group) Committed() <-chan struct{} { return g.committed }

// do runs work with raft, and passes on what results. It does nothing once the group has stopped.
func (g *Group) do(work func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.node == nil {
		return
	}
	defer func() { // raft panics when an entry cannot be read, or its rules are broken
		if panicked := recover(); panicked != nil {
			g.halt()
			g.config.Fail(cmp.Or(g.config.Log.Damage(), fmt.Errorf("raft stopped: %v", panicked)))
		}
	}()
	work()
	g.advance(false)
}

// Step takes a message from another member.
func (g *Group) Step(m *pb.Message) {
	if m.GetTo() != g.ID { // it is for the id that this node had before it lost its log
		return
	}
	g.do(func() {
		status := g.node.BasicStatus()
		switch kind, current := m.GetType(), m.GetTerm() >= status.GetTerm(); {
		case kind == pb.MsgHeartbeat && current && m.GetCommit() > g.lastIndex:
			g.halt()
			g.config.Fail(ErrEntriesLost)
		case kind == pb.MsgSnap && m.GetSnapshot().GetMetadata().GetIndex() > status.GetCommit():
			g.config.NeedSnapshot()
		case g.mustIgnore(m):
		default:
			g.step(m)
		}
	})
}

func (g *Group) step(m *pb.Message) {
	_ = g.node.Step(m) // it refuses only a message from a node that is no member
	g.advance(m.GetType() == pb.MsgAppResp && !m.GetReject())
}

// Propose appends a copy of data to the log, if this node leads in that term.
func (g *Group) Propose(term uint64, data []byte) error {
	err := ErrNotLeading
	g.do(func() {
		if g.leads(term) && g.node.Propose(data) == nil {
			err = nil
		}
	})
	return err
}

func (g *Group) leads(term uint64) bool {
	view := g.View()
	return view.Lease != nil && view.Term == term
}

// advance passes on all that raft has for the log and for other members. afterAck says that an acknowledgement caused it.
func (g *Group) advance(afterAck bool) {
	for g.node != nil && g.node.HasReady() {
		ready := g.node.Ready()
		if n := len(ready.Entries); n > 0 {
			g.lastIndex = ready.Entries[n-1].GetIndex()
		}
		g.noteLeader()
		for _, read := range ready.ReadStates {
			g.View().Lease.renew(read.RequestCtx)
		}
		for _, m := range ready.Messages {
			switch {
			case m.GetTo() == raft.LocalAppendThread:
				g.writer.add(m)
			case m.GetTo() == raft.LocalApplyThread:
				g.applyCommitted(m)
			case afterAck && m.GetType() == pb.MsgApp && len(m.Entries) == 0:
				// It only tells of the commit, and would double the messages. The next entry or heartbeat tells too.
			default:
				g.send(m)
			}
		}
	}
}

func (g *Group) send(m *pb.Message) {
	sent := g.config.Send(m.GetTo(), m)
	switch {
	case m.GetType() == pb.MsgSnap: // it is only a hint to fetch one, and is repeated until the follower has
		g.node.ReportSnapshot(m.GetTo(), raft.SnapshotFailure)
	case !sent:
		g.node.ReportUnreachable(m.GetTo())
	}
}

// applyCommitted carries out the changes of the roster. The other entries are read from the log by whoever follows Commit.
func (g *Group) applyCommitted(m *pb.Message) {
	for _, e := range m.Entries {
		if e.GetType() == pb.EntryConfChangeV2 && e.GetIndex() > g.roster.Index { // a snapshot's roster is ahead of its log
			g.applyRoster(e)
		}
	}
	for _, response := range m.Responses {
		_ = g.node.Step(response) // it refuses none of its own
	}
	g.commit.Store(m.Entries[len(m.Entries)-1].GetIndex())
	wake.Up(g.committed)
}

func (g *Group) applyRoster(e *pb.Entry) {
	var change pb.ConfChangeV2
	var next roster.Roster
	if err := errors.Join(proto.Unmarshal(e.Data, &change), json.Unmarshal(change.Context, &next)); err != nil {
		panic(fmt.Errorf("entry %d is no roster: %w", e.GetIndex(), err))
	}
	next.Index = e.GetIndex()
	g.node.ApplyConfChange(&change)
	g.roster, g.members = next, Members{g.ID, next}.Encode()
	view := g.View()
	g.publish(view.Term, view.Leader, view.Lease != nil)
}

func (g *Group) noteLeader() {
	status, view := g.node.BasicStatus(), g.View()
	if status.GetTerm() == view.Term && status.Lead == view.Leader {
		return
	}
	leading := status.RaftState == raft.StateLeader
	g.publish(status.GetTerm(), status.Lead, leading)
	if status.Lead != 0 {
		g.quietUntil = time.Time{} // raft keeps this leader's lease, and the earlier ones are over
	}
	if leading {
		g.rosterDue = g.lastIndex
		g.askForLease()
	}
}

func (g *Group) publish(term, leader uint64, leading bool) {
	old := g.View()
	view := &View{Term: term, Leader: leader, Roster: g.roster, Replaced: make(chan struct{})}
	endOldReign := g.endReign
	sameReign := old != nil && old.Term == term && old.Leader == leader
	if sameReign {
		view.Reign, view.Lease = old.Reign, old.Lease
	} else {
		view.Reign, g.endReign = context.WithCancel(g.ctx)
		if leading {
			view.Lease = newLease(view.Reign)
		}
	}
	g.view.Store(view)
	if old != nil {
		close(old.Replaced)
	}
	if old != nil && !sameReign {
		if old.Lease != nil {
			old.Lease.until.Store(0)
		}
		endOldReign()
	}
}

// ProposeRoster proposes one step from the roster of the view. It reports
// false if that is no longer the roster, or another step is under way.
func (g *Group) ProposeRoster(view *View, next roster.Roster) (proposed bool) {
	g.do(func() {
		if !g.leads(view.Term) || g.roster.Index != view.Roster.Index || g.Commit() < g.rosterDue {
			return
		}
		encoded, _ := json.Marshal(next) // it has only strings and numbers
		change := &pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{g.roster.ChangeTo(next)}, Context: encoded}
		proposed = g.node.ProposeConfChange(change) == nil
		if proposed {
			g.rosterDue = g.lastIndex + 1
		}
	})
	return proposed
}

// Matches returns, on the leader, the index up to which each member's log is known to be the same.
func (g *Group) Matches() map[uint64]uint64 {
	matches := map[uint64]uint64{}
	g.do(func() {
		g.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { matches[id] = p.Match })
	})
	return matches
}

// Unreachable says that messages to a member may have been lost.
func (g *Group) Unreachable(id uint64) { g.do(func() { g.node.ReportUnreachable(id) }) }

// Transfer asks a voter to take the lead. The lease no longer holds, so nothing may rely on it afterwards.
//
// It does nothing once the term is over. Raft would pass the request on to the next leader,
// which would then drop its broker's proposals without having stopped that.
func (g *Group) Transfer(term, to uint64) {
	g.do(func() {
		if g.leads(term) {
			g.node.TransferLeader(to)
		}
	})
}
