package queue

import (
	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

type vacancy struct {
	queue        *Queue
	lostConsumer bool
}

type failure struct {
	queue *Queue
	err   error
}

type drop struct {
	queue  *Queue
	reason Reason
	count  int
}

// Effects gather what operations on queues leave to be done outside the locks.
// One goroutine uses an Effects.
type Effects struct {
	Clock *clock.Clock
	Actor *spec.Actor // for the host to put what follows down to; nil for a timer
	// Crowded says that more deliveries are about to follow, so that these may
	// wait a moment for them. It holds until the end of the next Run.
	Crowded bool
	// PullLimit, unless 0, is the largest body that a pull may read. It holds as long as Crowded does.
	PullLimit int

	now        int64
	flush      []*Consumer
	forwarding []*Queue // that have something in their outbox
	vacated    []vacancy
	drops      []drop
	failures   []failure
	running    bool

	// See budget.go.
	ofTimer   bool
	sawRoom   bool
	share     int        // bytes of copies that have not been forwarded yet
	copied    int        // and that were made since the last Run
	scheduler *Scheduler // which counts those
}

// Now returns the broker's time, read once until the next Run.
func (fx *Effects) Now() int64 {
	if fx.now == 0 {
		fx.now = fx.Clock.Now()
	}
	return fx.now
}

// Run does what has gathered, and what follows from that, until nothing is left.
func (fx *Effects) Run() {
	fx.forwardAll()
	for _, d := range fx.drops {
		d.queue.host.Dropped(d.reason, d.count)
	}
	for _, f := range fx.failures {
		f.queue.host.Unreadable(f.err)
	}
	for _, c := range fx.flush {
		c.Sink.Flush(fx.Crowded)
	}
	clear(fx.flush)
	if fx.copied > 0 {
		fx.scheduler.copying.Add(-int64(fx.copied))
	}
	*fx = Effects{Clock: fx.Clock, Actor: fx.Actor, flush: fx.flush[:0]}
}

// forwardAll is the first part of Run: all that may change queues, and so lead to more effects.
func (fx *Effects) forwardAll() {
	fx.running = true
	for len(fx.forwarding)+len(fx.vacated) > 0 {
		forwarding, vacated := fx.forwarding, fx.vacated
		fx.forwarding, fx.vacated, fx.share = nil, nil, 0
		for _, q := range forwarding {
			q.forward(fx)
		}
		for _, v := range vacated {
			v.queue.host.Vacated(v.lostConsumer, fx)
		}
	}
}

// RunIfFull is for a caller who goes through many queues, and holds no lock. It does nothing inside Run.
func (fx *Effects) RunIfFull() {
	if fx.share >= maxWork/2 && !fx.running {
		fx.Run()
	}
}

func (fx *Effects) forwardFrom(q *Queue) {
	if n := len(fx.forwarding); n == 0 || fx.forwarding[n-1] != q {
		fx.forwarding = append(fx.forwarding, q)
	}
}

func (fx *Effects) dropped(q *Queue, reason Reason) {
	if n := len(fx.drops); n > 0 && fx.drops[n-1].queue == q && fx.drops[n-1].reason == reason {
		fx.drops[n-1].count++
	} else {
		fx.drops = append(fx.drops, drop{q, reason, 1})
	}
}
