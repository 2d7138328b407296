package session

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Resumable is a consumer whose client, if its queue is a stream, may want to go on later where it was.
type Resumable struct {
	ConsumerSpec
	// Start, unless nil, takes the place of the argument x-stream-offset.
	Start *spec.StreamStart
	// Resumes says that the consumer begins at an offset which the stream has reached before.
	Resumes bool
}

// A Beginning is where a consumer begins.
type Beginning struct {
	Stream bool
	// Offset is nil if the broker keeps the consumer's offset, or if the stream has yet to reach it.
	Offset *uint64
}

// ConsumeResumably is [Channel.Consume] that also tells where the consumer begins. A client that loses its
// connection before the first delivery needs that, since "next" and "last" will mean something else by then.
func (ch *Channel) ConsumeResumably(v *topology.VHost, r Resumable, started func(tag string, at Beginning)) error {
	scope := ch.conn.In(v)
	by := scope.begin()
	defer scope.end()
	k, err := ch.newConsumer(scope, r.ConsumerSpec)
	if err != nil {
		return err
	}
	at, err := k.pinStart(r)
	if err != nil {
		return err
	}
	return k.start(by, func() { started(k.tag, at) })
}

func (k *Consumer) pinStart(r Resumable) (Beginning, error) {
	reading := k.subscription.Reading
	at := Beginning{Stream: reading != nil}
	if at.Stream && r.Start != nil {
		reading.Start = *r.Start
	}
	if !at.Stream || reading.Group != "" {
		return at, nil
	}
	offset, has, err := k.queue.Locate(reading.Start)
	switch {
	case err != nil:
		return at, err
	case offset <= has.End:
		reading.Start, at.Offset = spec.StreamStart{Kind: spec.AtOffset, Offset: offset}, &offset
	case r.Resumes:
		return at, fault.New(fault.PreconditionFailed, "cannot resume at offset %d, since stream %s ends before %d; it was declared anew, or restored from a backup",
			offset, k.queue.Label(), has.End)
	}
	return at, nil
}
