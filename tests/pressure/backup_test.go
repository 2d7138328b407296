//go:build linux

package pressure_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var backupMiB = flag.Int("backup-mib", 10<<10, "the size of the backlog that BenchmarkBackup copies")

// BenchmarkBackup backs up a large backlog to the broker's own disk, and restores it. It compares
// a quiet publisher's confirms during the backup with those just before and after it.
func BenchmarkBackup(b *testing.B) {
	const queues, size, atRest = 10, 16 * kib, 20 * time.Second
	t, count := newTrial(b, 100), *backupMiB*(mib/size)
	t.start()
	t.declareMany(t.dial(1), queues, nil)
	t.deal(queues, count, size)
	t.quiet = &quietPublisher{}
	p99During := func(name string, work func()) float64 {
		t.quiet.resume(t)
		start := time.Now()
		work()
		t.report(time.Since(start).Seconds(), name+"-s")
		t.quiet.pause(t)
		p99 := t.quiet.take(0.99)
		t.report(p99*1000, name+"-p99-µs")
		return p99
	}
	file := filepath.Join(t.TempDir(), "backup.tar")
	before := p99During("before", func() { time.Sleep(atRest) })
	during := p99During("backup", func() { t.command("backup", file, "--url", "http://"+t.server.AwaitHTTP()) })
	after := p99During("after", func() { time.Sleep(atRest) })
	t.report(during/((before+after)/2), "p99-ratio")
	t.checkPeak()

	start := time.Now()
	said := t.command("restore", file, "--data-dir", t.TempDir())
	t.report(time.Since(start).Seconds(), "restore-s")
	var restored int
	_, err := fmt.Sscanf(strings.ReplaceAll(said, ",", ""), "restored 11 queues with %d", &restored)
	check.OK(t, err)
	check.Equal(t, restored > count, true) // with the quiet publisher's
	b.ReportMetric(0, "ns/op")
}
