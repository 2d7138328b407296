package bench

import (
	"fmt"
	"time"
)

// A publisher is one connection's part in a flow.
type publisher struct {
	*flow
	connection connection
	id         uint16
	routes     uint64 // routing keys, used in turn
	copies     int64  // deliveries for each message
	sent       uint64
}

// The limits say when publishers stop, and when they pause.
type limits struct {
	until time.Duration // on the trial's clock
	count int           // messages of each publisher
	ahead int64         // undelivered messages of all
}

func (f *flow) connectPublishers(exchange string) error {
	options := publishOptions{exchange: exchange, size: f.Size, persistent: f.Persistent, window: f.Window}
	for k := range f.keys {
		options.keys = append(options.keys, fmt.Sprintf("load.k%d.eu.new", k))
	}
	if f.Rate > 0 && f.Window > 0 {
		options.confirmed = func(due time.Duration) { f.confirm.record(f.trial.now(), stamp{due: due}) }
	}
	for i := range f.Publishers {
		copies := f.Queues
		if exchange == "" {
			options.keys, copies = []string{f.queues[i%f.Queues]}, 1
		}
		if f.broadcasts() {
			copies = (f.Consumers - i%f.Queues + f.Queues - 1) / f.Queues // the readers that are dealt to its stream
		}
		conn, err := f.trial.dial()
		if err != nil {
			return err
		}
		if err := conn.prepare(options); err != nil {
			return err
		}
		f.publishers = append(f.publishers, &publisher{flow: f, connection: conn, id: uint16(i), routes: uint64(len(options.keys)), copies: int64(copies)})
	}
	return nil
}

// publish runs the publishers from start, and waits for their confirms.
func (f *flow) publish(start time.Duration, b limits) error {
	return f.trial.inParallel(f.Publishers, func(i int) (err error) {
		p := f.publishers[i]
		if f.Rate > 0 {
			err = p.pace(start, b)
		} else {
			err = p.flood(b)
		}
		if err != nil {
			return err
		}
		return p.connection.awaitAllConfirms()
	})
}

// send publishes a burst of messages, and times the first.
func (p *publisher) send(burst int, due time.Duration, ahead int64) error {
	for range burst {
		s := stamp{p.id, p.sent, due}
		p.sent++
		due = 0 // the rest are not timed
		if err := p.connection.publish(int(s.sequence%p.routes), s); err != nil {
			return err
		}
	}
	p.trial.published.Add(int64(burst))
	p.expected.Add(int64(burst) * p.copies)
	if !p.isAhead(ahead) {
		return nil
	}
	if err := p.connection.flush(); err != nil {
		return err
	}
	return p.awaitConsumers(ahead)
}

// flood publishes as fast as it can. Small messages that need not wait go in
// bursts, as the clock and the counters would cost more than they do.
func (p *publisher) flood(b limits) error {
	burst := min(16, max(1, flushSize/p.Size))
	if p.Window > 0 && p.Window < 4*burst {
		burst = 1
	}
	for left, now := b.count, p.trial.now(); left > 0; left -= burst {
		if err := p.send(min(burst, left), now, b.ahead); err != nil {
			return err
		}
		now = p.trial.now()
		if now >= b.until {
			break
		}
	}
	return nil
}

// pace publishes on a schedule that a slow broker does not move. A message is
// stamped with when it was due, so the wait behind an earlier one counts.
func (p *publisher) pace(start time.Duration, b limits) error {
	timer, err := newTimer()
	if err != nil {
		return err
	}
	defer timer.close()
	phase := float64(p.id) / float64(p.Publishers) // so that they do not all send at once
	for n := range b.count {
		due := start + time.Duration((float64(n)+phase)/float64(p.Rate)*float64(time.Second))
		now := p.trial.now()
		// One that is behind gets as long again to catch up, or the worst delays would go uncounted.
		if due >= b.until || n > 0 && now >= b.until+(b.until-start) {
			break
		}
		if due > now {
			if err := p.connection.flush(); err != nil {
				return err
			}
			if err := timer.sleep(max(due-p.trial.now(), 1)); err != nil {
				return err
			}
		}
		if err := p.send(1, due, b.ahead); err != nil {
			return err
		}
	}
	return nil
}
