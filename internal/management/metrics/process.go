package metrics

import (
	"cmp"
	"math"
	"os"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"

	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/members"
)

// sampleEvery is how old a sample of the process may be. Counting its open files can mean listing them all.
const sampleEvery = 5 * time.Second

// systemRegistry returns one with what the operating system says of the process.
func systemRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// processRegistry adds what the runtime says.
func processRegistry() *prometheus.Registry {
	registry := systemRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	return registry
}

// ReadProcess describes this process, which has a memory limit, or with 0 none.
func ReadProcess(memoryLimit int64) members.Process {
	gathered, _ := systemRegistry().Gather() // the collector leaves out what it cannot read
	return describeProcess(gathered, memoryLimit)
}

// ProcessSampler returns a [ReadProcess] that is cheap to call often, and a few seconds behind.
func ProcessSampler(memoryLimit int64) func() members.Process {
	var (
		mu     sync.Mutex
		sample members.Process
		taken  time.Time
	)
	return func() members.Process {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(taken) >= sampleEvery {
			sample, taken = ReadProcess(memoryLimit), time.Now()
		}
		return sample
	}
}

func describeProcess(gathered []*dto.MetricFamily, memoryLimit int64) members.Process {
	system := map[string]float64{}
	for _, f := range gathered {
		system[f.GetName()] = f.GetMetric()[0].GetGauge().GetValue()
	}
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	allocated := int64(samples[1].Value.Uint64() - samples[2].Value.Uint64())
	return members.Process{
		PID: os.Getpid(), Processors: runtime.GOMAXPROCS(0), Goroutines: runtime.NumGoroutine(), Runnable: int(samples[0].Value.Uint64()),
		OpenFiles: int(system["process_open_fds"]), MaxFiles: int(min(system["process_max_fds"], math.MaxInt32)),
		Live: alarm.LiveMemory(), Watermark: alarm.Watermark(memoryLimit),
		Allocated: allocated, Resident: cmp.Or(int64(system["process_resident_memory_bytes"]), allocated),
	}
}
