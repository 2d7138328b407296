package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/vfs"
)

// Queues is what the catalog knows of durable queues.
type Queues struct {
	IDs    []uint64
	LastID uint64 // the highest ever given out
}

// recovery rebuilds a store from the manifest and the journal.
type recovery struct {
	*Store
	lastID uint64
	logs   map[uint64]*Log
}

// Open recovers the store in a data directory, or starts one, and returns it
// with a log for each queue. It changes nothing until all has been read.
func Open(fs vfs.FS, queues Queues, options Options) (*Store, map[uint64]*Log, error) {
	r := newRecovery(fs, queues, options)
	err := r.read()
	if err == nil {
		err = r.resume()
	}
	if err != nil {
		return nil, nil, errors.Join(err, r.closeFiles())
	}
	r.start()
	return r.Store, r.logs, nil
}

func newRecovery(fs vfs.FS, queues Queues, options Options) *recovery {
	r := &recovery{Store: newStore(fs, options), lastID: queues.LastID, logs: make(map[uint64]*Log, len(queues.IDs))}
	for _, id := range queues.IDs {
		r.logs[id] = r.NewLog(id)
	}
	return r
}

func (r *recovery) read() error {
	m := &r.keeper.manifest
	f, err := r.fs.Open(manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return r.create()
	} else if err != nil {
		return err
	}
	m.file = f
	listings, err := m.read()
	if err != nil {
		return err
	}
	m.compacted = int64(len(listings)) * 32
	if err := r.restorePages(listings); err != nil {
		return err
	}
	return r.replayJournal()
}

// create starts a store, unless there are signs of one whose manifest is lost.
func (r *recovery) create() error {
	for _, dir := range []string{journalDir, segmentDir} {
		names, err := r.fs.List(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(names) > 0 || r.lastID > 0 {
			return r.damage(manifestName, 0, errors.New("the file is missing"))
		}
	}
	for _, dir := range []string{journalDir, segmentDir} {
		if err := r.fs.MakeDir(dir); err != nil {
			return err
		}
	}
	if err := r.fs.SyncDir("."); err != nil {
		return err
	}
	r.journal.generation = 1
	return r.keeper.manifest.replace(nil)
}

// log returns a queue's log, or nil if the queue was deleted.
func (r *recovery) log(id uint64) (*Log, error) {
	if id > r.lastID {
		return nil, fmt.Errorf("%s holds messages of queue %d, which its catalog never had: the catalog is lost or older than the rest",
			r.fs.Path("."), id)
	}
	return r.logs[id], nil
}

func (r *recovery) restorePages(listings map[extentKey]listing) error {
	inOrder := slices.SortedFunc(maps.Values(listings), func(a, b listing) int { return cmp.Compare(a.first.seq, b.first.seq) })
	for _, entry := range inOrder {
		l, err := r.log(entry.first.queue)
		if err != nil {
			return err
		}
		if l == nil {
			r.keeper.nextSegment = max(r.keeper.nextSegment, entry.segment+1)
			r.keeper.changes = appendRecord(r.keeper.changes, recordDrop, nil, entry.segment, uint64(entry.offset))
			continue
		}
		s, err := r.segment(entry.segment)
		if err != nil {
			return err
		}
		if entry.offset > s.size || int64(entry.length) > s.size-entry.offset {
			return r.damage(s.name, s.size, errors.New("the file is cut short"))
		}
		l.restorePage(&entry, s)
	}
	return nil
}

func (r *recovery) segment(id uint64) (*segment, error) {
	if s := r.keeper.segments[id]; s != nil {
		return s, nil
	}
	s := &segment{id: id, name: segmentName(id, true), durable: true}
	f, err := r.fs.Open(s.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, r.damage(s.name, 0, errors.New("the file is missing"))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // only read
	h, err := readHeader(f, r.fs.Path(s.name), kindSegment)
	if err != nil {
		return nil, err
	}
	s.seed = h.seed
	r.keeper.segments[id] = s
	r.keeper.nextSegment = max(r.keeper.nextSegment, id+1)
	s.size, err = f.Size()
	return s, err
}

func (l *Log) restorePage(entry *listing, s *segment) {
	ln := l.lane(entry.first.lane)
	p := &page{lane: ln, first: entry.first.seq, last: entry.last, slots: entry.slots, live: entry.count, sealed: true}
	bytes := entry.readyBytes
	if p.slots != nil { // those that were taken are ready again
		p.live, bytes = len(p.slots), 0
		for i := range p.slots {
			bytes += int64(p.slots[i].bodySize)
		}
	}
	p.count(p.live, bytes)
	p.home = &extent{segment: s, offset: entry.offset, length: entry.length, count: entry.count, page: p}
	p.home.weigh(p.live)
	s.extents = append(s.extents, p.home)
	s.occupied++
	ln.pages = append(ln.pages, p)
	l.live += p.live
	l.nextSeq = max(l.nextSeq, p.last+1, entry.suspectBelow)
	l.suspectBelow = max(l.suspectBelow, entry.suspectBelow)
	l.timed = l.timed || entry.timed
}

// resume makes the directory ready for writing. It needs no free space, so a
// broker on a full disk can start and be drained.
func (r *recovery) resume() error {
	k, m := r.keeper, &r.keeper.manifest
	if !m.header.clean {
		for _, l := range r.logs {
			l.suspectAll()
		}
	}
	// What was read may have reached only the page cache before the process died.
	for _, f := range r.writer.files {
		if err := f.Sync(); err != nil {
			return err
		}
	}
	err := errors.Join(r.fs.MakeDir(spillDir), r.fs.SyncDir(journalDir), r.fs.SyncDir("."), m.commit(nil, m.header.id, false))
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, s := range k.segments {
		listed[s.name] = true
		k.review(s)
	}
	err = errors.Join(
		r.removeAll(spillDir, nil),
		r.removeAll(segmentDir, func(name string) bool { return listed[name] }),
		r.removeAll(journalDir, func(name string) bool { return !strings.HasSuffix(name, draftSuffix) }),
	)
	names, listErr := r.fs.List(".")
	r.reserve.held = slices.Contains(names, reserveName)
	r.journal.retired = m.header.id
	r.journal.retiring = r.journal.generation - 1
	if len(k.changes) > 0 || len(k.segments) > 0 || r.journal.retiring > r.journal.retired {
		k.wakeUp()
	}
	return errors.Join(err, listErr)
}

// suspectAll marks every message as redelivered: deliveries are not journaled,
// so after a crash any of them may have been.
func (l *Log) suspectAll() {
	l.Lock()
	defer l.Unlock()
	l.suspectBelow = l.nextSeq
	for _, ln := range l.lanes {
		for _, p := range ln.pages {
			p.alter()
		}
	}
}
