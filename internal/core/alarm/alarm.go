// Package alarm blocks publishing while memory or disk is short. Publishers check
// it, so an idle broker has no ticker; once it is raised, it checks itself.
//
// It calls durable. Its lock is taken under no other but a connection's turn, and
// before a socket's output.
package alarm

import (
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

const (
	checkEvery   = 20 // milliseconds, while messages are published
	recheckEvery = 250 * time.Millisecond

	// Live memory raises the alarm at this share of the limit, which leaves
	// the rest to the garbage collector, and clears it a little lower.
	raisePercent = 60
	clearPercent = 55
)

// The reasons, in RabbitMQ's words.
const (
	LowOnMemory = "low on memory"
	LowOnDisk   = "low on disk"
)

// A Listener is a publisher that has run into the alarm. It is told once that
// publishing is blocked, and once that it is not. Neither call may block.
type Listener interface {
	Blocked(reason string)
	Unblocked()
}

// An Alarm is raised while its reason is not empty.
type Alarm struct {
	storage *durable.Storage
	limits  spec.Limits
	logger  *slog.Logger
	timer   *time.Timer

	raised    atomic.Bool // for publishers, who take no lock unless it is set
	lastCheck atomic.Int64

	mu          sync.Mutex
	reason      string
	whenRaised  chan struct{} // closed while it is raised
	whenCleared chan struct{} // closed while it is not
	told        map[Listener]struct{}
	onChange    func(was, now string) // may be nil
}

// New returns an alarm that is not raised.
func New(storage *durable.Storage, gate *shutdown.Gate, limits spec.Limits, logger *slog.Logger) *Alarm {
	a := &Alarm{storage: storage, limits: limits, logger: logger, whenRaised: make(chan struct{}), told: map[Listener]struct{}{}}
	a.timer = time.AfterFunc(time.Hour, func() { gate.Background(a.recheck) })
	a.timer.Stop()
	storage.OnTrouble(a.checkSoon)
	if storage.Trouble() != nil {
		a.checkSoon()
	}
	return a
}

// OnChange sets what is called, under the alarm's lock, when its reason changes.
func (a *Alarm) OnChange(f func(was, now string)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.onChange = f
}

// Stop stops the alarm's timer.
func (a *Alarm) Stop() { a.timer.Stop() }

// Blocks is asked before each publish. If publishing is blocked, it tells the
// listener, and returns why and a channel that closes when that is over.
func (a *Alarm) Blocks(l Listener, now int64) (reason string, cleared <-chan struct{}) {
	a.checkIfDue(now)
	if !a.raised.Load() {
		return "", nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reason == "" {
		return "", nil
	}
	if _, told := a.told[l]; !told {
		a.told[l] = struct{}{}
		l.Blocked(a.reason)
	}
	return a.reason, a.whenCleared
}

// HasBlocked reports whether a listener has been told that it is blocked, and not yet that it is not.
func (a *Alarm) HasBlocked(l Listener) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, told := a.told[l]
	return told
}

// Forget is called for a listener that has gone.
func (a *Alarm) Forget(l Listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.told, l)
}

// Reason returns why publishing is blocked, or "".
func (a *Alarm) Reason() string {
	a.checkIfDue(a.storage.Clock.Now())
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reason
}

// WhenRaised returns a channel that is closed once the alarm is raised.
func (a *Alarm) WhenRaised() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.whenRaised
}

// MemoryExhausted reports whether memory is too short for new definitions. If so
// the alarm is raised as well, and keeps measuring until some are deleted.
func (a *Alarm) MemoryExhausted() bool {
	short := a.limits.Memory > 0 && LiveMemory() > exhaustedAt(a.limits.Memory)
	if short && !a.raised.Load() {
		a.checkSoon()
	}
	return short
}

// RoomForOwnWork reports whether queues may make dead letters and retries, and move delayed
// messages on. They may use half of the space that publishers must leave free, so that
// a blocked broker can still be drained. The other half is for acks and for compaction.
func (a *Alarm) RoomForOwnWork() bool {
	room, err := a.storage.Room()
	enough := a.storage.Trouble() == nil && (err != nil || room >= a.limits.DiskFree/2)
	if !enough {
		a.storage.Reclaim()
	}
	return enough
}

func (a *Alarm) checkSoon() { a.timer.Reset(0) }

func (a *Alarm) checkIfDue(now int64) {
	last := a.lastCheck.Load()
	if now-last < checkEvery || a.raised.Load() {
		return
	}
	if a.lastCheck.CompareAndSwap(last, now) { // so that only one publisher checks
		a.check(recheckEvery)
	}
}

// recheck is the timer's check. With publishers blocked, nothing else would make
// the collector measure memory again. The collection is outside the lock, which a
// connection that also acks may need, and takes at most a fifth of the time.
func (a *Alarm) recheck() {
	start := time.Now()
	if a.memoryOver(clearPercent) {
		runtime.GC()
	}
	a.check(max(recheckEvery, 4*time.Since(start)))
}

// check raises or clears the alarm. If it is then raised, the timer checks again after a pause.
func (a *Alarm) check(pause time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	reason, detail := a.shortage()
	if reason != "" && reason != a.reason {
		a.logger.Warn("publishing is blocked", "reason", reason, "detail", detail)
	}
	switch {
	case reason != "" && a.reason == "":
		a.whenCleared = make(chan struct{})
		close(a.whenRaised)
	case reason == "" && a.reason != "":
		a.logger.Info("publishing is no longer blocked")
		for l := range a.told {
			l.Unblocked()
		}
		clear(a.told)
		a.whenRaised = make(chan struct{})
		close(a.whenCleared)
	}
	if reason != a.reason && a.onChange != nil {
		a.onChange(a.reason, reason)
	}
	a.reason = reason
	a.raised.Store(reason != "")
	if reason != "" {
		a.timer.Reset(pause)
	}
	if reason == LowOnDisk {
		a.storage.Reclaim()
	}
}

func (a *Alarm) shortage() (reason, detail string) {
	if err := a.storage.Trouble(); err != nil {
		return LowOnDisk, err.Error()
	}
	if room, err := a.storage.Room(); err == nil && room < a.limits.DiskFree {
		return LowOnDisk, fmt.Sprintf("%d MiB free, and the limit is %d MiB", (room+1<<19)>>20, a.limits.DiskFree>>20)
	}
	percent := int64(raisePercent)
	if a.reason == LowOnMemory {
		percent = clearPercent
	}
	if a.memoryOver(percent) {
		return LowOnMemory, fmt.Sprintf("%d MiB in use, which is over %d%% of the limit of %d MiB", LiveMemory()>>20, percent, a.limits.Memory>>20)
	}
	return "", ""
}
