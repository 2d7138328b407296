package store

import (
	"slices"
	"sort"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// This file keeps a lane's list of pages.

// headPage returns the first page with a ready message, and leaves ln.readyFrom at it. There must be one.
func (ln *Lane) headPage() *page {
	for ln.pages[ln.readyFrom].ready == 0 {
		ln.readyFrom++
	}
	return ln.pages[ln.readyFrom]
}

// lastPage returns nil if the lane is empty.
func (ln *Lane) lastPage() *page {
	if len(ln.pages) == 0 {
		return nil
	}
	return ln.pages[len(ln.pages)-1]
}

// endsBefore reports whether all the lane's pages come before seq.
func (ln *Lane) endsBefore(seq uint64) bool {
	last := ln.lastPage()
	return last == nil || last.last < seq
}

// pageIndex returns the index of the first page that does not end before seq, or len(ln.pages).
func (ln *Lane) pageIndex(seq uint64) int {
	if len(ln.pages) > 0 && seq <= ln.pages[0].last { // most acks are for the oldest page
		return 0
	}
	return sort.Search(len(ln.pages), func(i int) bool { return ln.pages[i].last >= seq })
}

// unflushedPages returns the pages that have no extent. Pages are flushed in
// order, so those are at the end.
func (ln *Lane) unflushedPages() []*page {
	i := len(ln.pages)
	for i > 0 && ln.pages[i-1].extent == nil {
		i--
	}
	return ln.pages[i:]
}

// push adds a ready message to the last page or a new one. generation is that of
// its journal record, or 0 in a transient lane. following is a hint of how many more are coming.
// It returns the page.
func (ln *Lane) push(seq uint64, m message.Message, generation uint64, following int) *page {
	size := len(m) + slotOverhead
	p := ln.lastPage()
	if p == nil || !p.accepts(size, generation) {
		capacity := min(following+1, maxPageSlots, maxPageSize/size+1)
		p = &page{lane: ln, first: seq, arrival: m.Arrival(), generation: generation, resident: true, slots: make([]slot, 0, capacity)}
		ln.pages = append(ln.pages, p)
	}
	bodySize := len(m.Body())
	p.slots = append(p.slots, slot{message: m, seq: seq, bodySize: uint32(bodySize)})
	p.last = seq
	p.shared = p.shared || worthSharing(m)
	p.size += size
	p.live++
	p.addReady(1, int64(bodySize))
	ln.log.live++
	ln.readyFrom = min(ln.readyFrom, len(ln.pages)-1)
	// Young durable pages do not count against the budget. They are flushed when
	// their generation retires, so the journal's size bounds them.
	if !ln.durable() {
		p.setMemoryUsed(p.size)
	}
	if expiry := expiryOf(m); expiry != 0 {
		ln.log.timed = true
		p.expireBy(expiry)
	}
	return p
}

func (ln *Lane) removePage(i int) {
	ln.pages[i].discard()
	ln.unlinkPage(i)
}

// unlinkPage takes a page out of the list. It shifts the shorter side, so that
// consuming a long lane from the front does not copy the whole list each time.
func (ln *Lane) unlinkPage(i int) {
	if i < len(ln.pages)/2 {
		copy(ln.pages[1:], ln.pages[:i])
		ln.pages[0] = nil
		ln.pages = ln.pages[1:]
	} else {
		ln.pages = slices.Delete(ln.pages, i, i+1)
	}
	if ln.readyFrom > i {
		ln.readyFrom--
	}
}

// removeEmptyPages takes the pages that were discarded out of the list.
func (ln *Lane) removeEmptyPages() {
	ln.pages = slices.DeleteFunc(ln.pages, func(p *page) bool { return p.live == 0 })
	ln.readyFrom = 0
	if len(ln.pages) == 0 {
		ln.pages = nil // frees the array, which a backlog may have made large
	}
}
