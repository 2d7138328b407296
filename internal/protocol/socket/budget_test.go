package socket

import (
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var body = make([]byte, minShared)

// A feed is a queue with one consumer.
type feed struct {
	*Socket
	left chan struct{} // one for each message
}

func newFeed(t *testing.T, conn net.Conn, budget *Budget, messages int) feed {
	f := feed{New(t.Context(), conn, budget), make(chan struct{}, messages)}
	for range messages {
		f.left <- struct{}{}
	}
	f.OnRoom(f.push)
	return f
}

func (f feed) gather() {
	for {
		select {
		case <-f.left:
		default:
			return
		}
		taken := f.AppendDelivery(len(body), func(b []byte) []byte { return f.AppendBody(b, body) })
		if !taken {
			f.left <- struct{}{}
			return
		}
	}
}

func (f feed) push() {
	f.gather()
	f.Flush()
}

func TestGatheredOutputIsBoundedAndEverySocketGetsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sockets, messages = 50, 40
		budget, received := NewBudget(1), make(chan int64)
		var feeds []feed
		for range sockets {
			near, peer := net.Pipe()
			go func() {
				n, _ := io.Copy(io.Discard, peer)
				received <- n
			}()
			f := newFeed(t, near, budget, messages)
			f.gather() // as a fanout does, for all before it flushes any
			feeds = append(feeds, f)
		}
		if gathered := budget.output.gathered.Load(); gathered > budget.output.limit+2*minShared {
			t.Errorf("%d bytes are gathered", gathered)
		}
		for _, f := range feeds {
			f.Flush()
		}
		synctest.Wait()
		for _, f := range feeds {
			f.Close()
			check.Equal(t, <-received, messages*minShared)
		}
		check.Equal(t, []int64{budget.output.gathered.Load(), budget.output.backlog.Load()}, []int64{0, 0})
	})
}

func TestSmallOutputWaitsWithoutALargeBuffer(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, _ net.Conn) {
		budget := &s.budget.output
		budget.backlog.Store(budget.limit)
		for range 2 { // one that is being written, and one behind it
			s.Append(func([]byte) []byte { return make([]byte, 10, maxDeliveries) })
			s.Flush()
			synctest.Wait()
		}
		if held := budget.backlog.Load() - budget.limit; held == 0 || held > smallOutput {
			t.Errorf("20 bytes of output hold %d", held)
		}
	})
}

func TestATightBudgetTakesNoDeliveryBehindAWrite(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, peer net.Conn) {
		s.budget.output.backlog.Store(s.budget.output.limit)
		deliver := func() bool {
			defer s.Flush()
			return s.AppendDelivery(1, func(b []byte) []byte { return append(b, 'x') })
		}
		again := make(chan bool)
		s.OnRoom(func() { again <- deliver() })
		check.Equal(t, []bool{deliver(), deliver()}, []bool{true, false})
		check.OK(t, check.Err(peer.Read(make([]byte, 1))))
		check.Equal(t, <-again, true)
		check.OK(t, check.Err(peer.Read(make([]byte, 1))))
	})
}
