//go:build unix

package history_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// BenchmarkHistory records 100,000 durable queues of a real broker on a real disk, and skips the time between ticks.
// Some of the queues are busy: once an hour for 7 days, which fills the coarse tiers, and then before every tick of an hour.
//
//	%core     the process's CPU time in that hour's ticks and rollups, over an hour
//	MiB-disk  the most that the files took
//	MiB-heap  what the busy queues' watches take
//	ms/week   the CPU time to read one queue's week, hour by hour
//
// Run it with -benchtime 1x.
func BenchmarkHistory(b *testing.B) {
	for _, busy := range []int{1, 1000, 19_000, 100_000} { // 19,000 is about the most that get a tick every 5 seconds
		b.Run(fmt.Sprint("busy=", busy), func(b *testing.B) {
			for b.Loop() {
				newLoad(b, 100_000).measure(busy)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

type load struct {
	*testing.B
	dir      string
	recorder *history.Recorder
	queues   []*topology.Queue
	fx       queue.Effects
	mostDisk int64
}

func newLoad(b *testing.B, queues int) *load {
	l := &load{B: b, dir: b.TempDir(), fx: queue.Effects{Clock: clock.New(time.Now, clock.Reading{})}}
	disk, err := vfs.OpenDisk(l.dir)
	check.OK(b, err)
	core, err := broker.Open(broker.Config{FS: disk, Logger: slog.New(slog.DiscardHandler)})
	check.OK(b, err)
	b.Cleanup(func() { check.OK(b, core.Close()) })
	core.History.Hold()
	var d admin.Definitions
	for i := range queues {
		d.Queues = append(d.Queues, admin.In[spec.Queue]{VHost: "/", Spec: spec.Queue{Name: strconv.Itoa(i), Durable: true}})
	}
	check.OK(b, core.Admin.Define(&d))
	l.recorder, l.queues = core.History, core.Hosts.Find("/").Queues()
	return l
}

// work publishes to each queue, and pulls and acks all but one message or none.
func (l *load) work(busy int) {
	m := message.New(&message.Envelope{Properties: []byte{0, 0}}, 0)
	entries := []*store.Entry{{Message: m}, {Message: m}}
	for _, q := range l.queues[:busy] {
		messages := q.Messages()
		messages.Publish(entries, queue.ByOverflow, &l.fx)
		for leave, left := rand.IntN(2), 2; left > leave; {
			var d queue.Delivery
			d, left, _ = messages.Pull(false, &l.fx)
			messages.Ack([]queue.Ref{d.Ref}, &l.fx)
		}
	}
	l.fx.Run()
}

func (l *load) measure(busy int) {
	for range history.Span / time.Hour {
		l.work(busy)
		l.recorder.Skip(time.Hour, func(tick func()) { tick() })
		l.noteDisk()
	}
	var spent, passed time.Duration
	for passed < time.Hour {
		l.work(busy)
		wait := l.recorder.UntilTick()
		l.recorder.Skip(wait, func(tick func()) { spent += l.cpuOf(tick) })
		passed += wait
		l.noteDisk()
	}
	l.ReportMetric(100*spent.Seconds()/passed.Seconds(), "%core")
	l.ReportMetric(float64(l.mostDisk)/(1<<20), "MiB-disk")

	watched := liveHeap()
	l.recorder.Skip(time.Minute, func(tick func()) { tick() })
	l.ReportMetric(max(0, watched-liveHeap())/(1<<20), "MiB-heap")
	l.ReportMetric(1000*l.cpuOf(func() {
		_, err := l.recorder.Query(history.Range{Age: history.Span, Step: time.Hour}).Read(l.queues[0].History())
		check.OK(l, err)
	}).Seconds(), "ms/week")
}

// cpuOf lets a collection of the load's garbage end first, and starts none.
func (l *load) cpuOf(work func()) time.Duration {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	used := func() time.Duration {
		var usage syscall.Rusage
		check.OK(l, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	work()
	return used() - before
}

func (l *load) noteDisk() {
	files, err := os.ReadDir(filepath.Join(l.dir, history.Dir))
	check.OK(l, err)
	var size int64
	for _, f := range files {
		info, err := f.Info()
		check.OK(l, err)
		size += info.Size()
	}
	l.mostDisk = max(l.mostDisk, size)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
