package stream

import (
	"slices"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// maxOffset is above any that a stream reaches, and leaves room to count on.
const maxOffset = 1 << 62

// A Sink is where a reader's messages go. Once it has refused some, or has said that it has no credit, it gets no more until [Reader.Wake].
type Sink interface {
	// Credit returns how many messages it may take, at most.
	Credit() int
	// Take returns how many of a chunk's messages it has taken, from the first on. It keeps none of the slice.
	Take(Chunk) int
	// Activate tells a reader that [ReaderSpec.Answers] that it is to begin or to stop. The log is locked.
	Activate(active bool)
	// Flush sends what Take has gathered. It may be called during another Flush or a Take, and after the reader is closed.
	Flush(crowded bool)

	// The rest is called only if the stream keeps the reader's offset. The log is locked.

	// Began says that the reader's turn begins at an offset. The deliveries of an earlier turn no longer count.
	Began(offset uint64)
	// Lost says that a message that it wanted again is no longer in the stream.
	Lost(offset uint64)
	// Passed says that it has had all that it will get before an offset. It returns the offset before
	// which its client is done with all, or false if a call of [Reader.Settled] is about to bring that.
	Passed(offset uint64) (next uint64, known bool)
}

// A Chunk is messages with consecutive offsets.
type Chunk struct {
	First       uint64 // the first one's offset
	Messages    []message.Message
	Time        int64  // when the first arrived, in Unix milliseconds
	Committed   uint64 // the stream's last offset
	Redelivered bool

	reader *Reader
	epoch  uint64
}

// Stale reports whether the reader has been stopped since the chunk was read. It needs no lock.
func (c *Chunk) Stale() bool { return c.reader.epoch.Load() != c.epoch }

// A ReaderSpec is what a reader is opened with.
type ReaderSpec struct {
	Sink    Sink
	AutoAck bool
	Start   spec.StreamStart
	Filter  spec.StreamFilter
	// Match, unless nil, is a further filter. It is called under no lock, by one goroutine at a time.
	Match func(message.Message) bool
	// PostFilters says that its client applies the filter again, so that a chunk need not end at each message that is not wanted.
	PostFilters bool
	// Copies says that the sink keeps no part of a message once Take has returned, so that the next read can use the same memory.
	Copies bool
	// MaxRead, unless 0, bounds the stored bytes of one chunk. A larger message makes a chunk by itself.
	MaxRead int

	// Group, unless "", is a name that only one of its readers is active under.
	Group string
	// Partition is the stream's place in its super stream, which spreads the groups' active readers over their clients.
	Partition int
	// Answers says that the client is asked where to begin, and to stop; see [Reader.Answered]. If it
	// does not, the reader of a group begins at the offset that is stored under the group's name, and keeps that up to date.
	Answers bool
}

// A Reader is one consumer's place in a stream.
type Reader struct {
	ReaderSpec
	stream *Stream
	wanted map[string]bool // the filter's values; nil for no filter

	active     bool
	closed     bool
	unanswered int               // calls of Activate
	start      *spec.StreamStart // that has yet to be turned into a place
	at         store.StreamPlace
	again      []uint64      // the numbers of messages to deliver again, in order
	stored     uint64        // the offset that it has last stored
	epoch      atomic.Uint64 // counts the times that it was stopped or moved

	express    bool        // see express.go
	flushWaits atomic.Bool // a goroutine is to flush the sink, and has not run yet

	drained        func() // see [Reader.Drain]
	pumping, woken bool
	retrying       bool   // a timer will wake it
	messageSize    int    // of late
	failure        string // the last that was reported
}

// Open checks that a reader can join.
func (s *Stream) Open(rs ReaderSpec) (*Reader, error) {
	r := &Reader{ReaderSpec: rs, stream: s}
	if len(rs.Filter.Values) > 0 {
		r.wanted = map[string]bool{}
		for _, value := range rs.Filter.Values {
			r.wanted[value] = true
		}
	}
	if r.tracked() {
		return r, s.offsets.admit(rs.Group)
	}
	return r, nil
}

// tracked reports whether the stream keeps the reader's offset.
func (r *Reader) tracked() bool { return r.Group != "" && !r.Answers }

// Join starts the reader, or has it wait for its turn in its group.
func (r *Reader) Join() {
	if r.Group == "" {
		r.begin(&r.Start)
	} else {
		r.stream.joinGroup(r)
	}
}

// begin starts the deliveries. With nil they go on from where they stopped.
func (r *Reader) begin(start *spec.StreamStart) {
	if start != nil {
		r.start, r.again = start, nil
		_ = r.findStart() // the pump tries again, and reports
	}
	r.active = true
	r.Wake()
}

// findStart may read the disk, for a time.
func (r *Reader) findStart() (err error) {
	s, lane := r.stream, r.stream.lane
	var seq uint64
	switch start := r.start; start.Kind {
	case spec.AtNext:
		seq = lane.End()
	case spec.AtFirst:
		seq = lane.Start()
	case spec.AtLast:
		seq = max(lane.End()-1, 1)
	case spec.AtOffset:
		seq = min(start.Offset, maxOffset) + 1
	case spec.AtTime, spec.AtAge:
		seq, err = s.SeekTime(*start)
	}
	if err != nil {
		return err
	}
	r.start, r.at = nil, store.StreamPlace{Seq: seq}
	if r.tracked() { // at once, or one that goes before its first ack would come back to a later "next"
		r.Sink.Began(seq - 1)
		r.store(seq - 1)
	}
	return nil
}

// SeekTime returns the sequence number at which a start by time or by age begins. It may read the disk.
func (s *Stream) SeekTime(start spec.StreamStart) (seq uint64, err error) {
	if start.Kind == spec.AtAge {
		return s.lane.SeqAt(s.env.clock.Now() - start.Age)
	}
	return s.lane.SeqAt(min(start.Time, maxOffset) + s.env.clock.Read().Offset)
}

// Drain wakes the reader, and calls done, with the log locked, once it has passed all that is committed.
// The sink is then flushed. A reader that waits for its turn has nothing to pass.
func (r *Reader) Drain(done func()) {
	if !r.active {
		done()
		return
	}
	r.drained = done
	delete(r.stream.atEnd, r)
	r.Wake()
}

func (r *Reader) stop() {
	r.active = false
	r.setExpress(false)
	r.epoch.Add(1)
	delete(r.stream.atEnd, r)
}

// Close ends the reader, and lets the next of its group begin.
func (r *Reader) Close() {
	r.closed = true
	r.stop()
	if r.Group != "" {
		r.stream.leaveGroup(r)
	}
}

// Settled tells the stream what a reader's client is done with: all before the offset next. It also
// has the offsets that the client wants again. Neither matters unless the stream keeps the reader's offset.
func (r *Reader) Settled(next uint64, again []uint64) {
	if !r.tracked() {
		return
	}
	r.advance(next)
	if r.active && len(again) > 0 {
		for _, offset := range again {
			r.again = append(r.again, offset+1)
		}
		slices.Sort(r.again)
		delete(r.stream.atEnd, r)
		r.Wake()
	}
}

// skipped follows messages that no settlement will follow: those that the filter has left out, and those that are lost.
// Otherwise a consumer that wants few would seem to lag, and would search all the others again when it resumes.
func (r *Reader) skipped() {
	if next, known := r.Sink.Passed(r.at.Seq - 1); known {
		r.advance(next)
	}
}

// advance moves the stored offset on. A reader that has been closed may
// still ack, but must neither set its successor back nor undo an operator's move.
func (r *Reader) advance(next uint64) {
	stored, found, _ := r.stream.StoredOffset(r.Group)
	movedBack := !found || stored < r.stored
	if (!found || next > stored) && (r.active || !movedBack) {
		r.store(next)
	}
}

func (r *Reader) store(next uint64) {
	r.stored = next
	_ = r.stream.StoreOffset(r.Group, next) // Open has checked for room, and a failed store stops everything
}

// A Progress says where a reader is.
type Progress struct {
	Active bool
	Next   uint64 // the offset that it gets next
	Lag    uint64 // how many committed messages are from there on
}

// Progress returns that for an operator. One that waits for its turn has no place yet.
func (r *Reader) Progress() Progress {
	if !r.active || r.start != nil {
		return Progress{Active: r.active}
	}
	stats := r.stream.Stats()
	next := max(r.at.Seq-1, stats.First)
	return Progress{true, next, stats.End - min(next, stats.End)}
}
