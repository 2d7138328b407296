package store

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Options configure a store. A zero field takes its default.
type Options struct {
	Logger *slog.Logger
	// MemoryBudget is what transient messages, and those read back from
	// segments, may take before they go to disk.
	MemoryBudget int64
	// JournalFileSize also scales segments and the reserve.
	JournalFileSize int64
	// LowSpace is the room under which more is compacted than otherwise pays; see [Store.Room].
	LowSpace int64
	// RoundInterval is how soon the disk space of settled messages is reclaimed.
	RoundInterval time.Duration
	// OnSync, if set, is called by the journal's writer after each batch.
	OnSync func(bytes int, took time.Duration)
	// BeforeRetiring, if set, is called by a replica's keeper before the manifest says that more of the raft log is not needed.
	BeforeRetiring func() error
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MemoryBudget = cmp.Or(o.MemoryBudget, 128<<20)
	o.JournalFileSize = cmp.Or(o.JournalFileSize, 4<<20)
	o.RoundInterval = cmp.Or(o.RoundInterval, time.Second)
	return o
}

// A DamageError is what a start or a read returns for stored bytes that are not what was written.
type DamageError = format.DamageError

// ErrClosed is the error of a store that has been closed.
var ErrClosed = errors.New("the message store is closed")

// A Store is the messages of one data directory. It can fall short in three ways:
//
//	congested   the disk is behind the publishers, who must wait: [Store.Congested]
//	in trouble  writes fail for a reason that may pass, such as a full disk: [Store.Trouble]
//	failed      nothing more is committed until a restart: [Store.Err]
//
// The first two clear by themselves. Messages can be read in all three.
type Store struct {
	disk    vfs.FS
	options Options
	logger  *slog.Logger
	journal *journal
	writer  *writer
	keeper  *keeper
	reserve *reserve
	owed    atomic.Int64 // the sum over the pages

	readTurns readTurns

	// The error of a write that the writer or the keeper is trying again, or nil.
	writerStall, keeperStall atomic.Pointer[error]

	onTrouble atomic.Pointer[func()]
	damaged   atomic.Pointer[error] // why some durable message could not be read, or nil

	congestionMu  sync.Mutex
	congestionEnd chan struct{} // closed when congestion may be over; nil if nobody waits for that

	// Close works in two stages, because its last round needs the writer.
	closing     chan struct{} // stops the keeper, and the writer's retries
	stopJournal chan struct{} // stops the writer and the notifier
	keeperDone  sync.WaitGroup
	journalDone sync.WaitGroup
}

func newStore(disk vfs.FS, options Options) *Store {
	options = options.withDefaults()
	s := &Store{
		disk:        disk,
		options:     options,
		logger:      options.Logger,
		reserve:     &reserve{disk: disk, size: options.JournalFileSize},
		readTurns:   newReadTurns(),
		closing:     make(chan struct{}),
		stopJournal: make(chan struct{}),
	}
	s.journal = newJournal(s)
	s.writer = &writer{store: s, journal: s.journal}
	s.keeper = newKeeper(s)
	return s
}

func (s *Store) start() {
	s.keeperDone.Go(s.keeper.run)
	s.journalDone.Go(func() { s.writer.run(s.stopJournal) })
	s.journalDone.Go(func() { s.journal.runNotifier(s.stopJournal) })
}

// NewLog returns the log of a new queue. A queue that has no id in the catalog
// passes 0, and uses no durable lane.
func (s *Store) NewLog(id uint64) *QueueLog {
	l := &QueueLog{store: s, id: id, nextSeq: 1}
	s.keeper.addLog(l)
	return l
}

// Close flushes all that the journal holds to segments, so that the next start
// has nothing to replay and knows which messages were delivered. Nobody may be
// using a log. After an error, the next start recovers as from a crash.
func (s *Store) Close() error {
	close(s.closing)
	s.keeperDone.Wait()
	err := s.Wait(s.Appended(), nil)
	if err == nil {
		err = s.keeper.round(s.journal.lastUsedGeneration(), true)
		err = cmp.Or(err, s.Err())
	}
	return errors.Join(err, s.release())
}

// release is the end of a close, once the keeper has stopped.
func (s *Store) release() error {
	s.journal.fail(ErrClosed)
	close(s.stopJournal)
	s.journalDone.Wait()
	s.journal.idleTimer.Stop()
	s.keeper.timer.Stop()
	return errors.Join(s.removeFiles(format.SpillDir, everyFile), s.closeFiles())
}

func (s *Store) closeFiles() error {
	return errors.Join(s.writer.closeFiles(), s.keeper.manifest.Close())
}

// removeFiles removes those of the store's files in dir that are unwanted.
func (s *Store) removeFiles(dir string, unwanted func(name string) bool) error {
	names, err := format.NumberedFiles(s.disk, dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !unwanted(name) {
			continue
		}
		if err := s.disk.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func everyFile(string) bool { return true }

func (s *Store) damage(name string, offset int64, cause error) error {
	return format.Damage(s.disk, name, offset, cause)
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}
