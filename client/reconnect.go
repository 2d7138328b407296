package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// claimPause is the wait between attempts to get back something exclusive.
const claimPause = 100 * time.Millisecond

// supervise replaces each link that fails, until the Conn ends.
func (c *Conn) supervise(current attempt) {
	defer close(c.stopped)
	defer c.workers.Wait()
	defer c.dropSockets()
	for current.link != nil {
		began := time.Now()
		<-current.link.done
		if time.Since(began) > maxBackoff {
			current.backoff = backoff(firstBackoff) // and not for a broker that drops each link at once
		}
		current = c.reconnect(current)
	}
}

// reconnect returns an attempt whose link is in service, or one with no link once the Conn has ended.
func (c *Conn) reconnect(lost attempt) attempt {
	for c.life.Err() == nil {
		if c.config.NoReconnect {
			c.giveUp(lost.link.failure())
			break
		}
		c.emit(Disconnected, lost.link.failure())
		if wait := lost.backoff.take(); !pause(c.life, wait) {
			break
		}
		// The address that has just failed is the least likely to work, so it comes last.
		found, err := c.newSearch(lost.index+1, lost.backoff).run(c.life, c.noteSetback)
		if err != nil {
			c.giveUp(err)
			break
		}
		if c.restore(found.link) {
			c.emit(Reconnected, nil)
			return found
		}
		_ = found.link.tcp.Close()
		<-found.link.done
		lost = found
	}
	return attempt{}
}

func (c *Conn) noteSetback(cause error) {
	c.current.Load().setback.Store(&cause)
	c.emit(Disconnected, cause)
}

// whyEnded returns the error of a context that has ended. If its time ran out while the
// connection is down, the error also says why it is down. It only quotes that cause, whose
// kind would mislead: the call itself was neither sent nor refused.
func (c *Conn) whyEnded(ctx context.Context) error {
	current := c.current.Load()
	lost := current.link.failure()
	if lost == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx.Err()
	}
	cause := strings.TrimPrefix(lost.Error(), "leveret: ")
	if setback := current.setback.Load(); setback != nil {
		cause += "; the last attempt to reconnect: " + strings.TrimPrefix((*setback).Error(), "leveret: ")
	}
	return fmt.Errorf("%w: %w (%s)", ErrNotConnected, ctx.Err(), cause)
}

func (c *Conn) giveUp(cause error) {
	if c.life.Err() == nil {
		c.end(fmt.Errorf("%w: %w", ErrClosed, cause))
		c.emit(Disconnected, cause)
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A restoration brings a new link to where the last one was.
type restoration struct {
	conn *Conn
	link *link
	// Until patience ends, the broker may not have noticed that the last link is
	// gone, and so may refuse what that one held exclusively.
	patience time.Time
}

// restore reports whether it put l in service.
func (c *Conn) restore(l *link) bool {
	r := restoration{c, l, time.Now().Add(3*l.heartbeat() + time.Second)}
	c.mu.Lock()
	vhosts := slices.Collect(maps.Keys(c.declared))
	c.mu.Unlock()
	for _, vhost := range vhosts {
		r.redeclare(&Channel{conn: c, id: c.nextID(), vhost: vhost})
	}

	// One critical section, so that nothing is closed or cancelled half-way, and
	// the application's requests come after these.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil || l.failure() != nil {
		return false
	}
	for _, ch := range c.channels {
		r.reopen(ch)
	}
	close(c.current.Swap(newEpoch(l)).replaced)
	return true
}

// redeclare declares a virtual host's topology over a channel of its own.
func (r restoration) redeclare(ch *Channel) {
	var calls []call
	r.conn.mu.Lock()
	t := ch.declared()
	for _, e := range t.exchanges {
		calls = append(calls, ch.exchangeCall(e, false))
	}
	for _, q := range t.queues {
		calls = append(calls, ch.queueCall(q, false))
	}
	for _, bindings := range t.to {
		for b := range bindings {
			calls = append(calls, ch.bindCall(b))
		}
	}
	spent := slices.Clone(t.spent)
	r.conn.mu.Unlock()

	if !r.insist(ch.openCall()) {
		return
	}
	for _, q := range spent {
		if _, err := r.conn.callOn(r.conn.life, r.link, ch.queueCall(q, true)); errors.Is(err, ErrLocked) {
			r.insist(ch.queueCall(q, false))
		}
	}
	for _, k := range append(calls, ch.closeCall()) {
		r.insist(k)
	}
}

// insist makes a call, and reports whether it succeeded. A refusal becomes an
// event and stops nothing else.
func (r restoration) insist(k call) bool {
	for {
		_, err := r.conn.callOn(r.conn.life, r.link, k)
		if errors.Is(err, ErrLocked) && time.Now().Before(r.patience) && pause(r.conn.life, claimPause) {
			continue
		}
		if refused(err) {
			r.conn.emit(Failed, fmt.Errorf("declaring again after a reconnection: %w", err))
		}
		return err == nil
	}
}

// refused reports whether err is the broker's answer to a request.
func refused(err error) bool { return errors.As(err, new(*Error)) && !errors.Is(err, ErrDisconnected) }

// post sends a call without waiting. onRefusal runs with conn.mu held.
func (r restoration) post(k call, onRefusal func(error)) {
	_ = r.link.sendNow(request{envelope: k.envelope, id: k.id, reply: func(_ *pb.Response, err error) {
		if refused(err) {
			r.conn.mu.Lock()
			defer r.conn.mu.Unlock()
			onRefusal(err)
		}
	}})
}

// reopen and resume run with conn.mu held.
func (r restoration) reopen(ch *Channel) {
	r.post(ch.openCall(), ch.lose)
	if ch.prefetch > 0 {
		r.post(ch.prefetchCall(ch.prefetch), ch.lose)
	}
	if ch.transactional.Load() {
		r.post(ch.selectCall(), ch.lose)
	}
	for _, consumer := range ch.consumers {
		r.resume(consumer)
	}
}

func (r restoration) resume(c *Consumer) {
	if c.cancelling || c.life.Err() != nil || r.link.failure() != nil {
		return
	}
	r.post(c.consumeCall(c.moveTo(r.link)), func(err error) {
		if c.options.Exclusive && errors.Is(err, ErrAccessRefused) && time.Now().Before(r.patience) {
			time.AfterFunc(claimPause, func() {
				r.conn.mu.Lock()
				defer r.conn.mu.Unlock()
				r.resume(c)
			})
			return
		}
		c.finish(fmt.Errorf("%w, as it could not resume: %w", ErrCancelled, err))
	})
}
