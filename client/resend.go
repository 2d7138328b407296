package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// resendPause comes before each round of resends, or a broker that fails each publish at once would be flooded.
const resendPause = 100 * time.Millisecond

// UseResends has the channel send a publish again when its fate is unknown, as after a lost
// connection or a failover. A message with no ID is given one, and goes with the same ID each time.
// So a queue with an "x-deduplication-window" takes it once. Any other queue may take it twice.
//
// It applies to later calls of [Channel.Publish] and [Producer.Publish], outside transactions.
// Resends keep their order, and new publishes wait until they are answered.
//
// A publish is sent again for at most within after the first time, and then fails with
// [ErrUnknownFate]. Choose well under the queue's window. With 0, nothing is sent again.
func (ch *Channel) UseResends(within time.Duration) { ch.resender.within.Store(int64(within)) }

// resends is false in a transaction, whose publishes are lost together.
func (ch *Channel) resends() bool { return ch.resender.within.Load() > 0 && !ch.transactional.Load() }

func idOf(m *Message) string {
	if m.ID == "" {
		return rand.Text()
	}
	return m.ID
}

// A resender sends a channel's publishes until each has an answer. Once one is in doubt, it lets no
// new one out. It waits for those that are in flight, sends all that are in doubt again, and repeats that until none is.
type resender struct {
	channel *Channel
	within  atomic.Int64 // a time.Duration

	mu        sync.Mutex
	inFlight  int
	answered  sync.Cond // that inFlight is 0
	inDoubt   []*resend
	recovered chan struct{} // nil unless recover is running
}

// A resend is a publish that is kept until it has an answer.
type resend struct {
	publication
	resender *resender
	to       confirmer // of its last attempt
	deadline time.Time
	doubt    error // why an earlier attempt may have arrived; nil before the first has failed
}

// send is a publish's first attempt. The confirmer is told once, unless that returns an error.
func (s *resender) send(ctx context.Context, original *publication, to confirmer) error {
	p := &resend{publication: *original, resender: s, to: to}
	p.id = s.channel.conn.lastID.Add(1)
	p.message.Body = bytes.Clone(p.message.Body) // the caller may reuse it
	return s.channel.conn.withLink(ctx, s.channel.life, func(l *link) error {
		if err := s.awaitTurn(ctx); err != nil {
			return err
		}
		p.deadline = time.Now().Add(time.Duration(s.within.Load()))
		return s.attempt(ctx, l, p)
	})
}

// awaitTurn counts a publish as in flight, once no earlier one is in doubt.
// A link fails its requests before it is replaced, so none is overtaken over the next.
func (s *resender) awaitTurn(ctx context.Context) error {
	for {
		s.mu.Lock()
		recovered := s.recovered
		if recovered == nil {
			s.inFlight++
			s.mu.Unlock()
			return nil
		}
		s.mu.Unlock()
		select {
		case <-recovered:
		case <-ctx.Done():
			return s.channel.conn.whyEnded(ctx)
		}
	}
}

// attempt sends a publish that has been counted as in flight.
func (s *resender) attempt(ctx context.Context, l *link, p *resend) error {
	err := l.publish(ctx, s.channel, &p.publication, p)
	if err != nil {
		s.land(nil)
	}
	return err
}

// confirm takes the outcome of an attempt.
func (p *resend) confirm(r receipt, err error) {
	switch {
	case errors.Is(fate(err), ErrUnknownFate):
		p.doubt = err
		p.resender.land(p)
		return
	case err != nil && p.doubt != nil:
		p.giveUp(err)
	default:
		p.to.confirm(r, err)
	}
	p.resender.land(nil)
}

// land ends an attempt. It takes the publish if that is in doubt.
func (s *resender) land(doubtful *resend) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if doubtful != nil {
		s.inDoubt = append(s.inDoubt, doubtful)
	}
	if doubtful != nil && s.recovered == nil {
		s.recovered = make(chan struct{})
		go s.recover()
	}
	if s.inFlight--; s.inFlight == 0 {
		s.answered.Signal()
	}
}

// giveUp leaves the fate unknown, since even a refusal says nothing of the earlier attempts.
func (p *resend) giveUp(cause error) {
	p.to.confirm(receipt{}, unanswered{fmt.Errorf("%w; and sending it again: %w", p.doubt, cause)})
}

func (s *resender) recover() {
	for round := s.nextRound(nil); len(round) > 0; {
		pause(s.channel.life, resendPause)
		round = s.nextRound(s.resend(round))
	}
}

// nextRound returns all that are in doubt, oldest first. With none, it lets new publishes out.
func (s *resender) nextRound(unsent []*resend) []*resend {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.inFlight > 0 {
		s.answered.Wait()
	}
	round := slices.Concat(s.inDoubt, unsent)
	slices.SortFunc(round, func(a, b *resend) int { return cmp.Compare(a.id, b.id) })
	s.inDoubt = nil
	if len(round) == 0 {
		close(s.recovered)
		s.recovered = nil
	}
	return round
}

// resend sends a round over one link, so that none overtakes another. It returns those that were too late for that link.
func (s *resender) resend(round []*resend) (unsent []*resend) {
	var chosen *link
	for i, p := range round {
		ctx, cancel := context.WithDeadline(context.Background(), p.deadline)
		err := s.channel.conn.withLink(ctx, s.channel.life, func(l *link) error {
			if chosen != nil && l != chosen {
				return errLinkReplaced
			}
			s.mu.Lock()
			s.inFlight++
			s.mu.Unlock()
			err := s.attempt(ctx, l, p)
			if err == nil {
				chosen = l
			}
			return err
		})
		cancel()
		switch {
		case errors.Is(err, errLinkReplaced), errors.Is(err, ErrNotConnected) && chosen != nil:
			return round[i:]
		case err != nil:
			p.giveUp(err)
		}
	}
	return nil
}

var errLinkReplaced = errors.New("link was replaced")
