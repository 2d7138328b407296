package store

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var small = Options{JournalFileSize: 64 << 10}

func TestBodyIsJournaledOnceForManyQueues(t *testing.T) {
	simulate(t, 50, small, func(t *testing.T, r *rig) {
		r.publish(text(0, 4000), Durable, r.queues.IDs...)
		r.commit()
		check.Equal(t, bytes.Count(r.disk.Files()["journal/1"], text(0, 4000).Body()), 1)
		r.queues.IDs = r.queues.IDs[1:] // the queue whose record has the body is deleted
		r.restartOn(r.disk.PowerCut(0))
		for _, id := range r.queues.IDs {
			check.Equal(t, r.drain(id), []int{0})
		}
	})
}

func TestPromptlyConsumedMessagesReachNoSegment(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		for n := range 3000 {
			r.publish(text(n, 500), Durable, 1)
			r.commit()
			if n >= 20 {
				r.mustPop(1, Durable, 1)
			}
		}
		r.drain(1)
		r.rest()
		segments := r.did(sim.Create, format.SegmentDir)
		check.Equal(t, segments, 0)
		atMost(t, "the journal's size", r.sizeOf(format.JournalDir), keptJournalFiles*64<<10+format.HeaderSize)
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestBacklogTakesLittleMemory(t *testing.T) {
	const backlog = 100_000
	for _, lane := range []LaneID{Durable, transient} {
		simulate(t, 0, Options{}, func(t *testing.T, r *rig) {
			r.stop()
			disk, err := vfs.OpenDisk(t.TempDir()) // the simulator's files are in memory
			check.OK(t, err)
			r.Store, r.logs, err = Open(disk, Queues{}, Options{JournalFileSize: 256 << 10, MemoryBudget: 128 << 10})
			check.OK(t, err)
			r.declare()
			before := liveHeap()
			for n := range backlog {
				r.publish(text(n, 20), lane, 1)
			}
			r.commit()
			r.rest()
			// That is with the messages that are still young, and a slot alone takes 40.
			atMost(t, "bytes for each message", (liveHeap()-before)/backlog, 12)
			check.Equal(t, len(r.mustPop(1, lane, backlog)), backlog)
		})
	}
}

func TestSparseQueuesShareOneSync(t *testing.T) {
	simulate(t, 5000, Options{}, func(t *testing.T, r *rig) {
		for _, id := range r.queues.IDs {
			r.publish(text(int(id), 100), Durable, id)
		}
		r.stop()
		syncs := r.did(sim.Sync, format.SegmentDir)
		check.Equal(t, syncs, 1)
		r.restartOn(r.disk.PowerCut(0))
		for _, id := range r.queues.IDs {
			check.Equal(t, r.drain(id), []int{int(id)})
		}
	})
}

func TestSlowQueueIsNotAPageForEachMessage(t *testing.T) {
	simulate(t, 2, Options{JournalFileSize: 4 << 10}, func(t *testing.T, r *rig) {
		for n := range 300 {
			r.publish(text(n, 10), Durable, 1)
			r.publish(text(n, 4000), Durable, 2)
			r.drain(2)
			r.rest()
		}
		atMost(t, "pages", len(r.logs[1].lanes[0].pages), 12)
		check.Equal(t, r.drain(1), upTo(300))
	})
}

func TestSegmentsForgetTheExtentsThatWereMerged(t *testing.T) {
	simulate(t, 200, small, func(t *testing.T, r *rig) {
		for n := range 200 * 30 {
			r.publish(text(n, 300), Durable, uint64(1+n%200))
			if n%10 == 0 {
				r.publish(text(n, 3000), Durable, 1) // keeps the segments from being compacted
			}
		}
		r.commit()
		r.rest()
		var listed, inUse int
		for _, s := range r.keeper.segments {
			listed, inUse = listed+cap(s.extents), inUse+s.extentsInUse
		}
		atMost(t, "extents in memory", listed, 2*inUse+10*len(r.keeper.segments))
	})
}

func TestStuckMessagesDoNotPinTheDisk(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		for n := range 2000 {
			r.publish(text(n, 1000), Durable, 1)
		}
		r.commit()
		r.rest()
		var stuck []int
		for n := 0; n < 2000; n += 40 {
			r.hold()
			r.mustPop(1, Durable, 39)
			stuck = append(stuck, n)
		}
		r.rest()
		atMost(t, "the segments' size", r.sizeOf(format.SegmentDir), 2*len(stuck)*1000)
		r.restartOn(r.disk.PowerCut(0))
		check.Equal(t, r.drain(1), stuck)
	})
}

func TestDrainedDirectoryReturnsToItsFixedSize(t *testing.T) {
	simulate(t, 3, Options{JournalFileSize: 64 << 10, MemoryBudget: 64 << 10}, func(t *testing.T, r *rig) {
		for n := range 3000 {
			r.publish(text(n, 1000), LaneID(n%2), 1, 2, 3)
		}
		r.commit()
		r.rest()
		r.drain(1)
		r.mustPop(1, transient, 3000)
		r.logs[2].Lock()
		for _, ln := range r.logs[2].Lanes() {
			ln.Purge()
		}
		r.logs[2].Unlock()
		r.logs[3].Lock()
		r.logs[3].Drop()
		r.logs[3].Unlock()
		r.rest()
		atMost(t, "the directory's size", r.sizeOf(""), (keptJournalFiles+1)*64<<10+1024)
	})
}

func TestMessageLargerThanTheJournalDoesNotStopPublishers(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		for n := range 3 {
			r.publish(text(n, 1<<20), Durable, 1)
		}
		check.Equal(t, r.drain(1), upTo(3))
	})
}
