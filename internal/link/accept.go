package link

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/fault"
)

const (
	// acceptPause is the wait after a failed accept, such as for lack of file descriptors.
	acceptPause = 100 * time.Millisecond
	// warnEvery keeps a lasting shortage from filling the log.
	warnEvery = 10 * time.Second
)

// A Gate bounds the sockets of the listeners that share it. At a bound it stops
// accepting, so clients wait in the kernel's queue and cost nothing.
type Gate struct {
	logger              *slog.Logger
	sockets, handshakes chan struct{}
	arriving, leaving   *allowance
	pace                pace
	warned              atomic.Int64
}

// NewGate returns a gate for so many sockets, of which so many may not have signed in yet.
// inTransit is the bytes of large messages that may be arriving, and again leaving.
func NewGate(logger *slog.Logger, sockets, handshakes int, inTransit int64) *Gate {
	return &Gate{
		logger: logger, sockets: make(chan struct{}, sockets), handshakes: make(chan struct{}, handshakes),
		arriving: newAllowance(inTransit), leaving: newAllowance(inTransit), pace: pace{processors: int64(runtime.GOMAXPROCS(0))},
	}
}

// Serve runs handle in a goroutine for each connection, until ctx ends. The
// links are then interrupted with its cause, and Serve returns when all are closed.
func (g *Gate) Serve(ctx context.Context, listener net.Listener, handle func(*Link)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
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
		case g.Enter(ctx) && g.take(ctx, g.handshakes, "the limit of clients that have not signed in yet is reached"):
			handlers.Go(func() { g.run(ctx, conn, handle) })
		default:
			_ = conn.Close()
		}
	}
}

func (g *Gate) run(ctx context.Context, conn net.Conn, handle func(*Link)) {
	l := New(ctx, conn)
	l.onSignIn = sync.OnceFunc(func() { <-g.handshakes })
	l.in.allowance, l.out.allowance, l.out.pace = g.arriving, g.leaving, &g.pace
	defer g.Leave()
	defer l.onSignIn()
	// Contain logs a panic, and there is nobody else to tell.
	_ = fault.Contain(g.logger, func() error {
		defer l.Close()
		handle(l)
		return nil
	})
}

// Enter waits for room for one more socket, and reports false if ctx ends first.
func (g *Gate) Enter(ctx context.Context) bool {
	return g.take(ctx, g.sockets, "the limit of open sockets is reached; see the process's limit of open files")
}

// Leave gives back the room of a socket that has been closed.
func (g *Gate) Leave() { <-g.sockets }

func (g *Gate) take(ctx context.Context, places chan struct{}, shortage string) bool {
	if len(places) == cap(places) {
		g.warn(shortage)
	}
	return put(ctx, places)
}

func (g *Gate) warn(reason string) {
	now := time.Now().UnixNano()
	if last := g.warned.Load(); uint64(now-last) >= uint64(warnEvery) && g.warned.CompareAndSwap(last, now) {
		g.logger.Warn("cannot accept connections for now", "reason", reason)
	}
}
