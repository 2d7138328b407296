package store

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// durableSizes returns the sizes of the segments that are in use, by id.
func (k *keeper) durableSizes() map[uint64]int64 {
	sizes := map[uint64]int64{}
	for id, s := range k.segments {
		if s.durable {
			sizes[id] = s.size
		}
	}
	return sizes
}

// copySegment writes a segment to w, unless it has been removed. It returns an error
// if any message that is left in it is damaged, so that damage does not spread.
func (s *Store) copySegment(id uint64, sizeAsWritten int64, w io.Writer) (size int64, found bool, err error) {
	f, err := s.disk.Open(format.SegmentName(id))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, s.checkLive(id)
	} else if err != nil {
		return 0, false, err
	}
	defer func() { _ = f.Close() }() // nothing was written to it
	size, err = f.Size()
	if err != nil {
		return 0, false, err
	}
	intact, err := format.CheckSegment(io.TeeReader(io.NewSectionReader(f, 0, size), w))
	if errors.Is(err, syscall.EIO) || err == nil && (!intact || size < sizeAsWritten) {
		err = errors.Join(err, s.checkLive(id))
	}
	return size, true, err
}

// checkLive reads the header of a segment, which a start needs, and every page that is in it. The rest of the file does not matter.
func (s *Store) checkLive(id uint64) error {
	return s.errand(func() error {
		seg := s.keeper.segments[id]
		if seg == nil {
			return nil
		}
		if err := s.checkHeader(seg); err != nil {
			return err
		}
		for _, e := range seg.extents {
			if err := e.check(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) checkHeader(seg *segment) error {
	f, _, err := format.Open(s.disk, seg.name, format.KindSegment)
	if err == nil {
		return f.Close()
	}
	if format.IsDamage(err) {
		s.damaged.CompareAndSwap(nil, &err)
	}
	return err
}

func (e *extent) check() error {
	p := e.page
	if p == nil {
		return nil
	}
	p.lane.log.Lock()
	defer p.lane.log.Unlock()
	if p.extent != e {
		return nil
	}
	p.evict() // or memory would stand in for the file
	return p.check()
}

// check reads all of a page that is not resident.
func (p *page) check() error {
	if p.isVolume() {
		return p.read(maxPageSize, (*extentReader).checkVolume)
	}
	return p.load()
}
