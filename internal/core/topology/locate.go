package topology

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
)

// Locate returns the offset that a start stands for now, and the offsets that the stream has. It goes by
// committed messages, so no failover changes what the offset means. Only a start at an offset can be past the end.
func (q *Queue) Locate(start spec.StreamStart) (offset uint64, has stream.Stats, err error) {
	if !q.IsStream() {
		return 0, has, fault.New(fault.PreconditionFailed, "%s is not a stream, so it has no offsets", q.Label())
	}
	err = q.InStream(func(in *stream.Stream) error {
		has = in.Stats()
		switch start.Kind {
		case spec.AtNext:
			offset = has.End
		case spec.AtFirst:
			offset = has.First
		case spec.AtLast:
			offset = max(has.End, has.First+1) - 1
		case spec.AtOffset:
			offset = max(start.Offset, has.First)
		case spec.AtTime, spec.AtAge:
			seq, err := in.SeekTime(start)
			if err != nil {
				return fault.New(fault.Internal, "the messages of %s around that time cannot be read", q.Label())
			}
			offset = min(max(seq-1, has.First), has.End)
		}
		return nil
	})
	return offset, has, err
}

// CursorAt returns the cursor with which a peek into a stream begins at a start.
func (q *Queue) CursorAt(start spec.StreamStart) (string, error) {
	offset, has, err := q.Locate(start)
	return formatCursor(queue.Cursor{Seq: min(offset, has.End) + 1, End: has.End + 1}), err
}

// A StoredOffset is how far the consumers of one name have come, and how far they have to go.
type StoredOffset struct {
	stream.StoredOffset
	Lag uint64 // the committed messages from there on that the stream still has
}

// StoredOffsets returns all that a stream has, in order of name.
func (q *Queue) StoredOffsets() (all []StoredOffset, err error) {
	err = q.InStream(func(in *stream.Stream) error {
		stored, err := in.StoredOffsets()
		has := in.Stats()
		for _, s := range stored {
			all = append(all, StoredOffset{s, has.End - min(max(s.Next, has.First), has.End)})
		}
		return err
	})
	return all, err
}
