package store

import (
	"sort"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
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
	// KeepOpen leaves a segment open for the next read. The caller must then call Close.
	KeepOpen bool
	// Borrow reads into a pooled buffer. The messages are then valid only until the next Begin, Release or Close.
	Borrow bool

	page    *page
	at      StreamPlace
	below   uint64
	window  int
	onDisk  bool
	reader  extentReader
	items   []Item
	offsets []int64 // of the items' records
	err     error

	file   vfs.File // or nil
	fileOf *segment
	buffer *readBuffer // or nil
}

// A readBuffer spares a read the clearing and collecting of a new one, which cost more than the read.
type readBuffer [maxPageSize]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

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
	if segment := p.extent.segment; segment != r.fileOf { // now, since it may be removed as soon as the lock is given up
		r.closeFile()
		r.file, r.err = format.OpenExisting(ln.log.store.disk, segment.name)
		if r.err == nil {
			r.fileOf = segment
		}
	}
	r.reader = p.extentIn(r.file, window)
	return true
}

func (r *StreamRead) closeFile() {
	if r.fileOf != nil {
		_ = r.file.Close() // nothing was written to it
	}
	r.file, r.fileOf = nil, nil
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

// Run needs no lock. The slice is valid until the next Begin, and its messages for ever unless they are borrowed.
// It is empty only if damage has left no message in the range.
func (r *StreamRead) Run() ([]Item, error) { return r.RunWith(nil) }

// RunWith is Run that first tells beforeRead the size of each buffer that it allocates, so that it can wait for the memory.
func (r *StreamRead) RunWith(beforeRead func(size int)) ([]Item, error) {
	if !r.onDisk || r.err != nil {
		return r.items, r.err
	}
	r.reader.beforeRead = beforeRead
	if r.Borrow {
		r.buffer = readBuffers.Get().(*readBuffer)
		r.reader.borrowed = r.buffer[:]
	}
	r.err = r.read()
	if r.err != nil {
		r.dropItems()
	}
	if r.err != nil || !r.KeepOpen {
		r.closeFile()
	}
	return r.items, r.err
}

// read takes the first record that is wanted, and then those of the window that need no further read.
func (r *StreamRead) read() error {
	in := &r.reader
	if err := r.seek(); err != nil {
		return err
	}
	if in.done() {
		return in.damage(in.extent.offset, format.ErrShortExtent)
	}
	if err := r.takeAny(); err != nil {
		return err
	}
	intactUntil := in.offset + int64(format.Intact(in.ahead[:min(len(in.ahead), r.window)], in.extent.segment.seed))
	for r.takeMessages(intactUntil); r.wantsMore() && in.hasNext(); r.takeMessages(intactUntil) {
		if err := r.takeAny(); err != nil {
			return err
		}
	}
	if err := in.resolveWith(func(i int, m message.Message) { r.items[i].Message = m }); err != nil {
		return err
	}
	if last := len(r.items) - 1; r.items[last].Seq >= r.below { // it follows a gap that damage has left
		r.items[last] = Item{}
		r.items = r.items[:last]
	}
	return nil
}

func (r *StreamRead) wantsMore() bool {
	return r.reader.size < r.window && r.items[len(r.items)-1].Seq+1 < r.below
}

// takeAny takes the next record, whatever it is, or says what is wrong with it.
func (r *StreamRead) takeAny() error {
	in := &r.reader
	var stored format.Stored
	size, err := in.peek(&stored)
	if err != nil {
		return err
	}
	if n := len(r.items); n > 0 && stored.Seq <= r.items[n-1].Seq {
		return in.damage(in.offset, format.ErrMalformed)
	}
	if stored.Message == nil {
		in.references = append(in.references, reference{len(r.items), stored.Original})
	}
	r.items, r.offsets = append(r.items, Item{Message: stored.Message, Seq: stored.Seq}), append(r.offsets, in.offset)
	in.size += size + stored.Original.Size
	in.skip(size)
	return nil
}

// takeMessages is takeAny for the usual records: those that have the next number, and their own
// message. It stops at any other, and at the offset before which the checksums have been checked.
func (r *StreamRead) takeMessages(intactUntil int64) {
	in := &r.reader
	mark := format.MarkOf(in.lane.log.id, in.lane.id)
	items, offsets, ahead, taken := r.items, r.offsets, in.ahead, 0
	limit := min(int(intactUntil-in.offset), r.window-in.size)
	for next := items[len(items)-1].Seq + 1; taken < limit && next < r.below; next++ {
		seq, m, size := mark.Cut(ahead[taken:])
		if m == nil || seq != next {
			break
		}
		items, offsets = append(items, Item{}), append(offsets, in.offset+int64(taken))
		item := &items[len(items)-1]
		item.Message, item.Seq = m, seq
		taken += size
	}
	r.items, r.offsets = items, offsets
	in.size += taken
	in.skip(taken)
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
		if n < len(r.offsets) {
			at.offset = r.offsets[n]
		}
	}
	return at
}

// Release lets go of the messages, and keeps the room for the next read.
func (r *StreamRead) Release() {
	r.dropItems()
	if r.buffer != nil {
		readBuffers.Put(r.buffer)
	}
	r.page, r.at, r.onDisk, r.reader, r.err, r.buffer = nil, StreamPlace{}, false, extentReader{}, nil, nil
}

func (r *StreamRead) dropItems() {
	clear(r.items)
	r.items, r.offsets = r.items[:0], r.offsets[:0]
}

// Close is Release that also closes the segment. Another Begin may follow.
func (r *StreamRead) Close() {
	r.Release()
	r.closeFile()
}
