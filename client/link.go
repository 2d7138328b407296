package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const (
	// maxUnsent is how many bytes may wait for the writer before senders do.
	maxUnsent = 256 << 10
	// maxIncoming is the most that Protocol Buffers allow. A delivery can be
	// larger than anything this connection may publish.
	maxIncoming = math.MaxInt32 - frame.PrefixSize
)

// errLinkDown means that nothing was sent, so another link may be tried.
var errLinkDown = errors.New("link is down")

// A link is one signed-in socket. A Conn has one after another.
type link struct {
	socket net.Conn // with TLS, if any
	tcp    net.Conn // closing this one never blocks
	frames *frame.Reader
	terms  *pb.ConnectionResult
	secret string // that it signed in with

	wake chan struct{} // tells the writer that unsent has bytes
	done chan struct{} // closed once every request has had its reply

	mu      sync.Mutex
	unsent  []byte
	room    chan struct{} // made by a sender that waits; closed when unsent empties
	pending map[string]awaited
	sent    uint64
	err     error // why the link is down

	// leaving is set once the broker has refused a request because it is stopping or no
	// longer leads. It is for the reader alone.
	leaving error
}

// A request is an envelope and what to do with its response.
type request struct {
	envelope *pb.ClientEnvelope
	id       string
	bodySize int
	// reply, unless nil, is called exactly once if the request was sent. It runs
	// on the reader, in the broker's order, and must not wait.
	reply func(*pb.Response, error)
}

type awaited struct {
	reply func(*pb.Response, error)
	order uint64
}

func (l *link) heartbeat() time.Duration {
	return time.Duration(l.terms.GetHeartbeatMs()) * time.Millisecond
}

func (l *link) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// send queues a request once there is room.
func (l *link) send(ctx context.Context, r request) error {
	l.mu.Lock()
	for len(l.unsent) >= maxUnsent {
		if l.room == nil {
			l.room = make(chan struct{})
		}
		room := l.room
		l.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	return l.queue(r)
}

// sendNow queues a request without waiting. It is for the few requests whose
// number is bounded by the channels, consumers and windows that exist.
func (l *link) sendNow(r request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queue(r)
}

func (l *link) queue(r request) error {
	if l.err != nil {
		return errLinkDown
	}
	// The broker would close the connection over an oversize frame.
	if limit := l.terms.MaxBodySize; int64(r.bodySize) > int64(limit) {
		return tooLarge("a body", r.bodySize, limit)
	}
	start := len(l.unsent)
	out, err := appendFrame(l.unsent, r.envelope)
	if err != nil {
		return err
	}
	if size, limit := len(out)-start-frame.PrefixSize-r.bodySize, l.terms.MaxOverheadSize; int64(size) > int64(limit) {
		return tooLarge("a request, apart from any body,", size, limit)
	}
	l.unsent = out
	if r.reply != nil {
		l.sent++
		l.pending[r.id] = awaited{r.reply, l.sent}
	}
	if start == 0 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

func tooLarge(what string, size int, limit uint32) error {
	reason := fmt.Sprintf("CONTENT_TOO_LARGE - %s of %d bytes is over the broker's limit of %d", what, size, limit)
	return &Error{Code: codeTooLarge, Reason: reason}
}

func appendFrame(b []byte, e *pb.ClientEnvelope) ([]byte, error) {
	out, err := proto.MarshalOptions{}.MarshalAppend(frame.Begin(b), e)
	if err != nil {
		return nil, fmt.Errorf("leveret: names, tags and arguments must be UTF-8: %w", err)
	}
	frame.End(out[len(b):])
	return out, nil
}

// takeUnsent swaps the unsent bytes for an empty buffer. l.mu is held.
func (l *link) takeUnsent(empty []byte) []byte {
	if l.room != nil {
		close(l.room)
		l.room = nil
	}
	out := l.unsent
	l.unsent = empty
	return out
}

// write sends whatever gathered while the last write was under way.
func (l *link) write() {
	var ticks <-chan time.Time
	if l.heartbeat() > 0 {
		ticker := time.NewTicker(l.heartbeat() / 2)
		defer ticker.Stop()
		ticks = ticker.C
	}
	var out []byte
	for quiet := true; ; {
		select {
		case <-l.done:
			return
		case <-ticks:
			if quiet {
				_ = l.sendNow(request{envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Heartbeat{}}})
			}
			quiet = true
			continue
		case <-l.wake:
		}
		if cap(out) > 8*maxUnsent {
			out = nil
		}
		l.mu.Lock()
		out = l.takeUnsent(out[:0])
		l.mu.Unlock()
		if _, err := l.socket.Write(out); err != nil {
			return // the reader fails too, after any last word from the broker
		}
		quiet = false
	}
}

// receive reads one envelope.
func (l *link) receive(e *pb.BrokerEnvelope) error {
	if l.heartbeat() > 0 && !l.frames.Ready() {
		if err := l.socket.SetReadDeadline(time.Now().Add(2 * l.heartbeat())); err != nil {
			return err
		}
	}
	contents, err := l.frames.Next(maxIncoming)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(contents, e); err != nil {
		return err
	}
	if closed := e.GetConnectionClosed(); closed != nil {
		return &Error{Code: int(closed.Code), Reason: closed.Reason}
	}
	return nil
}

// answer hands a response to its request, and reports whether one awaited it.
func (l *link) answer(r *pb.Response) bool {
	l.mu.Lock()
	a, ok := l.pending[r.ReqId]
	delete(l.pending, r.ReqId)
	l.mu.Unlock()
	if ok {
		a.reply(r, l.outcome(r))
	}
	return ok
}

// outcome is the error in a response. What a broker refuses as it goes, and all that it
// refuses after that, may well succeed on the next link, so it counts as a lost connection.
func (l *link) outcome(r *pb.Response) error {
	err := refusal(r)
	if l.leaving == nil && r.Code == codeConnectionForced {
		l.leaving = err
	}
	if err != nil && l.leaving != nil {
		return unanswered{fmt.Errorf("%w: %w", ErrDisconnected, l.leaving)}
	}
	return err
}

// fail takes the link down and tells each waiting request, oldest first.
func (l *link) fail(cause error) {
	_ = l.tcp.Close()
	err := fmt.Errorf("%w: %w", ErrDisconnected, cause)
	l.mu.Lock()
	pending := l.pending
	l.err, l.pending = err, nil
	l.takeUnsent(nil)
	l.mu.Unlock()
	for _, a := range slices.SortedFunc(maps.Values(pending), func(a, b awaited) int { return cmp.Compare(a.order, b.order) }) {
		a.reply(nil, unanswered{err})
	}
	close(l.done)
}

func (l *link) isDown() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}
