package server

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func pace() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestCollectorFollowsTheLiveHeapUntilStopped(t *testing.T) {
	t.Setenv("GOGC", "")
	before, stop := pace(), PaceCollector()
	settlesAt := func(what string, holds func(uint64) bool) {
		check.Eventually(t, what, func() bool { runtime.GC(); return holds(pace()) })
	}
	settlesAt("a small heap grows to the floor", func(percent uint64) bool { return percent > 200 })
	middling := make([]byte, heapFloor)
	settlesAt("a middling heap grows by half", func(percent uint64) bool { return percent == 50 })
	runtime.KeepAlive(middling)
	settlesAt("it follows the heap down again", func(percent uint64) bool { return percent > 200 })
	stop()
	check.Equal(t, pace(), before)
}

func TestOnlyLargeObjectsRaiseTheFloorAndOnlySoFar(t *testing.T) {
	const live = 4 << 20
	goal := func(meanSize uint64) int {
		return live + live*usage{live: live, bytes: meanSize, objects: 1}.paceAfter(usage{})/100
	}
	check.Equal(t, goal(1<<10), heapFloor)
	check.Equal(t, goal(5<<10), 40<<20)
	check.Equal(t, goal(16<<20), highestFloor)
}

func TestLargeHeapGrowsOnlyAsFarAsTheCostOfCollectingCallsFor(t *testing.T) {
	next := func(percent int, cost float64) int {
		return usage{percent: percent, live: 1 << 30, available: 1, collecting: cost}.paceAfter(usage{live: 1 << 30})
	}
	check.Equal(t, next(100, 0.001), leastPace)
	check.Equal(t, next(25, costShare*1.5), 50)
	check.Equal(t, next(50, costShare*0.9), 50)
	check.Equal(t, next(75, 0.9), 100)
	growing := usage{percent: 75, live: 1 << 30, available: 1, collecting: 0.9}
	check.Equal(t, growing.paceAfter(usage{live: 1 << 29}), leastPace)
}

func TestMemoryIsReleasedOnceABurstIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var allocated, releases atomic.Uint64
		go releaseWhenQuiet(t.Context(), allocated.Load, func() { releases.Add(1) })
		after := func(periods int, bytesInEach uint64) uint64 {
			for range periods {
				synctest.Wait()
				allocated.Add(bytesInEach)
				time.Sleep(quietPeriod)
			}
			synctest.Wait()
			return releases.Load()
		}
		check.Equal(t, after(100, 0), 0)
		check.Equal(t, after(100, 1<<20), 0)
		check.Equal(t, after(1, 0), 1)
		after(1, worthReleasing)
		check.Equal(t, after(5, 0), 1) // too soon for another
		check.Equal(t, after(40, 0), 2)
		check.Equal(t, after(40, 0), 3)
		check.Equal(t, after(200, 0), 3)
	})
}
