package history

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// maxMargin is the most that history leaves free beyond the disk alarm's limit, so that it is never what raises the alarm.
const maxMargin = 64 << 20

var errDiskShort = errors.New("the disk is short of space")

// A Store is the history's files. In a cluster it outlives the leader's broker. It holds no file open, so it needs no closing.
type Store struct {
	disk     vfs.FS
	logger   *slog.Logger
	keepFree int64
	maxSize  int64

	writing sync.Mutex
	failing bool // the last write failed; under writing

	mu      sync.Mutex
	files   [len(tiers)][]*file // oldest first
	expired [len(tiers)]int64   // a tier takes no frame that ends by this time, since it has removed such
	newest  int64               // the end of the latest frame
	changed chan struct{}       // closed and replaced when a frame is added
}

// Open reads the indexes of the frames, and leaves out what it cannot read. lowSpace is the disk alarm's limit.
func Open(disk vfs.FS, lowSpace int64, logger *slog.Logger) *Store {
	s := &Store{disk: disk, logger: logger, keepFree: lowSpace + min(lowSpace, maxMargin), maxSize: MaxSize, changed: make(chan struct{})}
	names, err := disk.List(Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		logger.Warn("could not read the history", "error", err)
	}
	for _, name := range names {
		f := parseFileName(name)
		if f == nil {
			continue
		}
		if err := s.load(f); err != nil {
			logger.Warn("some history is lost", "file", disk.Path(f.name()), "error", err)
		}
		s.insert(f)
	}
	return s
}

// parseFileName returns nil for a file that is not the history's.
func parseFileName(name string) *file {
	tierName, number, _ := strings.Cut(name, "-")
	i := slices.IndexFunc(tiers[:], func(t tier) bool { return t.name == tierName })
	seconds, err := strconv.ParseUint(number, 10, 48)
	if i < 0 || err != nil {
		return nil
	}
	if f := newFile(i, floor(int64(seconds)*second, tiers[i].fileSpan)); f.name() == Dir+"/"+name {
		return f
	}
	return nil
}

// load reads a file's frames as far as the first that is torn or damaged, and cuts it off there.
func (s *Store) load(f *file) (err error) {
	in, err := s.disk.Open(f.name())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	end, err := in.Size()
	for err == nil && f.size < end {
		var fr *frame
		fr, err = readFrame(in, f.size, end)
		if err == nil && fr.fileName() != f.name() {
			err = errDamaged
		}
		if err == nil {
			f.put(fr)
			s.newest = max(s.newest, fr.to)
		}
	}
	if errors.Is(err, errDamaged) {
		return errors.Join(err, in.Truncate(f.size))
	}
	return err
}

// search returns where the file that starts at a time is, or would be. It needs s.mu, as do insert and fileFor.
func (s *Store) search(tier int, start int64) (int, bool) {
	return slices.BinarySearchFunc(s.files[tier], start, func(f *file, start int64) int { return cmp.Compare(f.start, start) })
}

func (s *Store) insert(f *file) {
	if i, found := s.search(f.tier, f.start); !found {
		s.files[f.tier] = slices.Insert(s.files[f.tier], i, f)
	}
}

// fileFor returns a tier's file for a frame that ends at a time. It is new, and not inserted, if there was none.
func (s *Store) fileFor(tier int, to int64) *file {
	start := tiers[tier].fileStart(to)
	if i, found := s.search(tier, start); found {
		return s.files[tier][i]
	}
	return newFile(tier, start)
}

// wants reports whether a frame would add to what the store has. It needs s.mu.
func (s *Store) wants(h head) bool {
	f := s.fileFor(int(h.tier), h.to)
	i, found := f.find(h)
	return h.to > s.expired[h.tier] && (!found || f.frames[i].ticks < h.ticks)
}

// latest returns the end of the latest frame, or 0.
func (s *Store) latest() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest
}

// HasRoom reports whether the disk has space to spare for history.
func (s *Store) HasRoom() bool { return s.hasRoomFor(0) }

func (s *Store) hasRoomFor(size int64) bool {
	free, err := s.disk.Free()
	return err != nil || free-size >= s.keepFree
}

// add stores a whole frame, unless the store has no use for it. It logs a run of failures once.
func (s *Store) add(whole []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.write(whole)
	if err != nil && !s.failing {
		s.logger.Warn("history is not being recorded", "reason", err)
	} else if err == nil && s.failing {
		s.logger.Info("history is being recorded again")
	}
	s.failing = err != nil
	return err
}

func (s *Store) write(whole []byte) error {
	if len(whole) > maxFrameSize {
		return errTooLarge
	}
	fr, err := parseFrame(whole)
	if err != nil {
		return err
	}
	if err := s.makeRoom(fr.size()); err != nil {
		return err
	}
	s.mu.Lock()
	f, wanted := s.fileFor(int(fr.tier), fr.to), s.wants(fr.head)
	fr.offset = f.size
	s.mu.Unlock()
	if !wanted {
		return nil
	}
	if !s.hasRoomFor(fr.size()) {
		return errDiskShort
	}
	err = s.writeAt(f.name(), whole[:fr.size()], fr.offset)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.insert(f) // even after a failure, so that it is removed in its time
	if errors.Is(err, fs.ErrNotExist) {
		f.frames, f.size = nil, 0 // someone removed it, so the next frame starts it anew
	}
	if err != nil {
		return err
	}
	f.put(fr)
	s.newest = max(s.newest, fr.to)
	close(s.changed)
	s.changed = make(chan struct{})
	return nil
}

func (s *Store) writeAt(name string, b []byte, offset int64) error {
	open := s.disk.Open
	if offset == 0 {
		open = s.disk.Create
		if err := s.disk.MakeDir(Dir); err != nil {
			return err
		}
	}
	out, err := open(name)
	if err != nil {
		return err
	}
	if _, err = out.WriteAt(b, offset); err != nil {
		_ = out.Truncate(offset) // or else the next frame overwrites what was written
	}
	return errors.Join(err, out.Close())
}

// dropIfLost is given the outcome of reading a frame. It forgets a frame that will never be
// read, so that a rollup or a peer can replace it, and returns only an error that may pass.
func (s *Store) dropIfLost(fr *frame, err error) error {
	if !errors.Is(err, errDamaged) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.fileFor(int(fr.tier), fr.to)
	if i := slices.Index(f.frames, fr); i >= 0 {
		f.frames = slices.Concat(f.frames[:i], f.frames[i+1:])
		if errors.Is(err, errDamaged) {
			s.logger.Warn("some history is lost", "file", s.disk.Path(f.name()), "offset", fr.offset, "error", err)
		}
	}
	return nil
}

// A frameFile keeps open the file of the frame that was read last.
type frameFile struct {
	disk  vfs.FS
	file  vfs.File
	tier  uint8
	start int64
}

func (o *frameFile) of(fr *frame) (vfs.File, error) {
	start := tiers[fr.tier].fileStart(fr.to)
	if o.file != nil && o.tier == fr.tier && o.start == start {
		return o.file, nil
	}
	o.close()
	file, err := o.disk.Open(fr.fileName())
	if err == nil {
		o.file, o.tier, o.start = file, fr.tier, start
	}
	return file, err
}

func (o *frameFile) readBlock(fr *frame, block int, buffer *[]byte) (entryReader, error) {
	file, err := o.of(fr)
	if err != nil {
		return entryReader{}, err
	}
	return fr.readBlock(file, block, buffer)
}

func (o *frameFile) close() {
	if o.file != nil {
		_ = o.file.Close() // nothing was written to it
		o.file = nil
	}
}
