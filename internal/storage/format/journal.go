package format

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

const (
	// BatchMarkSize is the size of the record that starts a batch. Its payload is
	// the batch's offset in the file and its length, in 4 bytes each.
	BatchMarkSize = RecordHeadSize + 8
	batchOffsetAt = RecordHeadSize
	batchLengthAt = RecordHeadSize + 4

	// MaxRecordOverhead bounds a journal record apart from its message: a head
	// and five varints of up to 10 bytes.
	MaxRecordOverhead = RecordHeadSize + 50
)

// AppendBatchMark starts a batch, with a mark that [FinishBatch] fills in.
func AppendBatchMark(b []byte) []byte {
	var blank [BatchMarkSize - RecordHeadSize]byte
	return AppendRecord(b, RecordBatch, blank[:])
}

// FinishBatch fills in the mark and the checksums of a batch that is to be written at offset.
func FinishBatch(batch []byte, offset int64, seed uint32) {
	le.PutUint32(batch[batchOffsetAt:], uint32(offset))
	le.PutUint32(batch[batchLengthAt:], uint32(len(batch)))
	SetChecksums(batch, seed)
}

// IsBatchMark reports whether r starts a batch.
func (r *Record) IsBatchMark() bool { return r.Type == RecordBatch && r.Size == BatchMarkSize }

// BatchLength returns the length of the batch that r starts, with r itself.
func (r *Record) BatchLength() int { return int(le.Uint32(r.Rest[batchLengthAt-RecordHeadSize:])) }

// NextBatch returns the offset of the first batch in a journal file that starts
// after the given offset, or -1.
//
// A batch is written only once all before it is synced. So a bad record with a
// batch after it was once whole on disk: it is damage, and not a write that a crash tore.
func NextBatch(file []byte, after int, seed uint32) int {
	for at := after + 1; at+BatchMarkSize <= len(file); at++ {
		if RecordType(file[at+typeAt]) != RecordBatch || le.Uint32(file[at+batchOffsetAt:]) != uint32(at) {
			continue
		}
		if _, ok := ParseRecord(file[at:at+BatchMarkSize], seed); ok {
			return at
		}
	}
	return -1
}

// WholePart returns how many bytes count of the batch that b starts with: all of them, unless it is torn. Then the
// records before the tear count, but only up to the first state, which may speak of messages that are not there.
func WholePart(b []byte, seed uint32) int {
	mark, ok := ParseRecord(b, seed)
	if !ok || !mark.IsBatchMark() {
		return 0
	}
	at, firstState := mark.Size, 0
	for at < mark.BatchLength() {
		record, ok := ParseRecord(b[at:], seed)
		if !ok {
			return cmp.Or(firstState, at)
		}
		if firstState == 0 && record.Type == RecordMessage && record.ReadPlace().Lane&State != 0 {
			firstState = at
		}
		at += record.Size
	}
	return at
}

// InstallHead durably writes a head that says that nothing is synced yet.
func InstallHead(disk vfs.FS) error {
	return vfs.Install(disk, HeadName, Header{Kind: KindHead}.Append(nil))
}

// AppendMessage appends the record of a message, for the journal or a segment.
func AppendMessage(b []byte, at Place, m message.Message) []byte {
	return AppendRecord(b, RecordMessage, m, at.Queue, uint64(at.Lane), at.Seq)
}

// AppendCopy appends the record of a message whose bytes are already in the
// same generation, in the record of the original.
func AppendCopy(b []byte, at, original Place) []byte {
	return AppendRecord(b, RecordCopy, nil, at.Queue, uint64(at.Lane), at.Seq, original.Queue, original.Seq)
}

// AppendSettled appends the record that a lane's messages are gone, from first to last inclusive.
func AppendSettled(b []byte, first Place, last uint64) []byte {
	return AppendRecord(b, RecordSettled, nil, first.Queue, uint64(first.Lane), first.Seq, last-first.Seq)
}

// AppendReturned appends the record of how many of a message's deliveries have failed.
func AppendReturned(b []byte, at Place, returns uint16) []byte {
	return AppendRecord(b, RecordReturned, nil, at.Queue, uint64(at.Lane), at.Seq, uint64(returns))
}

// Originals are the messages that were read so far from one generation, for its
// copy records to refer to.
type Originals map[originalKey]message.Message

type originalKey struct{ queue, seq uint64 }

// Add remembers the message of a [RecordMessage]. State is never copied, and may have the number of a stream's message.
func (o Originals) Add(at Place, m message.Message) {
	if at.Lane&State == 0 {
		o[originalKey{at.Queue, at.Seq}] = m
	}
}

// A Change is what a message, copy, settled or returned record does to a durable lane.
type Change struct {
	Place
	Last    uint64          // the end of a settled range; Seq for the other types
	Returns uint16          // of a returned record
	Message message.Message // of a message or copy record; nil if it is malformed, or the original is unknown
}

// ReadChange decodes r. It reports false for another type of record, or for
// numbers that the store cannot have written. The message shares r's bytes.
func (r *Record) ReadChange(originals Originals) (Change, bool) {
	c := Change{Place: r.ReadPlace()}
	var further uint64
	switch r.Type {
	case RecordMessage:
		c.Message, _ = message.Parse(r.Rest) // nil says that it failed
	case RecordCopy:
		queue := r.ReadNumber()
		seq := r.ReadNumber()
		c.Message = originals[originalKey{queue, seq}]
	case RecordSettled:
		further = r.ReadNumber()
	case RecordReturned:
		c.Returns = uint16(r.ReadNumber())
	default:
		return Change{}, false
	}
	c.Last = c.Seq + further
	inRange := c.Seq < MaxSeq && further < MaxSeq-c.Seq
	return c, !r.Malformed && c.Lane&Durable != 0 && inRange
}
