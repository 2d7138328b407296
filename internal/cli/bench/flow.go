package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Publishers pause while this much is undelivered, so that a rate is one that lasts.
	maxAhead      = 50_000
	maxAheadBytes = 64 << 20

	batchSize    = 256
	pollInterval = time.Millisecond // between looks at how far the consumers are
)

// A flow is a shape at work in a trial.
type flow struct {
	Shape
	trial      *trial
	queues     []string
	publishers []*publisher
	ledger     *ledger
	expected   atomic.Int64 // deliveries, for what has been published

	delivery, confirm *latency
}

func (t *trial) newFlow(s Shape) *flow {
	return &flow{Shape: s, trial: t, ledger: newLedger(s), delivery: newLatency(), confirm: newLatency()}
}

// open declares a flow's queues and connects its publishers.
func (t *trial) open(s Shape) (*flow, error) {
	f := t.newFlow(s)
	var exchange string
	err := t.declare(func(d declarer) {
		if s.exchange != "" {
			exchange = d.exchange(s.exchange)
		}
		for range s.Queues {
			queue := d.queue(s.Streams)
			f.queues = append(f.queues, queue)
			for k := range s.keys {
				d.bind(queue, exchange, fmt.Sprintf("load.k%d.*.#", k))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return f, f.connectPublishers(exchange)
}

func (s Shape) run(t *trial) error {
	f, err := t.open(s)
	if err != nil {
		return err
	}
	var before usage
	var start, end time.Duration
	err = f.consumeDuring(func() (err error) {
		before, err = t.target.usage()
		if err != nil {
			return err
		}
		start = t.now()
		err = f.publish(start, f.untilTimeIsUp(start))
		end = t.now()
		return err
	})
	if err != nil {
		return err
	}
	if s.Rate > 0 { // the last message has its share of time too
		end = max(end, start+t.plan.Duration)
	}
	t.reportRate("rate", f.expected.Load(), max(end, f.ledger.lastArrival())-start)
	f.reportLatency()
	if err := t.reportCPU(before, f.expected.Load()); err != nil {
		return err
	}
	return f.close()
}

// untilTimeIsUp returns the limits of publishers whose consumers are running.
func (f *flow) untilTimeIsUp(start time.Duration) limits {
	return limits{until: start + f.trial.plan.Duration, count: math.MaxInt, ahead: int64(min(maxAhead, maxAheadBytes/f.Size))}
}

func (f *flow) reportLatency() {
	f.delivery.report(f.trial, "delivery")
	f.confirm.report(f.trial, "confirm")
}

// consumeDuring runs the consumers during work, and then until they have had
// all that is expected. It verifies what they got.
func (f *flow) consumeDuring(work func() error) error {
	t := f.trial
	var connections []connection
	var consuming sync.WaitGroup
	err := func() error {
		for i := range f.Consumers {
			conn, err := t.dial()
			if err != nil {
				return err
			}
			start, queue := conn.consume, i%f.Queues
			if f.broadcasts() { // each reader is to get every message, as if it had a queue of its own
				start, queue = conn.read, i
			}
			if err := start(f.queues[i%f.Queues], f.Size, f.Prefetch); err != nil {
				return err
			}
			connections = append(connections, conn)
			consuming.Go(func() { _ = t.recordFailure(f.consume(conn, queue)) })
		}
		if err := work(); err != nil {
			return err
		}
		if err := f.awaitConsumers(0); err != nil {
			return err
		}
		for _, conn := range connections {
			if err := conn.cancel(); err != nil {
				return err
			}
		}
		return nil
	}()
	_ = t.recordFailure(err)
	consuming.Wait()
	if err := f.verify(nil); err != nil {
		return err
	}
	return t.close(connections...)
}

// verify returns the trial's failure or the ledger's. A stall gets both, since
// that is how the loss of the last messages shows.
func (f *flow) verify(err error) error {
	err = f.trial.recordFailure(err)
	if err != nil && !errors.Is(err, errStalled) {
		return err
	}
	var expected int64 // f.expected lacks a burst that was cut short
	for _, p := range f.publishers {
		expected += int64(p.sent) * p.copies
	}
	return errors.Join(err, f.ledger.verify(expected))
}

func (f *flow) consume(conn connection, queue int) error {
	buffer := make([]stamp, 0, batchSize)
	for {
		err := f.receive(conn, queue, buffer)
		if errors.Is(err, errCancelled) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// receive records one batch of deliveries.
func (f *flow) receive(conn connection, queue int, buffer []stamp) error {
	batch, err := conn.receive(buffer)
	now := f.trial.now()
	f.trial.delivered.Add(int64(len(batch)))
	f.delivery.record(now, batch...)
	if err := f.ledger.record(queue, now, batch); err != nil {
		return err
	}
	return err
}

func (f *flow) isAhead(by int64) bool { return f.expected.Load()-f.ledger.passed() > by }

// awaitConsumers returns once no more than remaining deliveries are expected. It polls,
// which costs the consumers nothing. The ledger has the exact time.
func (f *flow) awaitConsumers(remaining int64) error {
	for f.isAhead(remaining) && f.trial.ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
	return context.Cause(f.trial.ctx)
}

func (f *flow) close() error {
	for _, p := range f.publishers {
		if err := f.trial.close(p.connection); err != nil {
			return err
		}
	}
	return nil
}
