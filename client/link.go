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

var errNotUTF8 = errors.New("leveret: names, tags and arguments must be UTF-8")

// A link is one signed-in socket. A Conn has one after another.
type link struct {
	socket net.Conn // with TLS, if any
	tcp    net.Conn // closing this one never blocks
	frames *frame.Reader
	direct func([]byte) int // see directWriter
	terms  *pb.ConnectionResult
	secret string // that it signed in with

	wake chan struct{} // tells the writer that unsent has bytes
	done chan struct{} // closed once every request has had its reply

	mu      sync.Mutex
	unsent  []byte
	queued  int                // how many frames that is
	room    chan struct{}      // made by a sender that waits; closed when unsent empties
	pending map[uint64]awaited // by the number of the request's id
	sent    uint64
	err     error // why the link is down
	// loneWrite is when the last write ended, if it had only one frame. It is zero while the writer writes.
	loneWrite time.Time

	// leaving is set once the broker has refused a request because it is stopping or no
	// longer leads. It is for the reader alone.
	leaving error
}

// A request is an envelope and what to do with its response.
type request struct {
	envelope *pb.ClientEnvelope
	id       string
	// reply, unless nil, is called exactly once if the request was sent. It runs
	// on the reader, in the broker's order, and must not wait.
	reply func(*pb.Response, error)
}

// An awaited request has a reply or, if it is a publish, a confirmer.
type awaited struct {
	reply     func(*pb.Response, error)
	confirmer confirmer
	order     uint64
}

func (a awaited) answer(r *pb.Response, err error) {
	if a.confirmer == nil {
		a.reply(r, err)
		return
	}
	a.confirmer.confirm(receipt{r.GetPublish().GetMsgId(), r.GetPublish().GetStatus()}, err)
}

func (l *link) heartbeat() time.Duration {
	return time.Duration(l.terms.GetHeartbeatMs()) * time.Millisecond
}

func (l *link) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// awaitRoom lets go of l.mu for as long as too much is unsent.
func (l *link) awaitRoom(ctx context.Context) error {
	for len(l.unsent) >= maxUnsent {
		if l.room == nil {
			l.room = make(chan struct{})
		}
		room := l.room
		l.mu.Unlock()
		select {
		case <-room:
			l.mu.Lock()
		case <-ctx.Done():
			l.mu.Lock()
			return ctx.Err()
		}
	}
	if l.err != nil {
		return errLinkDown
	}
	return nil
}

// send queues a request once there is room.
func (l *link) send(ctx context.Context, r request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.awaitRoom(ctx); err != nil {
		return err
	}
	if err := l.queue(r); err != nil {
		return err
	}
	l.dispatch()
	return nil
}

// sendNow queues a request without waiting. It is for the few requests whose
// number is bounded by the channels, consumers and windows that exist.
func (l *link) sendNow(r request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return errLinkDown
	}
	if err := l.queue(r); err != nil {
		return err
	}
	if l.queued == 1 {
		l.wakeWriter() // and no write here, since the caller may hold other locks
	}
	return nil
}

func (l *link) queue(r request) error {
	out, err := appendFrame(l.unsent, r.envelope)
	if err == nil {
		err = l.extend(out, nil)
	}
	if err == nil && r.reply != nil {
		l.expect(idNumber(r.id), awaited{reply: r.reply})
	}
	return err
}

// publish is send for a publish. With a nil confirmer, p asks for no response.
func (l *link) publish(ctx context.Context, ch *Channel, p *publication, to confirmer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.awaitRoom(ctx); err != nil {
		return err
	}
	if err := l.extend(p.appendHead(l.unsent, ch), p.message.Body); err != nil {
		return err
	}
	if to != nil {
		l.expect(p.id, awaited{confirmer: to})
	}
	l.dispatch()
	return nil
}

// ack is send for an ack that asks for no response.
func (l *link) ack(ch *Channel, tag uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.awaitRoom(context.Background()); err != nil {
		return err
	}
	if err := l.extend(ch.appendAck(l.unsent, tag), nil); err != nil {
		return err
	}
	l.dispatch()
	return nil
}

// extend adds a frame: out is the unsent bytes and all of that frame but its body. l.mu is held.
func (l *link) extend(out, body []byte) error {
	// The broker would close the connection over an oversize frame.
	if limit := l.terms.MaxBodySize; int64(len(body)) > int64(limit) {
		return tooLarge("a body", len(body), limit)
	}
	if size, limit := len(out)-len(l.unsent)-frame.PrefixSize, l.terms.MaxOverheadSize; int64(size) > int64(limit) {
		return tooLarge("a request, apart from any body,", size, limit)
	}
	out = append(out, body...)
	l.unsent, l.queued = out, l.queued+1
	return nil
}

// expect notes a request that has just been queued. l.mu is held.
func (l *link) expect(id uint64, a awaited) {
	l.sent++
	a.order = l.sent
	l.pending[id] = a
}

func tooLarge(what string, size int, limit uint32) error {
	reason := fmt.Sprintf("CONTENT_TOO_LARGE - %s of %d bytes is over the broker's limit of %d", what, size, limit)
	return &Error{Code: codeTooLarge, Reason: reason}
}

func appendFrame(b []byte, e *pb.ClientEnvelope) ([]byte, error) {
	out, err := proto.MarshalOptions{}.MarshalAppend(frame.Begin(b), e)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotUTF8, err)
	}
	frame.End(out[len(b):])
	return out, nil
}

// nextFrame returns an envelope's bytes, which are valid until the next call.
func (l *link) nextFrame() ([]byte, error) {
	if !l.frames.Ready() && l.heartbeat() > 0 {
		if err := l.socket.SetReadDeadline(time.Now().Add(2 * l.heartbeat())); err != nil {
			return nil, err
		}
	}
	return l.frames.Next(maxIncoming)
}

// decodeEnvelope returns the broker's last word as an error.
func decodeEnvelope(contents []byte, e *pb.BrokerEnvelope) error {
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
	id := idNumber(r.ReqId)
	l.mu.Lock()
	a, ok := l.pending[id]
	delete(l.pending, id)
	l.mu.Unlock()
	if ok {
		a.answer(r, l.outcome(r))
	}
	return ok
}

// confirm is answer for a publish that has succeeded.
func (l *link) confirm(id uint64, r receipt) bool {
	l.mu.Lock()
	to := l.pending[id].confirmer
	if to == nil {
		l.mu.Unlock()
		return false
	}
	delete(l.pending, id)
	l.mu.Unlock()
	to.confirm(r, nil)
	return true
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
		a.answer(nil, unanswered{err})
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
