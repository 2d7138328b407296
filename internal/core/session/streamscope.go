package session

import (
	"cmp"
	"fmt"
	"math"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// stream returns a stream that the user has a right to.
func (s Scope) stream(right auth.Right, name string) (*topology.Queue, error) {
	if err := s.allow(right, spec.KindQueue, name); err != nil {
		return nil, err
	}
	return s.vhost.FindStream(name)
}

func (s Scope) inStream(right auth.Right, name string, work func(*stream.Stream) error) error {
	s.begin()
	q, err := s.stream(right, name)
	if err != nil {
		return err
	}
	return q.InStream(work)
}

// writeOrRead returns the right to ask for, where either will do: a producer need not read, nor a consumer write.
func (s Scope) writeOrRead(name string) auth.Right {
	if s.allow(auth.Write, spec.KindQueue, name) == nil {
		return auth.Write
	}
	return auth.Read
}

// StreamExists needs no right, as in RabbitMQ.
func (s Scope) StreamExists(name string) error {
	_, err := s.vhost.FindStream(name)
	return err
}

// Partitions is [topology.VHost.Partitions], and needs no right either.
func (s Scope) Partitions(superStream string) ([]topology.Partition, error) {
	return s.vhost.Partitions(superStream)
}

// AllowConfigure says whether the user may make or delete a stream.
func (s Scope) AllowConfigure(name string) error {
	return s.allow(auth.Configure, spec.KindQueue, name)
}

// AllowSuperStream says whether the user may take every step of making or deleting one.
func (s Scope) AllowSuperStream(name string, partitions []string) error {
	err := cmp.Or(s.allow(auth.Configure, spec.KindExchange, name), s.allow(auth.Read, spec.KindExchange, name))
	for i := 0; err == nil && i < len(partitions); i++ {
		err = cmp.Or(s.AllowConfigure(partitions[i]), s.allow(auth.Write, spec.KindQueue, partitions[i]))
	}
	return err
}

// StreamStats returns the offsets that a stream has.
func (s Scope) StreamStats(name string) (stats stream.Stats, err error) {
	err = s.inStream(auth.Read, name, func(in *stream.Stream) error {
		stats = in.Stats()
		return nil
	})
	return stats, err
}

// storedOffsetCost is about what storing an offset adds to the journal.
const storedOffsetCost = 128

// StoreOffset stores the offset of the last message that the consumers of a name are done with. It waits for no sync.
func (s Scope) StoreOffset(name, consumer string, offset uint64) error {
	s.conn.published += storedOffsetCost
	return s.inStream(s.writeOrRead(name), name, func(in *stream.Stream) error { return in.StoreOffset(consumer, min(offset, math.MaxInt64)+1) })
}

// StoredOffset returns what StoreOffset has stored, or what the acks of a named consumer come to.
func (s Scope) StoredOffset(name, consumer string) (offset uint64, found bool, err error) {
	var next uint64
	err = s.inStream(auth.Read, name, func(in *stream.Stream) (err error) {
		next, found, err = in.StoredOffset(consumer)
		return err
	})
	return max(next, 1) - 1, found && next > 0, err
}

// StoredOffsets returns all that a stream has.
func (s Scope) StoredOffsets(name string) ([]topology.StoredOffset, error) {
	s.begin()
	q, err := s.stream(auth.Read, name)
	if err != nil {
		return nil, err
	}
	return q.StoredOffsets()
}

// MoveOffset has the consumers of a name go on from a start or, with nil, begin afresh. It is for an
// operator, and returns once that is on disk. It refuses while the broker keeps the offset for one of them.
func (s Scope) MoveOffset(name, consumer string, to *spec.StreamStart) error {
	s.begin()
	q, err := s.stream(auth.Read, name)
	if err != nil {
		return err
	}
	var next *uint64
	record := s.vhost.Event(spec.KindQueue, name, events.Changed, &s.conn.actor.Effects)
	record.Details = "deleted the stored offset of " + fault.Quote(consumer)
	if to != nil {
		offset, has, err := q.Locate(*to)
		if err != nil {
			return err
		}
		if offset > has.End {
			return fault.New(fault.PreconditionFailed, "offset %d is past the end of %s, whose next message will have offset %d", offset, q.Label(), has.End)
		}
		next, record.Details = &offset, fmt.Sprintf("%s goes on at offset %d", fault.Quote(consumer), offset)
	}
	if err := q.InStream(func(in *stream.Stream) error { return in.MoveOffset(consumer, next) }); err != nil {
		return err
	}
	s.conn.env.Events.Audit(record)
	return s.conn.awaitDisk(s.conn.env.Storage.Appended())
}

// CursorAt returns the cursor with which [Scope.Peek] begins at a start in a stream.
func (s Scope) CursorAt(name string, start spec.StreamStart) (string, error) {
	s.begin()
	q, err := s.readableQueue(name)
	if err != nil {
		return "", err
	}
	return q.CursorAt(start)
}

// LastPublishingID returns the id of the last publication of a producer's name, or 0, once that is on disk.
func (s Scope) LastPublishingID(name, producer string) (id uint64, err error) {
	err = s.inStream(s.writeOrRead(name), name, func(in *stream.Stream) (err error) {
		id, err = in.LastID(producer)
		return err
	})
	if err != nil {
		return 0, err
	}
	return id, s.conn.awaitDisk(s.conn.env.Storage.Appended())
}
