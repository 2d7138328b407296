package cluster

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/cluster/roster"
)

// Each member dials each other twice, for control and for entries, and sends only on the
// streams that it dialed. The other end writes a byte now and then, to show that it is there:
// after a partition, TCP alone could take minutes to try again.
const (
	pingEvery     = 250 * time.Millisecond
	streamTimeout = 2 * time.Second

	maxQueued               = 1024 // messages; raft bounds their bytes
	firstRedial, lastRedial = 25 * time.Millisecond, 500 * time.Millisecond
)

// links are the streams that this node sends on.
type links struct {
	run *run

	mu   sync.Mutex
	byID map[uint64]*link
}

// A link is to one id of one node.
type link struct {
	to               Peer
	announced        string  // the address that the node gives for itself, if it has dialed
	control, entries *stream // nil for this node itself
	close            context.CancelFunc
	asOf             uint64 // the index of a roster that has it
}

type stream struct {
	queue  chan outgoing
	up     atomic.Bool
	redial chan struct{}
}

// An outgoing is a message of raft's, or else a whole frame.
type outgoing struct {
	message *pb.Message
	frame   []byte
}

func newLinks(r *run) *links { return &links{run: r, byID: map[uint64]*link{}} }

// setRoster opens links to new members, and closes those to former ones.
func (l *links) setRoster(members roster.Roster) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range members.Members {
		if m.ID != 0 {
			l.open(m.ID, Peer{m.Name, m.Address}, members.Index)
		}
	}
	for id, k := range l.byID {
		if k.asOf < members.Index {
			k.close()
			delete(l.byID, id)
		}
	}
}

// meet is told of a node that has dialed this one. It may be a member of a newer roster, and even lead.
func (l *links) meet(h *hello) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if k := l.open(h.ID, h.From, h.RosterIndex); k.control != nil {
		k.announced = h.From.Address
		wake.Up(k.control.redial)
		wake.Up(k.entries.redial)
	}
}

// open needs l.mu, and a caller that the run waits for.
func (l *links) open(id uint64, to Peer, asOf uint64) *link {
	r, k := l.run, l.byID[id]
	if k == nil {
		ctx, cancel := context.WithCancel(r.ctx)
		k = &link{to: r.node.config.locate(to.Name, to.Address), close: cancel}
		l.byID[id] = k
		if to.Name != r.node.config.Name {
			k.control, k.entries = r.openStream(ctx, id, forControl), r.openStream(ctx, id, forEntries)
		}
	}
	k.asOf = max(k.asOf, asOf)
	return k
}

func (l *links) find(id uint64) (Peer, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if k := l.byID[id]; k != nil {
		return k.to, true
	}
	return Peer{}, false
}

// useAnnounced follows a dial that failed. It lets a member move by a change of its own flags alone.
func (l *links) useAnnounced(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if k := l.byID[id]; k != nil && k.announced != "" {
		k.to.Address = k.announced
	}
}

func (l *links) send(to uint64, m *pb.Message) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := l.byID[to]
	switch {
	case k == nil || k.control == nil:
		return false
	case m.GetType() == pb.MsgApp:
		return k.entries.offer(outgoing{message: m})
	}
	return k.control.offer(outgoing{message: m})
}

func (l *links) broadcast(frame []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range l.byID {
		if k.control != nil {
			k.control.offer(outgoing{frame: frame})
		}
	}
}

func (s *stream) offer(o outgoing) bool {
	if !s.up.Load() {
		return false
	}
	select {
	case s.queue <- o:
		return true
	default:
		return false
	}
}

// openStream keeps a stream open until ctx ends.
func (r *run) openStream(ctx context.Context, id uint64, p purpose) *stream {
	s := &stream{queue: make(chan outgoing, maxQueued), redial: make(chan struct{}, 1)}
	r.running.Go(func() {
		for wait := firstRedial; ctx.Err() == nil; wait = min(2*wait, lastRedial) {
			to, _ := r.links.find(id) // it is there until ctx ends
			conn, a, err := r.node.dial(ctx, to, hello{Purpose: p, ID: r.group.ID, RosterIndex: r.group.View().Roster.Index})
			switch {
			case err == nil:
				wake.Up(r.reportNow)
				s.pump(ctx, conn)
				r.group.Unreachable(id)
				wait = firstRedial
			case a != nil && a.Roster != nil && !a.Mistake:
				r.learnRoster(*a.Roster)
			default:
				r.links.useAnnounced(id)
			}
			select {
			case <-time.After(wait):
			case <-s.redial:
			case <-ctx.Done():
			}
		}
	})
	return s
}

// pump sends what is queued until the connection fails. What is left then is dropped: raft sends again.
func (s *stream) pump(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	closeWith(ctx, conn)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, patientReader{conn, streamTimeout}) // any end is the connection's
	})
	s.up.Store(true)
	var buffer []byte
	for ctx.Err() == nil {
		select {
		case o := <-s.queue:
			buffer = o.appendTo(buffer[:0])
			for len(s.queue) > 0 && len(buffer) < keptBuffer/2 {
				buffer = (<-s.queue).appendTo(buffer)
			}
			if _, err := conn.Write(buffer); err != nil {
				cancel()
			}
			if cap(buffer) > 2*keptBuffer {
				buffer = nil
			}
		case <-ctx.Done():
		}
	}
	s.up.Store(false)
	cancel()
	watching.Wait()
	for len(s.queue) > 0 {
		<-s.queue
	}
}

func (o outgoing) appendTo(b []byte) []byte {
	if o.message == nil {
		return append(b, o.frame...)
	}
	frame, _ := proto.MarshalOptions{}.MarshalAppend(beginFrame(b, frameRaft), o.message) // no field is required
	return endFrame(frame, len(b))
}

// A patientReader fails once nothing has come for a time.
type patientReader struct {
	conn     net.Conn
	patience time.Duration
}

func (r patientReader) Read(b []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(r.patience))
	return r.conn.Read(b)
}
