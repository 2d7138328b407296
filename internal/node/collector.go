package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// heapFloor is how far the heap may grow however little of it is live. A broker
// that keeps up holds a few MiB and allocates hundreds each second, so at Go's
// own pace a quarter of its time would go to collecting.
const heapFloor = 28 << 20

// A pacer sets the collector's pace anew after each collection.
type pacer struct {
	mu      sync.Mutex
	stopped bool
}

// PaceCollector is for a process that is only a broker. It leaves an operator's GOGC alone.
func PaceCollector() (stop func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	p, before := new(pacer), debug.SetGCPercent(100)
	p.watch()
	return func() {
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
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	if percent := paceFor(samples[0].Value.Uint64()); uint64(percent) != samples[1].Value.Uint64() {
		debug.SetGCPercent(percent)
	}
	p.watch()
}

// paceFor returns the GOGC for a live heap: in steps, since each change stops the world.
func paceFor(live uint64) int {
	const step, leastHeap = 25, 4 << 20 // the runtime reckons with at least that
	if live > 2*heapFloor {
		return 100
	}
	// A small heap is quick to mark, so it need not double: that keeps a backlog's footprint low.
	return max(50, (int(100*heapFloor/max(live, leastHeap))-100)/step*step)
}
