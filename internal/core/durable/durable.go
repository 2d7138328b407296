// Package durable is the core's one door to the disk. Behind it are the catalog,
// which keeps definitions, and the store, which keeps messages. A caller commits
// a change to the one, or waits for a position in the other's journal.
//
// It calls catalog, store and backup, whose locks come after all of the core's. Its
// only own lock is the line in [Storage.KeepPace].
package durable

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/storage/backup"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Options are what storage is opened with.
type Options struct {
	FS        vfs.FS
	Logger    *slog.Logger
	Gate      *shutdown.Gate
	Store     store.Options // but for its Logger
	WallClock func() time.Time
	Term      *Term // nil on a single node
}

// A Catalog is what Storage needs of [catalog.Catalog].
type Catalog interface {
	Commit(*catalog.Change) error
	IDs() *catalog.IDs
	LoadAccess() (*catalog.Definitions, error)
	backup.Catalog
	Close() error
}

// Storage is one data directory.
type Storage struct {
	Clock *clock.Clock

	options        Options
	catalog        Catalog
	store          *store.Store
	savedClock     atomic.Pointer[clock.Reading] // the last that went to the catalog
	nextClockCheck atomic.Int64
	firstInLine    chan struct{} // held by the one caller of KeepPace who watches the disk
}

// Logs are the messages that were recovered, by the id of their queue or delay log.
type Logs map[uint64]*store.QueueLog

// OpenCatalog is the first step of opening a directory. seed fills a new catalog.
func OpenCatalog(fs vfs.FS, seed catalog.Seed) (c *catalog.Catalog, d *catalog.Definitions, err error) {
	used, err := store.Exists(fs)
	if err != nil {
		return nil, nil, err
	}
	if used { // the catalog is made before the store, so if there is none it is lost, not new
		seed = nil
	}
	err = store.WithReserve(fs, func() (err error) {
		c, d, err = catalog.Open(fs, seed)
		return err
	})
	return c, d, err
}

// Open recovers the messages of what a catalog defines. It takes the catalog over, and closes it on failure.
func Open(c Catalog, d *catalog.Definitions, options Options) (*Storage, Logs, error) {
	s := &Storage{options: options, catalog: c, firstInLine: make(chan struct{}, 1)}
	s.startClock(clock.Reading(d.Clock))
	messages, logs, err := options.openStore(d)
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	s.store = messages
	if s.claimClockSave() { // before any message carries a time that is far beyond the saved one
		s.saveClock()
	}
	return s, logs, nil
}

func (o Options) openStore(d *catalog.Definitions) (*store.Store, Logs, error) {
	if o.Term != nil {
		return o.Term.Replica.Store, o.Term.Logs, nil
	}
	o.Store.Logger = o.Logger
	return store.Open(o.FS, StoredQueues(d), o.Store)
}

// StoredQueues is what the store needs to know of a catalog.
func StoredQueues(d *catalog.Definitions) store.Queues {
	queues := store.Queues{LastID: uint64(d.LastQueueID)}
	for _, row := range d.Queues {
		queues.IDs = append(queues.IDs, uint64(row.ID))
	}
	for _, row := range d.Exchanges {
		if row.DelayLog != 0 {
			queues.IDs = append(queues.IDs, uint64(row.DelayLog))
		}
	}
	return queues
}

// Close stores all that is in memory. Nobody may be using a queue.
func (s *Storage) Close() error {
	s.saveClock()
	if term := s.options.Term; term != nil {
		return term.Replica.HandOver()
	}
	return errors.Join(s.store.Close(), s.catalog.Close())
}

// IDs gives out the ids of new rows.
func (s *Storage) IDs() *catalog.IDs { return s.catalog.IDs() }

// LoadAccess reads the users and their permissions back.
func (s *Storage) LoadAccess() (*catalog.Definitions, error) { return s.catalog.LoadAccess() }

// Commit makes all of a change durable, or none of it.
func (s *Storage) Commit(change *catalog.Change) error {
	if change.Empty() {
		return nil
	}
	err := s.catalog.Commit(change)
	if errors.Is(err, catalog.ErrInDoubt) {
		// A queue's deletion may be on disk after all, and what the queue took from now on would be lost.
		s.store.Fail(err)
	}
	return err
}

// CommitUrgently is Commit for a change that must get through on a full disk, such as a deletion.
func (s *Storage) CommitUrgently(change *catalog.Change) error {
	return s.store.WithReserve(func() error { return s.Commit(change) })
}

// HasRoomToSpare reports whether a change that can wait should be committed now.
// When the disk is full, the room that is left is for messages.
func (s *Storage) HasRoomToSpare() bool { return s.Err() == nil && s.Trouble() == nil }

// Err returns why nothing more is stored until a restart, or nil.
func (s *Storage) Err() error { return s.store.Err() }

// Trouble returns why no messages can be stored for now, or nil. That clears by itself.
func (s *Storage) Trouble() error { return s.store.Trouble() }

// OnTrouble sets what is called, under no lock, when the answer of Trouble may have changed.
func (s *Storage) OnTrouble(f func()) { s.store.OnTrouble(f) }

// FreeSpace returns the bytes that are free on the directory's disk.
func (s *Storage) FreeSpace() (int64, error) { return s.options.FS.Free() }

// Room is FreeSpace less what messages that have been taken will still need. In a cluster, a majority must have it.
func (s *Storage) Room() (int64, error) {
	room, err := s.store.Room()
	if term := s.options.Term; term != nil {
		room = min(room, term.MajorityFree())
	}
	return room, err
}

// Reclaim has the store look soon for space that it can give back.
func (s *Storage) Reclaim() { s.store.Reclaim() }

// AwaitManifest returns once what was done to queues without the journal, such as setting damaged messages aside, is durable.
func (s *Storage) AwaitManifest() error { return s.store.AwaitRound() }
