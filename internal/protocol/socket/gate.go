package socket

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fair"
)

const (
	// acceptPause is the wait after a failed accept, such as for lack of file descriptors.
	acceptPause = 100 * time.Millisecond
	// warnEvery keeps a lasting shortage from filling the log.
	warnEvery = 10 * time.Second
	// maxWaiting bounds the sockets that wait for a handshake's place. It is four
	// times what Linux would queue for a listener.
	maxWaiting = 16 << 10
)

// A Gate bounds the sockets of the listeners that share it, and shares the places
// for handshakes among the clients' addresses.
//
// A socket that finds no such place waits here, unread and with no goroutine: in the
// kernel's queue it would hold up other addresses. If too many wait, the address
// with the most loses its newest. Accepting pauses only when all sockets are being served.
type Gate struct {
	logger     *slog.Logger
	sockets    chan struct{}
	handshakes *fair.Places
	warned     atomic.Int64
}

// NewGate returns a gate for so many sockets, of which so many may be served before they sign in.
func NewGate(logger *slog.Logger, sockets, handshakes int) *Gate {
	return &Gate{logger: logger, sockets: make(chan struct{}, sockets), handshakes: fair.NewPlaces(handshakes)}
}

// Admit runs handle in a goroutine for each connection until ctx ends, and returns
// when all have returned. handle closes its connection, which holds a handshake's
// place until handle calls signedIn or returns.
func (g *Gate) Admit(ctx context.Context, listener net.Listener, handle func(conn net.Conn, signedIn func())) {
	var open sync.WaitGroup
	defer open.Wait()
	defer listener.Close() // waits for the close below to complete
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			g.warn(err.Error())
			time.Sleep(acceptPause)
			continue
		}
		g.AdmitOne(ctx, conn, &open, handle)
	}
}

// AdmitOne is Admit for a connection that came through no listener. It returns once
// the connection counts as one of the gate's, and in open until it is closed.
func (g *Gate) AdmitOne(ctx context.Context, conn net.Conn, open *sync.WaitGroup, handle func(conn net.Conn, signedIn func())) {
	entered := g.enter(ctx)
	if !entered {
		_ = conn.Close()
		return
	}
	open.Add(1)
	g.await(ctx, conn, handle, open.Done)
}

// AdmitIfRoom is AdmitOne for a connection that another gate still counts, and that must not
// wait there. If there is room for it, take is called to give it up, and may return nil.
func (g *Gate) AdmitIfRoom(ctx context.Context, take func() net.Conn, open *sync.WaitGroup, handle func(conn net.Conn, signedIn func())) (room bool) {
	g.shedIfCrowded()
	select {
	case g.sockets <- struct{}{}:
	default:
		return false
	}
	open.Add(1)
	if conn := take(); conn != nil {
		g.await(ctx, conn, handle, open.Done)
	} else {
		<-g.sockets
		open.Done()
	}
	return true
}

// enter waits for room for one more socket, and reports false if ctx ends first.
func (g *Gate) enter(ctx context.Context) bool {
	g.shedIfCrowded()
	return acquire(ctx, g.sockets)
}

func (g *Gate) shedIfCrowded() {
	switch {
	case len(g.sockets) == cap(g.sockets):
		g.warn("the limit of open sockets is reached; see the process's limit of open files")
		g.handshakes.Shed()
	case g.handshakes.Waiting() >= maxWaiting:
		g.warn("too many clients wait to sign in, so the address with the most is losing its newest")
		g.handshakes.Shed()
	}
}

// await starts handle once the socket has a place, and calls done once the socket is closed.
func (g *Gate) await(ctx context.Context, conn net.Conn, handle func(net.Conn, func()), done func()) {
	from := addressOf(conn.RemoteAddr()).Addr()
	source := fair.SourceOf(from)
	run := func(granted bool) {
		release := func() {}
		if granted {
			release = sync.OnceFunc(func() { g.handshakes.Release(source) })
		}
		admitted := granted && ctx.Err() == nil
		// A preamble is read in one of the proxy's places. Its client then waits for one of its own.
		if proxied, ok := conn.(unintroduced); ok && admitted {
			if client := proxied.introduce(ctx); client != nil {
				release()
				g.await(ctx, client, handle, done)
				return
			}
			admitted = false
		}
		defer done()
		defer func() { <-g.sockets }()
		defer release()
		if admitted {
			handle(conn, release)
		} else {
			_ = conn.Close()
		}
	}
	waits := g.handshakes.Ask(source, func(granted bool) { go run(granted) })
	if waits {
		g.warn("clients from " + from.String() + " wait, because too many have not signed in yet")
	}
}

func (g *Gate) warn(reason string) {
	now := time.Now().UnixNano()
	last := g.warned.Load()
	if uint64(now-last) < uint64(warnEvery) { // unsigned, so that a clock set back does not silence it
		return
	}
	first := g.warned.CompareAndSwap(last, now)
	if first {
		g.logger.Warn("cannot accept connections for now", "reason", reason)
	}
}
