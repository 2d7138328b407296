package socket

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A peerAt is a pipe that seems to come from an address.
type peerAt struct {
	net.Conn
	ip string
}

func (p peerAt) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(p.ip)} }

func TestSocketsThatWaitMakeRoomForAnotherAddress(t *testing.T) {
	echoes(t, 8, func(t *testing.T, listener script, _ *check.Log) {
		from := func(ip string) net.Conn {
			defer synctest.Wait()
			return listener.connect(func(c net.Conn) net.Conn { return peerAt{c, ip} })
		}
		var flood []net.Conn
		for _, host := range "12345678" {
			flood = append(flood, from("2001:db8::"+string(host)))
		}
		check.OK(t, ping(from("2001:db8:0:1::1")))
		check.Mentions(t, ping(flood[7]), "closed")
		check.OK(t, ping(flood[0]))
	})
}

// A script is a listener that gives what it is sent.
type script struct {
	net.Listener
	next   chan func() (net.Conn, error)
	closed <-chan struct{}
}

func (listener script) Accept() (net.Conn, error) {
	select {
	case next := <-listener.next:
		return next()
	case <-listener.closed:
		return nil, net.ErrClosed
	}
}

func (script) Close() error { return nil }

// echoes serves sockets that repeat their input.
func echoes(t *testing.T, sockets int, test func(*testing.T, script, *check.Log)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		listener, log := script{next: make(chan func() (net.Conn, error), 8), closed: ctx.Done()}, new(check.Log)
		logger := slog.New(slog.NewTextHandler(log, nil))
		go NewGate(logger, sockets, 8).Admit(ctx, listener, func(conn net.Conn, _ func()) {
			defer conn.Close()
			context.AfterFunc(ctx, func() { conn.Close() })
			_, _ = io.Copy(conn, conn)
		})
		test(t, listener, log)
	})
}

func (listener script) connect(wrap func(net.Conn) net.Conn) net.Conn {
	near, peer := net.Pipe()
	listener.next <- func() (net.Conn, error) { return wrap(near), nil } //nolint:unparam // the channel has that type
	return peer
}

func sound(c net.Conn) net.Conn { return c }

func ping(conn net.Conn) error {
	return errors.Join(conn.SetDeadline(time.Now().Add(time.Minute)), check.Err(conn.Write([]byte("x"))), check.Err(conn.Read(make([]byte, 1))))
}

func TestAcceptingPausesAndResumes(t *testing.T) {
	echoes(t, 1, func(t *testing.T, listener script, log *check.Log) {
		for range 3 {
			listener.next <- func() (net.Conn, error) { return nil, syscall.EMFILE }
		}
		first := listener.connect(sound)
		check.OK(t, ping(first))
		check.Equal(t, strings.Count(log.String(), "cannot accept"), 1)
		second := listener.connect(sound)
		check.Mentions(t, ping(second), "timeout")
		first.Close()
		check.OK(t, ping(second))
	})
}

func TestAConnectionOfAnotherGateIsTakenOnlyIfThereIsRoom(t *testing.T) {
	gate := NewGate(slog.New(slog.DiscardHandler), 1, 1)
	var open sync.WaitGroup
	admit := func(conn net.Conn) (room, taken bool) {
		take := func() net.Conn {
			taken = true
			return conn
		}
		room = gate.AdmitIfRoom(t.Context(), take, &open, func(conn net.Conn, _ func()) { discard(conn) })
		return room, taken
	}
	admits := func(conn net.Conn, want bool) {
		t.Helper()
		room, taken := admit(conn)
		check.Equal(t, []bool{room, taken}, []bool{want, want})
	}
	near, far := net.Pipe()
	admits(nil, true) // which gives its room back
	admits(near, true)
	admits(nil, false)
	far.Close()
	open.Wait()
	admits(nil, true)
}
