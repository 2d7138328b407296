package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"syscall"
)

// A frame is a head, an index of blocks, and the blocks. docs/internals/file-formats.md has the layout.
const (
	frameVersion = 1
	headSize     = 32
	indexRowSize = 16
	// blockSize is about what one lookup reads. The indexes are in memory, and take 1/128 of the files' size.
	blockSize    = 2 << 10
	maxFrameSize = 32 << 20
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errDamaged = errors.New("a frame of the history is damaged")
)

// A head identifies a frame, on any member of a cluster.
type head struct {
	from, to int64  // it covers the time after from, up to and with to
	ticks    uint32 // how many frames of the first tier went into it; of two for one time, the one with more is better
	tier     uint8
	// gap says that some changes in its time were not recorded, as at a restart.
	gap bool
}

func (h head) compare(o head) int {
	return cmp.Or(cmp.Compare(h.to, o.to), cmp.Compare(h.from, o.from))
}

func (h head) valid() bool {
	return int(h.tier) < len(tiers) && 0 <= h.from && h.from < h.to && h.from >= tiers[h.tier].fileStart(h.to) && h.ticks > 0
}

// appendTo leaves the checksum as 0.
func (h head) appendTo(b []byte, blocks int) []byte {
	var flags byte
	if h.gap {
		flags = 1
	}
	b = append(b, 0, 0, 0, 0, frameVersion, h.tier, flags, 0)
	b = le.AppendUint64(le.AppendUint64(b, uint64(h.from)), uint64(h.to))
	return le.AppendUint32(le.AppendUint32(b, h.ticks), uint32(blocks))
}

func parseHead(b []byte) (h head, blocks int64, ok bool) {
	h = head{from: int64(le.Uint64(b[8:])), to: int64(le.Uint64(b[16:])), ticks: le.Uint32(b[24:]), tier: b[5], gap: b[6] == 1}
	return h, int64(le.Uint32(b[28:])), b[4] == frameVersion && h.valid()
}

// A frame is what is kept in memory of one that is in a file. It never changes once a store has it.
type frame struct {
	head
	index  []byte // for each block: its first key, where it ends, and its checksum
	offset int64  // in its file
}

func (f *frame) blocks() int { return len(f.index) / indexRowSize }

func (f *frame) firstKey(block int) Key { return Key(le.Uint64(f.index[block*indexRowSize:])) }

// blockStart counts from the start of the frame. That of the block after the last is the frame's size.
func (f *frame) blockStart(block int) int64 {
	start := int64(headSize + len(f.index))
	if block > 0 {
		start += int64(le.Uint32(f.index[(block-1)*indexRowSize+8:]))
	}
	return start
}

func (f *frame) size() int64 { return f.blockStart(f.blocks()) }

// blockOf returns the only block that can hold a key, or -1.
func (f *frame) blockOf(key Key) int {
	return sort.Search(f.blocks(), func(i int) bool { return f.firstKey(i) > key }) - 1
}

// readAt returns errDamaged for bytes that are not there to be read.
func readAt(r io.ReaderAt, b []byte, offset int64) error {
	n, err := r.ReadAt(b, offset)
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, syscall.EIO):
		return errDamaged
	}
	return err
}

// readFrame reads and checks the head and the index of the frame at an offset. The file ends at end.
func readFrame(r io.ReaderAt, offset, end int64) (*frame, error) {
	var b [headSize]byte
	if err := readAt(r, b[:], offset); err != nil {
		return nil, err
	}
	room := min(end-offset, maxFrameSize)
	h, blocks, ok := parseHead(b[:])
	if !ok || headSize+blocks*indexRowSize > room {
		return nil, errDamaged
	}
	f := &frame{head: h, index: make([]byte, blocks*indexRowSize), offset: offset}
	if err := readAt(r, f.index, offset+headSize); err != nil {
		return nil, err
	}
	if crc32.Update(crc32.Checksum(b[4:], castagnoli), castagnoli, f.index) != le.Uint32(b[:]) || f.size() > room {
		return nil, errDamaged
	}
	for i := range f.blocks() {
		if f.blockStart(i+1) <= f.blockStart(i) {
			return nil, errDamaged
		}
	}
	return f, nil
}

func (f *frame) checkBlock(block int, contents []byte) error {
	if crc32.Checksum(contents, castagnoli) != le.Uint32(f.index[block*indexRowSize+12:]) {
		return errDamaged
	}
	return nil
}

// parseFrame checks all of a frame that is in memory.
func parseFrame(whole []byte) (*frame, error) {
	f, err := readFrame(bytes.NewReader(whole), 0, int64(len(whole)))
	for i := 0; err == nil && i < f.blocks(); i++ {
		err = f.checkBlock(i, whole[f.blockStart(i):f.blockStart(i+1)])
	}
	return f, err
}

// readBlock reads into a buffer, which it grows if need be.
func (f *frame) readBlock(r io.ReaderAt, block int, buffer *[]byte) (entryReader, error) {
	size := int(f.blockStart(block+1) - f.blockStart(block))
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	err := readAt(r, *buffer, f.offset+f.blockStart(block))
	if err == nil {
		err = f.checkBlock(block, *buffer)
	}
	if err != nil {
		return entryReader{}, err
	}
	return entryReader{rest: *buffer, key: f.firstKey(block)}, nil
}

// A frameBuilder takes entries in the order of their keys.
type frameBuilder struct {
	index, body []byte
	blockStart  int // in body, of the open block
	lastKey     Key
}

func (b *frameBuilder) empty() bool { return len(b.body) == 0 }

func (b *frameBuilder) add(e *entry) {
	if len(b.body) == b.blockStart {
		b.index, b.lastKey = le.AppendUint64(b.index, uint64(e.key)), e.key
	}
	b.body, b.lastKey = e.appendTo(b.body, b.lastKey), e.key
	if len(b.body)-b.blockStart >= blockSize {
		b.endBlock()
	}
}

func (b *frameBuilder) endBlock() {
	if block := b.body[b.blockStart:]; len(block) > 0 {
		b.index = le.AppendUint32(le.AppendUint32(b.index, uint32(len(b.body))), crc32.Checksum(block, castagnoli))
		b.blockStart = len(b.body)
	}
}

// finish returns the whole frame.
func (b *frameBuilder) finish(h head) []byte {
	b.endBlock()
	whole := make([]byte, 0, headSize+len(b.index)+len(b.body))
	whole = append(h.appendTo(whole, len(b.index)/indexRowSize), b.index...)
	le.PutUint32(whole, crc32.Checksum(whole[4:], castagnoli))
	return append(whole, b.body...)
}
