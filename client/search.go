package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// headStart is how long an address has to itself before the next is tried as well.
	// A frozen node accepts connections, so only a finished sign-in shows that one works.
	headStart = 500 * time.Millisecond

	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// A backoff is the longest that the next pause may be.
type backoff time.Duration

// take returns a pause, and makes the next one longer. The jitter keeps
// a broker's clients from all returning at one moment.
func (b *backoff) take() time.Duration {
	limit := time.Duration(*b)
	*b = backoff(min(2*limit, maxBackoff))
	return limit/2 + rand.N(limit/2)
}

// An attempt is a try at one address, and its outcome.
type attempt struct {
	index   int     // in Conn.addresses
	backoff backoff // before the next try at this address
	link    *link
	err     error
}

// A search looks for an address that works. Each address has at most one attempt
// under way, and is tried again on its own schedule, so a frozen one holds up no other.
type search struct {
	conn     *Conn
	untried  []attempt
	underWay int
	outcomes chan attempt
}

// newSearch takes the addresses in turn, from the one at index first.
func (c *Conn) newSearch(first int, pauses backoff) *search {
	s := &search{conn: c, outcomes: make(chan attempt)}
	for i := range c.addresses {
		s.untried = append(s.untried, attempt{index: (first + i) % len(c.addresses), backoff: pauses})
	}
	return s
}

// run returns the first attempt that signs in, and starts its link. If retrying is nil, each
// address is tried once. Otherwise it is told of each failure, and the search goes on until
// ctx ends. A refused sign-in ends it either way, since a cluster's nodes share their users.
// But Config.Credentials may have better ones next time, so with that a search that retries goes on.
func (s *search) run(ctx context.Context, retrying func(error)) (attempt, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer s.abandon(cancel)
	var failures []error
	for s.tryNext(ctx); s.underWay > 0; s.tryNext(ctx) {
		var impatient <-chan time.Time
		if len(s.untried) > 0 {
			impatient = time.After(headStart)
		}
		var a attempt
		select {
		case <-impatient:
			continue
		case a = <-s.outcomes:
			s.underWay--
		}
		switch {
		case a.err == nil:
			s.conn.start(a.link)
			return a, nil
		case errors.Is(a.err, ErrAccessRefused) && (retrying == nil || s.conn.config.Credentials == nil):
			return attempt{}, a.err
		case retrying == nil || ctx.Err() != nil:
			failures = append(failures, a.err)
		default:
			retrying(a.err)
			pause := a.backoff.take()
			s.try(ctx, a, pause)
		}
	}
	return attempt{}, errors.Join(failures...)
}

func (s *search) tryNext(ctx context.Context) {
	if len(s.untried) > 0 {
		s.try(ctx, s.untried[0], 0)
		s.untried = slices.Delete(s.untried, 0, 1)
	}
}

func (s *search) try(ctx context.Context, a attempt, after time.Duration) {
	s.underWay++
	go func() {
		pause(ctx, after) // if ctx ends, connect says so
		a.link, a.err = s.conn.connect(ctx, s.conn.addresses[a.index])
		s.outcomes <- a
	}()
}

// abandon ends the attempts that are still under way.
func (s *search) abandon(cancel context.CancelFunc) {
	cancel()
	for range s.underWay {
		if late := <-s.outcomes; late.err == nil {
			_ = late.link.tcp.Close()
		}
	}
}
