package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// closeTimeout is how long a peer gets to take the last output and say goodbye.
const closeTimeout = 2 * time.Second

// closeWrite ends a connection's output before its input.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// tcpOf returns the socket under layers such as a [tls.Conn], or nil if there is none.
func tcpOf(conn net.Conn) *net.TCPConn {
	if layer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return tcpOf(layer.NetConn())
	}
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}

// A Socket is one client's connection. One goroutine reads it; any may write to it or interrupt it.
//
// It is in one of these states, and only moves down the list:
//
//	open         Fill waits for as long as the heartbeats allow
//	interrupted  ctx has ended, and the reader's waits fail with its cause
//	lingering    reads and writes work again, until closeTimeout has passed
//	closed
type Socket struct {
	conn   net.Conn
	budget *Budget
	ctx    context.Context // ends with Interrupt
	end    context.CancelCauseFunc

	in     input
	out    output
	direct direct
	web    *webSocket // nil unless an [Upgrade] has been answered

	deadlineMu sync.Mutex // orders Interrupt with the reader's own deadlines
	lingering  bool

	received, sent atomic.Uint64

	heartbeat atomic.Pointer[time.Timer]
}

// New wraps an accepted connection. The socket is interrupted when ctx ends.
func New(ctx context.Context, conn net.Conn, budget *Budget) *Socket {
	s := &Socket{conn: conn, budget: budget}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.in.buffer, s.in.budget = make([]byte, smallInput), &budget.input
	s.out.init(s)
	s.direct.init(conn)
	context.AfterFunc(s.ctx, func() {
		s.deadlineMu.Lock()
		defer s.deadlineMu.Unlock()
		if !s.lingering {
			_ = conn.SetDeadline(time.Now().Add(closeTimeout)) // for a TLS handshake that is writing
			_ = conn.SetReadDeadline(longAgo)
		}
	})
	return s
}

// NewBare is New for a connection that no broker serves, and that gets no deliveries.
func NewBare(conn net.Conn) *Socket { return New(context.Background(), conn, noBudget) }

var noBudget = NewBudget(0)

// Trust lets input be read in large batches. A peer that has not signed in gets no large buffer.
func (s *Socket) Trust() { s.in.batch = largeInput }

// Interrupt makes the reader's present or next wait fail with cause. The first cause stays.
func (s *Socket) Interrupt(cause error) { s.end(cause) }

// Interrupted is closed by Interrupt, and when output fails.
func (s *Socket) Interrupted() <-chan struct{} { return s.ctx.Done() }

// Cause returns why the socket was interrupted, or nil.
func (s *Socket) Cause() error { return context.Cause(s.ctx) }

// Remote returns the peer's address.
func (s *Socket) Remote() netip.AddrPort { return addressOf(s.conn.RemoteAddr()) }

// Local returns the address that the peer connected to.
func (s *Socket) Local() netip.AddrPort { return addressOf(s.conn.LocalAddr()) }

func addressOf(address net.Addr) netip.AddrPort {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), uint16(tcp.Port))
	}
	return netip.AddrPort{}
}

// Encrypted reports whether the socket uses TLS.
func (s *Socket) Encrypted() bool {
	if origin := toldOrigin(s.conn); origin != nil {
		return origin.Encrypted
	}
	_, ok := s.conn.(*tls.Conn)
	return ok
}

// Traffic returns the bytes that were read, and those that were handed to the socket.
func (s *Socket) Traffic() (received, sent uint64) { return s.received.Load(), s.sent.Load() }

// CertifiedName returns the common name of the peer's verified TLS certificate,
// or "". It is known once something has been read.
func (s *Socket) CertifiedName() string { return certifiedName(s.conn) }

func certifiedName(conn net.Conn) string {
	if origin := toldOrigin(conn); origin != nil {
		return origin.CertifiedName
	}
	if secure, ok := conn.(*tls.Conn); ok {
		if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0].Subject.CommonName
		}
	}
	return ""
}

// KeepAlive sends beat whenever half an interval passes with no other output,
// and makes Fill fail with [ErrSilent] after two intervals with no input.
func (s *Socket) KeepAlive(interval time.Duration, beat []byte) {
	s.ExpectInput(2 * interval)
	s.SendBeats(interval, beat)
}

// ExpectInput makes Fill fail with [ErrSilent] once it has waited so long with no input,
// or up to a quarter longer. With 0 it waits for ever. Only the reader may call it.
func (s *Socket) ExpectInput(within time.Duration) { s.in.timeout, s.in.armed = within, false }

// SendBeats sends beat whenever half an interval passes with no other output. It is called at most once.
func (s *Socket) SendBeats(interval time.Duration, beat []byte) {
	timer := time.AfterFunc(time.Hour, func() {
		wrote := s.out.wrote.Swap(false)
		if !wrote {
			s.out.beat(beat)
		}
		if timer := s.heartbeat.Load(); timer != nil {
			timer.Reset(interval / 2)
		}
	})
	s.heartbeat.Store(timer)
	timer.Reset(interval / 2)
}

// Linger starts the end of the socket. From now on Fill and output work for a
// short time, interrupted or not, so that the protocol can say goodbye.
func (s *Socket) Linger() {
	s.in.endLease()
	s.deadlineMu.Lock()
	defer s.deadlineMu.Unlock()
	if !s.lingering {
		s.lingering = true
		_ = s.conn.SetDeadline(time.Now().Add(closeTimeout))
	}
	timer := s.heartbeat.Swap(nil)
	if timer != nil {
		timer.Stop()
	}
}

// Discard sends what is left, then reads until the peer hangs up. Closing a
// socket that has unread input resets it, and the peer may lose the last output.
func (s *Socket) Discard() {
	s.Linger()
	s.out.finish()
	s.web.close()
	_ = closeWrite(s.conn)
	s.AwaitHangUp()
}

// AwaitHangUp is Discard for a peer that should be the first to hang up.
func (s *Socket) AwaitHangUp() {
	s.Linger()
	s.out.finish()
	for err := error(nil); err == nil; {
		s.Consume(len(s.Buffered()))
		err = s.Fill(1)
	}
}

// Close sends what is left and closes the socket.
func (s *Socket) Close() {
	s.Linger()
	s.out.finish()
	s.web.close()
	s.in.release()
	s.end(net.ErrClosed)
	_ = s.conn.Close() // the peer is past telling
}
