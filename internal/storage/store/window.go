package store

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A lane reads ahead of its consumers by a window, so that what is read stays in
// proportion to what is delivered, however many queues share the memory. The window
// doubles with each read, and shrinks when something that was read is evicted unused.
//
// To read less than a page, the lane splits it. An extent is only a range of
// records, so the two parts are pages like any other, and nothing is rewritten.
const (
	leastWindow      = 2 << 10
	maxWindowDoubled = 7 // which makes it a whole page
)

func (ln *Lane) narrowWindow() { ln.windowDoubled -= min(ln.windowDoubled, 2) }

// loadHead makes the lane's first ready message resident. It may then be in a new page.
func (ln *Lane) loadHead() error {
	ln.log.evictDelivered()
	p := ln.headPage()
	window := leastWindow << ln.windowDoubled
	var err error
	if p.extent.count == 1 || p.loadedSize() <= 2*window {
		err = p.load()
	} else {
		err = p.readInTurn(window, func(r *extentReader) error { return p.loadFront(r, window) })
	}
	if err != nil {
		return err
	}
	ln.windowDoubled = min(ln.windowDoubled+1, maxWindowDoubled)
	ln.headPage().readAhead = true
	return nil
}

// loadedSize is about what p would take in memory. Pages that share their messages must
// get one answer, whichever has the originals, or they would be merged at different times and stop sharing.
func (p *page) loadedSize() int {
	return max(p.extent.weight, int(p.readyBytes)) + p.extent.count*slotOverhead
}

// loadFront reads as far as p's first ready message and about a window more, and makes that a page of its own.
func (p *page) loadFront(r *extentReader, window int) error {
	head := p.lane.Head()
	for len(r.slots) == 0 || r.lastSeq() < head {
		if err := r.next(); err != nil {
			return err
		}
	}
	for enough := r.size + window; !r.done() && r.size < enough && r.hasNext(); {
		if err := r.next(); err != nil {
			return err
		}
	}
	p.unpackSlots()
	restFirst, err := p.firstAfter(r)
	if err != nil {
		return err
	}
	if restFirst == 0 {
		return p.fill(r)
	}
	if p.slots != nil {
		r.skipSettled(p)
	}
	if err := r.resolve(); err != nil {
		return err
	}
	return p.splitOff(r, restFirst)
}

// firstAfter returns the number of p's first live message that r has not read, or 0 if there is none.
func (p *page) firstAfter(r *extentReader) (uint64, error) {
	if p.slots != nil {
		for _, s := range p.slots[p.slotIndex(r.lastSeq()+1):] {
			if s.state != slotSettled {
				return s.seq, nil
			}
		}
		return 0, nil
	}
	switch unread := p.extent.count - len(r.slots); {
	case r.done() != (unread == 0) || unread < 0 || r.slots[0].seq < p.first || r.lastSeq()+uint64(unread) > p.last:
		return 0, r.damage(p.extent.offset, format.ErrShortExtent)
	case unread == 0:
		return 0, nil
	case r.lastSeq()+uint64(unread) == p.last: // no number is left out
		return r.lastSeq() + 1, nil
	}
	var next format.Stored
	_, err := r.peek(&next)
	return next.Seq, err
}

// splitOff makes a resident page of what r has read, in front of p, which keeps the rest.
func (p *page) splitOff(r *extentReader, restFirst uint64) error {
	ln, whole := p.lane, p.extent
	front := &page{lane: ln, first: p.first, last: r.lastSeq(), expiry: p.expiry, closed: true, slots: r.slots}
	taken := 0 // of p's slots
	if p.slots != nil {
		taken = p.slotIndex(restFirst)
		front.slots = slices.Clone(p.slots[:taken])
	}
	for _, s := range front.slots {
		if s.state != slotSettled {
			front.live++
		}
		if s.state == slotReady {
			front.ready++
			front.readyBytes += int64(s.bodySize)
		}
	}
	if len(r.slots) >= whole.count || p.slots != nil && front.fillSlots(r.slots) != nil {
		return r.damage(whole.offset, format.ErrShortExtent)
	}

	p.releaseExtent()
	front.extent, p.extent = whole.cut(r.offset, len(r.slots))
	p.first, p.slots, p.readyFrom = restFirst, p.slots[taken:], 0
	p.live, p.ready, p.readyBytes = p.live-front.live, p.ready-front.ready, p.readyBytes-front.readyBytes
	p.evict()
	ln.pages = slices.Insert(ln.pages, ln.readyFrom, front)
	front.becomeResident(r)
	front.markManifestStale()
	p.markManifestStale()
	return nil
}

// cut divides e at the offset that follows its first count records.
func (e *extent) cut(offset int64, count int) (front, rest *extent) {
	length := int(offset - e.offset)
	weight := length
	if e.weight != e.length {
		weight = e.weight * count / e.count
	}
	return &extent{segment: e.segment, offset: e.offset, length: length, count: count, weight: weight, splitOff: true},
		&extent{segment: e.segment, offset: offset, length: e.length - length, count: e.count - count, weight: e.weight - weight}
}
