package alarm

import (
	"runtime/metrics"
	"sync"
)

// memoryOver reports whether live memory is over a share of the limit.
func (a *Alarm) memoryOver(percent int64) bool {
	return a.limits.Memory > 0 && LiveMemory() > share(a.limits.Memory, percent)
}

// Watermark returns the live memory over which the alarm is raised under a memory limit, or 0 under none.
func Watermark(limit int64) int64 { return share(limit, raisePercent) }

// exhaustedAt returns the live memory from which nothing new is declared. It is lower under a small
// limit, where the program itself counts: a start must fit that, all objects, and the rows that they are read from.
func exhaustedAt(limit int64) int64 {
	const program = 48 << 20 // with SQLite and the runtime
	return min(max(share(limit-program, 78), share(limit, raisePercent+1)), share(limit, 70))
}

func share(limit, percent int64) int64 { return limit / 100 * percent }

// LiveMemory returns what was in use at the last garbage collection, with the goroutines' stacks.
func LiveMemory() (bytes int64) {
	samples := liveSamples.Get().(*[2]metrics.Sample)
	defer liveSamples.Put(samples)
	metrics.Read(samples[:])
	for _, s := range samples {
		bytes += int64(s.Value.Uint64())
	}
	return bytes
}

// They are pooled since each declaration asks.
var liveSamples = sync.Pool{New: func() any {
	return &[2]metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
}}
