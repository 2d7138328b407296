package store

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// The keeper is the goroutine that does the store's background work: it flushes
// pages to segments, keeps the manifest up to date, and reclaims the space of
// settled messages. It works in rounds, and an idle store runs none.
//
// This file schedules the rounds, and round.go has their steps.
type keeper struct {
	store *Store
	wake  chan struct{}
	timer *time.Timer
	// errands are run between rounds, and while a round waits for a commit; see [Store.errand].
	errands chan func()

	memoryUsed   atomic.Int64           // by all pages, against the budget
	retiredIndex atomic.Uint64          // of a replica's manifest; see [format.Progress]
	pins         atomic.Int32           // snapshots that are keeping the segments
	backup       atomic.Pointer[Backup] // the one that is being taken, or nil

	mu            sync.Mutex
	logs          map[*QueueLog]struct{} // all that are not dropped
	changedLogs   []*QueueLog            // those with queued pages or released extents
	unflushedLogs []*QueueLog            // those that may have young durable pages
	toRescue      []*page                // see [keeper.rescuePages]
	roundWaiters  []func(error)
	timerArmed    bool

	// The rest belongs to whoever runs a round: the keeper's goroutine, or Open
	// before it starts and Close after it ends.
	manifest        *format.Manifest
	manifestChanges []byte                // records that are not in the manifest yet
	abandonedDrops  []byte                // those of them that need not wait for the journal; see fulldisk.go
	manifestUpdates uint64                // that took all the changes
	segments        map[uint64]*segment   // by id, those that some page uses
	toCompact       map[*segment]struct{} // those of them that are mostly settled
	emptySegments   []*segment            // to remove, once the manifest no longer lists them
	nextSegmentID   uint64
	segmentBuffer   []byte       // kept from one segment's writer for the next
	longStreams     []*Lane      // that may have enough pages for a volume
	draft           *volumeDraft // the one that is being written, or nil
}

func newKeeper(s *Store) *keeper {
	return &keeper{
		store:         s,
		wake:          make(chan struct{}, 1),
		errands:       make(chan func()),
		timer:         stoppedTimer(),
		logs:          map[*QueueLog]struct{}{},
		manifest:      format.NewManifest(s.disk),
		segments:      map[uint64]*segment{},
		toCompact:     map[*segment]struct{}{},
		nextSegmentID: 1,
	}
}

func (k *keeper) run() {
	for {
		select {
		case <-k.wake:
		case errand := <-k.errands:
			errand()
			continue
		case <-k.timer.C:
			k.mu.Lock()
			k.timerArmed = false
			k.mu.Unlock()
			k.segmentBuffer = nil // an idle broker should not hold it
		case <-k.store.closing:
			return
		}
		waiters := k.takeRoundWaiters()
		err := k.round(k.store.journal.generationToRetire(), false)
		for _, w := range waiters {
			w(cmp.Or(err, k.store.Err()))
		}
		if vfs.IsFinal(err) {
			k.store.Fail(err)
		}
		k.store.updateStall(&k.store.keeperStall, err)
		if err != nil {
			stillOpen := k.store.pauseBeforeRetry()
			if !stillOpen {
				return
			}
		}
		k.scheduleNextRound(err != nil)
	}
}

// AwaitRound returns once the manifest shows all that was done to the logs before the call.
func (s *Store) AwaitRound() error { return s.awaitRound(nil) }

func (s *Store) awaitRound(timeout <-chan time.Time) error {
	done := make(chan error, 1)
	s.keeper.callAfterRound(func(err error) { done <- err })
	select {
	case err := <-done:
		return err
	case <-timeout:
		return ErrCancelled
	case <-s.closing:
		return ErrClosed
	}
}

// callAfterRound asks for a round, and has the keeper's goroutine call f with its result.
func (k *keeper) callAfterRound(f func(error)) {
	k.mu.Lock()
	k.roundWaiters = append(k.roundWaiters, f)
	k.mu.Unlock()
	k.runNow()
}

// errand runs work on the keeper's goroutine, and needs no commit for that. The
// member that asks for a snapshot may be the one without which nothing can be committed.
func (s *Store) errand(work func() error) error {
	done := make(chan error, 1)
	select {
	case s.keeper.errands <- func() { done <- cmp.Or(work(), s.Err()) }:
		return <-done
	case <-s.closing:
		return ErrClosed
	}
}

func (k *keeper) takeRoundWaiters() []func(error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	waiters := k.roundWaiters
	k.roundWaiters = nil
	return waiters
}

// scheduleNextRound asks for another round if the last has left work for one.
func (k *keeper) scheduleNextRound(failed bool) {
	if failed || k.overBudget() {
		k.runNow()
	}
	if len(k.toCompact) > 0 || len(k.longStreams) > 0 || k.segmentBuffer != nil || k.store.reserve.spent.Load() {
		k.runSoon()
	}
}

// runNow asks for a round without delay.
func (k *keeper) runNow() { wake.Up(k.wake) }

// runSoon asks for a round within [Options.RoundInterval].
func (k *keeper) runSoon() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.armTimer()
}

// armTimer needs k.mu.
func (k *keeper) armTimer() {
	if !k.timerArmed {
		k.timerArmed = true
		k.timer.Reset(k.store.options.RoundInterval)
	}
}

func (k *keeper) addLog(l *QueueLog) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.logs[l] = struct{}{}
}

func (k *keeper) removeLog(l *QueueLog) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.logs, l)
}

func (k *keeper) addChangedLog(l *QueueLog) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.changedLogs = append(k.changedLogs, l)
	k.armTimer()
}

// addUnflushedLog asks for no round. The journal does, when a generation is due to retire.
func (k *keeper) addUnflushedLog(l *QueueLog) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unflushedLogs = append(k.unflushedLogs, l)
}

// takeLogs empties changedLogs or unflushedLogs, and returns what it held.
func (k *keeper) takeLogs(list *[]*QueueLog) []*QueueLog {
	k.mu.Lock()
	defer k.mu.Unlock()
	logs := *list
	*list = nil
	return logs
}

func (k *keeper) allLogs() []*QueueLog {
	k.mu.Lock()
	logs := slices.Collect(maps.Keys(k.logs))
	k.mu.Unlock()
	// Any order would do, but a fixed one lets a simulation be repeated.
	slices.SortFunc(logs, func(a, b *QueueLog) int { return cmp.Compare(a.id, b.id) })
	return logs
}
