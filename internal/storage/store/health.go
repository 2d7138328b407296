package store

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// This file has the three ways to fall short that [Store] lists.

// retryDelay is the pause between tries of a write that is stalled.
const retryDelay = 200 * time.Millisecond

// Congested returns nil if the disk is keeping up. Otherwise the caller waits
// for the channel to close, and asks again.
func (s *Store) Congested() <-chan struct{} {
	if !s.isCongested() {
		return nil
	}
	s.congestionMu.Lock()
	defer s.congestionMu.Unlock()
	// Ask again under the lock. If congestion ended just now, its signal has
	// been given, and nobody would close a channel that we made.
	if !s.isCongested() {
		return nil
	}
	if s.congestionEnd == nil {
		s.congestionEnd = make(chan struct{})
	}
	return s.congestionEnd
}

func (s *Store) isCongested() bool {
	return s.journal.congested.Load() || s.keeper.memoryUsed.Load() > s.keeper.memoryCeiling()
}

// signalCongestionEnd is called after either cause of congestion has ended.
func (s *Store) signalCongestionEnd() {
	s.congestionMu.Lock()
	defer s.congestionMu.Unlock()
	if s.congestionEnd != nil {
		close(s.congestionEnd)
		s.congestionEnd = nil
	}
}

// ErrReserveSpent is the trouble of a disk that filled up and still has little room.
var ErrReserveSpent = errors.New("the disk is full")

// Trouble returns why the store cannot take messages for now, or nil. The store
// keeps trying, so trouble clears by itself.
func (s *Store) Trouble() error {
	if stall := s.writerStall.Load(); stall != nil {
		return *stall
	}
	if stall := s.keeperStall.Load(); stall != nil {
		return *stall
	}
	if s.reserve.spent.Load() {
		return ErrReserveSpent
	}
	return nil
}

// OnTrouble sets what is called, under no lock, when the answer of [Store.Trouble] may have changed.
func (s *Store) OnTrouble(f func()) { s.onTrouble.Store(&f) }

func (s *Store) troubleChanged() {
	if f := s.onTrouble.Load(); f != nil {
		(*f)()
	}
}

// updateStall records how the writer's or the keeper's latest try went. A final
// error is no stall, since it is not tried again: it fails the store. Nor is the end of a replica's term.
func (s *Store) updateStall(stall *atomic.Pointer[error], err error) {
	if err == nil || vfs.IsFinal(err) || s.replicated() && s.Err() != nil {
		if stall.Load() != nil {
			stall.Store(nil)
			s.troubleChanged()
		}
		return
	}
	previous := stall.Swap(&err)
	if previous == nil {
		s.logger.Error("cannot write to the data directory; trying again", "error", err)
		s.troubleChanged()
		wake.Up(s.journal.wakeNotifier) // so that Sync gives up
		s.signalCongestionEnd()         // so that those who wait can see that it is trouble
	}
}

// pauseBeforeRetry returns false if the store closes during the pause.
func (s *Store) pauseBeforeRetry() bool {
	select {
	case <-time.After(retryDelay):
		return true
	case <-s.closing:
		return false
	}
}

// Err returns why nothing more will be committed, or nil. Once it returns an
// error, [Store.Committed] is final.
func (s *Store) Err() error {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.journal.err
}

// Fail stops all commits until a restart.
func (s *Store) Fail(cause error) {
	first := s.journal.fail(fmt.Errorf("the disk failed, and nothing more is stored until the broker restarts: %w", cause))
	if first {
		s.logger.Error("the disk failed; persistent messages are refused until the broker restarts", "error", cause)
	}
	s.updateStall(&s.writerStall, nil)
}
