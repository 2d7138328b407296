package socket

import (
	"errors"
	"math"
	"os"
	"sync/atomic"
	"time"
)

const (
	smallInput = 1 << 10
	largeInput = 256 << 10 // unless one frame needs more
	// crowdedInput stands in for largeInput while other sockets have used up the budget.
	crowdedInput = 8 << 10
	// maxKeptInput is the largest buffer that is kept from one frame to the next.
	maxKeptInput = 2 << 20
	// shrinkAfter is how long a grown buffer is kept without being needed.
	shrinkAfter = time.Second
)

// ErrSilent is the error of a peer that has missed its heartbeats.
var ErrSilent = errors.New("missed heartbeats from the client")

// input belongs to the reader. Its unconsumed bytes are buffer[start:end].
type input struct {
	budget     *inputBudget
	buffer     []byte
	start, end int
	filled     bool // the last read took all the room there was
	batch      int  // how far the buffer may grow for the sake of fewer reads
	peak       int  // the most of it that was used since the last deadline

	timeout time.Duration // silence that ends the socket, or 0
	silence time.Duration
	// The deadline is not moved for each read. When it passes, `heard` says
	// whether there was input meanwhile.
	period       time.Duration
	armed, heard bool

	lease    *lease      // of the message that is arriving
	expected int         // its size
	late     atomic.Bool // the peer has let the lease of its last medium message lapse
	slow     atomic.Bool // the peer has let that of a large one lapse, and gets no more
}

// Buffered returns the input that has not been consumed. It is valid until the next Fill.
func (s *Socket) Buffered() []byte { return s.in.buffer[s.in.start:s.in.end] }

// Consume drops n bytes from the front of the input.
func (s *Socket) Consume(n int) { s.in.start += n }

// Fill reads once, towards having `need` bytes buffered. The caller has checked
// need against a limit; even so, the buffer grows only as input arrives.
func (s *Socket) Fill(need int) error {
	in := &s.in
	room := in.makeRoom(need)
	for {
		if err := s.arm(); err != nil {
			return err
		}
		n, err := s.read(in.buffer[in.end:][:min(room, len(in.buffer)-in.end)])
		in.end += n
		if n > 0 {
			s.received.Add(uint64(n))
			in.filled, in.heard, in.peak = in.end == len(in.buffer), true, max(in.peak, in.end)
			return nil
		}
		if err != nil && (s.lingering || !errors.Is(err, os.ErrDeadlineExceeded)) {
			return err
		}
		err = in.timedOut()
		if err != nil && s.Cause() == nil {
			return err
		}
	}
}

// crowded reports whether the budget has no room for this socket to read far ahead.
func (in *input) crowded() bool {
	return in.budget.used.Load()+int64(max(0, in.batch-len(in.buffer))) > in.budget.limit
}

// makeRoom returns the most that the next read should take.
func (in *input) makeRoom(need int) (room int) {
	batch, room := in.batch, math.MaxInt
	if in.crowded() { // reading past a large frame would keep its buffer in use
		batch, room = min(batch, crowdedInput), max(need-(in.end-in.start), crowdedInput)
	}
	if limit := max(need, batch); in.filled && len(in.buffer) < limit {
		in.armed = in.armed && len(in.buffer) > smallInput
		size := 4 * len(in.buffer)
		if 2*size > limit { // or a frame just over a step would take two buffers of its size
			size = limit
		}
		in.resize(size)
	} else if in.start > 0 {
		in.start, in.end = 0, copy(in.buffer, in.buffer[in.start:in.end])
	}
	return room
}

// trim comes between messages. It gives up a buffer that grew for one frame, or that other sockets need.
func (in *input) trim() {
	switch buffered := in.end - in.start; {
	case len(in.buffer) > smallMessage+smallInput && buffered < crowdedInput && in.budget.used.Load() > in.budget.limit:
		in.resize(crowdedInput)
	case len(in.buffer) > maxKeptInput && buffered < largeInput:
		in.resize(largeInput)
	}
}

// release drops the buffer at the end of the socket, which gives its share of the budget back.
func (in *input) release() {
	in.start = in.end
	in.resize(0)
}

func (in *input) resize(size int) {
	in.budget.used.Add(int64(max(size, crowdedInput) - max(len(in.buffer), crowdedInput)))
	buffer := make([]byte, size)
	in.start, in.end = 0, copy(buffer, in.buffer[in.start:in.end])
	in.buffer, in.filled = buffer, false
}

// timedOut follows each deadline: it shrinks a buffer that has had little use, and counts the silence.
func (in *input) timedOut() error {
	// By use and not by silence, or heartbeats would keep the buffer of one large frame for ever.
	if used := max(in.peak, in.end-in.start); used < len(in.buffer)/8 && len(in.buffer) > smallInput {
		in.resize(max(smallInput, 2*used))
	}
	in.armed, in.peak = false, 0
	if in.heard {
		in.silence = 0
		return nil
	}
	in.silence += in.period
	if in.timeout > 0 && in.silence >= in.timeout {
		return ErrSilent
	}
	return nil
}

// arm sets the next deadline, unless the socket has been interrupted.
func (s *Socket) arm() error {
	in := &s.in
	if in.armed || s.lingering {
		return nil
	}
	in.period = in.timeout / 4
	if len(in.buffer) > smallInput && (in.period == 0 || in.period > shrinkAfter) {
		in.period = shrinkAfter
	}
	var deadline time.Time
	if in.period > 0 {
		deadline = time.Now().Add(in.period)
	}
	if err := s.setReadDeadline(deadline); err != nil {
		return err
	}
	if in.heard {
		in.silence = 0
	}
	in.armed, in.heard = true, false
	return nil
}

// setReadDeadline leaves the deadline of an interrupt in place, and returns its cause.
func (s *Socket) setReadDeadline(deadline time.Time) error {
	s.deadlineMu.Lock()
	defer s.deadlineMu.Unlock()
	if err := s.Cause(); err != nil {
		return err
	}
	return s.conn.SetReadDeadline(deadline)
}
