package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// publishAndWait gives the queue q some transient messages, and waits for the history to record them and send them on.
func (r *rig) publishAndWait(n int) {
	b := r.leader()
	check.OK(r.t, b.Admin.Define(&admin.Definitions{Queues: []admin.In[spec.Queue]{{VHost: "/", Spec: spec.Queue{Name: "q", Durable: true}}}}))
	fx := queue.Effects{Clock: clock.New(time.Now, clock.Reading{})}
	for range n {
		m := message.New(&message.Envelope{Properties: []byte{0, 0}}, 0)
		b.Hosts.Find("/").FindQueue("q").Messages().Publish([]*store.Entry{{Message: m}}, queue.ByOverflow, &fx)
	}
	fx.Run()
	time.Sleep(5*time.Second + 100*time.Millisecond)
}

// bursts returns the publishes to q in each tick that had any, as the leader tells them.
func (r *rig) bursts() (counts []uint64) {
	b := r.leader()
	points, err := b.History.Query(history.Range{Age: 10 * time.Minute, Step: 5 * time.Second}).Read(b.Hosts.Find("/").FindQueue("q").History())
	check.OK(r.t, err)
	for i, p := range points[1:] {
		if n := p.Counts[meter.Published] - points[i].Counts[meter.Published]; n > 0 {
			counts = append(counts, n)
		}
	}
	return counts
}

func (r *rig) historyOf(name string) (bytes int) {
	for file, contents := range r.node(name).disk.Files() {
		if strings.HasPrefix(file, history.Dir+"/") {
			bytes += len(contents)
		}
	}
	return bytes
}

func TestHistorySurvivesAFailoverAndReachesANodeThatWasWiped(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.found()
		r.publishAndWait(1)
		r.kill("a")
		check.Equal(t, r.bursts(), []uint64{1})
		r.publishAndWait(2)

		r.node("a").disk = sim.New()
		r.start("a", three)
		r.awaitReady(three)
		r.await("a has the history", func() bool { return r.historyOf("a") == r.historyOf("b") })
		check.OK(t, check.Err(r.operator().Transfer("a")))
		r.await("a leads", func() bool { return strings.Contains(r.roles(), "a=leader") })
		check.Equal(t, r.bursts(), []uint64{1, 2})
	})
}

func TestALeaderGetsTheHistoryThatItLacksFromItsFollowers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.found()
		r.publishAndWait(3)
		r.kill(three)
		for _, name := range []string{"a", "b"} {
			for file := range r.node(name).disk.Files() {
				if strings.HasPrefix(file, history.Dir+"/") {
					check.OK(t, r.node(name).disk.Remove(file))
				}
			}
		}
		r.start("a b", three)
		check.Equal(t, r.bursts(), nil)
		r.start("c", three)
		r.await("all have the history", func() bool { return len(r.bursts()) > 0 && r.historyOf("a") == r.historyOf("b") })
		check.Equal(t, r.bursts(), []uint64{3})
	})
}
