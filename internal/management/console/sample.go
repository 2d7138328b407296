package console

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// maxConcerns is how many queues the overview points out.
const maxConcerns = 8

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

// A concern is a queue that needs a look.
type concern struct {
	VHost, Name               string
	Ready, Unacked, Consumers int
	flow
	health
}

func worstFirst(a, b concern) int {
	return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(b.Ready+b.Unacked, a.Ready+a.Unacked), cmp.Compare(a.Name, b.Name))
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
	strays   []stray
}

// A sample is the whole broker at one time. It is never changed.
type sample struct {
	taken  time.Time
	status admin.Status
	vhosts map[string]*vhostSample
	examination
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
	last := cmp.Or(c.sampler.last, new(sample))
	s.nodePoints = withPoint(last.nodePoints, p)
	s.examination = examination{history: c.broker.History, now: now, before: &last.examination, findings: map[history.Key]finding{}, round: last.round + 1}
	for _, vh := range c.broker.Hosts.All() {
		s.vhosts[vh.Name()] = s.sampleVHost(vh)
	}
	s.before = nil // or each sample would keep all the earlier ones
	c.sampler.last, c.sampler.stale = s, now.Add(max(quickest/2, c.sampler.cost.rest(time.Since(now))))
	return s
}

func (e *examination) sampleVHost(vh *topology.VHost) *vhostSample {
	s := &vhostSample{concerns: topK[concern]{limit: maxConcerns, order: worstFirst}, damage: vh.Damage(), strays: straysOf(vh)}
	s.Totals = vh.Totals(func(q *topology.Queue, t *topology.Totals) {
		present := presentHealth(q, t)
		if h := present.with(e.examine(q, t, present), e.now); h != (health{}) {
			s.concerns.add(concern{vh.Name(), q.Name(), t.Ready, t.Unacked(), t.Consumers, flowOf(&t.Traffic), h})
		}
	})
	s.concerns.sorted()
	return s
}
