package store

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A message that goes to many queues is stored once: in the journal, where the others
// have copy records, and in a segment, where they have references. Neither kind
// of record points out of its file, so what belongs together must go to one file.
// [Store.BeginFanout] sees to that for the journal, and [flusher.flushInOrder] for segments.

// leastShared is the size from which a reference saves enough to pay for its second read.
const leastShared = 64

func worthSharing(m message.Message) bool { return m.Shared() && len(m) >= leastShared }

// An original is a shared message that the open segment holds.
type original struct {
	format.Span
	message message.Message
	users   int // records, its own included
}

// originals are found by their bytes, since queues that read a message back each have
// their own copy. A message that was never evicted is one slice, and needs no hash.
type originals struct {
	byAddress map[*byte]*original
	byHash    map[uint64]*original
}

var hashSeed = maphash.MakeSeed()

// findOrAdd returns the original of m. A new one has no users yet.
func (all *originals) findOrAdd(m message.Message, readBack bool) *original {
	if o := all.byAddress[&m[0]]; o != nil {
		return o
	}
	hash := maphash.Bytes(hashSeed, m)
	if o := all.byHash[hash]; o != nil && bytes.Equal(o.message, m) {
		return o
	}
	if all.byHash == nil {
		all.byAddress, all.byHash = map[*byte]*original{}, map[uint64]*original{}
	}
	if readBack {
		m = slices.Clone(m) // or it would keep all that was read with it in memory
	}
	o := &original{message: m}
	all.byAddress[&m[0]], all.byHash[hash] = o, o
	return o
}

// addShared writes a shared message, or a reference if the segment has it already.
func (w *segmentWriter) addShared(p *page, s *slot, to *pendingExtent) {
	o, at := w.originals.findOrAdd(s.message, p.extent != nil), p.lane.place(s.seq)
	if o.users == 0 {
		o.Offset = w.size()
		w.buffer = format.AppendMessage(w.buffer, at, s.message)
		o.Size = int(w.size() - o.Offset)
		to.extent.weight -= o.Size // weighShares gives it a part back
	} else {
		w.buffer = format.AppendReference(w.buffer, at, o.Span)
	}
	o.users++
	to.shares = append(to.shares, o)
	s.message = o.message // so that the pages that wait for this segment hold one copy between them
}

// weighShares divides shared messages among their extents, once the segment is complete. It
// rounds up, or a segment of which nothing is settled could seem to be worth compacting.
func (pending *pendingExtent) weighShares() {
	for _, o := range pending.shares {
		pending.extent.weight += (o.Size + o.users - 1) / o.users
	}
}

// BeginFanout keeps the journal in one generation until [Store.EndFanout], for a caller who
// is about to append that many bytes of messages to several queues. If the generation
// changed meanwhile, they would be written again. It reports false, and needs no
// EndFanout, if they are too few for that to matter.
func (s *Store) BeginFanout(bytes int) bool {
	j := s.journal
	if int64(bytes) < j.fileSize/64 {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.makeRoom(bytes)
	j.fanouts++
	return true
}

// EndFanout follows [Store.BeginFanout].
func (s *Store) EndFanout() {
	j := s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fanouts--
	if j.replication != nil && j.replication.held {
		wake.Up(j.wakeWriter)
	}
	j.checkLimits()
}
