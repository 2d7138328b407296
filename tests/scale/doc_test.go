//go:build linux

// Package scale_test measures the real binary at large sizes, each beside a
// tenth of it. It has only benchmarks; docs/reference/performance.md has the command.
package scale_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A trial is one benchmark at one size, with a broker and a data directory of its own.
type trial struct {
	*testing.B
	dir    string
	server *binarytest.Server
	size   int
}

var leveret binarytest.Binary

func TestMain(m *testing.M) { os.Exit(leveret.Main(m)) }

// atBothSizes runs a trial once at a tenth of the size, and once at the size.
func atBothSizes(b *testing.B, size int, run func(*trial)) {
	for _, n := range []int{size / 10, size} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			t := &trial{B: b, dir: b.TempDir(), size: n}
			t.start()
			run(t)
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (t *trial) start() {
	cmd := leveret.Command(t.Context(), t.dir)
	cmd.Stderr = io.Discard
	t.server = binarytest.Start(t, cmd)
}

// times reports how long work takes.
func (t *trial) times(what string, work func()) {
	start := time.Now()
	work()
	t.ReportMetric(time.Since(start).Seconds(), what+"-s")
}

// heap returns the broker's anonymous resident memory, in MiB.
func (t *trial) heap() float64 {
	process, err := procfs.NewProc(t.server.PID())
	check.OK(t, err)
	status, err := process.NewStatus()
	check.OK(t, err)
	return float64(status.RssAnon) / (1 << 20)
}

// settledHeap is heap once the broker has had time to give its garbage back.
func (t *trial) settledHeap() float64 {
	time.Sleep(3 * time.Second)
	return t.heap()
}

// channel opens a connection of its own.
func (t *trial) channel() (*amqp.Connection, *amqp.Channel) {
	conn, err := amqp.DialConfig(t.server.URL, amqp.Config{Heartbeat: time.Hour})
	check.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() }) // the broker may be gone
	ch, err := conn.Channel()
	check.OK(t, err)
	return conn, ch
}

func name(n int) string { return fmt.Sprint("q", n) }

func percentile(values []time.Duration, percent int) float64 {
	slices.Sort(values)
	return values[(len(values)-1)*percent/100].Seconds() * 1000
}

// beside runs work while another client publishes a message each millisecond,
// and reports how long that one waited for its slowest confirm.
func (t *trial) beside(what string, work func()) {
	c, done := t.server.Dial(), make(chan struct{})
	check.OK(t, check.Err(c.QueueDeclare("bystander", false, false, false, false, amqp.Table{"x-max-length": 1})))
	var worst time.Duration
	var bystander sync.WaitGroup
	bystander.Go(func() {
		for tick := time.Tick(time.Millisecond); ; {
			start := time.Now()
			c.Send("", "bystander", amqp.Publishing{})
			worst = max(worst, time.Since(start))
			select {
			case <-done:
				return
			case <-tick:
			}
		}
	})
	t.times(what, work)
	close(done)
	bystander.Wait()
	t.ReportMetric(worst.Seconds()*1000, what+"-stall-ms")
}

// settled returns once the broker has served all that was sent without waiting.
func (t *trial) settled(ch *amqp.Channel) { check.OK(t, amqptest.RoundTrip(ch)) }
