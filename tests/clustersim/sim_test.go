package clustersim_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/simnet"
	"github.com/leveret-mq/leveret/internal/testkit/streamledger"
)

var (
	runs       = flag.Uint64("runs", quickRuns, "how many seeds to run")
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	stuckAfter = flag.Duration("stuck", time.Minute, "the real time for which simulated time may stand still")
	tellAll    = flag.Bool("history", false, "print the history of runs that pass too")
)

const (
	ms = time.Millisecond
	// patience is the simulated time in which a cluster with no faults must come right.
	patience = 60 * time.Second
)

func TestClusterKeepsItsPromisesUnderFaults(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // the heap is small, and collecting it would be much of the work
	for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			history := new(check.Log)
			var pulse atomic.Int64
			go watch(t, &pulse, history)
			returned := false
			defer func() {
				if t.Failed() || !returned || *tellAll {
					fmt.Fprintf(os.Stderr, "The history of seed %d:\n%s", seed, history)
				}
			}()
			synctest.Test(t, func(t *testing.T) { newWorld(t, seed, history).run(&pulse) })
			returned = true
		})
	}
	t.Logf("on streams: %+v", streamWork)
}

// watch ends the program if a run's simulated time stands still, which would else last until the test's timeout.
func watch(t *testing.T, pulse *atomic.Int64, history *check.Log) {
	for before := int64(-1); sleep(*stuckAfter, t.Context().Done()); before = pulse.Load() {
		if pulse.Load() == before {
			panic(fmt.Sprintf("%s is stuck:\n%s\n%s", t.Name(), history, busyGoroutines()))
		}
	}
}

// busyGoroutines returns the stacks of those that keep simulated time from moving on.
func busyGoroutines() string {
	all := make([]byte, 16<<20)
	stacks := strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n")
	return strings.Join(slices.DeleteFunc(stacks, func(s string) bool {
		return strings.Contains(s, "(durable)") || !strings.Contains(s, "synctest bubble")
	}), "\n\n")
}

// A world is one run: a cluster, its faults and its clients.
type world struct {
	t       *testing.T
	seed    uint64
	began   time.Time
	history *check.Log
	network *simnet.Network
	ledger  *ledger
	streams *streamledger.Ledger // nil in a run that has none

	// The cluster's settings.
	fileSize int64
	headroom int64 // what a disk says that it has above the alarm, which bounds the log that is kept

	faulty, working, alive context.Context // they end in this order
	stopFaults, stopWork   func()
	stopAll                func()
	faults                 sync.WaitGroup // that have yet to be undone
	processes              sync.WaitGroup

	mu      sync.Mutex
	nodes   []*node
	voters  int // at least this many
	terms   []*term
	mending chan struct{} // closed to undo all faults at once
}

func newWorld(t *testing.T, seed uint64, history *check.Log) *world {
	w := &world{t: t, seed: seed, began: time.Now(), history: history, network: simnet.New(), mending: make(chan struct{})}
	w.ledger = newLedger(w.fail)
	w.alive, w.stopAll = context.WithCancel(context.Background())
	w.working, w.stopWork = context.WithCancel(w.alive)
	w.faulty, w.stopFaults = context.WithCancel(w.working)
	return w
}

func (w *world) run(pulse *atomic.Int64) {
	w.processes.Go(func() {
		for sleep(100*ms, w.alive.Done()) {
			pulse.Add(1)
		}
	})
	d := w.dice(0)
	w.voters, w.fileSize, w.headroom = pick(d, 3, 5), pick[int64](d, 2<<10, 4<<10, 8<<10), pick[int64](d, 48<<10, 64<<10, 1<<20)
	if roomForVolumes := w.headroom == 1<<20; roomForVolumes || w.dice(1<<60).oneIn(8) {
		w.streams = streamledger.New(int(24 * w.fileSize)) // three volumes
	}
	w.note("%d nodes, files of %d bytes, %d bytes of headroom", w.voters, w.fileSize, w.headroom)
	for range w.voters {
		w.newNode()
	}
	if d.oneIn(4) {
		w.runAlone(pick(d, w.nodes...))
	}
	for _, n := range w.nodes {
		w.processes.Go(n.supervise)
	}
	if !d.oneIn(5) {
		w.await("the cluster is founded", w.allReady)
	}
	(&nemesis{world: w, dice: d}).run()
	w.stopFaults()
	w.mend()
	if w.await("the cluster is ready again", w.allReady) {
		time.Sleep(100 * ms)
		w.stopWork()
		w.audit()
	}
	w.stopAll()
	w.faults.Wait()
	w.processes.Wait()
	w.closeStreamLedger()
}

// runAlone gives a node the directory of a single broker that has crashed.
func (w *world) runAlone(n *node) {
	w.note("%s runs alone", n.name)
	p := n.newProcess(n.disk)
	b, err := broker.Open(p.brokerConfig())
	check.OK(w.t, err)
	t := p.newTerm(b, 0)
	time.Sleep(300 * ms)
	p.dead.Store(true)
	n.disk = p.disk.PowerCut(w.seed)
	b.Stop()
	t.Stop(errGone)
	check.OK(w.t, b.Close())
	check.OK(w.t, p.disk.Close())
}

func (w *world) brokerConfig(disk *sim.Disk) broker.Config {
	return broker.Config{
		FS: withQuota(disk, lowSpace+w.headroom), Limits: spec.Limits{DiskFree: lowSpace},
		Store: store.Options{JournalFileSize: w.fileSize, MemoryBudget: 16 << 10, RoundInterval: 200 * ms},
	}
}

// note adds a line to the history.
func (w *world) note(format string, args ...any) {
	fmt.Fprintf(w.history, "%s == %s\n", w.clock(), fmt.Sprintf(format, args...))
}

func (w *world) clock() string { return fmt.Sprintf("%.4f", time.Since(w.began).Seconds()) }

func (w *world) fail(format string, args ...any) {
	w.note("FAILURE: "+format, args...)
	w.t.Errorf(format, args...)
}

// await polls until nothing is amiss, and fails if that takes too long.
func (w *world) await(what string, amiss func() error) bool {
	deadline := time.Now().Add(patience)
	for err := amiss(); err != nil; err = amiss() {
		if time.Now().After(deadline) {
			w.fail("waited in vain until %s: %v", what, err)
		}
		if w.t.Failed() {
			return false
		}
		time.Sleep(50 * ms)
	}
	return true
}

// members returns the nodes that have not been removed.
func (w *world) members() []*node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.removed })
}

func (w *world) allReady() error {
	for _, n := range w.members() {
		if why := n.unready(); why != "" {
			return fmt.Errorf("%s: %s", n.name, why)
		}
	}
	return nil
}

// Dice are for one goroutine.
type dice struct{ *rand.Rand }

func (w *world) dice(stream uint64) dice { return dice{rand.New(rand.NewPCG(w.seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(1 + d.Int64N(int64(most))) }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// sleep reports false if it is cut short.
func sleep(d time.Duration, cancel <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-cancel:
		return false
	}
}
