package store

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// This file takes a flushed page between the states that [page] lists.

// load makes p resident, by reading its extent if need be.
func (p *page) load() error {
	if p.resident {
		return nil
	}
	return p.readInTurn(p.extent.length, func(r *extentReader) error {
		if err := r.readAll(); err != nil {
			return err
		}
		return p.fill(r)
	})
}

// readInTurn is read for work that loads p, or a part of it.
func (p *page) readInTurn(chunk int, work func(*extentReader) error) error {
	turns := p.lane.log.store.readTurns.of(p.loadedSize())
	turns <- struct{}{}
	defer func() { <-turns }()
	return p.read(chunk, work)
}

// read opens p's extent for some work, and keeps note of whether it can be read.
func (p *page) read(chunk int, work func(*extentReader) error) error {
	r, err := p.openExtent(chunk)
	if err == nil {
		err = work(&r)
		r.close()
	}
	p.noteRead(err)
	return err
}

// fill makes p resident, from a reader that has been through all of its records.
func (p *page) fill(r *extentReader) error {
	p.unpackSlots()
	if p.slots != nil {
		r.skipSettled(p)
	}
	if err := r.resolve(); err != nil {
		return err
	}
	if err := p.fillSlots(r.slots); err != nil {
		return r.damage(p.extent.offset, err)
	}
	p.becomeResident(r)
	return nil
}

func (p *page) becomeResident(r *extentReader) {
	p.resident, p.size = true, r.size
	p.setMemoryUsed(p.size)
	p.queueForKeeper() // so that it is evicted again
	l := p.lane.log
	l.justLoaded = append(l.justLoaded, p)
	if len(r.offsets) > 0 && !p.lane.delayed() {
		var index indexBuilder
		for i := range r.slots {
			if s := p.slot(r.slots[i].seq); s != nil && s.state != slotSettled {
				index.add(s, r.offsets[i])
			}
		}
		p.index = index.build(p.extent)
	}
}

// fillSlots gives the live slots their messages, from those that the extent holds.
func (p *page) fillSlots(stored []slot) error {
	if p.slots == nil { // cold, so all of them are live
		if stored[0].seq < p.first || stored[len(stored)-1].seq > p.last {
			return format.ErrShortExtent
		}
		p.slots = stored
		return nil
	}
	missing := p.live
	for i := range stored {
		if s := p.slot(stored[i].seq); s != nil && s.state != slotSettled {
			s.message = stored[i].message
			missing--
		}
	}
	if missing > 0 {
		return format.ErrShortExtent
	}
	return nil
}

// evict keeps only what cannot be read back from p's extent. p must have a live message.
func (p *page) evict() {
	if p.flushing {
		return
	}
	if p.readAhead && p.ready > 0 {
		p.lane.narrowWindow()
	}
	p.resident, p.readAhead = false, false
	p.setMemoryUsed(0)
	if p.slots == nil { // cold or sparse already
		return
	}
	if p.allReady() { // it becomes cold or sparse
		p.first = p.head().seq
		if !p.matchesExtent() || p.index != nil { // the index is of no use without the slots
			p.packed = p.packSlots()
		}
		p.slots, p.readyFrom = nil, 0
		return
	}
	// It becomes unacked. It keeps its slots, so that an ack needs no read.
	kept := make([]slot, 0, p.live)
	for _, s := range p.slots {
		if s.state != slotSettled {
			s.message = nil
			kept = append(kept, s)
		}
	}
	p.slots, p.readyFrom = kept, 0
}

// evictIfLive evicts a page that was read for a moment's work, which may have
// emptied it. That keeps memory small however many pages the work goes through.
func (p *page) evictIfLive() {
	if p.live > 0 {
		p.evict()
	}
}

// matchesExtent reports whether the extent alone describes p: every message in
// it is ready, and none was ever delivered.
func (p *page) matchesExtent() bool {
	return p.ready == p.extent.count && p.packed == nil &&
		!slices.ContainsFunc(p.slots, func(s slot) bool { return s.state != slotSettled && s.delivered })
}

// packSlots returns the live slots, packed from p.first.
func (p *page) packSlots() format.PackedSlots {
	var packed format.PackedSlots
	previous := format.Slot{Seq: p.first}
	for _, s := range p.slots {
		if s.state != slotSettled {
			next := format.Slot{Seq: s.seq, BodySize: s.bodySize, Returns: s.returns, Delivered: s.delivered}
			packed, previous = packed.Append(previous, next), next
		}
	}
	return slices.Clone(packed) // without the spare capacity that appending left
}

// unpackSlots gives a sparse page its slots back, all ready and with no messages.
func (p *page) unpackSlots() {
	if p.packed == nil {
		return
	}
	p.slots = make([]slot, 0, p.live)
	for s := range p.packed.All(p.first) {
		p.slots = append(p.slots, slot{seq: s.Seq, bodySize: s.BodySize, returns: s.Returns, delivered: s.Delivered})
	}
	p.packed = nil
}
