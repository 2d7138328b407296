package topology

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
)

// IsStream reports whether the queue is one.
func (q *Queue) IsStream() bool { return q.declared.Type == spec.Stream }

// FindStream returns the stream of that name. Any other queue counts as missing.
func (v *VHost) FindStream(name string) (*Queue, error) {
	switch q := v.FindQueue(name); {
	case q == nil:
		return nil, v.NotFound(spec.KindQueue, name)
	case !q.IsStream():
		return nil, fault.New(fault.NotFound, "%s is not a stream", q.Label())
	default:
		return q, nil
	}
}

// NotForStreams is RabbitMQ's refusal of something that other queues can do.
func (q *Queue) NotForStreams(what string) error {
	return fault.New(fault.NotImplemented, "%s not supported by stream %s", what, q.Label())
}

func (q *Queue) errKeepsMessages() error {
	return fault.New(fault.PreconditionFailed, "%s is a stream, so only its retention removes messages from it", q.Label())
}

// WithOffset returns a copy of a stream's message with the header that tells its offset.
func WithOffset(m message.Message, offset uint64) message.Message {
	return m.WithHeader(message.HeaderOffset, field.Int(int64(offset)))
}

// OffsetOf returns nil unless the queue is a stream.
func (q *Queue) OffsetOf(d queue.Delivery) *uint64 {
	if !q.IsStream() {
		return nil
	}
	return new(d.Ref.Offset())
}

// InStream calls work with the stream locked.
func (q *Queue) InStream(work func(*stream.Stream) error) error {
	return q.whenInService(func() error { return q.messages.InStream(work) })
}

// Produce is [stream.Stream.Publish], and starts the commit.
func (q *Queue) Produce(by *Actor, p *stream.Producer, publications []stream.Publication) (at durable.Position, err error) {
	err = q.whenInService(func() (err error) {
		at, err = q.messages.Produce(p, publications, &by.Effects)
		return err
	})
	q.vhost.env.Storage.StartCommit()
	return at, err
}

// A Partition is a stream of a super stream, and the routing key that leads to it.
type Partition struct {
	Stream, Key string
	order       int64
}

// Partitions returns those of a super stream, in their order. A super stream is an exchange, and they are its bindings.
func (v *VHost) Partitions(superStream string) (all []Partition, err error) {
	x := v.FindExchange(superStream)
	if x == nil {
		return nil, v.NotFound(spec.KindExchange, superStream)
	}
	for _, b := range x.Outgoing().Sorted() {
		if b.ToExchange {
			continue
		}
		value, _ := b.Arguments.Get(spec.ArgPartitionOrder)
		order, err := strconv.ParseInt(value.String(), 10, 64) // tools give it as a number or as text
		if err != nil {
			order = math.MaxInt64
		}
		all = append(all, Partition{b.Destination, b.Key, order})
	}
	slices.SortStableFunc(all, func(a, b Partition) int { return cmp.Compare(a.order, b.order) })
	return all, nil
}
