package stream

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A Journal says what is committed; see [store.Store].
type Journal interface {
	Committed() store.Position
	Notify(store.Position, store.Waiter) bool
}

// An Env is what all of a broker's streams share.
type Env struct {
	journal    Journal
	clock      *clock.Clock
	background func(func())
	remembered *quota.Pool
	processors int
	express    atomic.Int32  // the number of express readers
	diskTurns  chan struct{} // a semaphore, which bounds the memory of all reads together
	large      sync.Mutex    // does that for large messages; it comes after a disk turn, and before all other locks
}

const maxDiskReads = 4

// NewEnv takes a function that runs work unless the broker is stopping, and the pool for what streams remember.
func NewEnv(journal Journal, c *clock.Clock, background func(func()), remembered *quota.Pool) *Env {
	return &Env{
		journal: journal, clock: c, background: background, remembered: remembered,
		processors: runtime.GOMAXPROCS(0), diskTurns: make(chan struct{}, maxDiskReads),
	}
}

// diskIsCrowded reports whether all turns at the disk are taken, so that a reader may be waiting for one.
func (e *Env) diskIsCrowded() bool { return len(e.diskTurns) == maxDiskReads }

// A Host is the queue around a stream.
type Host interface {
	// Delivered counts messages. The log is locked.
	Delivered(count int, autoAck, again bool)
	// Unreadable reports that a reader's next message could not be read. The log is not locked.
	Unreadable(err error)
}

// A Stream is the messages in a log's [store.StreamLane], and those who read and write them.
type Stream struct {
	log  *store.QueueLog
	lane *store.Lane
	env  *Env
	host Host

	visible     uint64         // readers see the messages with lower numbers
	uncommitted []appended     // oldest first
	position    store.Position // all that was appended is safe once this is committed
	lastArrival int64
	atEnd       map[*Reader]struct{} // those that have read all that is visible
	subscribed  bool                 // the journal will say when more is

	groups    map[string]*group
	producers map[*Producer]struct{}
	offsets   table // for each consumer's name, the offset after the last that it is done with
	lastIDs   table // for each producer's name
	headroom  int64 // bytes that may be appended before the retention is looked at
	keptLast  bool  // retention by age has found only the last message, so no timer is set for it
}

// An appended is where some messages end, in the stream and in the journal.
type appended struct {
	end      uint64
	position store.Position
}

// New returns the stream in a log, all of which is committed.
func New(log *store.QueueLog, env *Env, host Host) *Stream {
	lane := log.Stream()
	return &Stream{
		log: log, lane: lane, env: env, host: host, visible: lane.End(),
		offsets: table{log: log, lane: offsetsLane, pool: env.remembered},
		lastIDs: table{log: log, lane: lastIDsLane, pool: env.remembered},
	}
}

// Append adds messages, and sets what became of each. Any states are stored with them, and it returns the number of the first.
func (s *Stream) Append(entries []*store.Entry, states ...store.NewState) (stateSeq uint64, err error) {
	own := s.inOrder(entries)
	if len(states) == 0 {
		s.log.Append(store.StreamLane, own)
	} else {
		stateSeq, err = s.log.AppendWithState(store.StreamLane, own, states...)
	}
	for i, e := range entries {
		if copied := own[i]; copied != e {
			e.Accepted, e.Copies = e.Accepted || copied.Accepted, e.Copies+copied.Copies
			e.Position = max(e.Position, copied.Position)
			if copied.Refusal != nil {
				e.Refusal = copied.Refusal
			}
		}
		s.headroom -= int64(len(e.Message))
	}
	s.noteAppended(own[len(own)-1].Position)
	return stateSeq, err
}

// inOrder sees to it that arrivals never go back, which a seek by time relies on. One publisher's
// message may have been stamped before another's and come after it. If other queues have it too, it is copied.
func (s *Stream) inOrder(entries []*store.Entry) []*store.Entry {
	own, cloned := entries, false
	for i, e := range entries {
		m := e.Message
		if m.Arrival() >= s.lastArrival {
			s.lastArrival = m.Arrival()
			continue
		}
		if m.Shared() {
			if !cloned {
				own, cloned = slices.Clone(entries), true
			}
			m = slices.Clone(m)
			own[i] = &store.Entry{Message: m}
		}
		m.Stamp(s.lastArrival)
	}
	return own
}

// noteAppended follows each change of the lane's end.
func (s *Stream) noteAppended(position store.Position) {
	s.position = max(s.position, position)
	s.uncommitted = append(s.uncommitted, appended{s.lane.End(), s.position})
	s.catchUp()
}

// Mended follows [store.QueueLog.SetAside], which may have added a gap.
func (s *Stream) Mended() { s.noteAppended(0) }

// catchUp shows readers what has been committed. If some wait for more, it has the journal say when there is.
func (s *Stream) catchUp() {
	for {
		s.showCommitted()
		if s.subscribed || len(s.atEnd) == 0 || len(s.uncommitted) == 0 {
			return
		}
		next := s.uncommitted[0].position
		s.subscribed = s.env.journal.Notify(next, (*commitWaiter)(s))
		if !s.subscribed && s.env.journal.Committed() < next { // and never will be
			return
		}
	}
}

func (s *Stream) showCommitted() {
	committed, n := s.env.journal.Committed(), 0
	for n < len(s.uncommitted) && s.uncommitted[n].position <= committed {
		n++
	}
	if n == 0 {
		return
	}
	s.visible = s.uncommitted[n-1].end
	s.uncommitted = slices.Delete(s.uncommitted, 0, n)
	for r := range s.atEnd {
		delete(s.atEnd, r)
		r.Wake()
	}
}

type commitWaiter Stream

// Committed implements [store.Waiter].
func (w *commitWaiter) Committed() {
	s := (*Stream)(w)
	s.log.Lock()
	defer s.log.Unlock()
	s.subscribed = false
	s.catchUp()
}

// Stats are the offsets that a stream has. First is End if it is empty.
type Stats struct {
	First uint64
	End   uint64 // the one after the last that is committed
}

// Stats returns them as they are now.
func (s *Stream) Stats() Stats {
	s.catchUp()
	return Stats{min(s.lane.Start(), s.visible) - 1, s.visible - 1}
}

// Visible returns the number below which messages may be shown.
func (s *Stream) Visible() uint64 { return s.Stats().End + 1 }

// Delete comes before the log is dropped, and after its readers are closed.
func (s *Stream) Delete() {
	for p := range s.producers {
		p.Gone()
	}
	s.producers = nil
	s.offsets.release()
	s.lastIDs.release()
}
