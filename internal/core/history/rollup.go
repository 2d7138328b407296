package history

import (
	"slices"
	"sync"
)

// firstWeeded is the first tier that leaves out what has been deleted. Finding that out takes a look at every queue.
const firstWeeded = 2

// rollUp merges each file that ends by a time into a frame of the next tier, unless that has been done. It does
// so again for a file that has gained frames since, from a peer. live lists the series that still exist.
func (s *Store) rollUp(until int64, live func() []Key) {
	sorted := sync.OnceValue(func() []Key {
		keys := live()
		slices.Sort(keys)
		return keys
	})
	for tier := range lastTier {
		for _, due := range s.dueForRollup(tier, until) {
			keep := func(Key) bool { return true }
			if tier+1 >= firstWeeded {
				keep = isAmong(sorted())
			}
			whole, err := s.merge(due.head, due.frames, keep)
			if err != nil || s.add(whole) != nil {
				return // the next tick tries again
			}
		}
	}
}

// isAmong returns a test that must be given rising keys.
func isAmong(sorted []Key) func(Key) bool {
	return func(key Key) bool {
		for len(sorted) > 0 && sorted[0] < key {
			sorted = sorted[1:]
		}
		return len(sorted) > 0 && sorted[0] == key
	}
}

// A rollup is a frame that is to be made of others.
type rollup struct {
	head
	frames []*frame
}

func (s *Store) dueForRollup(tier int, until int64) (due []rollup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files[tier] {
		h := head{from: f.start, to: f.end, ticks: f.ticks(), tier: uint8(tier + 1)}
		if f.end <= until && h.ticks > 0 && s.wants(h) {
			h.gap = slices.ContainsFunc(f.frames, func(fr *frame) bool { return fr.gap })
			due = append(due, rollup{h, f.frames})
		}
	}
	return due
}

// A cursor goes through a frame's entries, with one block in memory.
type cursor struct {
	*frame
	entry     entry
	valid     bool
	nextBlock int
	reader    entryReader
	buffer    []byte
}

// advance takes a damaged block for the end of the frame.
func (c *cursor) advance(s *Store, in *frameFile) (err error) {
	for {
		c.valid = c.reader.next(0, &c.entry)
		if c.valid || c.nextBlock == c.blocks() {
			return nil
		}
		if c.reader, err = in.readBlock(c.frame, c.nextBlock, &c.buffer); err != nil {
			return s.dropIfLost(c.frame, err)
		}
		c.nextBlock++
	}
}

// merge returns one frame with all that is in some frames of one file, for the keys that are to be kept.
func (s *Store) merge(h head, frames []*frame, keep func(Key) bool) ([]byte, error) {
	in := frameFile{disk: s.disk}
	defer in.close()
	cursors := make([]cursor, len(frames))
	for i := range cursors {
		cursors[i].frame = frames[i]
		if err := cursors[i].advance(s, &in); err != nil {
			return nil, err
		}
	}
	var out frameBuilder
	for key, more := leastKey(cursors); more; key, more = leastKey(cursors) {
		var sum entry
		found := false
		for i := range cursors {
			c := &cursors[i]
			if !c.valid || c.entry.key != key {
				sum.interrupted = sum.interrupted || c.gap
				continue
			}
			if found {
				sum.absorb(&c.entry)
			} else {
				sum, found = c.entry, true
			}
			if err := c.advance(s, &in); err != nil {
				return nil, err
			}
		}
		if keep(key) {
			out.add(&sum)
		}
	}
	return out.finish(h), nil
}

func leastKey(cursors []cursor) (least Key, found bool) {
	for i := range cursors {
		if c := &cursors[i]; c.valid && (!found || c.entry.key < least) {
			least, found = c.entry.key, true
		}
	}
	return least, found
}
