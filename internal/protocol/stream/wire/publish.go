package wire

import "math"

// An Entry is what a Publish frame has for one publishing id: a message, or a sub-batch of them.
// Its slices alias the frame.
type Entry struct {
	ID          uint64
	FilterValue []byte // nil if it has none
	Data        []byte

	// Of a sub-batch. The sender only claims the count and the size.
	Batch       bool
	Compression Compression
	Count       int // 1 for a message
	Size        int // of Data once it is decompressed
}

// batchBit is set in the first byte of a sub-batch, and clear in that of a message's size.
const batchBit = 0x80

// A Publish is a frame of messages from one publisher.
type Publish struct {
	Publisher uint8
	// Entries are those that Next has not returned.
	Entries  []byte
	claimed  uint32 // how many the frame says that it has
	filtered bool   // version 2 gives each entry a filter value
}

// ParsePublish parses the head of a frame whose key is KeyPublish.
func ParsePublish(f Frame) (Publish, error) {
	const entriesAt = 1 + 4
	switch {
	case f.Version != 1 && f.Version != 2:
		return Publish{}, errVersion(f)
	case len(f.Payload) < entriesAt:
		return Publish{}, errTruncated(KeyPublish)
	}
	return Publish{f.Payload[0], f.Payload[entriesAt:], be.Uint32(f.Payload[1:]), f.Version == 2}, nil
}

// Check looks at all entries, before any is taken. It returns how many messages
// they claim to hold, and the size of those once they are decompressed.
func (p *Publish) Check() (messages, size int64, err error) {
	var entries uint32
	var e Entry
	for rest := *p; len(rest.Entries) > 0; entries++ {
		if !rest.Next(&e) {
			return 0, 0, errTruncated(KeyPublish)
		}
		messages, size = messages+int64(e.Count), size+int64(e.Size)
	}
	if entries != p.claimed {
		return 0, 0, Errorf(UnknownFrame, "a Publish frame claims %d entries, and has %d", p.claimed, entries)
	}
	return messages, size, nil
}

// Next takes the next entry, and reports whether there was one.
func (p *Publish) Next(e *Entry) bool {
	b := p.Entries
	if len(b) < 8+4 {
		return false
	}
	*e, b = Entry{ID: be.Uint64(b), Count: 1}, b[8:]
	if p.filtered {
		size := int(be.Uint16(b))
		b = b[2:]
		if size != math.MaxUint16 {
			if size > len(b) {
				return false
			}
			e.FilterValue, b = b[:size:size], b[size:]
		}
	}
	const batchHeadSize = 1 + 2 + 4
	if len(b) >= batchHeadSize && b[0]&batchBit != 0 {
		e.Batch, e.Compression = true, Compression(b[0]&^batchBit>>4)
		e.Count, e.Size, b = int(be.Uint16(b[1:])), int(min(be.Uint32(b[3:]), math.MaxInt32)), b[batchHeadSize:]
	}
	var ok bool
	if e.Data, b, ok = CutMessage(b); !ok {
		return false
	}
	if e.Compression == Uncompressed {
		e.Size = len(e.Data)
	}
	p.Entries = b
	return true
}

// CutMessage splits the first message, which follows its size, off a decompressed sub-batch or a chunk's entries.
func CutMessage(b []byte) (message, rest []byte, ok bool) {
	if len(b) < 4 || uint64(be.Uint32(b)) > uint64(len(b)-4) {
		return nil, nil, false
	}
	end := 4 + int(be.Uint32(b))
	return b[4:end:end], b[end:], true
}

// A PublishBuilder appends a Publish frame of version 1, an entry at a time.
type PublishBuilder struct {
	start int
	count uint32
}

// Begin starts the frame.
func (p *PublishBuilder) Begin(b []byte, publisher uint8) []byte {
	*p = PublishBuilder{start: len(b)}
	return append(beginFrame(b, KeyPublish, 1), publisher, 0, 0, 0, 0)
}

// Add appends an entry, but for any filter value.
func (p *PublishBuilder) Add(b []byte, e *Entry) []byte {
	p.count++
	b = be.AppendUint64(b, e.ID)
	if e.Batch {
		b = be.AppendUint32(be.AppendUint16(append(b, batchBit|byte(e.Compression)<<4), uint16(e.Count)), uint32(e.Size))
	}
	return append(be.AppendUint32(b, uint32(len(e.Data))), e.Data...)
}

// End finishes the frame.
func (p *PublishBuilder) End(b []byte) []byte {
	be.PutUint32(b[p.start+headSize+1:], p.count)
	return endFrame(b, p.start)
}
