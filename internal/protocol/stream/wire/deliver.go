package wire

import (
	"hash/crc32"
	"math"
)

// MaxChunkMessages is how many messages a chunk's header can count.
const MaxChunkMessages = math.MaxUint16

// A Deliver is a frame with one chunk: messages with consecutive offsets.
type Deliver struct {
	Version      uint16
	Subscription uint8
	Committed    uint64 // the stream's last offset; only in version 2
	Time         int64  // in Unix milliseconds
	Offset       uint64 // of the first message
	Count        int
}

// A chunk's header is that of RabbitMQ's log, Osiris:
//
//	magic and version(1) type(1) entries(2) messages(4) time(8) epoch(8) offset(8)
//	CRC(4) size of the entries(4) size of the trailer(4) size of the Bloom filter(1) reserved(3)
const (
	chunkMagic      = 0x50
	chunkEpoch      = 1 // no client reads it
	chunkCRCAt      = 32
	chunkHeaderSize = 48

	// DeliverOverhead is the most that a Deliver frame takes beside its entries.
	DeliverOverhead = headSize + 1 + 8 + chunkHeaderSize
)

// AppendDeliver appends a frame, and calls appendMessage for each of its messages in turn.
func AppendDeliver(b []byte, d *Deliver, appendMessage func(b []byte, i int) []byte) []byte {
	start := len(b)
	b = append(beginFrame(b, KeyDeliver, d.Version), d.Subscription)
	if d.Version == 2 {
		b = be.AppendUint64(b, d.Committed)
	}
	header := len(b)
	b = be.AppendUint32(be.AppendUint16(append(b, chunkMagic, 0), uint16(d.Count)), uint32(d.Count))
	b = be.AppendUint64(be.AppendUint64(be.AppendUint64(b, uint64(d.Time)), chunkEpoch), d.Offset)
	b = append(b, make([]byte, chunkHeaderSize-chunkCRCAt)...)
	for i := range d.Count {
		sizeAt := len(b)
		b = appendMessage(append(b, 0, 0, 0, 0), i)
		be.PutUint32(b[sizeAt:], uint32(len(b)-sizeAt-4))
	}
	entries := b[header+chunkHeaderSize:]
	be.PutUint32(b[header+chunkCRCAt:], crc32.ChecksumIEEE(entries))
	be.PutUint32(b[header+chunkCRCAt+4:], uint32(len(entries)))
	return endFrame(b, start)
}

// ParseDeliver parses a frame whose key is KeyDeliver, and checks its CRC. The entries alias the frame.
func ParseDeliver(f Frame) (d Deliver, entries []byte, err error) {
	if f.Version != 1 && f.Version != 2 {
		return Deliver{}, nil, errVersion(f)
	}
	c := coder{b: f.Payload, decoding: true}
	d.Version = f.Version
	c.uint8(&d.Subscription)
	if d.Version == 2 {
		c.uint64(&d.Committed)
	}
	header := c.take(chunkHeaderSize)
	if c.truncated {
		return Deliver{}, nil, errTruncated(KeyDeliver)
	}
	d.Count, d.Time, d.Offset = int(be.Uint16(header[2:])), int64(be.Uint64(header[8:])), be.Uint64(header[24:])
	entries = c.take(int(be.Uint32(header[chunkCRCAt+4:])))
	if c.truncated || crc32.ChecksumIEEE(entries) != be.Uint32(header[chunkCRCAt:]) {
		return Deliver{}, nil, Errorf(UnknownFrame, "the chunk at offset %d does not match its size and CRC", d.Offset)
	}
	return d, entries, nil
}
