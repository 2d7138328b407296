package socket

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// inBubble gives a test a socket, its peer and a fake clock.
func inBubble(t *testing.T, test func(t *testing.T, s *Socket, peer net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		near, peer := net.Pipe()
		s := New(t.Context(), near, NewBudget(0))
		defer s.Close()
		defer peer.Close()
		test(t, s, peer)
	})
}

func say(s *Socket, text string) {
	s.Append(func(b []byte) []byte { return append(b, text...) })
	s.Flush()
}

func read(t *testing.T, s *Socket, n int) {
	t.Helper()
	for len(s.Buffered()) < n {
		check.OK(t, s.Fill(n))
	}
	s.Consume(n)
}

func TestOutputKeepsItsOrderAroundSharedBodies(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, peer net.Conn) {
		body := bytes.Repeat([]byte("b"), minShared)
		say(s, "first")
		s.Append(func(b []byte) []byte {
			return append(s.AppendBody(append(s.AppendBody(append(b, '<'), body), '|'), body), '>')
		})
		go s.Close()
		got, err := io.ReadAll(peer)
		check.OK(t, err)
		check.Equal(t, string(got) == "first<"+string(body)+"|"+string(body)+">", true)
	})
}

func TestWriteThatIsCutShortGoesOnFromAnyByte(t *testing.T) {
	const whole = "<abc|de"
	p := chunk{own: []byte("<|"), shared: []insert{{1, []byte("abc")}, {2, []byte("de")}}}
	for p.sent = range len(whole) {
		check.Equal(t, string(bytes.Join(p.unsent(), nil)), whole[p.sent:])
	}
}

func TestDeliveriesAreRefusedUntilThePeerReads(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, peer net.Conn) {
		room := make(chan struct{}, 1)
		s.OnRoom(func() { room <- struct{}{} })
		taken := 0
		for taken <= 4*maxDeliveries && s.AppendDelivery(0, func(b []byte) []byte { return append(b, make([]byte, 1024)...) }) {
			s.Flush()
			synctest.Wait()
			taken += 1024
		}
		check.Equal(t, taken, maxDeliveries+1024)
		check.Equal(t, len(room), 0)
		check.OK(t, check.Err(io.CopyN(io.Discard, peer, int64(taken))))
		check.Receive(t, room)
	})
}

func TestReaderWaitsWhileRepliesPileUp(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, _ net.Conn) {
		say(s, "stuck")
		say(s, strings.Repeat("x", maxReplies))
		check.OK(t, s.Throttle())
		say(s, "x")
		time.AfterFunc(time.Hour, func() { s.Interrupt(io.ErrNoProgress) })
		check.Equal(t, s.Throttle(), io.ErrNoProgress)
	})
}

func TestPanicWhileEncodingLeavesTheOutputUnlocked(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, _ net.Conn) {
		check.Equal(t, fault.Contain(slog.New(slog.DiscardHandler), func() error {
			s.Append(func([]byte) []byte { panic("a bug in an encoder") })
			return nil
		}), fault.ErrPanicked)
		check.Equal(t, s.AppendDelivery(0, func(b []byte) []byte { return b }), false)
	})
}

func TestHeartbeats(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, peer net.Conn) {
		s.KeepAlive(10*time.Second, []byte("."))
		var beats check.Log
		go io.Copy(&beats, peer) //nolint:errcheck // ends with the pipe
		begun := time.Now()
		time.AfterFunc(19*time.Second, func() { _, _ = peer.Write([]byte("x")) })
		read(t, s, 1)
		check.Equal(t, s.Fill(1), ErrSilent)
		synctest.Wait()
		check.Equal(t, time.Since(begun), 40*time.Second)
		check.Equal(t, beats.String(), "........")
	})
}

func TestLargeBufferIsGivenUpDespiteHeartbeats(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, peer net.Conn) {
		s.Trust()
		go func() {
			for _, err := peer.Write(make([]byte, 1<<20)); err == nil; _, err = peer.Write([]byte(".")) {
				time.Sleep(shrinkAfter / 3)
			}
		}()
		read(t, s, 1<<20)
		for range 10 {
			read(t, s, 1)
		}
		check.Equal(t, len(s.in.buffer), smallInput)
		peer.Close()
		time.Sleep(shrinkAfter)
	})
}

func TestStrangerGetsNoLargeBuffer(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, peer net.Conn) {
		go peer.Write(make([]byte, largeInput)) //nolint:errcheck // the reads below would fail
		for range largeInput / 8 {
			read(t, s, 8)
		}
		check.Equal(t, len(s.in.buffer), smallInput)
	})
}

func TestABeatThatIsLateDoesNotFollowTheGoodbye(t *testing.T) {
	inBubble(t, func(t *testing.T, s *Socket, _ net.Conn) {
		s.SendBeats(time.Minute, []byte("beat"))
		s.Linger()
		s.out.beat([]byte("beat"))
		check.Equal(t, s.sent.Load(), 0)
	})
}
