package store

import (
	"reflect"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// This file describes a lane for monitors. It works that out when asked, so that
// a message costs nothing more on its way through.

// An Amount is some messages, and the size of their bodies.
type Amount struct {
	Messages int
	Bytes    int64
}

// Add adds another amount to a.
func (a *Amount) Add(other Amount) {
	a.Messages += other.Messages
	a.Bytes += other.Bytes
}

// A Census counts a lane's live messages.
type Census struct {
	Ready, Taken                 Amount
	ReadyInMemory, TakenInMemory Amount
	// Memory is what its pages and messages take. One that several queues share counts in each.
	Memory int64
}

var pageOverhead = int64(reflect.TypeFor[page]().Size() + reflect.TypeFor[extent]().Size())

// Census looks at each page, and at the slots of those that have been delivered from. It reads nothing from disk.
func (ln *Lane) Census() (c Census) {
	for _, p := range ln.pages {
		ready, taken, size := Amount{p.ready, p.readyBytes}, Amount{}, 0
		if p.ready < len(p.slots) {
			taken, size = p.countSlots()
		} else if p.resident {
			size = p.size
		}
		c.Ready.Add(ready)
		c.Taken.Add(taken)
		if p.resident {
			c.ReadyInMemory.Add(ready)
			c.TakenInMemory.Add(taken)
		}
		c.Memory += pageOverhead + int64(size+len(p.packed))
	}
	return c
}

// countSlots returns the taken messages, and the memory of all slots and their messages.
func (p *page) countSlots() (taken Amount, size int) {
	for i := range p.slots {
		s := &p.slots[i]
		size += slotOverhead + len(s.message)
		if s.state == slotTaken {
			taken.Add(Amount{1, int64(s.bodySize)})
		}
	}
	return taken, size
}

// Stamps are the times of a message.
type Stamps struct {
	seq          uint64
	Arrival      int64
	Timestamp    int64 // its publisher's property, if HasTimestamp
	HasTimestamp bool
}

func stampsOf(seq uint64, m message.Message) Stamps {
	p := m.Properties()
	return Stamps{seq, m.Arrival(), int64(p.Timestamp), p.Flags&message.HasTimestamp != 0}
}

// Oldest returns the stamps of the first message that is ready or taken. It reports false if there is none,
// or it cannot be read. One that is only on disk is read once, and its page stays out of memory.
func (ln *Lane) Oldest() (Stamps, bool) {
	if len(ln.pages) == 0 {
		return Stamps{}, false
	}
	p := ln.pages[0]
	seq, m := p.firstLive()
	if m != nil {
		return stampsOf(seq, m), true
	}
	if ln.oldest == nil || ln.oldest.seq != seq {
		if ln.log.unreadable[p] != nil {
			return Stamps{}, false
		}
		m, err := p.readOne(seq)
		if err != nil {
			p.noteRead(err)
			return Stamps{}, false
		}
		ln.oldest = new(stampsOf(seq, m))
	}
	return *ln.oldest, true
}

// HeadInMemory returns the stamps of the first ready message, if there is one and it takes no read.
func (ln *Lane) HeadInMemory() (Stamps, bool) {
	if ln.ready == 0 || !ln.headPage().resident {
		return Stamps{}, false
	}
	s := ln.headPage().head()
	return stampsOf(s.seq, s.message), true
}

// firstLive returns p's first live message, which is nil unless p is resident.
func (p *page) firstLive() (seq uint64, m message.Message) {
	for i := range p.slots {
		if s := &p.slots[i]; s.state != slotSettled {
			return s.seq, s.message
		}
	}
	return p.first, nil
}

// readOne reads p's extent as far as a live message, and changes nothing.
func (p *page) readOne(seq uint64) (message.Message, error) {
	if p.isVolume() {
		item, err := p.lane.StreamItem(seq)
		return item.Message, err
	}
	r, err := p.openExtent(leastWindow)
	if err != nil {
		return nil, err
	}
	defer r.close()
	for len(r.slots) == 0 || r.lastSeq() < seq {
		r.references = r.references[:0] // only the last is worth resolving
		if err := r.next(); err != nil {
			return nil, err
		}
	}
	err = r.resolve()
	return r.slots[len(r.slots)-1].message, err
}
