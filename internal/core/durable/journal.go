package durable

import "github.com/leveret-mq/leveret/internal/storage/store"

// A Position is a point in the journal. A message is safe once its position is
// committed. Later ones are higher, and 0 is always committed.
type Position = store.Position

// ErrCancelled is returned by a wait that was given up.
var ErrCancelled = store.ErrCancelled

// NewLog returns the log of a new queue. A queue that is not stored passes 0.
func (s *Storage) NewLog(id int64) *store.QueueLog { return s.store.NewLog(uint64(id)) }

// StartCommit starts the commit of all that queues have appended.
func (s *Storage) StartCommit() { s.store.StartCommit() }

// BeginFanout comes before that many bytes of messages are appended to several queues, so
// that they are journaled once. If it reports true, EndFanout must follow.
func (s *Storage) BeginFanout(bytes int) bool { return s.store.BeginFanout(bytes) }

// EndFanout follows BeginFanout.
func (s *Storage) EndFanout() { s.store.EndFanout() }

// Appended returns the position after all that queues have appended, acks included.
func (s *Storage) Appended() Position { return s.store.Appended() }

// Committed returns the position up to which the journal is safe.
func (s *Storage) Committed() Position { return s.store.Committed() }

// Notify has w called once, from another goroutine, when a position is committed or the
// disk is in trouble. It returns false instead if the position is committed or never will be.
func (s *Storage) Notify(at Position, w store.Waiter) bool { return s.store.Notify(at, w) }

// Waiters returns how many wait for a commit.
func (s *Storage) Waiters() int { return s.store.Waiters() }

// Wait returns once a position is committed, unless cancel is closed first.
func (s *Storage) Wait(at Position, cancel <-chan struct{}) error { return s.store.Wait(at, cancel) }

// Sync commits all that was appended. Unlike Wait, it fails on a full disk.
func (s *Storage) Sync() error { return s.store.Sync() }

// Congested reports whether publishers are too far ahead of the disk.
func (s *Storage) Congested() bool { return s.store.Congested() != nil }

// KeepPace waits while the disk is congested, or until one of the channels closes. Either may be nil.
// It does not wait for a disk that is full, since the caller may be the one whose acks would free it.
//
// Callers go on one by one. If a thousand woke together, each would append before
// it saw the disk fall behind again, and a quiet publisher would wait for them all.
func (s *Storage) KeepPace(cancel, alternative <-chan struct{}) {
	if !s.Congested() {
		return
	}
	select {
	case s.firstInLine <- struct{}{}:
		defer func() { <-s.firstInLine }()
	case <-cancel:
		return
	case <-alternative:
		return
	}
	for relief := s.store.Congested(); relief != nil && s.Trouble() == nil; relief = s.store.Congested() {
		s.store.StartCommit() // what a timer appended has no publisher to ask for it
		select {
		case <-relief:
		case <-cancel:
			return
		case <-alternative:
			return
		}
	}
}
