package format

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// This file decodes a stream's records in bulk, with less work for each than [ParseRecord] and
// [Record.ReadStored]. It only ever accepts what they would. The rest is left to them, to accept or to explain.

// Intact returns how many bytes at the start of b are whole records that match their checksums.
func Intact(b []byte, seed uint32) int {
	rest := b
	for {
		size := claimedSize(rest)
		if size == 0 || le.Uint32(rest) != crc32.Update(seed, castagnoli, rest[lengthAt:size]) {
			return len(b) - len(rest)
		}
		rest = rest[size:]
	}
}

// A LaneMark is the bytes that all records of one lane's messages have, from their type on.
type LaneMark struct {
	bytes [1 + 2*binary.MaxVarintLen64]byte
	size  int
}

// MarkOf returns a lane's mark.
func MarkOf(queue uint64, lane LaneID) (mark LaneMark) {
	b := append(mark.bytes[:0], byte(RecordMessage))
	mark.size = len(binary.AppendUvarint(binary.AppendUvarint(b, queue), uint64(lane)))
	return mark
}

// Cut decodes the first of some records that are [Intact], if it has a message of the lane. If not, m is nil.
func (mark *LaneMark) Cut(intact []byte) (seq uint64, m message.Message, size int) {
	size = int(RecordSize(intact))
	rest := intact[typeAt:size]
	if len(rest) < mark.size {
		return 0, nil, 0
	}
	for i, want := range mark.bytes[:mark.size] { // too few for a call to pay
		if rest[i] != want {
			return 0, nil, 0
		}
	}
	seq, length := binary.Uvarint(rest[mark.size:])
	if length <= 0 {
		return 0, nil, 0
	}
	m, _ = message.Parse(rest[mark.size+length:]) // nil says that it failed
	return seq, m, size
}
