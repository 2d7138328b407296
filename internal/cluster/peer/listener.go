package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fair"
)

const (
	// maxHandshakes bounds the sockets that have not proved the secret.
	maxHandshakes = 256
	// acceptPause is the wait after a failed accept, such as for lack of file descriptors.
	acceptPause = 100 * time.Millisecond
)

var errCrowdedOut = errors.New("too many connections from its address have not proved the cluster secret")

// Listener returns one whose Accept yields only connections that have proved the
// secret, and fails only once it is closed. Closing it closes plain.
//
// refused is told of each other connection, and of plain's errors with plain's own address.
// It is called concurrently, as often as strangers like, and never after Close has returned.
func (k *Key) Listener(plain net.Listener, refused func(from net.Addr, err error)) net.Listener {
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{Listener: plain, key: k, config: k.config(), refused: refused, proved: make(chan net.Conn), closed: ctx.Done(), cancel: cancel}
	l.running.Go(func() { l.acceptAll(ctx) })
	return l
}

type listener struct {
	net.Listener
	key     *Key
	config  *tls.Config
	refused func(net.Addr, error)
	proved  chan net.Conn
	closed  <-chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	unproved []*attempt // oldest first
}

// An attempt is a handshake in progress.
type attempt struct {
	source fair.Source
	abort  context.CancelCauseFunc
	over   chan struct{} // closed once the socket is closed or has proved the secret
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case secured := <-l.proved:
		return secured, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	err := l.Listener.Close()
	l.running.Wait()
	return err
}

func (l *listener) acceptAll(ctx context.Context) {
	defer l.cancel()
	for ctx.Err() == nil {
		raw, err := l.Listener.Accept()
		switch {
		case err == nil:
			l.begin(ctx, raw)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			l.refused(l.Addr(), fmt.Errorf("cannot accept connections for now: %w", err))
			time.Sleep(acceptPause)
		}
	}
}

// begin starts a handshake at once, if need be in the place of an older one. A member needs
// one round trip, so it gets in where it would time out in a line behind silent strangers.
func (l *listener) begin(ctx context.Context, raw net.Conn) {
	if victim := l.victim(); victim != nil {
		victim.abort(errCrowdedOut)
		<-victim.over
	}
	ctx, abort := context.WithCancelCause(ctx)
	a := &attempt{abort: abort, over: make(chan struct{})}
	if from, isTCP := raw.RemoteAddr().(*net.TCPAddr); isTCP {
		a.source = fair.SourceOf(from.AddrPort().Addr())
	}
	l.mu.Lock()
	l.unproved = append(l.unproved, a)
	l.mu.Unlock()
	l.running.Go(func() {
		defer abort(nil)
		secured, err := l.key.handshake(ctx, tls.Server(&gatherer{Conn: raw}, l.config))
		l.end(a)
		switch {
		case err == nil:
			l.yield(secured)
		case errors.Is(context.Cause(ctx), errCrowdedOut):
			l.refused(raw.RemoteAddr(), errCrowdedOut)
		case ctx.Err() == nil:
			l.refused(raw.RemoteAddr(), err)
		}
	})
}

// victim returns the oldest attempt of the source that has most, or nil while there is room.
func (l *listener) victim() (oldest *attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unproved) < maxHandshakes {
		return nil
	}
	counts := map[fair.Source]int{}
	for _, a := range l.unproved {
		counts[a.source]++
	}
	for _, a := range l.unproved {
		if oldest == nil || counts[a.source] > counts[oldest.source] {
			oldest = a
		}
	}
	return oldest
}

func (l *listener) end(a *attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unproved = slices.DeleteFunc(l.unproved, func(other *attempt) bool { return other == a })
	close(a.over)
}

func (l *listener) yield(secured net.Conn) {
	select {
	case l.proved <- secured:
	case <-l.closed:
		_ = secured.Close()
	}
}
