package store

import (
	"cmp"
	"slices"
)

// deferredUpdates are the journal's settlements and counts of returns. They are
// applied once the whole journal is read. By then many small settlements have
// joined into ranges, and a page that a range covers need not be read from disk.
type deferredUpdates struct {
	settled map[*Lane][]seqRange
	returns map[laneSeq]uint16
}

type laneSeq struct {
	lane *Lane
	seq  uint64
}

func newDeferredUpdates() *deferredUpdates {
	return &deferredUpdates{settled: map[*Lane][]seqRange{}, returns: map[laneSeq]uint16{}}
}

func (u *deferredUpdates) apply() error {
	for ln, ranges := range u.settled {
		if err := ln.replayAllSettled(mergeRanges(ranges)); err != nil {
			return err
		}
	}
	for at, returns := range u.returns {
		at.lane.log.Lock()
		err := at.lane.replayReturned(at.seq, returns)
		at.lane.log.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// mergeRanges sorts ranges, and joins those that overlap or touch. It works in place.
func mergeRanges(ranges []seqRange) []seqRange {
	slices.SortFunc(ranges, func(a, b seqRange) int { return cmp.Compare(a.first, b.first) })
	merged := ranges[:0]
	for _, r := range ranges {
		if n := len(merged); n > 0 && r.first <= merged[n-1].last+1 {
			merged[n-1].last = max(merged[n-1].last, r.last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (ln *Lane) replayAllSettled(ranges []seqRange) error {
	ln.log.Lock()
	defer ln.log.Unlock()
	for _, r := range ranges {
		if err := ln.replaySettled(r); err != nil {
			return err
		}
	}
	return nil
}

// replaySettled removes the messages in the range.
func (ln *Lane) replaySettled(r seqRange) error {
	i := ln.pageIndex(r.first)
	for i < len(ln.pages) && ln.pages[i].first <= r.last {
		p := ln.pages[i]
		if err := p.settleRange(r); err != nil {
			return err
		}
		if p.live == 0 {
			ln.removePage(i)
		} else {
			i++
		}
	}
	return nil
}

func (p *page) settleRange(r seqRange) error {
	if r.first <= p.first && p.last <= r.last {
		p.discard()
		return nil
	}
	if p.isVolume() { // which loses only its front
		p.trimVolume(r.last + 1)
		return nil
	}
	return p.withSlots(func() {
		for i := p.slotIndex(r.first); i < len(p.slots) && p.slots[i].seq <= r.last; i++ {
			if s := &p.slots[i]; s.state != slotSettled {
				p.markSettled(s)
			}
		}
	})
}

// replayReturned restores a message's count of failed deliveries, unless the
// message is settled or the manifest had a later count.
func (ln *Lane) replayReturned(seq uint64, returns uint16) error {
	i := ln.pageIndex(seq)
	if i == len(ln.pages) || seq < ln.pages[i].first {
		return nil
	}
	p := ln.pages[i]
	return p.withSlots(func() {
		if s := p.slot(seq); s != nil && s.state != slotSettled && s.returns < returns {
			s.returns, s.delivered = returns, true
			p.markManifestStale()
		}
	})
}

// withSlots calls change while p has its slots. Only a cold page is read from disk for that. A sparse one
// is packed again by the keeper's next round, so that a run of acks on a follower unpacks it only once.
func (p *page) withSlots(change func()) error {
	switch {
	case p.slots != nil:
		change()
	case p.packed != nil:
		p.unpackSlots()
		p.queueForKeeper()
		change()
	default:
		if err := p.load(); err != nil {
			return err
		}
		change()
		p.evictIfLive()
	}
	return nil
}
