package store

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Compaction only saves space. So unless an error is final, it is logged and not
// returned: a round that returns an error blocks publishers.

// classifySegment lists a segment for removal if it is empty, or for compaction
// if less than a quarter of it is live.
func (k *keeper) classifySegment(s *segment) {
	switch {
	case s.extentsInUse == 0:
		delete(k.segments, s.id)
		delete(k.toCompact, s)
		k.emptySegments = append(k.emptySegments, s)
	case s.liveBytes < (s.size-format.HeaderSize)/4 && s.mostlySettledAt.IsZero():
		s.mostlySettledAt = time.Now()
		k.toCompact[s] = struct{}{}
	}
}

// compactSegments flushes what is left in mostly settled segments to new ones,
// so that a few messages that nobody settles cannot pin much disk space.
func (k *keeper) compactSegments() error {
	due, short := k.segmentsToCompact()
	if len(due) == 0 {
		return nil
	}
	quota := k.compactionQuota()
	emptiestFirst := slices.SortedFunc(slices.Values(due), func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.liveBytes*b.size, b.liveBytes*a.size), cmp.Compare(a.id, b.id))
	})
	var err error
	postponed := false
	for _, durable := range []bool{true, false} {
		f := &flusher{keeper: k, durable: durable, useReserve: true}
		for _, s := range emptiestFirst {
			if s.durable != durable {
				continue
			}
			if quota <= 0 {
				postponed = true
				break
			}
			quota -= s.liveBytes
			f.finishIfFull(false)
			k.compactSegment(s, f)
		}
		err = errors.Join(err, f.finishSegment())
	}
	if postponed && err == nil {
		k.runNow()
	} else if short {
		k.runSoon()
	}
	if err != nil && !vfs.IsFinal(err) {
		k.store.logger.Warn("could not rewrite mostly settled segments", "error", err)
		return nil
	}
	return err
}

// segmentsToCompact returns those that are due, and whether the disk is short of room.
// The shorter it is, the smaller the gain that is worth rewriting a segment for.
func (k *keeper) segmentsToCompact() (due []*segment, short bool) {
	options := &k.store.options
	room, short := k.roomIsShort()
	if !short {
		for s := range k.toCompact {
			// A segment that is being drained gets time to empty by itself.
			if time.Since(s.mostlySettledAt) >= options.RoundInterval {
				due = append(due, s)
			}
		}
		return due, false
	}
	k.collectChanges() // so that what was just purged or deleted counts
	leastGain := int64(8)
	if room < options.LowSpace*5/8 { // at half, the broker's own work stops, and only this can start it again
		leastGain = 128
	}
	for _, s := range k.segments {
		gain, fits := s.size-format.HeaderSize-s.liveBytes, s.liveBytes < max(room, 0)+k.store.reserve.size
		if gain > s.size/leastGain && fits && !s.damaged {
			due = append(due, s)
		}
	}
	return due, true
}

// roomIsShort has a margin, which lets publishers go on for a while once their alarm has cleared.
func (k *keeper) roomIsShort() (room int64, short bool) {
	lowSpace := k.store.options.LowSpace
	room, err := k.store.Room()
	return room, err == nil && lowSpace > 0 && room < lowSpace+lowSpace/4
}

// compactionQuota returns about how many live bytes one round may copy. It is
// small so that the journal does not wait long for its next retirement.
func (k *keeper) compactionQuota() int64 {
	quota := k.store.options.JournalFileSize
	if free, err := k.store.disk.Free(); err == nil && free < 2*quota {
		return 1 // a single segment, whose removal makes room for the next
	}
	return quota
}

func (k *keeper) compactSegment(s *segment, f *flusher) {
	for _, e := range slices.Clone(s.extents) {
		if !e.inUse() {
			continue
		}
		f.finishIfFull(true)
		err := f.flush(e.page, false)
		if err != nil {
			k.store.logger.Error("could not read a segment to rewrite it", "error", err)
			if format.IsDamage(err) { // another try would fail too
				s.damaged = true
				delete(k.toCompact, s)
			}
			return
		}
	}
}

func (k *keeper) compactManifest() error {
	err := k.manifest.Compact(k.store.options.JournalFileSize/128, len(k.segments) == 0)
	if format.IsDamage(err) {
		// The next start will refuse this manifest, so no more of the journal may be retired into it.
		return vfs.Final(err)
	}
	if err != nil && !vfs.IsFinal(err) {
		k.store.logger.Warn("could not compact the manifest", "error", err)
		return nil
	}
	return err
}
