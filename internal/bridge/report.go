package bridge

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/bridges"
)

// The log gets an error again only after repeatAfter, and another one after differAfter.
const repeatAfter, differAfter = 5 * time.Minute, 10 * time.Second

// A trouble is an error with its class.
type trouble struct {
	cause bridges.Cause
	err   error
}

func (t trouble) Error() string {
	if t.cause == bridges.AtSource || t.cause == bridges.AtTarget {
		return string(t.cause) + ": " + t.err.Error()
	}
	return t.err.Error()
}

func (t trouble) Unwrap() error { return t.err }

func because(cause bridges.Cause, err error) error {
	if err == nil {
		return nil
	}
	return trouble{cause, err}
}

func atSource(err error) error { return because(bridges.AtSource, err) }
func atTarget(err error) error { return because(bridges.AtTarget, err) }

// A report is a bridge's status. Any goroutine may use it.
type report struct {
	logger *slog.Logger
	began  time.Time

	mu     sync.Mutex
	status bridges.Status
	meter  meter.Meter
	logged bridges.Error
}

func (r *report) now() int64 { return time.Since(r.began).Milliseconds() }

func (r *report) read() bridges.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.status
	s.Moved = r.meter.Read(r.now())[meter.Confirmed]
	return s
}

func (r *report) update(change func(*bridges.Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *report) flow(moved, pending int, retrying, blocked bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if moved > 0 {
		r.meter.Add(meter.Confirmed, moved, r.now())
	}
	r.status.Pending, r.status.Retrying, r.status.Blocked = pending, retrying, blocked
}

// enter sets the state.
func (r *report) enter(state bridges.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.status
	if s.State == state {
		return
	}
	if state == bridges.Running && r.logged.At.After(s.Since) {
		r.logger.Info("a link is running again")
	}
	s.State, s.Since = state, time.Now()
}

// fail notes an error that has cost the bridge a connection.
func (r *report) fail(err error) {
	r.enter(bridges.Failed)
	r.note(err)
}

func (r *report) note(err error) {
	e := bridges.Error{Cause: bridges.Internal, Text: err.Error(), At: time.Now()}
	if t, ok := errors.AsType[trouble](err); ok {
		e.Cause = t.cause
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Errors++
	r.status.LastError = e
	if quiet := e.At.Sub(r.logged.At); quiet > repeatAfter || quiet > differAfter && e.Text != r.logged.Text {
		r.logged = e
		r.logger.Warn("a link has an error", "reason", e.Text)
	}
}
