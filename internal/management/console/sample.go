package console

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

const (
	// maxConcerns is how many queues the overview points out.
	maxConcerns = 8
	// A queue is behind with more than so many messages, if they take more than so many seconds to go out.
	behindMessages, behindSeconds = 100, 30
)

// A flow is messages per second into and out of one queue or many.
type flow struct{ In, Out, Acked, Gone float64 }

func flowOf(t *meter.Reading) flow {
	autoAcked := t[meter.DeliveredAutoAck].Rate + t[meter.PulledAutoAck].Rate
	died := t[meter.DiedRejected].Rate + t[meter.DiedExpired].Rate + t[meter.DiedMaxLen].Rate + t[meter.DiedDeliveryLimit].Rate
	return flow{
		In: t[meter.Published].Rate, Out: autoAcked + t[meter.Delivered].Rate + t[meter.Pulled].Rate,
		Acked: t[meter.Acked].Rate, Gone: autoAcked + t[meter.Acked].Rate + died,
	}
}

// Net is how fast the backlog grows.
func (f flow) Net() float64 { return f.In - f.Gone }

// health is what may be wrong with a queue.
type health struct{ Growing, Unattended, Behind bool }

// healthOf lets pass the small surplus and the few waiting messages of a queue that keeps up.
func healthOf(ready, consumers int, f flow) health {
	h := health{
		Growing:    f.Net() > f.In/10 && float64(ready) > max(f.Net(), 1),
		Unattended: ready > 0 && consumers == 0 && f.Out == 0,
	}
	h.Behind = h == health{} && float64(ready) > max(behindMessages, behindSeconds*f.Out)
	return h
}

// A concern is a queue that needs a look.
type concern struct {
	VHost, Name      string
	Ready, Consumers int
	flow
	health
}

func worstFirst(a, b concern) int {
	return cmp.Or(cmp.Compare(oneIf(b.Growing), oneIf(a.Growing)), cmp.Compare(b.Ready, a.Ready), cmp.Compare(a.Name, b.Name))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

type vhostSample struct {
	topology.Totals
	concerns topK[concern]
	damage   []topology.Damage
}

// A sample is the whole broker at one time. It is never changed.
type sample struct {
	taken      time.Time
	status     admin.Status
	vhosts     map[string]*vhostSample
	nodePoints []point // its own and those before it, which the history does not have
}

// The sampler shares one sample among all who look, until it has been rested for.
type sampler struct {
	mu    sync.Mutex
	last  *sample
	stale time.Time
	cost  cost
}

func (c *console) sample() *sample {
	c.sampler.mu.Lock()
	defer c.sampler.mu.Unlock()
	now := time.Now()
	if now.Before(c.sampler.stale) {
		return c.sampler.last
	}
	s := &sample{taken: now, status: c.broker.Admin.Status(), vhosts: map[string]*vhostSample{}}
	p := point{now, [measures]float64{
		memoryUsed: float64(s.status.MemoryUsed), diskFree: float64(s.status.DiskFree), syncMean: math.NaN(), syncSlowest: math.NaN(),
	}}
	// After a time with no console, the syncs since the last sample are not those of the present.
	if mean, worst := c.config.SyncLatency(); now.Sub(c.sampler.stale) < slowest {
		p.values[syncMean], p.values[syncSlowest] = milliseconds(mean), milliseconds(worst)
	}
	if last := c.sampler.last; last != nil {
		s.nodePoints = last.nodePoints
	}
	s.nodePoints = withPoint(s.nodePoints, p)
	for _, vh := range c.broker.Hosts.All() {
		s.vhosts[vh.Name()] = sampleVHost(vh)
	}
	c.sampler.last, c.sampler.stale = s, now.Add(max(quickest/2, c.sampler.cost.rest(time.Since(now))))
	return s
}

func sampleVHost(vh *topology.VHost) *vhostSample {
	s := &vhostSample{concerns: topK[concern]{limit: maxConcerns, order: worstFirst}, damage: vh.Damage()}
	s.Totals = vh.Totals(func(q *topology.Queue, t *topology.Totals) {
		if t.Ready == 0 {
			return
		}
		f := flowOf(&t.Traffic)
		if h := healthOf(t.Ready, t.Consumers, f); h != (health{}) {
			s.concerns.add(concern{vh.Name(), q.Name(), t.Ready, t.Consumers, f, h})
		}
	})
	s.concerns.sorted()
	return s
}
