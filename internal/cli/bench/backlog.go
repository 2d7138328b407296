package bench

import (
	"math"
	"time"
)

// A backlogFlow is a flow whose queue is filled and drained by turns.
type backlogFlow struct {
	*flow
	filling, draining time.Duration
}

func (t *trial) openBacklog(s Shape) (*backlogFlow, error) {
	f, err := t.open(s)
	return &backlogFlow{flow: f}, err
}

// fill queues the plan's backlog, or as much as there is time for.
func (p *backlogFlow) fill(until time.Duration) error {
	start := p.trial.now()
	err := p.publish(start, limits{until: until, count: p.trial.plan.Backlog, ahead: math.MaxInt64})
	p.filling += p.trial.now() - start
	return err
}

func (p *backlogFlow) drain() error {
	start := p.trial.now()
	err := p.consumeDuring(func() error { return nil })
	p.draining += p.ledger.lastArrival() - start
	return err
}

func (p *backlogFlow) reportRates() {
	p.trial.reportRate("in", p.expected.Load(), p.filling)
	p.trial.reportRate("out", p.expected.Load(), p.draining)
}

func (s Shape) backlog(t *trial) error {
	p, err := t.openBacklog(s)
	if err != nil {
		return err
	}
	if err := p.fill(math.MaxInt64); err != nil {
		return err
	}
	full, err := t.target.usage()
	if err != nil {
		return err
	}
	if err := p.drain(); err != nil {
		return err
	}
	p.reportRates()
	if t.target.PID != 0 {
		t.report("memory", "MiB", full.memory/(1<<20))
	}
	return p.close()
}

// mixed times a quiet queue beside a backlog. A backlog that is full before the time
// is up is drained and filled again, so a long run needs no more disk than a short one.
func mixed(t *trial) error {
	quiet, err := t.open(Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 256, Persistent: true, Window: 1000, Prefetch: 1000, Rate: 500})
	if err != nil {
		return err
	}
	p, err := t.openBacklog(backlogShape)
	if err != nil {
		return err
	}
	err = quiet.consumeDuring(func() error {
		start := t.now()
		b := quiet.untilTimeIsUp(start)
		return t.inParallel(2, func(i int) error {
			if i == 0 {
				return quiet.publish(start, b)
			}
			return p.cycle(b.until)
		})
	})
	if err == nil && p.isAhead(0) {
		err = p.drain()
	}
	if err != nil {
		return err
	}
	quiet.reportLatency()
	p.reportRates()
	return t.close(quiet.publishers[0].connection, p.publishers[0].connection)
}

// cycle fills and drains until the time is up, and may leave the queue full.
func (p *backlogFlow) cycle(until time.Duration) error {
	for {
		if err := p.fill(until); err != nil || p.trial.now() >= until {
			return err
		}
		if err := p.drain(); err != nil || p.trial.now() >= until {
			return err
		}
	}
}
