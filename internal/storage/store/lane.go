package store

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A LaneID names a lane within its log. The store reads only the Durable, Delayed
// and State bits, and knows a stream's lane. The other bits are the queue's to choose.
type LaneID = format.LaneID

// Durable marks a lane whose messages go through the journal and survive a
// restart. Other lanes touch the disk only when memory runs short.
const Durable = format.Durable

// Delayed marks a lane whose messages are not for delivery yet. They are
// counted apart, and do not expire.
const Delayed LaneID = 1 << 48

// State marks a lane whose messages are what a queue must remember; see state.go. They count as none of its messages.
const State = format.State

// A Lane is messages in the order of their sequence numbers. Each is in one of three states:
//
//	ready    it waits for delivery. Take and Hold make it taken; Pop and Purge settle it.
//	taken    it is out for delivery. Settle settles it; Return makes it ready, in its old place.
//	settled  it is gone.
//
// Taking is not stored as a state: after a restart, what was taken is ready.
type Lane struct {
	log       *QueueLog
	id        LaneID
	pages     []*page // in order; their ranges do not overlap, and each has a live message
	readyFrom int     // no page before this index has a ready message
	ready     int

	timesOf       uint64 // the message whose times were last asked for
	times         Times
	windowDoubled uint8  // see window.go
	newlyFlushed  uint32 // the keeper's, in a stream's lane; see [keeper.noteStreamPage]

	oldest *Stamps // the last that were read from disk; see census.go
}

// An Item is a message in a lane.
type Item struct {
	Message     message.Message
	Seq         uint64
	Returns     int  // see [Lane.CountReturn]
	Redelivered bool // it was, or may have been, taken before
}

// ID returns the lane's name.
func (ln *Lane) ID() LaneID { return ln.id }

// Ready returns the number of messages that can be taken.
func (ln *Lane) Ready() int { return ln.ready }

func (ln *Lane) durable() bool { return ln.id&Durable != 0 }

func (ln *Lane) delayed() bool { return ln.id&Delayed != 0 }

func (ln *Lane) place(seq uint64) format.Place {
	return format.Place{Queue: ln.log.id, Lane: ln.id, Seq: seq}
}

func (ln *Lane) item(s *slot) Item { return s.item(ln.log.redeliveredBelow) }

func (s *slot) item(redeliveredBelow uint64) Item {
	return Item{
		Message:     s.message,
		Seq:         s.seq,
		Returns:     int(s.returns),
		Redelivered: s.delivered || s.seq < redeliveredBelow,
	}
}

// Head returns the sequence number of the first ready message, without reading
// the disk. Like Peek and Take, it needs a ready message.
func (ln *Lane) Head() uint64 {
	p := ln.headPage()
	if p.slots == nil {
		return p.first
	}
	return p.head().seq
}

// HeadWasDelivered reports whether the first ready message has come back from a
// delivery. It does not read the disk either.
func (ln *Lane) HeadWasDelivered() bool {
	p := ln.headPage()
	if p.slots != nil {
		return p.head().delivered
	}
	for first := range p.packed.All(p.first) {
		return first.Delivered
	}
	return false // the page is cold
}

// Peek returns the first ready message.
func (ln *Lane) Peek() (Item, error) {
	p := ln.headPage()
	if !p.resident {
		if err := ln.loadHead(); err != nil {
			return Item{}, err
		}
		p = ln.headPage()
	}
	return ln.item(p.head()), nil
}

// Take marks the message that Peek just returned as taken.
func (ln *Lane) Take() {
	p := ln.headPage()
	s := p.head()
	s.state, s.delivered = slotTaken, true
	ln.log.deliveredBelow = max(ln.log.deliveredBelow, s.seq+1)
	p.addReady(-1, -int64(s.bodySize))
	p.markManifestStale()
}

// Pop settles the message that Peek just returned.
func (ln *Lane) Pop() {
	p := ln.headPage()
	ln.settleSlot(ln.readyFrom, p.head())
}

// From returns the first ready message whose number is at least seq, if there is one.
func (ln *Lane) From(seq uint64) (Item, bool, error) {
	for _, p := range ln.pages[max(ln.readyFrom, ln.pageIndex(seq)):] {
		if p.ready == 0 {
			continue
		}
		if err := p.load(); err != nil {
			return Item{}, false, err
		}
		for i := p.slotIndex(seq); i < len(p.slots); i++ {
			if s := &p.slots[i]; s.state == slotReady {
				return ln.item(s), true, nil
			}
		}
	}
	return Item{}, false, nil
}

// Hold marks a ready message that was just read as taken, and counts no delivery.
func (ln *Lane) Hold(seq uint64) {
	p := ln.pages[ln.pageIndex(seq)]
	s := p.slot(seq)
	s.state = slotTaken
	p.addReady(-1, -int64(s.bodySize))
}

// takenSlot returns the index of a taken message's page, and its slot. The slot
// is nil if the message is gone, as when the log was dropped during a delivery.
func (ln *Lane) takenSlot(seq uint64) (int, *slot) {
	if i := ln.pageIndex(seq); i < len(ln.pages) {
		if s := ln.pages[i].slot(seq); s != nil && s.state == slotTaken {
			return i, s
		}
	}
	return 0, nil
}

// Read returns a taken message, or nil if it is gone.
func (ln *Lane) Read(seq uint64) (message.Message, error) {
	i, s := ln.takenSlot(seq)
	if s == nil {
		return nil, nil
	}
	err := ln.pages[i].load() // fills the slots in place, so s stays valid
	return s.message, err
}

// CountReturn records that a delivery of a taken message failed, and returns how
// many have, up to 65,535. It returns 0 if the message is gone.
func (ln *Lane) CountReturn(seq uint64) int {
	i, s := ln.takenSlot(seq)
	if s == nil {
		return 0
	}
	ln.setReturns(ln.pages[i], s, int(s.returns)+1)
	return int(s.returns)
}

func (ln *Lane) setReturns(p *page, s *slot, returns int) {
	s.returns = uint16(min(returns, math.MaxUint16))
	s.delivered = true
	p.markManifestStale()
	if ln.durable() {
		ln.log.store.journal.appendReturned(ln.place(s.seq), s.returns)
	}
}

// Return makes a taken message ready again.
func (ln *Lane) Return(seq uint64) {
	i, s := ln.takenSlot(seq)
	if s == nil {
		return
	}
	p := ln.pages[i]
	s.state = slotReady
	p.addReady(1, int64(s.bodySize))
	if ln.log.timed { // a sweep leaves taken messages out of the page's expiry
		p.expireBy(expiryOf(s.message))
		p.index = nil
	}
	p.readyFrom = min(p.readyFrom, p.slotIndex(seq))
	ln.readyFrom = min(ln.readyFrom, i)
}

// Settle removes a taken message.
func (ln *Lane) Settle(seq uint64) {
	if i, s := ln.takenSlot(seq); s != nil {
		ln.settleSlot(i, s)
	}
}

func (ln *Lane) settleSlot(pageIndex int, s *slot) {
	p := ln.pages[pageIndex]
	p.markSettled(s)
	ln.log.recordSettled(ln, s.seq, s.seq)
	if p.live == 0 {
		ln.removePage(pageIndex)
	} else if !p.resident && p.allReady() && !p.sweeping {
		p.evict() // from unacked to sparse, which takes a small part of the memory
	}
}

// Purge settles every ready message, without reading any.
func (ln *Lane) Purge() {
	for _, p := range ln.pages {
		if p.allReady() {
			p.abandon()
			p.discard()
			ln.log.recordSettled(ln, p.first, p.last)
			continue
		}
		for i := range p.slots { // a page with a taken message always has its slots
			if s := &p.slots[i]; s.state == slotReady {
				p.markSettled(s)
				ln.log.recordSettled(ln, s.seq, s.seq)
			}
		}
	}
	ln.removeEmptyPages()
}
