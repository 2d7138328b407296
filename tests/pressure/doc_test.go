//go:build linux

// Package pressure_test puts the real binary under loads from many queues and many clients,
// with a small memory limit. Each load checks that no message is lost or out of order, and
// that the broker's peak resident set stays under the limit.
//
// The tests, behind the e2e tag, run each load at no more than its full size and assert
// nothing about time. The benchmark runs each at its full size and at ten times that.
package pressure_test

import (
	"flag"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
)

// A load is written once for every size.
type load struct {
	name string
	run  func(*trial)
	// testPercent is the share of its full size at which it runs as a test.
	testPercent int
}

var loads = []load{
	{"fanout-durable", fanout{count: 200, size: 16 * kib, persistent: true}.run, 100},
	{"fanout-transient", fanout{count: 2000, size: 16 * kib}.run, 20},
	{"fanout-large", fanout{count: 3, size: 16 * mib, persistent: true}.run, 34},
	{"expiry-600", massExpiry(600), 100},
	{"expiry-1000", massExpiry(1000), 50},
	{"delays-600", massDelay(600), 100},
	{"delays-1000", massDelay(1000), 100},
	{"transactions", transactions, 100},
	{"publishers-small", crowd{each: 500, size: kib}.publish, 20},
	{"publishers-medium", crowd{each: 2, size: 250_000}.publish, 50},
	{"publishers-tx", crowd{each: 36, size: 16 * kib, transactions: true}.publish, 50},
	{"publishers-headers", crowd{each: 3, size: 16 * kib, headers: 120_000}.publish, 50},
	{"publishers-amqp10", crowd{each: 1, size: 600_000}.publishOverAMQP10, 50},
	{"gets", crowd{each: 1, size: 1_000_000}.get, 50},
	{"pulls", crowd{each: 1, size: 1_000_000}.pull, 50},
	{"stalled-small", crowd{each: 40, size: 16 * kib}.stallConsumers, 20},
	{"stalled-consumers", crowd{each: 2, size: 200_000}.stallConsumers, 50},
	{"stalled-gets", crowd{each: 1, size: 1_000_000}.stallGets, 10},
	{"prefetch", prefetchOne, 25},
	{"prefetch-ttl", prefetchOneWithTTL, 25},
	{"unacked", neverAcked, 100},
	{"spread-ttls", spreadTTLs, 10},
	{"overdue-start", overdueAtStart, 50},
	{"long-stream", longStream, 10},
}

var (
	built       binarytest.Binary
	other       = flag.String("binary", "", "path of a leveret to run in place of this source's, for comparison")
	publishRate = flag.Int("publish-rate", 40_000, "messages a second that this machine can surely publish, which sets TTLs and delays")
)

func TestMain(m *testing.M) {
	url := os.Getenv(quietURL)
	if url == "" {
		os.Exit(built.Main(m))
	}
	if err := publishQuietly(url); err != nil {
		log.Fatal("the quiet publisher: ", err)
	}
}

// BenchmarkPressure also reports how long a quiet publisher waits for
// its slowest confirm, first on the idle broker and then under the load.
func BenchmarkPressure(b *testing.B) {
	for _, l := range loads {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dx", l.name, times), func(b *testing.B) {
				t := newTrial(b, 100*times)
				t.quiet = &quietPublisher{}
				t.start()
				time.Sleep(2 * time.Second)
				t.quiet.pause(t)
				t.report(t.quiet.take(1), "idle-confirm-ms")

				t.quiet.resume(t)
				start := time.Now()
				l.run(t)
				t.report((time.Since(start) - t.waited).Seconds(), "s")
				t.quiet.pause(t)
				t.report(t.quiet.take(1), "slowest-confirm-ms")
				t.checkPeak()
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
