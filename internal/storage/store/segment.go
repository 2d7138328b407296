package store

import (
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A segment is an immutable file of extents. They are from any number of queues,
// so that one sync serves them all.
//
// A segment is written, then in use, then perhaps due for compaction, and at last
// empty and removed. [keeper.classifySegment] decides the last two.
type segment struct {
	// These never change, so any goroutine may read them.
	id      uint64
	name    string
	seed    uint32
	durable bool // false for a spill file

	// These are the keeper's.
	size            int64
	extents         []*extent // those in use, and some that are not any more
	extentsInUse    int       // those that the keeper has not dropped
	liveBytes       int64     // the sum over the extents
	damaged         bool      // a compaction could not read it
	listedUntil     uint64    // the update of the manifest that will have its last drop that must wait for the journal
	mostlySettledAt time.Time // when it was listed for compaction, or zero
}

// An extent is the records of one page in a segment. One that a consumer's read has
// split off (window.go) is unknown to the keeper until its next round adopts it.
type extent struct {
	// These never change, so any goroutine may read them.
	segment *segment
	offset  int64
	length  int
	count   int // of records
	weight  int // see [format.Listing]

	indexSize int32 // above 0 for a volume
	splitOff  bool  // it is the front of a longer one

	abandoned bool // set under the log's lock, before it is released; see fulldisk.go

	// These are the keeper's.
	page      *page // nil before the keeper has adopted the extent, and once it has dropped it
	liveBytes int64 // an estimate, which takes all its messages to be of one size
}

func (e *extent) end() int64 { return e.offset + int64(e.length) }

func (e *extent) location() format.Location {
	return format.Location{Segment: e.segment.id, Offset: e.offset}
}

// assignTo makes e the extent of p, and counts it in its segment.
func (e *extent) assignTo(p *page) {
	p.extent, e.page = e, p
	s := e.segment
	s.extents = append(s.extents, e)
	s.extentsInUse++
	e.setLive(p.live)
}

// unassign undoes assignTo. With thousands of slow queues, most of a segment's
// extents are soon merged into later ones, so its list must shrink too.
func (e *extent) unassign() {
	e.page = nil
	e.setLive(0)
	s := e.segment
	s.extentsInUse--
	if len(s.extents) > s.extentsInUse+s.extentsInUse/4+8 {
		s.extents = slices.Clone(slices.DeleteFunc(s.extents, func(e *extent) bool { return e.page == nil }))
	}
}

// setLive records how many of e's messages are left.
func (e *extent) setLive(count int) {
	if e.indexSize > 0 && count > 0 { // a volume is never compacted, since retention will take the rest too
		count = e.count
	}
	bytes := int64(e.weight) * int64(count) / int64(e.count)
	e.segment.liveBytes += bytes - e.liveBytes
	e.liveBytes = bytes
}

// inUse reports whether a page still has e as its extent. It asks the page,
// which may have released e since the keeper last collected changes.
func (e *extent) inUse() bool {
	if e.page == nil {
		return false
	}
	l := e.page.lane.log
	l.Lock()
	defer l.Unlock()
	return e.page.extent == e
}
