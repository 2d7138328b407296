package server

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// heapFloor is how far the heap may grow however little of it is live. A broker
	// that keeps up holds a few MiB and allocates hundreds each second, so at Go's
	// own pace a quarter of its time would go to collecting.
	heapFloor = 28 << 20
	// A few hundred large messages fill that. So the floor rises, up to
	// highestFloor, until it holds floorObjects of the mean size.
	highestFloor, floorObjects = 64 << 20, 8 << 10
	// A large heap is mostly queues and bindings, which stay. It may grow by a quarter, and
	// by more, up to Go's own pace, only while collecting would take over costShare of the processors.
	leastPace, costShare = 25, 0.15

	paceStep = 25 // since each change stops the world
)

// A pacer sets the collector's pace anew after each collection.
type pacer struct {
	mu      sync.Mutex
	stopped bool
	last    usage
}

// PaceCollector is for a process that is only a broker. It leaves an operator's GOGC alone.
func PaceCollector() (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	p, before := new(pacer), debug.SetGCPercent(100)
	p.watch()
	ctx, cancel := context.WithCancel(context.Background())
	go releaseWhenQuiet(ctx, func() uint64 { return readUsage().bytes }, debug.FreeOSMemory)
	return func() {
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stopped = true
		debug.SetGCPercent(before)
	}
}

func (p *pacer) watch() { runtime.AddCleanup(new(*byte), (*pacer).collected, p) }

func (p *pacer) collected() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	now := readUsage()
	if percent := now.paceAfter(p.last); percent != now.percent {
		debug.SetGCPercent(percent)
	}
	p.last = now
	p.watch()
}

// usage is the runtime's figures as of a collection.
type usage struct {
	percent        int
	live           uint64
	bytes, objects uint64 // allocated so far
	// In seconds of processor time. Marking while there is nothing else to do costs nothing.
	available, collecting float64
}

func readUsage() usage {
	s := []metrics.Sample{
		{Name: "/gc/gogc:percent"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/allocs:objects"},
		{Name: "/cpu/classes/total:cpu-seconds"}, {Name: "/cpu/classes/gc/total:cpu-seconds"}, {Name: "/cpu/classes/gc/mark/idle:cpu-seconds"},
	}
	metrics.Read(s)
	return usage{
		percent: int(s[0].Value.Uint64()), live: s[1].Value.Uint64(), bytes: s[2].Value.Uint64(), objects: s[3].Value.Uint64(),
		available: s[4].Value.Float64(), collecting: s[5].Value.Float64() - s[6].Value.Float64(),
	}
}

// paceAfter returns the GOGC for the next collection.
func (u usage) paceAfter(last usage) int {
	if u.live > 2*heapFloor {
		if stillGrowing := u.live > last.live+last.live/8; stillGrowing { // that cost comes only once
			return leastPace
		}
		cost := (u.collecting - last.collecting) / max(u.available-last.available, 1e-6)
		needed := min(float64(u.percent)*cost/costShare, 100)
		return max(int(math.Ceil(needed/paceStep))*paceStep, leastPace)
	}
	const leastHeap = 4 << 20 // the runtime reckons with at least that
	meanSize := (u.bytes - last.bytes) / max(u.objects-last.objects, 1)
	floor := min(max(floorObjects*meanSize, heapFloor), highestFloor)
	// A small heap is quick to mark, so it need not double: that keeps a backlog's footprint low.
	return max(50, (int(100*floor/max(u.live, leastHeap))-100)/paceStep*paceStep)
}

const (
	// The broker is quiet once it has allocated less than quietBytes in quietPeriod.
	quietPeriod, quietBytes = 400 * time.Millisecond, 128 << 10
	worthReleasing          = 8 << 20
	// releasePause keeps a broker with short bursts from paying for each.
	releasePause = 15 * time.Second
)

// releaseWhenQuiet gives a burst's garbage back to the system. The runtime would keep much of it for good.
// It does so twice, since the history holds on to what was deleted until its next samples.
func releaseWhenQuiet(ctx context.Context, allocated func() uint64, release func()) {
	atRelease, owed := allocated(), 0
	for last, wait := atRelease, quietPeriod; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		now := allocated()
		if now-atRelease >= worthReleasing {
			owed = 2
		}
		wait = quietPeriod
		if owed > 0 && now-last < quietBytes {
			release()
			atRelease, owed, wait = now, owed-1, releasePause
		}
		last = now
	}
}
