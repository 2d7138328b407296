package store

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

var (
	// ErrBackupRunning refuses a second backup. One at a time bounds the memory and the disk that they hold.
	ErrBackupRunning = errors.New("another backup is being taken")
	// ErrBackupInTheWay ends a backup, so that it is never what blocks publishers.
	ErrBackupInTheWay = errors.New("the broker's disk is short of room, and the backup was keeping files that are no longer needed")
)

// A Backup is what a start would find after a crash at one moment, had all the journal been synced.
//
// The manifest alone would not do, since it may show a message as gone from one queue whose copy in
// the next is only in the journal. So a backup ends the journal's generation, has the keeper retire it,
// and keeps each record from then on, until [Backup.Cut].
type Backup struct {
	Manifest []byte
	Segments []SegmentFile // by id
	Tail     []byte        // the records that may be missing from the manifest

	store     *Store
	end       Position      // of the tail
	resume    func()        // lets the keeper go on
	last      uint64        // the keeper's: the highest id in Segments
	copied    atomic.Uint64 // and the highest that has been copied
	abandoned atomic.Bool
}

// A SegmentFile is a segment that a backup needs.
type SegmentFile struct {
	ID   uint64
	Size int64
}

// BeginBackup returns with the keeper paused, which is what bounds the tail. So Cut or Close must follow soon.
func (s *Store) BeginBackup(cancel <-chan struct{}) (*Backup, error) {
	resumed := make(chan struct{})
	b := &Backup{store: s, resume: sync.OnceFunc(func() { close(resumed) })}
	if !s.keeper.backup.CompareAndSwap(nil, b) {
		return nil, ErrBackupRunning
	}
	s.journal.startTail()
	listed := make(chan error, 1)
	s.keeper.callAfterRound(func(err error) {
		if err == nil {
			err = b.list()
		}
		listed <- err
		<-resumed
	})
	var err error
	select {
	case err = <-listed:
	case <-cancel:
		err = ErrCancelled
	case <-s.closing:
		err = ErrClosed
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// list runs on the keeper's goroutine.
func (b *Backup) list() (err error) {
	k := b.store.keeper
	sizes := k.durableSizes()
	for _, id := range slices.Sorted(maps.Keys(sizes)) {
		b.Segments, b.last = append(b.Segments, SegmentFile{id, sizes[id]}), id
	}
	b.Manifest, err = k.manifest.Bytes()
	return err
}

// Cut fixes the backup's moment. The catalog must be held still meanwhile, and be copied as it is then.
func (b *Backup) Cut() {
	b.Tail, b.end = b.store.journal.endTail()
	b.resume()
}

// AwaitCommit follows Cut. Until it returns, the tail may hold what a cluster never commits.
func (b *Backup) AwaitCommit(cancel <-chan struct{}) error { return b.store.Wait(b.end, cancel) }

// CopySegment writes f.Size bytes to w, or fails. It takes the segments in order, and each may be removed once it is copied.
func (b *Backup) CopySegment(f SegmentFile, w io.Writer) error {
	size, found, err := b.store.copySegment(f.ID, f.Size, w)
	switch {
	case b.abandoned.Load():
		return ErrBackupInTheWay
	case err != nil || b.store.Err() != nil: // once the store has closed, another may reuse the names of its segments
		return cmp.Or(b.store.Err(), err)
	case !found:
		return b.store.damage(format.SegmentName(f.ID), 0, format.ErrMissing)
	}
	b.copied.Store(f.ID)
	if size < f.Size { // what was cut off holds no message that is left
		_, err = w.Write(make([]byte, f.Size-size))
	}
	return err
}

// Busy reports whether anything has been published or settled since it was last called.
func (b *Backup) Busy() bool {
	before := b.end
	b.end = b.store.Appended()
	return b.end != before
}

// Close lets the segments go, and another backup begin.
func (b *Backup) Close() {
	b.store.journal.endTail()
	b.resume()
	b.store.keeper.backup.Store(nil)
}

// keptForBackup reports whether an empty segment must stay.
func (k *keeper) keptForBackup(s *segment) bool {
	b := k.backup.Load()
	if b == nil || b.abandoned.Load() || s.id <= b.copied.Load() || s.id > b.last {
		return false
	}
	if _, short := k.roomIsShort(); short {
		b.abandoned.Store(true)
		return false
	}
	k.runSoon() // to look again
	return true
}

// startTail begins a generation, since a record may refer to an earlier one of the same.
func (j *journal) startTail() {
	j.lockBetweenBatches()
	defer j.mu.Unlock()
	j.closeGeneration()
	j.tail = []byte{}
}

func (j *journal) endTail() (records []byte, end Position) {
	j.lockBetweenBatches()
	defer j.mu.Unlock()
	records, j.tail = j.tail, nil
	return records, j.appended
}

// InstallBackup makes a single node's store of a backup, whose segments are in place already.
func InstallBackup(disk vfs.FS, manifest, tail []byte) error {
	listings, err := ListingsOf(manifest, "the backup's manifest")
	if err != nil {
		return err
	}
	journal := newJournalDraft(disk, 0)
	if err := journal.Add(tail); err != nil {
		return err
	}
	if err := journal.finish(); err != nil {
		return err
	}
	return format.InstallManifest(disk, listings, 0, false)
}
