package store

import (
	"sort"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A StreamPlace is where a reader goes on. One from [StreamRead.After] also knows where that record lies.
// So a reader keeps no messages between reads and still reads each byte about once, and the system's cache is the only one.
type StreamPlace struct {
	Seq     uint64
	segment *segment // or nil
	offset  int64
}

// A StreamRead reads some messages of one page of a stream. It reads the disk without the log's lock,
// and leaves the page as it is, so any number of readers cost the publishers nothing. It can be used again.
type StreamRead struct {
	page   *page
	at     StreamPlace
	below  uint64
	window int
	onDisk bool
	reader extentReader
	items  []Item
	err    error
}

// OnDisk reports whether a read of a stream from that number would need the disk.
func (ln *Lane) OnDisk(seq uint64) bool {
	i := ln.pageIndex(seq)
	return i < len(ln.pages) && !ln.pages[i].resident
}

// Begin needs the log's lock. It reports whether there may be messages from a place on and below a number.
// Run must then follow, and returns about window bytes of them.
func (r *StreamRead) Begin(ln *Lane, at StreamPlace, below uint64, window int) bool {
	i := ln.pageIndex(at.Seq)
	if i == len(ln.pages) {
		return false
	}
	p := ln.pages[i]
	if first, _ := p.firstLive(); first > at.Seq {
		at = StreamPlace{Seq: first}
	}
	if at.Seq >= below {
		return false
	}
	r.Release()
	r.page, r.at, r.below, r.window, r.onDisk = p, at, min(below, p.last+1), window, !p.resident
	if p.resident {
		r.copyResident()
		return true
	}
	slots, offsets := r.reader.slots, r.reader.offsets
	r.reader, r.err = p.openExtent(window) // now, since the segment may be removed as soon as the lock is given up
	r.reader.slots, r.reader.offsets, r.reader.timed = slots, offsets, true
	return true
}

func (r *StreamRead) copyResident() {
	size := 0
	for _, s := range r.page.slots[r.page.slotIndex(r.at.Seq):] {
		if s.seq >= r.below || size >= r.window {
			return
		}
		r.items = append(r.items, Item{Message: s.message, Seq: s.seq})
		size += len(s.message)
	}
}

// Run needs no lock. The slice is valid until the next Begin, and its messages for ever.
// It is empty only if damage has left no message in the range.
func (r *StreamRead) Run() ([]Item, error) { return r.RunWith(nil) }

// RunWith is Run that first tells beforeRead the size of each read from disk, so that it can wait for the memory.
func (r *StreamRead) RunWith(beforeRead func(size int)) ([]Item, error) {
	if r.onDisk && r.err == nil {
		r.reader.beforeRead = beforeRead
		r.err = r.read()
		r.reader.close()
	}
	return r.items, r.err
}

func (r *StreamRead) read() error {
	in := &r.reader
	if err := r.seek(); err != nil {
		return err
	}
	for !in.done() && (len(in.slots) == 0 || in.size-len(in.slots)*slotOverhead < r.window && in.hasNext() && in.lastSeq()+1 < r.below) {
		if err := in.next(); err != nil {
			return err
		}
	}
	if len(in.slots) == 0 {
		return in.damage(in.extent.offset, format.ErrShortExtent)
	}
	if err := in.resolve(); err != nil {
		return err
	}
	for i := range in.slots {
		if s := &in.slots[i]; s.seq < r.below {
			r.items = append(r.items, Item{Message: s.message, Seq: s.seq})
		}
	}
	return nil
}

// seek brings the reader to the first record that is wanted.
func (r *StreamRead) seek() error {
	in, e := &r.reader, r.reader.extent
	if r.at.segment == e.segment && e.offset <= r.at.offset && r.at.offset < e.end() {
		in.seek(r.at.offset)
		return nil
	}
	if e.indexSize > 0 {
		blocks, err := in.readIndex()
		if err != nil {
			return err
		}
		after := sort.Search(len(blocks), func(i int) bool { return blocks[i].Seq > r.at.Seq })
		in.seek(blocks[max(after-1, 0)].Offset)
	}
	for !in.done() {
		var stored format.Stored
		size, err := in.peek(&stored)
		if err != nil || stored.Seq >= r.at.Seq {
			return err
		}
		in.skip(size)
		in.chunk = max(r.window, blockSize)
	}
	return nil
}

// End needs the log's lock. It notes whether the page could be read.
func (r *StreamRead) End() {
	if r.onDisk && r.page.extent == r.reader.extent && (r.err != nil || !r.page.isVolume()) {
		r.page.noteRead(r.err)
	}
}

// From returns the number at which the read begins.
func (r *StreamRead) From() uint64 { return r.at.Seq }

// After returns the place that follows the first n messages from Run or, if there were none, the page.
func (r *StreamRead) After(n int) StreamPlace {
	var at StreamPlace
	switch {
	case len(r.items) == 0:
		return StreamPlace{Seq: r.below}
	case n < len(r.items):
		at.Seq = r.items[n].Seq
	default:
		at.Seq = r.items[n-1].Seq + 1
	}
	if in := &r.reader; r.onDisk {
		at.segment, at.offset = in.extent.segment, in.offset
		if n < len(in.offsets) {
			at.offset = in.offsets[n]
		}
	}
	return at
}

// Release lets go of the messages, and keeps the room for the next read.
func (r *StreamRead) Release() {
	clear(r.items)
	clear(r.reader.slots)
	*r = StreamRead{items: r.items[:0], reader: extentReader{slots: r.reader.slots[:0], offsets: r.reader.offsets[:0]}}
}
