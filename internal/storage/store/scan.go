package store

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A Scan looks through a lane a page at a time, for a search. It reads a page from disk without
// the log's lock and into the caller's buffer, so it delays no client and evicts nothing of theirs.
type Scan struct {
	// Last is the highest sequence number that the page may have, and Live how many messages it has.
	Last uint64
	Live int

	cold             bool   // all that the extent holds is ready
	slots            []slot // otherwise, a copy of the live ones
	reader           extentReader
	onDisk           bool
	redeliveredBelow uint64
	err              error
}

// A ScanBuffer is memory that one [Scan.Run] leaves for the next.
type ScanBuffer struct {
	bytes []byte
	slots []slot
}

// Lane returns the lane with that id, or nil.
func (l *QueueLog) Lane(id LaneID) *Lane {
	if i, ok := l.laneIndex(id); ok {
		return l.lanes[i]
	}
	return nil
}

// Begin needs the log's lock. It notes the first page of a lane that may have
// a message from one number up to another, and reports whether there is one. Run must then follow.
func (s *Scan) Begin(ln *Lane, from, below uint64) bool {
	i := ln.pageIndex(from)
	if i == len(ln.pages) || from >= below || ln.pages[i].first >= below {
		return false
	}
	p := ln.pages[i]
	s.Last, s.Live, s.redeliveredBelow = p.last, p.live, ln.log.redeliveredBelow
	s.cold, s.onDisk, s.err = p.slots == nil && p.packed == nil, !p.resident, nil
	s.slots = slices.DeleteFunc(append(s.slots[:0], p.slots...), func(s slot) bool { return s.state == slotSettled })
	for packed := range p.packed.All(p.first) {
		s.slots = append(s.slots, slot{seq: packed.Seq, returns: packed.Returns, delivered: packed.Delivered})
	}
	if s.onDisk { // opened now, since the segment may be removed as soon as the lock is given up
		s.reader, s.err = p.openExtent(format.MaxExtentSize)
	}
	return true
}

// Run needs no lock. It visits the page's messages as they were at Begin, until visit returns false.
// Each is valid only during its call.
func (s *Scan) Run(buffer *ScanBuffer, visit func(item Item, taken bool) bool) error {
	if s.onDisk {
		if err := s.read(buffer); err != nil {
			return err
		}
	}
	for i := range s.slots {
		if m := &s.slots[i]; !visit(m.item(s.redeliveredBelow), m.state == slotTaken) {
			break
		}
	}
	return nil
}

func (s *Scan) read(buffer *ScanBuffer) error {
	if s.err != nil {
		return s.err
	}
	r := &s.reader
	defer r.close()
	buffer.bytes = slices.Grow(buffer.bytes[:0], r.extent.length)[:r.extent.length]
	buffer.slots = slices.Grow(buffer.slots[:0], r.extent.count)
	r.ahead, r.slots, r.timed = buffer.bytes, buffer.slots, false
	err := r.readAt(r.ahead, r.offset)
	if err == nil {
		err = r.readAll()
	}
	if err != nil {
		return err
	}
	if s.cold {
		err := r.resolve()
		s.slots = append(s.slots, r.slots...)
		return err
	}
	copied := page{slots: s.slots, live: len(s.slots)}
	r.skipSettled(&copied)
	if err := r.resolve(); err != nil {
		return err
	}
	if err := copied.fillSlots(r.slots); err != nil {
		return r.damage(r.extent.offset, err)
	}
	return nil
}

// Lookup returns the ready or taken message with that number. Its Message is nil if there is none.
// Until the lock is given up, [Lane.Hold] may follow for one that is ready.
func (ln *Lane) Lookup(seq uint64) (item Item, taken bool, err error) {
	i := ln.pageIndex(seq)
	if i == len(ln.pages) || seq < ln.pages[i].first {
		return item, false, nil
	}
	p := ln.pages[i]
	if err := p.load(); err != nil {
		return item, false, err
	}
	if s := p.slot(seq); s != nil && s.state != slotSettled {
		return ln.item(s), s.state == slotTaken, nil
	}
	return item, false, nil
}
