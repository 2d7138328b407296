package socket

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// This file bounds the messages that leave and that the kernel cannot take whole. The rest of
// such a message stays in memory until the peer reads, which may be never.
//
// Large messages take turns, but a peer that lets its lease lapse keeps its message. Once
// that has made the budget overfull, medium messages and slow peers take turns too, and no
// lease lapses: a peer either goes on reading, or is disconnected.
//
// To disconnect a peer that does not ack would lose its messages. So it keeps its lease
// instead, and such peers have leases of their own, so that they hold up only one another.

// stallTime is how long a peer may take over smallMessage bytes while the budget is overfull.
const stallTime = 2 * time.Second

var errNotReading = fault.New(fault.ConnectionForced,
	"the client has stopped reading in the middle of a message, and the broker needs the memory; read promptly, or set a prefetch limit")

// AutoAcks sets what is asked, from any goroutine, whether the peer has taken any message without having to ack it.
func (s *Socket) AutoAcks(f func() bool) { s.out.autoAcks.Store(&f) }

func (o *output) holdsOnlyCopies() bool {
	f := o.autoAcks.Load()
	return f != nil && (*f)()
}

func (o *output) allowance(size int) *allowance {
	if o.holdsOnlyCopies() {
		return o.socket.budget.leavingForGood.of(size)
	}
	return o.socket.budget.leaving.of(size)
}

// needsLease reports whether a message of this size takes a turn. The caller holds the lock.
func (o *output) needsLease(size int) bool {
	return size > largeMessage && !o.slow.Load() || size > smallMessage && o.budget.overfull() && !o.fitsWhole(size)
}

// leaseDelivery returns the room for a delivery. If there is none it
// returns nil, and onRoom is called once there is. The caller holds the output's lock.
func (o *output) leaseDelivery(size int) *lease {
	l := o.granted
	o.granted = nil
	if l == nil && !o.queued {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		l = o.allowance(size).take(now, size, &o.slow)
		if l == nil {
			o.queued = true
			go o.awaitLease(size)
		}
	}
	if l != nil {
		l.lapse.Reset(leaseTime)
	}
	return l
}

func (o *output) awaitLease(size int) {
	l := o.allowance(size).take(o.socket.ctx, size, &o.slow)
	if l == nil {
		return
	}
	o.mu.Lock()
	o.granted, o.queued = l, false
	o.mu.Unlock()
	o.onRoom()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.granted == l { // another consumer took the message meanwhile
		o.granted = nil
		l.end()
	}
}

// Reserve is the reader's wait for room to answer a pull with a message of about
// this size, before that is read from disk. It calls done once it has appended the answer.
func (s *Socket) Reserve(size int) (done func(), err error) {
	o := &s.out
	if err := s.awaitWriter(); err != nil {
		return nil, err
	}
	// No peer can hold this one, so an answer that the kernel takes whole waits behind none that has stalled.
	reading := s.budget.pulling.take(s.ctx, size, &o.slow)
	if reading == nil {
		return nil, s.Cause()
	}
	o.mu.Lock()
	takesTurn := o.needsLease(size) && !o.fitsWhole(size)
	o.mu.Unlock()
	if !takesTurn {
		return func() { s.Flush(); reading.end() }, nil
	}
	reading.end()
	l := o.allowance(size).take(s.ctx, size, &o.slow)
	if l == nil {
		return nil, s.Cause()
	}
	return func() { o.endAfterNext(l); s.Flush() }, nil
}

// awaitWriter keeps a peer from having a second message wait for it while the budget is tight.
func (s *Socket) awaitWriter() error {
	o := &s.out
	s.in.endLease() // others do not wait for this wait, or the next
	s.Flush()
	o.mu.Lock()
	if !o.writing || o.ended || !o.budget.tight() {
		o.mu.Unlock()
		return nil
	}
	o.refused = true // so that the writer comes back for more, even if there is none
	return o.awaitTaken()
}

// endAfterNext ends a lease once what has been appended is sent.
func (o *output) endAfterNext(l *lease) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next == nil {
		l.end()
		return
	}
	l.lapse.Reset(leaseTime)
	o.next.leases = append(o.next.leases, l)
}

// writeWatched writes the rest of a chunk in pieces, and ends the socket if the peer stalls on one.
func (o *output) writeWatched(c *chunk) error {
	leases := slices.Clone(c.leases) // the timer may outlive the chunk
	for _, l := range leases {
		l.lapse.Stop()
	}
	var stall *time.Timer
	var written atomic.Bool
	stall = time.AfterFunc(time.Hour, func() {
		overfull := o.budget.overfull()
		if overfull && o.holdsOnlyCopies() {
			if !written.Load() {
				stall.Reset(stallTime)
			}
			return
		}
		if overfull && !written.Load() {
			o.socket.Interrupt(errNotReading)
		}
		o.slow.Store(true)
		for _, l := range leases {
			l.release()
		}
	})
	stall.Reset(stallTime)
	defer stall.Stop()
	defer written.Store(true)
	return o.writeThrough(inPieces{o.socket.conn, stall}, c)
}

// inPieces puts off a timer with each piece that the peer takes.
type inPieces struct {
	conn  net.Conn
	stall *time.Timer
}

func (p inPieces) Write(b []byte) (written int, err error) {
	for piece := range slices.Chunk(b, smallMessage) {
		n, err := p.conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
		p.stall.Reset(stallTime)
	}
	return written, nil
}
