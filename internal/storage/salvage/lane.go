package salvage

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

type laneKey struct {
	queue uint64
	lane  format.LaneID
}

// A lane is all that the survey has read about one lane of a queue.
type lane struct {
	candidates     []candidate // in the order of reading; after resolve, the saved messages in the lane's order
	settlements    []settlement
	lostUnnumbered int    // messages that are lost, and whose sequence numbers are unknown
	highest        uint64 // the highest number that it is known to have used
}

// A candidate is one record of a message. A message can have several, as when
// it is in both the journal and a segment. A candidate is in one of three states:
//
//	on disk    its record in a segment is intact, and stays: location and size are set
//	in memory  it came from the journal or a corrected record, and the repair must write it: message is set
//	lost       the message existed, and its bytes cannot be read
type candidate struct {
	format.Slot
	// order counts candidates and settlements as they are read, which is the
	// order in which they were written.
	order int

	location format.Location
	size     int // of the record
	message  message.Message
	lost     bool

	arrival int64
	timed   bool // the message has a TTL of its own
	settled bool // set by resolve
}

// weight is what reading c takes, which for a reference is more than its own record.
func (c *candidate) weight() int { return max(c.size, int(c.BodySize)) }

// A settlement is a range of sequence numbers that the journal says are gone.
type settlement struct {
	first, last uint64
	order       int
}

// describe returns a candidate with what a listing needs to know of m.
func describe(m message.Message) candidate {
	_, timed := m.TTL()
	return candidate{Slot: format.Slot{BodySize: uint32(len(m.Body()))}, arrival: m.Arrival(), timed: timed}
}

// inMemory returns a candidate with a copy of m, so that m's file can be freed.
func inMemory(m message.Message) candidate {
	c := describe(m)
	c.message = slices.Clone(m)
	return c
}

// readChange is [format.Record.ReadChange] for a record that may be corrupt, so
// it also refuses an id that no queue can have had.
func readChange(record format.Record, originals format.Originals) (format.Change, bool) {
	change, ok := record.ReadChange(originals)
	return change, ok && change.Queue > 0 && change.Queue < format.MaxSeq
}

// laneAt returns the lane of a place. For a queue that is not wanted, that is a throwaway.
func (r *Report) laneAt(at format.Place) *lane {
	r.LastID = max(r.LastID, at.Queue)
	key := laneKey{at.Queue, at.Lane}
	ln := r.lanes[key]
	if ln == nil {
		ln = &lane{}
		if r.wanted(at.Queue) {
			r.lanes[key] = ln
		}
	}
	return ln
}

func (r *Report) addCandidate(at format.Place, c candidate) {
	r.lastOrder++
	c.Seq, c.order = at.Seq, r.lastOrder
	ln := r.laneAt(at)
	ln.candidates = append(ln.candidates, c)
}

func (r *Report) addSettlement(first format.Place, last uint64) {
	r.lastOrder++
	ln := r.laneAt(first)
	ln.settlements = append(ln.settlements, settlement{first.Seq, last, r.lastOrder})
}

// resolve leaves one candidate for each message that is saved, in order, and
// returns how many messages are lost. One that was settled is neither.
func (ln *lane) resolve() (lost int) {
	ln.keepBestCandidates()
	ln.markSettled()
	if len(ln.candidates) > 0 {
		ln.highest = max(ln.highest, ln.candidates[len(ln.candidates)-1].Seq)
	}
	lost = ln.lostUnnumbered
	for _, c := range ln.candidates {
		if c.lost && !c.settled {
			lost++
		}
	}
	ln.candidates = slices.DeleteFunc(ln.candidates, func(c candidate) bool { return c.lost || c.settled })
	return lost
}

// closeGap ends a stream's lane with a gap if its last messages are lost, so that their offsets are not used again.
func (ln *lane) closeGap() {
	var last candidate
	if len(ln.candidates) > 0 {
		last = ln.candidates[len(ln.candidates)-1]
	}
	if last.Seq < ln.highest {
		gap := inMemory(message.NewGap(last.arrival))
		gap.Seq = ln.highest
		ln.candidates = append(ln.candidates, gap)
	}
}

// keepBestCandidates sorts by sequence number, and keeps for each the latest
// candidate that can be read, or else a lost one.
func (ln *lane) keepBestCandidates() {
	merit := func(c candidate) int {
		if c.lost {
			return 0
		}
		return c.order
	}
	slices.SortFunc(ln.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(merit(b), merit(a)))
	})
	ln.candidates = slices.CompactFunc(ln.candidates, func(a, b candidate) bool { return a.Seq == b.Seq })
}

func (ln *lane) markSettled() {
	for _, s := range ln.settlements {
		i, _ := slices.BinarySearchFunc(ln.candidates, s.first, func(c candidate, seq uint64) int { return cmp.Compare(c.Seq, seq) })
		for ; i < len(ln.candidates) && ln.candidates[i].Seq <= s.last; i++ {
			// A queue that is empty when the broker starts uses its sequence numbers
			// again, so a settlement says nothing of a message that was written after it.
			if ln.candidates[i].order < s.order {
				ln.candidates[i].settled = true
			}
		}
	}
}
