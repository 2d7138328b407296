package store

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// ErrUnknownQueue is wrapped by the error for messages whose queue's id was never given out.
var ErrUnknownQueue = errors.New("the catalog never had that queue, so it is older than the rest; see 'leveret check --help'")

// A recovery rebuilds a store from its files, in two stages. [recovery.read]
// changes nothing on disk, so a start that finds damage leaves all as it was.
// [recovery.prepareForWriting] follows. No other goroutine runs meanwhile.
type recovery struct {
	*Store
	lastQueueID uint64
	logs        map[uint64]*QueueLog
	lastBatch   int64 // the offset of the last batch that was replayed
}

func newRecovery(disk vfs.FS, queues Queues, options Options) *recovery {
	r := &recovery{
		Store:       newStore(disk, options),
		lastQueueID: queues.LastID,
		logs:        make(map[uint64]*QueueLog, len(queues.IDs)),
	}
	for _, id := range queues.IDs {
		r.logs[id] = r.NewLog(id)
	}
	return r
}

// ErrReplica is the error of a single node that is started on the directory of a cluster's member.
var ErrReplica = errors.New("the data directory belongs to a member of a cluster; start it with --node, --peers and --cluster-secret-file, or see 'leveret cluster recover --help'")

func (r *recovery) read() error {
	if err := r.readManifest(); err != nil {
		return err
	}
	if r.keeper.manifest.Progress() != (format.Progress{}) {
		return ErrReplica
	}
	return r.replayJournal()
}

// readManifest restores a page for each listing, without reading its messages.
func (r *recovery) readManifest() error {
	listings, err := r.keeper.manifest.Load()
	if err != nil {
		return err
	}
	for i := range listings {
		if err := r.restoreListing(&listings[i]); err != nil {
			return err
		}
	}
	return nil
}

// queueLog returns a queue's log, or nil if the queue was deleted.
func (r *recovery) queueLog(id uint64) (*QueueLog, error) {
	if id > r.lastQueueID {
		return nil, fmt.Errorf("%s holds messages of queue %d: %w", r.disk.Path("."), id, ErrUnknownQueue)
	}
	return r.logs[id], nil
}

func (r *recovery) restoreListing(listing *format.Listing) error {
	k := r.keeper
	l, err := r.queueLog(listing.First.Queue)
	if err != nil {
		return err
	}
	// Even a deleted queue's segment keeps its id from being reused, since the manifest still names it.
	k.nextSegmentID = max(k.nextSegmentID, listing.Segment+1)
	if l == nil {
		k.manifestChanges = format.AppendDrop(k.manifestChanges, listing.Location)
		return nil
	}
	s, err := r.restoreSegment(listing.Segment)
	if err != nil {
		return err
	}
	if listing.Offset > s.size || int64(listing.Length) > s.size-listing.Offset {
		return r.damage(s.name, s.size, format.ErrCutShort)
	}
	ln := l.lane(listing.First.Lane)
	if !ln.endsBefore(listing.First.Seq) {
		return r.damage(format.ManifestName, 0, errors.New("two of its extents hold the same messages"))
	}
	ln.restorePage(listing, s)
	k.noteStreamPage(ln.lastPage())
	return nil
}

// restoreSegment returns the segment with that id. The first call reads its header.
func (r *recovery) restoreSegment(id uint64) (*segment, error) {
	if s := r.keeper.segments[id]; s != nil {
		return s, nil
	}
	name := format.SegmentName(id)
	f, h, err := format.Open(r.disk, name, format.KindSegment)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // nothing was written to it
	if h.ID != id {
		return nil, r.damage(name, 0, format.ErrWrongSegment)
	}
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	s := &segment{id: id, name: name, seed: h.Seed, durable: true, size: size}
	r.keeper.segments[id] = s
	return s, nil
}

// restorePage adds a cold or sparse page to the end of the lane.
func (ln *Lane) restorePage(listing *format.Listing, s *segment) {
	p := &page{lane: ln, first: listing.First.Seq, last: listing.Last, live: listing.Count, arrival: listing.Arrival, closed: true}
	bodyBytes := listing.ReadyBytes
	if listing.IndexSize > 0 {
		p.live = int(p.last - p.first + 1)
	}
	if listing.Slots != nil {
		// Count again: the listing's ReadyBytes leaves out messages that were taken, and are now ready.
		p.packed = listing.Slots
		p.unpackSlots()
		p.live, bodyBytes = len(p.slots), 0
		for i := range p.slots {
			bodyBytes += int64(p.slots[i].bodySize)
		}
	}
	p.addReady(p.live, bodyBytes)
	p.expireBy(listing.Expiry)
	e := &extent{segment: s, offset: listing.Offset, length: listing.Length, count: listing.Count, weight: cmp.Or(listing.Weight, listing.Length)}
	e.indexSize = int32(listing.IndexSize)
	e.assignTo(p)
	p.evict()
	ln.pages = append(ln.pages, p)

	l := ln.log
	l.live += p.live
	l.nextSeq = max(l.nextSeq, p.last+1, listing.RedeliveredBelow) // so that no new message counts as redelivered
	l.redeliveredBelow = max(l.redeliveredBelow, listing.RedeliveredBelow)
	l.timed = l.timed || listing.Timed
}

// prepareForWriting needs no free space, so a broker on a full disk can start and be drained.
func (r *recovery) prepareForWriting() error {
	k, j := r.keeper, r.journal
	retired := k.manifest.Retired()
	if !k.manifest.Clean() {
		for _, l := range r.logs {
			l.markAllRedelivered()
		}
	}
	// If only the process died, some of what was read may be in the page cache alone.
	// It must be on disk before anything is built on it.
	err := errors.Join(
		r.writer.syncReplayed(retired, r.lastBatch),
		r.disk.MakeDir(format.SpillDir),
		r.disk.SyncDir(format.JournalDir),
		r.disk.SyncDir("."),
	)
	if err != nil {
		return err
	}
	// Clear the clean flag, so that the next start can tell if this run crashed.
	if err := k.manifest.Update(nil, retired, false); err != nil {
		return err
	}
	for _, s := range k.segments {
		k.classifySegment(s)
	}
	err = r.removeLeftovers()
	j.retired = retired
	j.retiring = j.generation - 1 // all that was replayed
	if len(k.manifestChanges) > 0 || len(k.segments) > 0 || j.retiring > j.retired || r.reserve.spent.Load() {
		k.runNow()
	}
	return err
}

// removeLeftovers removes drafts, spill files, and the segments that no queue uses.
func (r *recovery) removeLeftovers() error {
	inUse := map[string]bool{}
	for _, s := range r.keeper.segments {
		inUse[s.name] = true
	}
	return errors.Join(
		vfs.Discard(r.disk, format.ManifestName+vfs.DraftSuffix),
		r.removeFiles(format.SpillDir, everyFile),
		r.removeFiles(format.SegmentDir, func(name string) bool { return !inUse[name] }),
		r.removeFiles(format.JournalDir, vfs.IsDraft),
	)
}

// markAllRedelivered is for a start after a crash; see [QueueLog.redeliveredBelow].
func (l *QueueLog) markAllRedelivered() {
	l.Lock()
	defer l.Unlock()
	l.redeliveredBelow = l.nextSeq
	for _, ln := range l.lanes {
		for _, p := range ln.pages {
			p.markManifestStale() // the listings carry the mark past a later clean stop
		}
	}
}
