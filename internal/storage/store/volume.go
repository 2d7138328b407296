package store

import (
	"slices"
	"sort"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A stream may hold terabytes, for which there is no memory for a page each 256 KiB, and no time at a start.
// So once it is long, its older pages are copied into volumes. A volume is one page in a segment of its
// own, with an index on disk. It is never loaded, merged or compacted, and loses messages only from its front.

// blockSize is how far apart the entries of a volume's index are.
const blockSize = 32 << 10

// volumeSize is 32 MiB by default.
func (s *Store) volumeSize() int64 { return 8 * s.options.JournalFileSize }

func (p *page) isVolume() bool { return p.extent != nil && p.extent.indexSize > 0 }

// trimVolume removes the messages before a number. It takes them to be of one size, to spare a read.
func (p *page) trimVolume(first uint64) {
	gone := int(first - p.first)
	p.addReady(-gone, -p.readyBytes*int64(gone)/int64(p.live))
	p.first, p.live = first, p.live-gone
	p.lane.log.live -= gone
	p.markManifestStale()
}

func (r *extentReader) readIndex() ([]format.Block, error) {
	e := r.extent
	data := make([]byte, e.indexSize)
	if err := r.readAt(data, e.end()); err != nil {
		return nil, err
	}
	blocks, err := format.ParseIndex(data, e.segment.seed)
	if err == nil && slices.ContainsFunc(blocks, func(b format.Block) bool { return b.Offset < e.offset || b.Offset >= e.end() }) {
		err = format.ErrMalformed
	}
	if err != nil {
		return nil, r.damage(e.end(), err)
	}
	return blocks, nil
}

// blockBefore returns the last block of a volume that begins before a time, or else its first.
func (p *page) blockBefore(arrival int64) (format.Block, error) {
	r, err := p.openExtent(blockSize)
	var blocks []format.Block
	if err == nil {
		blocks, err = r.readIndex()
		r.close()
	}
	if err != nil {
		p.noteRead(err)
		return format.Block{}, err
	}
	after := sort.Search(len(blocks), func(i int) bool { return blocks[i].Arrival >= arrival })
	return blocks[max(after-1, 0)], nil
}

// checkVolume reads all of one, in little memory.
func (r *extentReader) checkVolume() error {
	count := 0
	for ; !r.done(); count++ {
		size, err := r.peek(new(format.Stored))
		if err != nil {
			return err
		}
		r.skip(size)
	}
	if count != r.extent.count {
		return r.damage(r.extent.offset, format.ErrShortExtent)
	}
	_, err := r.readIndex()
	return err
}
