package socket

import (
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const medium = 2 * smallMessage

func TestSlowSenderOfMediumMessagesIsLeftOutUntilItIsQuick(t *testing.T) {
	sharing(t, func(t *testing.T, first, second *Socket, peer net.Conn) {
		first.budget.arriving = newAllowances(medium)
		for _, message := range []struct{ takes, holdsUp time.Duration }{
			{time.Minute, mediumLeaseTime}, {time.Minute, 0}, {0, 0}, {time.Minute, mediumLeaseTime},
		} {
			check.OK(t, first.Expect(medium))
			filled := make(chan error)
			go func() { filled <- first.Fill(1) }()
			time.AfterFunc(message.takes, func() { _, _ = peer.Write([]byte("x")) })
			check.Equal(t, waited(t, func() error { return second.Expect(smallMessage) }), 0)
			check.Equal(t, waited(t, func() error { return second.Expect(medium) }), message.holdsUp)
			check.OK(t, second.Expect(0))
			check.OK(t, <-filled)
		}
	})
}

func TestReadingAheadIsSharedAndGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(1)
		busy := func() *Socket {
			near, peer := net.Pipe()
			s := New(t.Context(), near, budget)
			s.Trust()
			go peer.Write(make([]byte, 2*largeInput)) //nolint:errcheck // the reads below would fail
			for range 2 * largeInput / smallInput {
				read(t, s, smallInput)
			}
			return s
		}
		first, second, third := busy(), busy(), busy()
		check.Equal(t, []int{len(first.in.buffer), len(second.in.buffer), len(third.in.buffer)}, []int{largeInput, largeInput, crowdedInput})

		time.AfterFunc(3*shrinkAfter, func() { first.Interrupt(net.ErrClosed) })
		check.Equal(t, first.Fill(1), net.ErrClosed) // after being idle
		fourth := busy()
		check.Equal(t, len(fourth.in.buffer), largeInput)
		for _, s := range []*Socket{first, second, third, fourth} {
			s.Close()
		}
		check.Equal(t, budget.input.used.Load(), 0)
	})
}

func TestAMessageKeepsTheTurnOfItsFirstFrame(t *testing.T) {
	for name, test := range map[string]struct {
		size           int
		waits, holdsUp time.Duration
	}{
		"about as large": {2 * medium, 0, time.Minute},
		"much larger":    {3 * medium, time.Minute, leaseTime},
	} {
		t.Run(name, func(t *testing.T) {
			sharing(t, func(t *testing.T, first, second *Socket, _ net.Conn) {
				first.budget.arriving = newAllowances(medium)
				other := first.budget.arriving.large.take(t.Context(), 2*largeMessage, nil)
				check.OK(t, first.Expect(medium))
				var waiting sync.WaitGroup
				waiting.Go(func() {
					began := time.Now()
					check.Equal(t, waited(t, func() error { return first.ExpectMore(test.size) }), test.waits)
					time.Sleep(time.Minute - time.Since(began))
					check.OK(t, first.Expect(0))
				})
				time.AfterFunc(time.Minute, other.end)
				check.Equal(t, waited(t, func() error { return second.Expect(medium) }), test.holdsUp)
				waiting.Wait()
			})
		})
	}
}
