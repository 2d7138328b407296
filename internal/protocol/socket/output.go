package socket

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// minShared is the size from which a body is sent from where it is, not copied.
const minShared = 16 << 10

// output is what waits to be sent. Any goroutine adds to `next`. One at a time is the
// writer: the caller of Flush, or a goroutine that goes on where that would have to wait.
//
//	idle       next == nil and !writing
//	gathering  next != nil and !writing; a Flush is due, or FlushSoon's timer runs
//	writing    the writer has taken a chunk, and takes the next when that is sent
//	ended      a write failed or the socket is closing; what is added is dropped
type output struct {
	socket   *Socket
	budget   *outputBudget
	onRoom   func()
	autoAcks atomic.Pointer[func() bool]
	wrote    atomic.Bool // since the last heartbeat was due
	slow     atomic.Bool // the peer has let a lease lapse

	mu      sync.Mutex
	changed sync.Cond // when writing ends
	next    *chunk
	replies int // bytes of next that are not deliveries
	sending int // bytes of the chunk that the writer has
	writing bool
	ended   bool

	holdTimer    *time.Timer   // of FlushSoon
	held         bool          // that timer runs
	refused      bool          // a delivery was refused, so onRoom is owed
	awaitsBudget bool          // likewise, but the budget will call it
	watchedAs    int32         // its descriptor, while the budget waits for the kernel
	kernelRoom   int           // for the next chunk, or 0 if it must be asked
	taken        chan struct{} // closed when next is, for a reader that waits
	granted      *lease        // waited for, and not used yet
	queued       bool          // for a lease
}

func (o *output) init(s *Socket) { o.socket, o.budget, o.changed.L = s, &s.budget.output, &o.mu }

// OnRoom sets what is called, under no lock, when there is room again after a
// delivery was refused.
func (s *Socket) OnRoom(f func()) { s.out.onRoom = f }

// Append adds to the output what build appends to its argument, under the
// output's lock. Nothing is sent until Flush. On a WebSocket it is one message.
func (s *Socket) Append(build func([]byte) []byte) {
	s.out.mu.Lock()
	s.out.add(build, true)
}

// AppendDelivery is Append for a message that can wait in its queue. It refuses
// if the peer is not keeping up, or other sockets have the room.
func (s *Socket) AppendDelivery(size int, build func([]byte) []byte) bool {
	o := &s.out
	o.mu.Lock()
	admitted := o.admit(size)
	if !admitted {
		o.mu.Unlock()
		return false
	}
	o.add(build, false)
	return true
}

// add unlocks the output even if build panics: whoever delivered to this socket
// next would wait for ever, under a queue's lock.
func (o *output) add(build func([]byte) []byte, reply bool) {
	built := false
	defer func() {
		o.ended = o.ended || !built
		if o.ended {
			o.drop()
		}
		o.mu.Unlock()
	}()
	before := o.open().size()
	o.next.own, built = build(o.next.own), true
	if o.next.size() == 0 { // an empty chunk would cost a write, and would pass for a heartbeat
		o.recycle(o.next)
		o.next = nil
		return
	}
	if o.socket.web != nil && o.next.size() > before {
		o.next.ends = append(o.next.ends, o.next.size())
	}
	if reply && !o.ended {
		o.replies += o.next.size() - before
	}
	if reply && before == 0 && o.writing && o.budget.tight() {
		o.next.shrink()
	}
	// A reply's Flush may wait for the disk, and any output for a writer that waits for the peer.
	account := o.next.account
	if !reply && !o.writing {
		account = &o.budget.gathered
	} else if account == nil {
		account = &o.budget.backlog
	}
	o.budget.charge(o.next, account)
}

func (o *output) open() *chunk {
	if o.next != nil {
		return o.next
	}
	o.next = chunks.Get().(*chunk)
	// A pooled buffer is as large as the largest output that it has ever held. Thousands
	// of sockets that each gather a little must not each hold such a buffer.
	pooled := int64(cap(o.next.own))
	if pooled > smallOutput && o.budget.gathered.Load()+pooled > o.budget.limit/2 {
		o.next.own = nil
	}
	return o.next
}

func (o *output) drop() {
	c := o.take()
	if c != nil {
		o.recycle(c)
	}
}

func (o *output) recycle(c *chunk) {
	o.budget.charge(c, nil)
	c.recycle()
}

// AppendBody is append, inside Append or AppendDelivery, for bytes that never change.
func (s *Socket) AppendBody(b, body []byte) []byte {
	if len(body) < minShared {
		return append(b, body...)
	}
	c := s.out.next
	c.shared = append(c.shared, insert{len(b), body})
	c.sharedBytes += len(body)
	return b
}

func (o *output) beat(frame []byte) {
	o.mu.Lock()
	// A beat would only wait behind other output. One that fell due as the socket began to linger must not follow the goodbye.
	if o.writing || o.next != nil || o.socket.heartbeat.Load() == nil {
		o.mu.Unlock()
		return
	}
	o.add(func(b []byte) []byte { return append(b, frame...) }, true)
	o.socket.Flush()
	o.wrote.Store(false)
}

// Flush starts sending, and never waits for the peer. It writes from the
// caller's goroutine what the socket takes at once, which saves a wake-up; a
// goroutine does the rest.
func (s *Socket) Flush() {
	o := &s.out
	o.mu.Lock()
	if o.writing || o.next == nil {
		o.mu.Unlock()
		return
	}
	o.writing = true
	c := o.take()
	o.mu.Unlock()

	if len(c.shared) == 0 {
		c.sent = s.direct.write(c.own)
	} else {
		c.sent = s.direct.writeParts(c.unsent())
	}
	if c.sent == c.size() {
		o.recycle(c)
		c = nil
		stopped := o.stopIfDone()
		if stopped {
			return
		}
	}
	go o.drain(c)
}

// take hands the next chunk, or nil, to the writer.
func (o *output) take() *chunk {
	c := o.next
	o.sending, o.kernelRoom = c.size(), 0
	o.socket.sent.Add(uint64(o.sending))
	if o.held {
		o.holdTimer.Stop()
		o.socket.budget.pace.holding.Add(-1)
	}
	o.next, o.replies, o.held = nil, 0, false
	o.wrote.Store(true)
	if o.taken != nil {
		close(o.taken)
		o.taken = nil
	}
	return c
}

// stopIfDone ends the writing, unless there is more to do.
func (o *output) stopIfDone() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sending, o.kernelRoom = 0, 0
	if !o.ended && (o.next != nil || o.refused) {
		return false
	}
	o.stopWriting()
	return true
}

func (o *output) stopWriting() {
	o.writing = false
	o.changed.Broadcast()
}

// drain is the writer that may wait for the peer. It starts with the rest of c, unless that is nil.
func (o *output) drain(c *chunk) {
	for {
		if c != nil {
			o.send(c)
		}
		stopped := o.stopIfDone()
		if stopped {
			return
		}
		o.mu.Lock()
		c = o.take()
		// While the budget is tight, no delivery is taken until the writing has stopped.
		tight := o.budget.tight()
		resumes := o.refused && (c == nil || !tight)
		stops := resumes && tight
		if resumes {
			o.refused = false
		}
		if stops {
			o.stopWriting()
		}
		o.mu.Unlock()
		if resumes {
			o.onRoom()
		}
		if stops {
			return
		}
	}
}

// send writes the rest of a chunk, for as long as the peer takes.
func (o *output) send(c *chunk) {
	if o.budget.tight() {
		c.shrink()
	}
	o.budget.charge(c, nil) // one message alone, however large, is no reason to watch its peer
	watched := c.size()-c.sent > smallMessage && o.budget.overfull()
	o.budget.charge(c, &o.budget.backlog)
	if err := o.write(c, watched); err != nil {
		o.fail(err)
	}
	o.recycle(c)
}

func (o *output) write(c *chunk, watched bool) (err error) {
	defer func() { // this goroutine is the socket's own, so nothing above would contain a panic
		if cause := recover(); cause != nil {
			err = fmt.Errorf("writing to the socket panicked: %v", cause)
		}
	}()
	if watched {
		return o.writeWatched(c)
	}
	return o.writeThrough(o.socket.conn, c)
}

// writeThrough writes the rest of a chunk to the connection, or to what stands in front of it.
func (o *output) writeThrough(to io.Writer, c *chunk) error {
	if web := o.socket.web; web != nil {
		return web.write(to, c)
	}
	parts := c.unsent()
	_, err := parts.WriteTo(to)
	return err
}

func (o *output) fail(err error) {
	o.mu.Lock()
	o.ended = true
	o.drop()
	o.mu.Unlock()
	o.socket.Interrupt(err)
}

// finish sends what is left, and takes no more. The socket's deadline bounds it.
func (o *output) finish() {
	for {
		o.socket.Flush()
		o.mu.Lock()
		for o.writing {
			o.changed.Wait()
		}
		done := o.next == nil
		o.ended = o.ended || done
		if done && o.awaitsBudget {
			o.budget.watcher.forget(o)
		}
		o.mu.Unlock()
		if done {
			return
		}
	}
}
