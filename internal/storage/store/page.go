package store

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

const (
	// A page becomes one extent, so it has the same bounds.
	maxPageSlots = format.MaxExtentCount
	maxPageSize  = format.MaxExtentSize // unless one message is larger
	// slotOverhead is the memory that a message takes beside its own bytes.
	slotOverhead = 48
)

// A slotState is one of the states that [Lane] lists. A message is live until it is settled.
type slotState uint8

const (
	slotReady slotState = iota
	slotTaken
	slotSettled
)

// A slot is one message of a page.
type slot struct {
	message   message.Message // nil if it is settled or the page is not resident
	seq       uint64
	bodySize  uint32
	returns   uint16 // failed deliveries, for a queue that counts them
	delivered bool   // always true if returns is above 0
	state     slotState
}

// A page is a run of a lane's messages, and the unit that goes between memory
// and disk. It is discarded with its last message. The log's lock guards all of it.
//
// A page is in one of five states:
//
//	state    extent  resident  slots  packed
//	young    nil     true      set    nil     not flushed yet
//	loaded   set     true      set    nil     flushed, and its messages are in memory too
//	cold     set     false     nil    nil     all that its extent holds is ready, and was never delivered
//	sparse   set     false     nil    set     all that is left is ready, but some are gone or were delivered, or it has an index
//	unacked  set     false     set    nil     some were taken when it was evicted; its slots have no messages
//
// A page starts young, and a flush gives it an extent. From then on [page.evict]
// makes it cold, sparse or unacked, and [page.load] makes it loaded. A backlog
// is made of cold pages, which take no memory for each message.
//
// The older part of a stream is made of volumes: pages that are far larger, and always cold (volume.go).
type page struct {
	lane *Lane
	// Its messages' sequence numbers are within these bounds. In a cold or sparse
	// page, first is exactly that of the first live message.
	first, last uint64

	slots      []slot             // in order; settled ones stay until the page is evicted
	packed     format.PackedSlots // the live slots, packed from first
	readyFrom  int                // no slot before this index is ready
	live       int                // messages that are ready or taken
	ready      int
	readyBytes int64        // of bodies
	expiry     int64        // no ready message's own TTL ends before this; 0 if none has one
	index      *expiryIndex // or nil
	arrival    int64        // of the first message that it has had; kept across a restart only in a stream

	extent     *extent // where it is in a segment
	generation uint64  // of the journal, which holds its messages while it is young; 0 if transient
	size       int     // the memory that it takes when resident
	memoryUsed int     // what it now counts for against the memory budget
	owed       int     // what its flush will write, while it is young and durable

	resident        bool // its live slots have their messages
	closed          bool // it takes no more messages, because a flush has copied it
	flushing        bool // it is being written to a new extent, and cannot be evicted until then
	readAhead       bool // it was loaded for the lane's head
	sweeping        bool // a sweep needs its slots, though it is not resident
	shared          bool // while it is young: some message of it is in other queues too
	queuedForKeeper bool // it is in the log's queuedPages
	manifestStale   bool // it has changed since the keeper last made its listing
}

func (p *page) allReady() bool { return p.ready == p.live }

// accepts reports whether a message can be appended to p. All of a page is from
// one generation, so that retiring a generation flushes whole pages.
func (p *page) accepts(size int, generation uint64) bool {
	return !p.closed && p.generation == generation && len(p.slots) < maxPageSlots && p.size+size <= maxPageSize
}

// slot returns the slot with that sequence number, or nil.
func (p *page) slot(seq uint64) *slot {
	// The numbers are consecutive, unless other lanes or an eviction left gaps.
	if i := seq - p.first; i < uint64(len(p.slots)) && p.slots[i].seq == seq {
		return &p.slots[i]
	}
	if i := p.slotIndex(seq); i < len(p.slots) && p.slots[i].seq == seq {
		return &p.slots[i]
	}
	return nil
}

// slotIndex returns the index of the first slot that is not before seq, or len(p.slots).
func (p *page) slotIndex(seq uint64) int {
	i, _ := slices.BinarySearchFunc(p.slots, seq, func(s slot, seq uint64) int { return cmp.Compare(s.seq, seq) })
	return i
}

// head returns the first ready slot. There must be one.
func (p *page) head() *slot {
	for p.slots[p.readyFrom].state != slotReady {
		p.readyFrom++
	}
	return &p.slots[p.readyFrom]
}

// addReady adds to the counts of ready messages of p, its lane and its log.
func (p *page) addReady(count int, bodyBytes int64) {
	p.ready += count
	p.readyBytes += bodyBytes
	p.lane.ready += count
	switch l := p.lane.log; {
	case p.lane.id < Delayed:
		l.ready += count
		l.readyBytes += bodyBytes
	case p.lane.delayed():
		l.delayed += count
		l.delayedBytes += bodyBytes
	default:
		l.states += count
	}
}

// markSettled settles a live slot in memory. Telling the journal, and removing
// the page if that was its last message, are left to the caller.
func (p *page) markSettled(s *slot) {
	if s.state == slotReady {
		p.addReady(-1, -int64(s.bodySize))
	}
	s.state, s.message = slotSettled, nil
	p.live--
	p.lane.log.live--
	p.markManifestStale()
}

// discard gives up p's messages, memory and extent. The caller takes it out of the lane.
func (p *page) discard() {
	p.addReady(-p.ready, -p.readyBytes)
	p.lane.log.live -= p.live
	p.live, p.slots, p.packed = 0, nil, nil
	p.setMemoryUsed(0)
	p.addOwed(-p.owed)
	p.noteRead(nil)
	p.releaseExtent()
}

// releaseExtent hands p's extent, if it has one, to the keeper to reclaim.
func (p *page) releaseExtent() {
	if p.extent == nil {
		return
	}
	l := p.lane.log
	l.releasedExtents = append(l.releasedExtents, p.extent)
	p.extent = nil
	l.markChanged()
}

// markManifestStale has the keeper list p again. A young page has no listing to correct.
func (p *page) markManifestStale() {
	if p.extent != nil && !p.manifestStale {
		p.manifestStale = true
		p.queueForKeeper()
	}
}

// queueForKeeper asks the keeper to look at p in its next round.
func (p *page) queueForKeeper() {
	if !p.queuedForKeeper {
		p.queuedForKeeper = true
		l := p.lane.log
		l.queuedPages = append(l.queuedPages, p)
		l.markChanged()
	}
}

// listing returns the manifest's entry for a page that has an extent.
func (p *page) listing() format.Listing {
	l := p.lane.log
	listing := format.Listing{
		Location:         p.extent.location(),
		Length:           p.extent.length,
		Count:            p.extent.count,
		Weight:           p.extent.weight,
		First:            p.lane.place(p.first),
		Last:             p.last,
		Slots:            p.packed,
		ReadyBytes:       p.readyBytes,
		Expiry:           p.expiry,
		Arrival:          p.arrival,
		IndexSize:        int(p.extent.indexSize),
		RedeliveredBelow: l.redeliveredBelow,
		Timed:            l.timed,
	}
	if !p.allReady() {
		// The taken messages will be ready after a restart, and p.expiry may leave them out.
		listing.Expiry = format.UnknownExpiry
	}
	if p.slots != nil {
		if p.matchesExtent() {
			listing.First.Seq = p.head().seq
		} else {
			listing.Slots = p.packSlots()
		}
	}
	return listing
}
