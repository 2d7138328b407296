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
