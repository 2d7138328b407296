package stream

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

const (
	// A reader reads about what its credit is good for, within these bounds.
	leastWindow, maxWindow = 2 << 10, 128 << 10
	// maxBridged is how many bytes of unwanted messages a chunk may have in a row; see [ReaderSpec.PostFilters].
	maxBridged = 2 << 10
	// largeMessage is the size above which only one reader at a time reads or delivers one.
	largeMessage = 512 << 10
	// rereadDelay is the pause after a read that failed. A message that cannot be read is not skipped.
	rereadDelay = time.Second
)

// A step is one read, and the delivery of what it has brought.
type step struct {
	read     store.StreamRead
	chunk    Chunk // all but its offset, messages and time are set when the read begins
	messages []message.Message
	again    uint64 // the number of the message that is delivered again
	turn     largeTurn
	express  bool // see express.go
	drained  bool // it found nothing to read, and has told the sink
}

// A largeTurn is a step's hold on [Env.large], from its first large message to its end.
type largeTurn struct {
	lock *sync.Mutex
	held bool
}

func (t *largeTurn) takeFor(size int) {
	if size > largeMessage && !t.held {
		t.lock.Lock()
		t.held = true
	}
}

func (t *largeTurn) end() {
	if t.held {
		t.held = false
		t.lock.Unlock()
	}
}

// Steps are pooled so that a reader holds none while it is idle or waits for its turn.
var steps = sync.Pool{New: func() any { return new(step) }}

// Wake has the reader look for messages and credit.
func (r *Reader) Wake() {
	r.woken = true
	if _, atEnd := r.stream.atEnd[r]; r.active && !r.pumping && !atEnd {
		r.pumping = true
		go r.stream.env.background(r.pump)
	}
}

func (r *Reader) pump() {
	for r.takeTurn() || r.mustGoOn() {
	}
}

// takeTurn makes steps for as long as that keeps no other reader from the disk, since they can share
// an open file. It reports whether there may be more to do.
func (r *Reader) takeTurn() bool {
	onDisk, credit := r.prepare()
	if credit == 0 {
		return false
	}
	env := r.stream.env
	if onDisk {
		env.diskTurns <- struct{}{}
		defer func() { <-env.diskTurns }()
	}
	s := steps.Get().(*step)
	defer s.recycle()
	s.read.KeepOpen, s.read.Borrow, s.turn.lock = true, r.Copies, &env.large
	for r.step(s, credit) {
		if !onDisk || env.diskIsCrowded() {
			return true
		}
		onDisk, credit = r.prepare()
		if !onDisk || credit == 0 {
			return credit > 0
		}
	}
	return false
}

func (s *step) recycle() {
	s.read.Close()
	s.chunk, s.turn = Chunk{}, largeTurn{}
	steps.Put(s)
}

func (s *step) release() {
	s.read.Release()
	clear(s.messages)
}

// mustGoOn ends the pumping, unless the reader has been woken since its last step began.
func (r *Reader) mustGoOn() bool {
	r.stream.log.Lock()
	defer r.stream.log.Unlock()
	r.pumping = r.woken && r.active
	return r.pumping
}

// step reports whether there may be more to do.
func (r *Reader) step(s *step, credit int) bool {
	defer s.turn.end()
	defer s.release() // first, so that it keeps no message while it waits for its next turn
	begun, err := r.beginRead(s, credit)
	var items []store.Item
	if begun {
		items, err = s.read.RunWith(s.turn.takeFor)
	}
	if err != nil {
		r.failed(s, begun, err)
	}
	if s.drained {
		s.drained = false
		r.Sink.Flush(false)
	}
	if !begun || err != nil {
		return false
	}
	passed, delivered := r.deliver(s, items)
	if delivered > 0 {
		r.flush(s.express && passed == len(items))
	}
	r.endRead(s, items, passed, delivered)
	return passed == len(items)
}

// prepare returns what the next step needs.
func (r *Reader) prepare() (onDisk bool, credit int) {
	r.stream.log.Lock()
	r.woken = false // before the look at the credit, so that credit which comes after that wakes the reader again
	onDisk = len(r.again) > 0 || r.stream.lane.OnDisk(r.at.Seq)
	r.stream.log.Unlock()
	return onDisk, r.Sink.Credit()
}

func (r *Reader) beginRead(s *step, credit int) (begun bool, err error) {
	stream := r.stream
	stream.log.Lock()
	defer stream.log.Unlock()
	if !r.active {
		return false, nil
	}
	if r.start != nil {
		if err := r.findStart(); err != nil {
			return false, err
		}
	}
	stream.catchUp()
	s.chunk, s.express = Chunk{Committed: stream.visible - 2, reader: r, epoch: r.epoch.Load()}, false
	for ; len(r.again) > 0; r.again = r.again[1:] { // retention may have taken some
		s.chunk.Redelivered = s.read.Begin(stream.lane, store.StreamPlace{Seq: r.again[0]}, r.again[0]+1, leastWindow)
		if s.chunk.Redelivered {
			s.again = r.again[0]
			return true, nil
		}
		r.lost(r.again[0])
	}
	window := maxWindow
	if r.unfiltered() {
		window = max(min(min(credit, maxWindow)*r.messageSize, maxWindow), leastWindow)
	}
	window = min(window, cmp.Or(r.MaxRead, window))
	r.setExpress(window == maxWindow && cmp.Or(r.MaxRead, expressWindow) >= expressWindow && r.Copies && stream.lane.OnDisk(r.at.Seq))
	if r.express {
		s.express, window = true, expressWindow
	}
	begun = s.read.Begin(stream.lane, r.at, stream.visible, window)
	if !begun {
		r.awaitMore()
		s.drained = r.finishDrain()
	}
	return begun, nil
}

func (r *Reader) lost(seq uint64) {
	r.Sink.Lost(seq - 1)
	r.skipped()
}

func (r *Reader) awaitMore() {
	s := r.stream
	if s.atEnd == nil {
		s.atEnd = map[*Reader]struct{}{}
	}
	s.atEnd[r], r.woken = struct{}{}, false
	s.catchUp()
}

// finishDrain follows awaitMore, which may have found more after all.
func (r *Reader) finishDrain() bool {
	if _, atEnd := r.stream.atEnd[r]; !atEnd || r.drained == nil {
		return false
	}
	r.drained()
	r.drained = nil
	return true
}

// deliver gives the sink the wanted messages, a chunk at a time, until it refuses one. It returns how many the reader has passed.
func (r *Reader) deliver(s *step, items []store.Item) (passed, delivered int) {
	for passed < len(items) {
		if !r.wants(items[passed].Message) {
			passed++
			continue
		}
		chunk, length := s.chunk, r.chunkLength(items[passed:])
		clear(s.messages)
		s.messages = s.messages[:0]
		for i := range length {
			m := items[passed+i].Message
			s.turn.takeFor(len(m)) // the sink may convert it, which is a copy, before it knows whether its client has room
			s.messages = append(s.messages, m)
		}
		chunk.First, chunk.Messages = items[passed].Seq-1, s.messages
		chunk.Time = r.stream.env.clock.Wall(s.messages[0].Arrival()).UnixMilli()
		taken := r.Sink.Take(chunk)
		passed, delivered = passed+taken, delivered+taken
		if taken < length {
			break
		}
	}
	return passed, delivered
}

func (r *Reader) unfiltered() bool { return r.wanted == nil && r.Match == nil }

func (r *Reader) wants(m message.Message) bool {
	return !m.Gap() && r.wantsValueOf(m) && (r.Match == nil || r.Match(m))
}

func (r *Reader) wantsValueOf(m message.Message) bool {
	if r.wanted == nil {
		return true
	}
	value, has := m.FilterValue()
	return has && r.wanted[string(value)] || !has && r.Filter.Unfiltered
}

// chunkLength returns how many items make the next chunk. The first is wanted.
func (r *Reader) chunkLength(items []store.Item) int {
	length, bridged := 1, 0
	unfiltered := r.unfiltered()
	for i := 1; i < len(items) && items[i].Seq == items[i-1].Seq+1; i++ {
		m := items[i].Message
		if unfiltered && !m.Gap() || r.wants(m) {
			length, bridged = i+1, 0
			continue
		}
		bridged += len(m)
		if !r.PostFilters || m.Gap() || bridged > maxBridged {
			break
		}
	}
	return length
}

func (r *Reader) endRead(s *step, items []store.Item, passed, delivered int) {
	r.stream.log.Lock()
	defer r.stream.log.Unlock()
	s.read.End()
	r.failure = ""
	if delivered > 0 {
		r.stream.host.Delivered(delivered, r.AutoAck, s.chunk.Redelivered)
	}
	if len(items) > 0 {
		const overhead = 24 // of its record
		r.messageSize = len(items[len(items)-1].Message) + overhead
	}
	switch {
	case s.chunk.Stale() && r.active: // it has been given a new place
	case !s.chunk.Redelivered:
		r.at = s.read.After(passed)
		if r.tracked() && r.active && (passed > delivered || len(items) == 0) {
			r.skipped()
		}
	case passed == len(items):
		// Only once: the client may have had the message, and asked for it yet again, before this has the lock.
		if i := slices.Index(r.again, s.again); i >= 0 {
			r.again = slices.Delete(r.again, i, i+1)
		}
		if delivered == 0 { // damage has taken it
			r.lost(s.again)
		}
	}
}

// failed reports an error, unless it is the last one again, and has the reader try again later.
func (r *Reader) failed(s *step, begun bool, err error) {
	log := r.stream.log
	log.Lock()
	if begun {
		s.read.End()
	}
	isNews, retrying := r.failure != err.Error(), r.retrying
	r.failure, r.retrying = err.Error(), true
	log.Unlock()
	if isNews {
		r.stream.host.Unreadable(err)
	}
	if retrying {
		return
	}
	time.AfterFunc(rereadDelay, func() {
		log.Lock()
		defer log.Unlock()
		r.retrying = false
		r.Wake()
	})
}
