package store

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// round does all the keeper's work that is due. Unless retire is 0, it retires
// the journal's generations up to that one. cleanStop is set for the round of [Store.Close].
//
// The order on disk is what makes a crash safe: new segments are synced, then the
// manifest lists them, and only then are old segments removed and journal files reused.
//
// A step that fails for lack of room does not hold up the later ones, since
// they are the ones that free it. Only a final error ends the round early.
func (k *keeper) round(retire uint64, cleanStop bool) error {
	k.refillReserve()
	spillErr := k.spill()
	if k.store.Err() != nil {
		// The store has failed, so the manifest stays as it is, and so do the segments
		// that it lists. Memory and spill files must still be reclaimed.
		k.collectChanges()
		k.manifestChanges, k.abandonedDrops = nil, nil
		k.removeEmptySegments(func(*segment) bool { return true })
		return spillErr
	}

	flushErr := k.rescuePages()
	if retire != 0 && flushErr == nil {
		flushErr = k.flushGenerations(retire)
	}
	if flushErr != nil { // the journal is still needed
		retire, cleanStop = 0, false
	}
	if !cleanStop && !vfs.IsFinal(flushErr) {
		flushErr = errors.Join(flushErr, k.compactSegments())
	}
	if vfs.IsFinal(flushErr) {
		return flushErr
	}

	if !cleanStop {
		k.tendVolumes()
	}
	k.collectChanges()
	manifestErr := k.updateManifest(retire, cleanStop)
	k.removeEmptySegments(func(*segment) bool { return manifestErr != nil })
	if manifestErr == nil {
		manifestErr = k.compactManifest()
	}
	return errors.Join(spillErr, flushErr, manifestErr)
}

func (k *keeper) refillReserve() {
	// The reserve is for writes that free space, so a store that has stored nothing needs none.
	needed := k.store.replicated() || k.store.Appended() > 0 || len(k.segments) > 0 || k.store.reserve.spent.Load()
	if !needed {
		return
	}
	troubleChanged := k.store.reserve.refill()
	if troubleChanged {
		k.store.troubleChanged()
	}
}

// collectChanges takes the logs' released extents and queued pages. It adds
// their records to manifestChanges, and brings the segments' counts up to date.
func (k *keeper) collectChanges() {
	for _, l := range k.takeLogs(&k.changedLogs) {
		l.Lock()
		for _, p := range l.queuedPages { // first, or a segment whose only extent was split would seem empty
			if p.extent != nil && p.extent.page == nil {
				p.extent.assignTo(p)
			}
		}
		for _, e := range l.releasedExtents {
			k.dropExtent(e)
		}
		for _, p := range l.queuedPages {
			k.collectPage(p)
		}
		l.releasedExtents, l.queuedPages = nil, nil
		l.inChangedList = false
		l.Unlock()
	}
}

func (k *keeper) collectPage(p *page) {
	stale := p.manifestStale
	p.queuedForKeeper, p.manifestStale = false, false
	if p.extent == nil { // it was discarded or merged since it was queued
		return
	}
	if stale && p.lane.durable() {
		listing := p.listing()
		k.manifestChanges = listing.Append(k.manifestChanges)
	}
	if stale {
		k.noteStreamPage(p)
	}
	p.extent.setLive(p.live)
	k.classifySegment(p.extent.segment)
	if p.allReady() { // no consumer is at work on it
		p.evict()
	}
}

func (k *keeper) dropExtent(e *extent) {
	if e.page == nil { // it was split off and used up between two rounds
		return
	}
	s := e.segment
	if s.durable {
		k.manifestChanges = format.AppendDrop(k.manifestChanges, e.location())
		k.noteDrop(e)
	}
	e.unassign()
	k.classifySegment(s)
}

func (k *keeper) updateManifest(retire uint64, cleanStop bool) error {
	if retire == 0 && len(k.manifestChanges) == 0 && !cleanStop {
		return nil
	}
	// The manifest must not run ahead of the journal. A message that it shows as
	// gone may have been dead-lettered, and if the record that puts it in its next
	// queue were still in memory, a crash would lose it from both.
	if err := k.store.syncWith(k.errands); err != nil {
		if k.store.Err() == nil { // only stalled
			err = errors.Join(err, k.dropAbandoned())
		}
		return err
	}
	err := k.store.WithReserve(func() error {
		retired := max(retire, k.manifest.Retired())
		if k.store.replicated() {
			return k.updateReplicaManifest(retired)
		}
		return k.manifest.Update(k.manifestChanges, retired, cleanStop)
	})
	if err != nil {
		return err
	}
	k.manifestChanges, k.abandonedDrops = nil, nil
	k.manifestUpdates++
	if retire != 0 {
		k.store.journal.retire(retire)
	}
	return nil
}

// removeEmptySegments keeps the durable ones that the manifest may still list,
// because a start refuses a manifest that lists a missing segment.
func (k *keeper) removeEmptySegments(mayBeListed func(*segment) bool) {
	var kept []*segment
	for _, s := range k.emptySegments {
		if s.durable && (mayBeListed(s) || k.pins.Load() > 0 || k.keptForBackup(s)) {
			kept = append(kept, s)
			continue
		}
		if err := k.store.disk.Remove(s.name); err != nil {
			k.store.logger.Warn("could not remove an empty segment; the next start will", "error", err)
		}
	}
	k.emptySegments = kept
}
