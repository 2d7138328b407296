package history

import (
	"encoding/binary"
	"math/bits"

	"github.com/leveret-mq/leveret/internal/base/meter"
)

// Depths count the messages that are in one queue or many.
type Depths struct{ Ready, Unacked, Delayed int64 }

// Messages returns their sum.
func (d Depths) Messages() int64 { return d.Ready + d.Unacked + d.Delayed }

func (d Depths) plus(o Depths) Depths {
	return Depths{d.Ready + o.Ready, d.Unacked + o.Unacked, d.Delayed + o.Delayed}
}

func (d Depths) minus(o Depths) Depths {
	return Depths{d.Ready - o.Ready, d.Unacked - o.Unacked, d.Delayed - o.Delayed}
}

// Figures are what a series records. As in the live figures, Published counts
// a queue's copies, but each message only once for a virtual host or the broker.
type Figures struct {
	Depths
	Counts meter.Counts
}

func (f *Figures) add(o *Figures) {
	f.Depths = f.plus(o.Depths)
	addCounts(&f.Counts, &o.Counts)
}

func addCounts(sum, more *meter.Counts) {
	for e, n := range more {
		sum[e] += n
	}
}

// An entry is what happened to one series in one frame. It depends on no other entry, so any frame can be lost.
type entry struct {
	key           Key
	before, after Depths
	counts        meter.Counts
	// interrupted says that a gap follows within the frame, so after may not have held at its end.
	interrupted bool
}

// absorb adds an entry that follows e.
func (e *entry) absorb(next *entry) {
	e.after, e.interrupted = next.after, next.interrupted
	addCounts(&e.counts, &next.counts)
}

// An entry is stored as its key's distance from the one before, two masks of the
// numbers that are not 0, and those numbers. All are varints.
const (
	depthNumbers   = 6
	interruptedBit = 1 << depthNumbers
)

func (e *entry) appendTo(b []byte, previous Key) []byte {
	change := e.after.minus(e.before)
	depths := [depthNumbers]int64{e.before.Ready, e.before.Unacked, e.before.Delayed, change.Ready, change.Unacked, change.Delayed}
	depthMask, countMask := maskOf(depths[:]), maskOf(e.counts[:])
	if e.interrupted {
		depthMask |= interruptedBit
	}
	b = binary.AppendUvarint(b, uint64(e.key-previous))
	b = binary.AppendUvarint(binary.AppendUvarint(b, depthMask), countMask)
	for _, n := range depths {
		if n != 0 {
			b = binary.AppendVarint(b, n)
		}
	}
	for ; countMask != 0; countMask &= countMask - 1 {
		b = binary.AppendUvarint(b, e.counts[bits.TrailingZeros64(countMask)])
	}
	return b
}

func maskOf[N int64 | uint64](numbers []N) (mask uint64) {
	for i, n := range numbers {
		if n != 0 {
			mask |= 1 << i
		}
	}
	return mask
}

// An entryReader goes through the entries of a block.
type entryReader struct {
	rest      []byte
	key       Key // of the last entry
	malformed bool
}

func (r *entryReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.rest, r.malformed = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// next reads the next entry whose key is at least from, and reports whether there is one.
func (r *entryReader) next(from Key, e *entry) bool {
	for len(r.rest) > 0 {
		r.key += Key(r.number())
		depthMask, countMask := r.number(), r.number()
		if r.key >= from {
			r.decode(depthMask, countMask, e)
			return !r.malformed
		}
		for range bits.OnesCount64(depthMask&^interruptedBit) + bits.OnesCount64(countMask) {
			r.number()
		}
	}
	return false
}

func (r *entryReader) decode(depthMask, countMask uint64, e *entry) {
	if depthMask >= 2*interruptedBit || countMask >= 1<<len(e.counts) {
		r.rest, r.malformed = nil, true
		return
	}
	var depths [depthNumbers]int64
	for i := range depths {
		if depthMask&(1<<i) != 0 {
			zigzag := r.number()
			depths[i] = int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
	before := Depths{depths[0], depths[1], depths[2]}
	*e = entry{key: r.key, before: before, after: before.plus(Depths{depths[3], depths[4], depths[5]}), interrupted: depthMask&interruptedBit != 0}
	for ; countMask != 0; countMask &= countMask - 1 {
		e.counts[bits.TrailingZeros64(countMask)] = r.number()
	}
}
