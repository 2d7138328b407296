//go:build linux

package pressure_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	kib, mib    = 1 << 10, 1 << 20
	memoryLimit = 256 * mib
	// maxBacklog is the most bytes of bodies that a load queues. Beyond it, the bodies get smaller.
	maxBacklog = 6 << 30
)

// A trial is one load at one size, with a broker and a data directory of its own.
type trial struct {
	testing.TB
	percent int
	figures []string
	dir     string
	server  *binarytest.Server
	quiet   *quietPublisher // nil in a test
	peak    uint64          // of the brokers that have stopped
	cpu     float64         // their seconds of processor time
	waited  time.Duration   // for messages to fall due, while the broker was not running

	// What the last start took, until the broker listened.
	startTook   time.Duration
	readAtStart int
}

func newTrial(tb testing.TB, percent int) *trial {
	t := &trial{TB: tb, percent: percent, dir: tb.TempDir()}
	t.Cleanup(func() {
		if _, isTest := tb.(*testing.T); isTest || tb.Failed() { // a failed benchmark prints no metrics
			tb.Log(strings.Join(t.figures, ", "))
		}
	})
	return t
}

func (t *trial) scaled(full int) int { return full * t.percent / 100 }

// bodySize is 1 KiB, unless that many such messages would be too much for a usual disk.
func (t *trial) bodySize(count int) int {
	size := min(kib, maxBacklog/count)
	t.report(float64(size), "body-B")
	return size
}

func chosenBinary() binarytest.Binary { return cmp.Or(binarytest.Binary(*other), built) }

// command runs one of the binary's commands, and returns its output.
func (t *trial) command(arguments ...string) string {
	output, err := exec.Command(string(chosenBinary()), arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func (t *trial) start() {
	began := time.Now()
	t.server = chosenBinary().Serve(t, t.dir, "--memory-limit", fmt.Sprint(memoryLimit/mib, "MiB"), "--log-level", "warn")
	t.startTook, t.readAtStart = time.Since(began), t.bytesRead()
	t.quiet.resume(t)
}

// restartAt stops the broker cleanly, and starts it again no sooner than the given time.
func (t *trial) restartAt(at time.Time) {
	t.quiet.pause(t)
	t.noteUsage()
	t.server.Stop(syscall.SIGTERM)
	t.waitUntil(at)
	t.start()
}

// freezeUntil suspends the broker, so that all the timers that are due by then fire together.
func (t *trial) freezeUntil(at time.Time) {
	t.quiet.pause(t)
	check.OK(t, syscall.Kill(t.server.PID(), syscall.SIGSTOP))
	t.waitUntil(at)
	check.OK(t, syscall.Kill(t.server.PID(), syscall.SIGCONT))
	t.quiet.resume(t)
}

func (t *trial) waitUntil(at time.Time) {
	wait := max(0, time.Until(at))
	time.Sleep(wait)
	t.waited += wait
}

func (t *trial) report(value float64, unit string) {
	t.figures = append(t.figures, fmt.Sprintf("%.1f %s", value, unit))
	if b, ok := t.TB.(*testing.B); ok {
		b.ReportMetric(value, unit)
	}
}

// atMost reports a number of bytes, and fails the trial if they are too many.
func (t *trial) atMost(what string, bytes, limit int) {
	t.Helper()
	t.report(float64(bytes)/mib, what+"-MiB")
	if bytes > limit {
		t.Errorf("%s: %d MiB, want at most %d", what, bytes/mib, limit/mib)
	}
}

func (t *trial) process() procfs.Proc {
	process, err := procfs.NewProc(t.server.PID())
	check.OK(t, err)
	return process
}

// noteUsage is called once for each broker, at its end.
func (t *trial) noteUsage() {
	status, err := t.process().NewStatus()
	check.OK(t, err)
	t.peak = max(t.peak, status.VmHWM)
	stat, err := t.process().Stat()
	check.OK(t, err)
	t.cpu += stat.CPUTime()
}

func (t *trial) checkPeak() {
	t.noteUsage()
	t.report(t.cpu, "cpu-s")
	t.atMost("peak", int(t.peak), memoryLimit)
}

// bytesRead counts what the broker has read from files since it started.
func (t *trial) bytesRead() int {
	io, err := t.process().IO()
	check.OK(t, err)
	return int(io.RChar)
}

func (t *trial) bytesOnDisk() (total int) {
	check.OK(t, filepath.WalkDir(t.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) { // the broker has just removed it
			return nil
		}
		if err == nil {
			total += int(info.Size())
		}
		return err
	}))
	return total
}
