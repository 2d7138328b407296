package link

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"
)

// acceptPause is the wait after a failed accept, such as for lack of file descriptors.
const acceptPause = 100 * time.Millisecond

// Serve runs handle in a goroutine for each connection, until ctx ends. The
// links are then interrupted with its cause, and Serve returns when all are closed.
func Serve(ctx context.Context, listener net.Listener, logger *slog.Logger, handle func(*Link)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer listener.Close() //nolint:errcheck // waits for the close below to complete
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for paused := false; ; {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if !paused {
				logger.Warn("cannot accept connections for now", "address", listener.Addr().String(), "error", err)
			}
			paused = true
			time.Sleep(acceptPause)
			continue
		}
		paused = false
		handlers.Go(func() {
			l := New(ctx, conn)
			defer l.Close()
			handle(l)
		})
	}
}
