package store

import (
	"errors"
	"io"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// An extentReader reads the records of an extent in order, and no more of the file than
// it is asked for. The file is opened for each reader. That costs little beside the
// read, and means that a backlog holds no file descriptors.
type extentReader struct {
	store  *Store
	lane   *Lane
	extent *extent
	file   vfs.File

	offset int64  // of the next record
	ahead  []byte // the bytes from there on that have been read
	chunk  int    // how much to read at a time
	timed  bool   // offsets are wanted
	// beforeRead, unless nil, is told the size of each buffer that is about to be allocated for messages.
	beforeRead func(size int)
	// borrowed, unless nil, takes each read that fits, in place of a new buffer. That overwrites the messages of the read before.
	borrowed []byte

	// What has been read so far.
	slots      []slot // ready ones; a reference's has no message before resolve
	offsets    []int64
	references []reference
	size       int // of the memory that the slots take, with their messages
}

// A reference is a slot whose message is in another record of the segment.
type reference struct {
	slot     int
	original format.Span
}

// openExtent returns a reader that the caller closes.
func (p *page) openExtent(chunk int) (extentReader, error) {
	f, err := format.OpenExisting(p.lane.log.store.disk, p.extent.segment.name)
	return p.extentIn(f, chunk), err
}

// extentIn is openExtent for a segment that is open already.
func (p *page) extentIn(f vfs.File, chunk int) extentReader {
	log := p.lane.log
	return extentReader{store: log.store, lane: p.lane, extent: p.extent, file: f, offset: p.extent.offset, chunk: chunk, timed: log.timed}
}

func (r *extentReader) close() { _ = r.file.Close() } // nothing was written to it

func (r *extentReader) done() bool { return r.offset == r.extent.end() }

func (r *extentReader) damage(offset int64, cause error) error {
	return r.store.damage(r.extent.segment.name, offset, cause)
}

func (r *extentReader) readAt(b []byte, offset int64) error {
	n, err := r.file.ReadAt(b, offset)
	if errors.Is(err, io.EOF) && n < len(b) {
		return r.damage(offset+int64(n), format.ErrCutShort)
	}
	return err
}

// seek skips to a record's offset.
func (r *extentReader) seek(offset int64) { r.offset, r.ahead = offset, nil }

// need makes sure that the next n bytes have been read.
func (r *extentReader) need(n int64) error {
	have, rest := len(r.ahead), r.extent.end()-r.offset
	if n <= int64(have) {
		return nil
	}
	if n > rest {
		return r.damage(r.offset, format.ErrChecksum)
	}
	var buffer []byte
	if size := min(rest, max(n, int64(r.chunk))); size <= int64(len(r.borrowed)) {
		buffer = r.borrowed[:size]
	} else {
		buffer = r.allocate(size)
	}
	copy(buffer, r.ahead)
	r.ahead = buffer
	return r.readAt(buffer[have:], r.offset+int64(have))
}

func (r *extentReader) allocate(size int64) []byte {
	if r.beforeRead != nil {
		r.beforeRead(int(size))
	}
	return make([]byte, size)
}

// hasNext reports whether the next record can be had without another read.
func (r *extentReader) hasNext() bool {
	return len(r.ahead) >= format.RecordHeadSize && format.RecordSize(r.ahead) <= int64(len(r.ahead))
}

// peek decodes the next record, and returns its size.
func (r *extentReader) peek(stored *format.Stored) (size int, err error) {
	if !r.hasNext() {
		if err := r.need(format.RecordHeadSize); err != nil {
			return 0, err
		}
		if err := r.need(format.RecordSize(r.ahead)); err != nil {
			return 0, err
		}
	}
	record, ok := format.ParseRecord(r.ahead, r.extent.segment.seed)
	if !ok {
		return 0, r.damage(r.offset, format.ErrChecksum)
	}
	ok = record.ReadStored(r.offset, stored)
	inOrder := len(r.slots) == 0 || stored.Seq > r.lastSeq()
	if !ok || !inOrder || stored.Queue != r.lane.log.id || stored.Lane != r.lane.id {
		return 0, r.damage(r.offset, format.ErrMalformed)
	}
	return record.Size, nil
}

func (r *extentReader) lastSeq() uint64 { return r.slots[len(r.slots)-1].seq }

// next adds a slot for the next record.
func (r *extentReader) next() error {
	var stored format.Stored
	size, err := r.peek(&stored)
	if err != nil {
		return err
	}
	var bodySize uint32
	if stored.Message == nil {
		r.references = append(r.references, reference{len(r.slots), stored.Original})
	} else {
		bodySize = uint32(len(stored.Message.Body()))
	}
	r.slots = append(r.slots, slot{seq: stored.Seq, message: stored.Message, bodySize: bodySize})
	if r.timed {
		r.offsets = append(r.offsets, r.offset)
	}
	r.size += size + stored.Original.Size + slotOverhead
	r.skip(size)
	return nil
}

// skip passes over the record that peek has decoded.
func (r *extentReader) skip(size int) { r.offset, r.ahead = r.offset+int64(size), r.ahead[size:] }

// readAll reads the whole extent.
func (r *extentReader) readAll() error {
	r.slots = slices.Grow(r.slots, r.extent.count)
	for !r.done() {
		if err := r.next(); err != nil {
			return err
		}
	}
	if len(r.slots) != r.extent.count {
		return r.damage(r.extent.offset, format.ErrShortExtent)
	}
	return nil
}

// resolve gives the references their messages.
func (r *extentReader) resolve() error {
	return r.resolveWith(func(i int, m message.Message) { r.slots[i].message, r.slots[i].bodySize = m, uint32(len(m.Body())) })
}

// resolveWith calls found with each reference's slot and message. Originals that lie side by side take one read.
func (r *extentReader) resolveWith(found func(slot int, m message.Message)) error {
	for len(r.references) > 0 {
		run := 1
		for run < len(r.references) && r.references[run].original.Offset == r.references[run-1].original.End() {
			run++
		}
		if err := r.resolveRun(r.references[:run], found); err != nil {
			return err
		}
		r.references = r.references[run:]
	}
	return nil
}

func (r *extentReader) resolveRun(run []reference, found func(slot int, m message.Message)) error {
	start := run[0].original.Offset
	data := r.allocate(run[len(run)-1].original.End() - start)
	if err := r.readAt(data, start); err != nil {
		return err
	}
	for _, ref := range run {
		m, err := format.ParseOriginal(data[ref.original.Offset-start:][:ref.original.Size], r.extent.segment.seed)
		if err != nil {
			return r.damage(ref.original.Offset, err)
		}
		found(ref.slot, m)
	}
	return nil
}

// skipSettled spares resolve the messages that p, which has its slots, no longer has.
func (r *extentReader) skipSettled(p *page) {
	r.references = slices.DeleteFunc(r.references, func(ref reference) bool {
		s := p.slot(r.slots[ref.slot].seq)
		return s == nil || s.state == slotSettled
	})
}
