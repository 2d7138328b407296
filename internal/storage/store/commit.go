package store

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/wake"
)

// This file is how callers wait for the journal to be synced.

// A Position is a point in the journal. Later appends have higher positions.
// A position is committed once the journal is synced up to it; 0 always is.
type Position uint64

// A Waiter is told when the journal has committed more, is stalled, or has
// failed. It should be quick, but if it is not, it holds up no other.
type Waiter interface{ Committed() }

// A wait is a waiter and the position that it waits for.
type wait struct {
	waiter   Waiter
	position Position
}

// ErrCancelled is returned by a wait that was given up.
var ErrCancelled = errors.New("gave up waiting for the disk")

// StartCommit starts the commit of all that was appended, and does not wait for it.
func (s *Store) StartCommit() { wake.Up(s.journal.wakeWriter) }

// Appended returns the position after the last record, settlements included.
func (s *Store) Appended() Position {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.journal.appended
}

// Committed returns the position up to which the journal is synced.
func (s *Store) Committed() Position { return Position(s.journal.committed.Load()) }

// Notify has w called once, from another goroutine, when pos is committed or the
// disk is in trouble. It returns false instead if pos is committed or never will be.
func (s *Store) Notify(pos Position, w Waiter) bool { return s.journal.addWaiter(pos, w) }

// Waiters returns how many wait for a commit.
func (s *Store) Waiters() int { return int(s.journal.waitCount.Load()) }

type channelWaiter chan struct{}

func (w channelWaiter) Committed() { wake.Up(w) }

// Wait commits the journal up to pos, unless cancel is closed first.
func (s *Store) Wait(pos Position, cancel <-chan struct{}) error {
	woken := make(channelWaiter, 1)
	for {
		waiting := s.Notify(pos, woken)
		if !waiting {
			break
		}
		s.StartCommit()
		select {
		case <-woken:
		case <-cancel:
			return ErrCancelled
		}
	}
	if s.Committed() >= pos {
		return nil
	}
	return s.Err()
}

// Sync commits all that was appended. Unlike Wait, it does not wait out a full disk.
func (s *Store) Sync() error { return s.syncWith(nil) }

// syncWith is Sync that runs errands while it waits.
func (s *Store) syncWith(errands <-chan func()) error {
	pos, woken := s.Appended(), make(channelWaiter, 1)
	for {
		waiting := s.Notify(pos, woken)
		if !waiting {
			return s.Wait(pos, nil) // which only has to say how it ended
		}
		if stall := s.writerStall.Load(); stall != nil {
			return *stall
		}
		s.StartCommit()
		woken.await(errands)
	}
}

func (w channelWaiter) await(errands <-chan func()) {
	for {
		select {
		case <-w:
			return
		case errand := <-errands:
			errand()
		}
	}
}

// addWaiter registers w for one call, unless there is nothing to wait for.
func (j *journal) addWaiter(pos Position, w Waiter) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil || uint64(pos) <= j.committed.Load() {
		return false
	}
	j.waits = append(j.waits, wait{w, pos})
	j.waitCount.Add(1)
	return true
}

// runNotifier tells waiters of a stall or a failure. The writer cannot be relied
// on for that, since it is the one that is retrying or has stopped.
func (j *journal) runNotifier(stop <-chan struct{}) {
	var a announcer
	for {
		select {
		case <-j.wakeNotifier:
			a.announce(j)
		case <-stop:
			a.announce(j)
			return
		}
	}
}

// takeDueWaiters removes the waiters that have something to hear, and appends them to due.
func (j *journal) takeDueWaiters(due []Waiter) []Waiter {
	j.mu.Lock()
	defer j.mu.Unlock()
	committed := Position(j.committed.Load())
	trouble := j.err != nil || j.store.writerStall.Load() != nil
	kept := j.waits[:0]
	for _, w := range j.waits {
		if trouble || w.position <= committed {
			due = append(due, w.waiter)
		} else {
			kept = append(kept, w)
		}
	}
	clear(j.waits[len(kept):])
	j.waits = kept
	j.waitCount.Store(int32(len(kept)))
	return due
}
