package format

import (
	"encoding/binary"
	"hash/crc32"
)

// A record is a checksum, the length of its payload, its type, and the payload.
// The checksum covers all that follows it.
const (
	lengthAt = 4
	typeAt   = 8

	// RecordHeadSize is the size of what comes before the payload.
	RecordHeadSize = 9
)

// A RecordType says what a record's payload is.
type RecordType byte

// The types of record. There is no type 0, so zeroed space holds no records.
const (
	RecordBatch     RecordType = 1 + iota // journal: starts the records that are synced together
	RecordMessage                         // journal and segment: a message in a lane
	RecordCopy                            // journal: an earlier message in another lane
	RecordSettled                         // journal: a range of a lane's messages is gone
	RecordExtent                          // manifest: a [Listing]
	RecordDrop                            // manifest: an extent no longer counts
	RecordReturned                        // journal: how many of a message's deliveries have failed
	RecordReference                       // segment: a message whose bytes are in an earlier record of the same segment
	RecordProgress                        // a replica's manifest: a [Progress]
	RecordState                           // raft log: the votes and members, and where the batch's entries go
	RecordEntry                           // raft log: an entry, whose data is the records below or a journal's
	RecordCatalog                         // entry: a change of the catalog
	RecordDelivered                       // entry: which messages a leader that hands over has delivered
	RecordIndex                           // segment: the [Block]s of a volume

	lastRecordType = RecordIndex
)

// AppendRecord appends a record whose payload is the numbers, as varints, and
// then the tail. It leaves the checksum to [SetChecksums], so that records can
// be gathered under a lock and checksummed outside it.
func AppendRecord(b []byte, recordType RecordType, tail []byte, numbers ...uint64) []byte {
	start := len(b)
	b = append(b, 0, 0, 0, 0, 0, 0, 0, 0, byte(recordType))
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	b = append(b, tail...)
	le.PutUint32(b[start+lengthAt:], uint32(len(b)-start-RecordHeadSize))
	return b
}

// SetChecksums fills in the checksum of each record in b, which holds only whole records.
func SetChecksums(b []byte, seed uint32) {
	for len(b) > 0 {
		size := RecordHeadSize + int(le.Uint32(b[lengthAt:]))
		le.PutUint32(b, crc32.Update(seed, castagnoli, b[lengthAt:size]))
		b = b[size:]
	}
}

// A Record is read by taking numbers from the front of its payload. A read that
// fails sets Malformed, so the caller checks once, after the last.
type Record struct {
	Type      RecordType
	Size      int    // with its head
	Rest      []byte // the part of the payload that is not read yet
	Malformed bool
}

// ParseRecord returns the record at the start of b, if its checksum holds.
func ParseRecord(b []byte, seed uint32) (Record, bool) {
	size := claimedSize(b)
	if size == 0 || le.Uint32(b) != crc32.Update(seed, castagnoli, b[lengthAt:size]) {
		return Record{}, false
	}
	return Record{Type: RecordType(b[typeAt]), Size: size, Rest: b[RecordHeadSize:size]}, true
}

// SplitRecord is ParseRecord for the records inside an entry. They have no checksums, since the entry has one.
func SplitRecord(b []byte) (Record, bool) {
	size := claimedSize(b)
	if size == 0 {
		return Record{}, false
	}
	return Record{Type: RecordType(b[typeAt]), Size: size, Rest: b[RecordHeadSize:size:size]}, true
}

// claimedSize returns the size that the head at the start of b gives its
// record, or 0 if there is no head or the record would not fit in b.
func claimedSize(b []byte) int {
	if len(b) < RecordHeadSize || b[typeAt] == 0 {
		return 0
	}
	length := le.Uint32(b[lengthAt:])
	if int64(length) > int64(len(b)-RecordHeadSize) {
		return 0
	}
	return RecordHeadSize + int(length)
}

// ReadNumber takes a varint from the payload.
func (r *Record) ReadNumber() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Malformed = true
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// RecordSize returns the size that a record claims to have, given its first [RecordHeadSize] bytes.
func RecordSize(head []byte) int64 { return RecordHeadSize + int64(le.Uint32(head[lengthAt:])) }
