package consensus

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/leveret-mq/leveret/internal/storage/raftlog"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

const (
	// restEvery is how often the log is trimmed, and how long it must be idle before it rests.
	restEvery  = 100 * time.Millisecond
	retryDelay = 200 * time.Millisecond
	// maxWaiting bounds the writes that wait for a disk that is slow or full.
	maxWaiting = 4 * maxInflight
	// smallWrite is the most that may draw on the disk's reserve. Acks and deletions, which free space, are small.
	smallWrite = 16 << 10
)

// Storage is the rest of the data directory, as the log's writer sees it.
type Storage interface {
	// Retention returns the arguments of [raftlog.Log.Trim], for a log of that size.
	Retention(size int64) (needed, wanted uint64, budget int64)
	// WithReserve runs a write, and on a full disk again with some room that was kept for this.
	WithReserve(write func() error) error
}

// The writer takes raft's entries and votes to the log. All that has gathered during one sync goes into the next.
type writer struct {
	group *Group
	wake  chan struct{}
	stall atomic.Pointer[error]

	mu      sync.Mutex
	waiting []*pb.Message
	state   raftlog.State // as of the last of those
	room    chan struct{} // closed when they are taken; nil unless someone waits for that
}

func newWriter(g *Group, state raftlog.State) *writer {
	return &writer{group: g, wake: make(chan struct{}, 1), state: state}
}

// add is called under the group's lock.
func (w *writer) add(m *pb.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	newTerm := m.GetTerm() > w.state.Term
	if m.Term != nil {
		w.state.Term, w.state.Vote, w.state.Commit = m.GetTerm(), m.GetVote(), m.GetCommit()
	}
	if len(m.Entries) > 0 || len(m.Responses) > 0 || newTerm {
		w.waiting = append(w.waiting, m)
		wake.Up(w.wake)
	}
}

func (w *writer) take() ([]*pb.Message, raftlog.State) {
	g := w.group
	g.mu.Lock()
	defer g.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.room != nil {
		close(w.room)
		w.room = nil
	}
	waiting := w.waiting
	w.waiting = nil
	w.state.Members, w.state.Applied = g.members, min(g.Commit(), w.state.Commit)
	return waiting, w.state
}

// AwaitRoom returns once the log can take more entries, or ctx has ended.
func (g *Group) AwaitRoom(ctx context.Context) {
	w := g.writer
	w.mu.Lock()
	if len(w.waiting) < maxWaiting {
		w.mu.Unlock()
		return
	}
	if w.room == nil {
		w.room = make(chan struct{})
	}
	room := w.room
	w.mu.Unlock()
	select {
	case <-room:
	case <-ctx.Done():
	}
}

// Stalled returns why the log cannot be written for now, or nil.
func (g *Group) Stalled() error {
	if err := g.writer.stall.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *writer) run() {
	g := w.group
	ticker := time.NewTicker(restEvery)
	defer ticker.Stop()
	for idle := false; ; {
		var err error
		select {
		case <-w.wake:
			idle, err = false, w.write(false)
		case <-ticker.C:
			w.trim()
			if idle {
				err = w.rest()
			}
			idle = true
		case <-g.ctx.Done():
			return
		}
		if err != nil { // also if it only gave up at a stop: a later write would leave a gap
			g.do(func() {
				g.halt()
				g.config.Fail(err)
			})
			return
		}
	}
}

// rest stores the commit index, which otherwise waits for the next entry, and syncs the log's head.
func (w *writer) rest() error {
	if err := w.write(true); err != nil {
		return err
	}
	return w.group.config.Log.Rest()
}

func (w *writer) write(evenCommit bool) error {
	g := w.group
	messages, state := w.take()
	var entries []*pb.Entry
	for _, m := range messages {
		if len(m.Entries) > 0 && len(entries) > 0 { // they may supersede some of those
			entries = entries[:max(m.Entries[0].GetIndex(), entries[0].GetIndex())-entries[0].GetIndex()]
		}
		entries = append(entries, m.Entries...)
	}
	stored := g.config.Log.State()
	promises := state.Term != stored.Term || state.Vote != stored.Vote || !bytes.Equal(state.Members, stored.Members)
	if len(entries) > 0 || promises || evenCommit && state.Applied != stored.Applied {
		if err := w.appendOrWait(state, entries); err != nil {
			return err
		}
	}
	g.do(func() {
		for _, m := range messages {
			for _, response := range m.Responses {
				if response.GetTo() == g.ID {
					g.step(response)
				} else {
					g.send(response)
				}
			}
		}
	})
	return nil
}

// appendOrWait waits out a lack of room or of file descriptors.
func (w *writer) appendOrWait(state raftlog.State, entries []*pb.Entry) error {
	config, size := &w.group.config, 0
	for _, e := range entries {
		size += len(e.Data)
	}
	write := func() error { return config.Log.Append(state, entries) }
	for {
		var err error
		if size <= smallWrite {
			err = config.Storage.WithReserve(write)
		} else {
			err = write()
		}
		if vfs.IsFinal(err) || !vfs.IsFull(err) && !vfs.IsOutOfFiles(err) {
			w.stall.Store(nil)
			return err
		}
		w.noteStall(err)
		select {
		case <-time.After(retryDelay):
			w.trim()
		case <-w.group.ctx.Done():
			return err
		}
	}
}

func (w *writer) noteStall(err error) {
	if w.stall.Swap(&err) == nil {
		w.group.config.Logger.Error("cannot write to the raft log; trying again", "error", err)
	}
}

func (w *writer) trim() {
	config := &w.group.config
	if err := config.Log.Trim(config.Storage.Retention(config.Log.Size())); err != nil {
		config.Logger.Warn("could not shrink the raft log", "error", err)
	}
}
