package history

import (
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

var errTooLarge = errors.New("too many queues are changing for the space that history may take")

// makeRoom removes the files that are too old, and then more until a frame of that size fits. It needs s.writing.
func (s *Store) makeRoom(size int64) error {
	for {
		f, fits := s.nextToRemove(size)
		if f == nil && !fits {
			return errTooLarge
		}
		if f == nil {
			return nil
		}
		if err := vfs.Discard(s.disk, f.name()); err != nil {
			if fits { // on Windows, a query may have it open
				return nil
			}
			return err
		}
		s.mu.Lock()
		s.files[f.tier] = slices.Delete(s.files[f.tier], 0, 1)
		s.expired[f.tier] = max(s.expired[f.tier], f.end)
		s.mu.Unlock()
	}
}

// What the removal of a file costs, least first.
const (
	costsResolution = iota
	costsTheOldestDay
	costsRecentHistory
)

// nextToRemove returns the oldest file of some tier, or nil, and whether that many more bytes fit
// as things are. For room it picks the removal that costs least, in the tier that takes the most.
func (s *Store) nextToRemove(size int64) (_ *file, fits bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tooOld, spare *file
	var spareCost int
	var spareUsed int64
	for i, files := range s.files {
		if len(files) == 0 {
			continue
		}
		var used int64
		for _, f := range files {
			used += f.size
		}
		size += used
		oldest, cost := files[0], costsRecentHistory
		if s.isRolledUp(oldest) {
			cost = costsResolution
		} else if i == lastTier {
			cost = costsTheOldestDay
		}
		if age := s.newest - oldest.end; age >= Span.Milliseconds() || cost == costsResolution && age >= tiers[i].keep {
			tooOld = oldest
		}
		if spare == nil || cost < spareCost || cost == spareCost && used > spareUsed {
			spare, spareCost, spareUsed = oldest, cost, used
		}
	}
	fits = size <= s.maxSize
	if fits || tooOld != nil {
		return tooOld, fits
	}
	return spare, false
}

// isRolledUp reports whether a coarser frame has all that a file has. It needs s.mu.
func (s *Store) isRolledUp(f *file) bool {
	for coarser := f.tier + 1; coarser < len(tiers); coarser++ {
		frames := s.fileFor(coarser, f.end).frames
		if i, covered := f.covering(frames); covered {
			return frames[i].ticks >= f.ticks()
		}
	}
	return len(f.frames) == 0
}
