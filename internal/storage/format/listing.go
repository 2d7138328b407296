package format

import "encoding/binary"

const (
	// MaxExtentCount bounds the messages in an extent that is no volume. A listing of more is malformed.
	MaxExtentCount = 1024
	// MaxExtentSize bounds the bytes that writers put in one, unless a single message is larger.
	MaxExtentSize = 256 << 10

	// UnknownExpiry is an expiry that is long past, so the next sweep looks at
	// the messages and learns the true one.
	UnknownExpiry = 1
)

// The flags of a listing.
const (
	flagTimed  = 1  // see [Listing.Timed]
	flagExpiry = 2  // the expiry follows the other numbers; without it, a timed listing's is unknown
	flagWeight = 4  // the weight follows that; without it, the weight is the length
	flagPacked = 8  // the slots are [PackedSlots]; without it, they are as format 2 had them
	flagStream = 16 // the arrival and the size of the index follow the weight
)

// A Location is where an extent, or one of its records, starts.
type Location struct {
	Segment uint64
	Offset  int64
}

// A Listing is the manifest's entry for an extent: where it is, and which of its messages are left.
type Listing struct {
	Location
	Length int // in bytes
	Count  int // of records, whether or not their messages are left
	// Weight is its share of the segment's bytes: its length, but with each message
	// that several extents share divided among them. 0 stands for the length.
	Weight int

	// The messages that are left have sequence numbers from First.Seq to Last.
	First Place
	Last  uint64
	// Slots are those messages, packed from First.Seq. It is nil if all Count are
	// left and none was delivered.
	Slots      PackedSlots
	ReadyBytes int64 // of their bodies; counts only if Slots is nil
	Expiry     int64 // in Unix milliseconds, the earliest end of their own TTLs; 0 if none has one

	// These two are only for a stream's lane.
	Arrival int64 // of its first record
	// IndexSize is above 0 for a volume, and is the size of the index that follows its records. A volume's
	// numbers are consecutive, and all from First.Seq on are left.
	IndexSize int

	// These two describe the whole queue, which has no record of its own.
	RedeliveredBelow uint64 // messages with lower sequence numbers count as redelivered
	Timed            bool   // some message has had a TTL of its own
}

// Append appends the listing's record to b.
func (l *Listing) Append(b []byte) []byte {
	var flags uint64
	var tail []byte
	if l.Timed {
		flags |= flagTimed | flagExpiry
		tail = binary.AppendUvarint(tail, uint64(l.Expiry))
	}
	if l.Weight != 0 && l.Weight != l.Length {
		flags |= flagWeight
		tail = binary.AppendUvarint(tail, uint64(l.Weight))
	}
	if l.First.Lane == StreamLane {
		flags |= flagStream
		tail = binary.AppendUvarint(binary.AppendUvarint(tail, uint64(l.Arrival)), uint64(l.IndexSize))
	}
	if l.Slots != nil {
		flags |= flagPacked
		tail = append(tail, l.Slots...)
	}
	return AppendRecord(b, RecordExtent, tail,
		l.Segment, uint64(l.Offset), uint64(l.Length), uint64(l.Count),
		l.First.Queue, uint64(l.First.Lane), l.First.Seq, l.Last-l.First.Seq,
		l.RedeliveredBelow, flags, uint64(l.ReadyBytes))
}

// AppendDrop appends the record that takes an extent out of the manifest.
func AppendDrop(b []byte, extent Location) []byte {
	return AppendRecord(b, RecordDrop, nil, extent.Segment, uint64(extent.Offset))
}

func (r *Record) readLocation() Location {
	segment := r.ReadNumber()
	offset := r.ReadNumber()
	return Location{segment, int64(offset)}
}

func (r *Record) readListing() (Listing, bool) {
	var l Listing
	l.Location = r.readLocation()
	l.Length = int(r.ReadNumber())
	l.Count = int(r.ReadNumber())
	l.First = r.ReadPlace()
	l.Last = l.First.Seq + r.ReadNumber()
	l.RedeliveredBelow = r.ReadNumber()
	flags := r.ReadNumber()
	l.Timed = flags&flagTimed != 0
	l.ReadyBytes = int64(r.ReadNumber())
	if flags&flagExpiry != 0 {
		l.Expiry = int64(r.ReadNumber())
	} else if l.Timed {
		l.Expiry = UnknownExpiry
	}
	if flags&flagWeight != 0 {
		l.Weight = int(r.ReadNumber())
	}
	if flags&flagStream != 0 {
		l.Arrival = int64(r.ReadNumber())
		l.IndexSize = int(r.ReadNumber())
	}
	if flags&flagPacked == 0 {
		l.Slots = r.readFormat2Slots()
	} else if len(r.Rest) > 0 {
		l.Slots = r.Rest
	}
	unknownFlags := flags &^ (flagTimed | flagExpiry | flagWeight | flagPacked | flagStream)
	return l, !r.Malformed && unknownFlags == 0 && l.valid()
}

// valid reports whether the store could have written l, and so can trust its numbers.
func (l *Listing) valid() bool {
	volumeOK := l.First.Lane == StreamLane && l.Slots == nil && l.IndexSize <= maxIndexSize && l.Last-l.First.Seq < uint64(l.Count)
	sizeOK := l.IndexSize == 0 && l.Count <= MaxExtentCount || l.IndexSize > 0 && volumeOK
	extentOK := l.Offset >= HeaderSize && l.Count > 0 && sizeOK && l.Count <= l.Length && l.Weight >= 0
	seqsOK := l.First.Seq <= l.Last && l.Last < MaxSeq && l.RedeliveredBelow <= MaxSeq
	return extentOK && seqsOK && l.First.Lane&Durable != 0 && l.Expiry >= 0 && l.Slots.valid(l.Last-l.First.Seq, l.Count)
}
