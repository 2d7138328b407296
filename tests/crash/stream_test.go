package crash_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/streamledger"
)

var (
	streamRuns   = flag.Uint64("stream-runs", 1, "how many workloads are run on streams")
	streamStride = flag.Int("stream-stride", 5*stride, "the power is cut after each so many of their operations")
)

// shortVolumes makes a volume 16 KiB.
var shortVolumes = store.Options{JournalFileSize: 2 << 10, MemoryBudget: 4 << 10, RoundInterval: tiny.RoundInterval}

// runStreams is a workload in three lives of a broker. Each life's clients go on where the last's were confirmed.
func runStreams(t *testing.T, seed uint64, ledger *streamledger.Ledger) (disk *sim.Disk, declared int) {
	disk, random := sim.New(), rand.New(rand.NewPCG(seed, 3))
	delay := latency(seed)
	disk.Intercept(func(op sim.Op) error {
		delay(op)
		return nil
	})
	for life := range 3 {
		s := begin(t, disk, shortVolumes)
		do := func(work func() error) { check.OK(t, s.conn.Do(work)) }
		if life == 0 {
			do(func() error { return ledger.Declare(s.conn.In(s.vhost)) })
			declared = disk.Now()
		}
		var c *streamledger.Client
		do(func() (err error) {
			c, err = ledger.Join(s.conn, s.vhost, func() (int, bool) { return disk.Now(), true })
			return cmp.Or(err, c.Consume([]string{"first", "last"}[random.IntN(2)]))
		})
		for range 24 {
			do(func() error { return c.Produce(random.IntN(4)) })
			time.Sleep(time.Duration(random.IntN(300_000)))
			do(func() error { return cmp.Or(c.Send(random.IntN(2)), c.Ack(random.IntN(5) == 0)) })
			time.Sleep(time.Duration(random.IntN(3_000_000)))
		}
		check.OK(t, s.end())
	}
	return disk, declared
}

// volumesOn returns the names of the segments that end with an index.
func volumesOn(disk *sim.Disk) (names []string) {
	for name, contents := range disk.Files() {
		if !strings.HasPrefix(name, format.SegmentDir) {
			continue
		}
		header, err := format.ReadHeader(bytes.NewReader(contents), name, format.KindSegment)
		for offset, ok := format.HeaderSize, err == nil; ok; {
			var record format.Record
			record, ok = format.ParseRecord(contents[offset:], header.Seed)
			offset += record.Size
			if ok && record.Type == format.RecordIndex {
				names = append(names, name)
			}
		}
	}
	return names
}

func auditStreams(t *testing.T, ledger *streamledger.Ledger, disk *sim.Disk, moment int) error {
	s := begin(t, disk, shortVolumes)
	time.Sleep(3 * tiny.RoundInterval) // for the keeper to finish the recovery
	err := s.conn.Do(func() error { return check.Err(ledger.Audit(s.conn, s.vhost, moment, true)) })
	return errors.Join(err, s.end())
}

func TestPowerCutsOfStreamsAndDeduplication(t *testing.T) {
	var cuts, inRecovery, volumes, removed int
	for seed := *firstSeed; seed < *firstSeed+*streamRuns && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			ledger := streamledger.New(48 << 10)
			disk, declared := runStreams(t, seed, ledger)
			check.OK(t, ledger.Err())
			made := map[string]bool{}
			sample(disk, *streamStride, seed, func(cut sim.Cut) {
				if cut.After < declared {
					return
				}
				audit := func(left *sim.Disk, how string) {
					if err := auditStreams(t, ledger, left, cut.After); err != nil {
						t.Fatalf("-seed=%d: after operation %d (%v), %s: %v", seed, cut.After, cut.Last, how, err)
					}
				}
				left := cut.PowerCut(seed)
				for _, name := range volumesOn(left) {
					made[name] = true
				}
				audit(left, "a power cut")
				if cuts++; cuts%50 == 0 {
					audit(cut.Kill(), "a kill")
					sample(left, 20, seed, func(again sim.Cut) {
						inRecovery++
						audit(again.PowerCut(seed), "a power cut, and another during the next run")
					})
				}
			})
			volumes += len(made)
			removed += len(made) - len(volumesOn(disk))
		})
	}
	t.Logf("%d power cuts, and %d more in the run that followed; they met %d volumes, of which %d were removed later", cuts, inRecovery, volumes, removed)
	if stride == 1 && removed <= 0 {
		t.Error("the workload does not reach the making and the removal of a volume")
	}
}
