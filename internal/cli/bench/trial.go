package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A trial is one run of a workload on a target. It is in one of three states:
//   - running: neither ctx nor alive has ended;
//   - failed: ctx has ended, which drops every connection but one that is declaring;
//   - over: alive has ended too, by a stall or because the workload has returned.
type trial struct {
	plan   *Plan
	target Target
	status Status
	began  time.Time // the zero of its clock

	ctx  context.Context // its cause is the first failure
	fail context.CancelCauseFunc
	// alive ends only with a stall or with the trial. A declare is waited for
	// under it, so that none is still on its way when the clean-up starts.
	alive context.Context

	// What the watchdog sees. A step is any other sign of life.
	published, delivered, steps atomic.Int64

	prefix   string
	names    atomic.Int64
	declared []object
	figures  []figure
}

type figure struct {
	name, unit string
	value      float64
}

var errStalled = errors.New("the broker did nothing")

// runTrial runs work as a trial, and removes what it declared.
func (p *Plan) runTrial(ctx context.Context, target Target, status Status, work func(*trial) error) ([]figure, error) {
	t := &trial{plan: p, target: target, status: status, began: time.Now(), prefix: namePrefix + rand.Text()[:13] + "."}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	t.alive = alive
	var watching sync.WaitGroup
	watching.Go(func() { t.watch(kill) })
	err := work(t)
	if !errors.Is(err, errStalled) { // flow.verify may have joined the missing messages to a stall
		err = t.recordFailure(err)
	}
	t.fail(nil) // drops the connections that are left
	kill()
	watching.Wait()
	return t.figures, errors.Join(err, t.cleanUp())
}

// recordFailure fails the trial with err, unless that is nil. It returns the trial's
// first failure, of which any later one is a consequence.
func (t *trial) recordFailure(err error) error {
	if err != nil {
		t.fail(err)
	}
	return context.Cause(t.ctx)
}

// now is never 0, which in a stamp means no time.
func (t *trial) now() time.Duration { return time.Since(t.began) + 1 }

// dial opens a connection that is dropped when the trial fails or ends.
func (t *trial) dial() (connection, error) {
	defer t.steps.Add(1)
	return t.target.dial(t.ctx, t.fail)
}

// close closes connections in good order, so that the next trial finds the broker at rest.
func (t *trial) close(connections ...connection) error {
	for _, conn := range connections {
		if err := conn.close(); err != nil {
			return err
		}
		t.steps.Add(1)
	}
	return nil
}

// newName is random enough to be nobody else's, and short, as it is in every frame.
func (t *trial) newName() string { return t.prefix + strconv.FormatInt(t.names.Add(1), 10) }

// inParallel runs n jobs at once. The first to fail ends the trial, and so the rest.
func (t *trial) inParallel(n int, job func(i int) error) error {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { _ = t.recordFailure(job(i)) })
	}
	running.Wait()
	return context.Cause(t.ctx)
}

func (t *trial) report(name, unit string, value float64) {
	t.figures = append(t.figures, figure{name, unit, value})
}

func (t *trial) reportRate(name string, count int64, took time.Duration) {
	t.report(name, "/s", float64(count)/max(took, 1).Seconds())
}

// reportCPU gives the broker's processor time since before, for each of count things.
func (t *trial) reportCPU(before usage, count int64) error {
	after, err := t.target.usage()
	if t.target.PID != 0 {
		t.report("CPU each", "us", float64((after.cpu-before.cpu).Microseconds())/float64(max(count, 1)))
	}
	return err
}

// watch reports progress, and ends a trial in which nothing happens.
func (t *trial) watch(kill func()) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	var intervals <-chan time.Time
	if t.plan.Interval > 0 && t.status.Round > 0 {
		ticker := time.NewTicker(t.plan.Interval)
		defer ticker.Stop()
		intervals = ticker.C
	}
	var activity int64
	var lastActive time.Duration
	previous := t.status
	for {
		select {
		case <-t.alive.Done():
			return
		case <-intervals:
			current := t.currentStatus()
			t.reportInterval(previous, current)
			previous = current
		case <-ticker.C:
			s := t.currentStatus()
			if n := s.Published + s.Delivered + t.steps.Load(); n != activity {
				activity, lastActive = n, s.Elapsed
			} else if s.Elapsed-lastActive > t.plan.Timeout {
				t.fail(fmt.Errorf("%w for %v", errStalled, t.plan.Timeout))
				kill()
			}
			if t.plan.OnProgress != nil && s.Round > 0 {
				t.plan.OnProgress(s)
			}
		}
	}
}

func (t *trial) currentStatus() Status {
	s := t.status
	s.Elapsed, s.Published, s.Delivered = t.now(), t.published.Load(), t.delivered.Load()
	return s
}

func (t *trial) reportInterval(from, to Status) {
	used, err := t.target.usage()
	if err != nil {
		t.fail(err)
		return
	}
	seconds := max(to.Elapsed-from.Elapsed, 1).Seconds()
	t.plan.OnInterval(Interval{
		Workload: to.Workload, Target: to.Target, Round: to.Round, Seconds: to.Elapsed.Seconds(), MemoryMiB: used.memory / (1 << 20),
		Published: float64(to.Published-from.Published) / seconds, Delivered: float64(to.Delivered-from.Delivered) / seconds,
	})
}
