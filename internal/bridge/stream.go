package bridge

import (
	"cmp"
	"context"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// prepareStream corrects the shovel's place, so that it passes over no message.
func (s *shovel) prepareStream(ctx context.Context, source *connection, t *tally) (ready int64, err error) {
	// With no arguments it would declare a classic queue, which keeps the stream from being declared.
	ready, err = prepareQueue(ctx, source, &s.Source, !s.Source.Predeclared && len(s.Source.QueueArguments) > 0)
	if !source.Can(amqpclient.UncountedRequeue) { // RabbitMQ's count lags, and its 404 may mean that a node is down
		return ready, err
	}
	begin, _ := s.ConsumerArguments.Text(message.HeaderOffset)
	switch {
	case refusedWith(err, wire.NotFound) && t.Offset != nil && *t.Offset > 0:
		t.Offset, t.unsaved = new(int64(0)), true
		return 0, cmp.Or(t.flush(), err)
	case err != nil, t.Offset == nil && begin != "next", t.Offset != nil && *t.Offset <= ready:
		return ready, err
	}
	var end int64
	if ready > 0 {
		if end, err = s.streamEnd(ctx); err != nil {
			return 0, err
		}
	}
	switch {
	case t.Offset == nil: // or it would miss what comes while it is away, until it has moved its first message
		t.Offset, t.unsaved = &end, true
	case *t.Offset > end: // this is another stream of that name
		t.Offset, t.unsaved = new(int64(0)), true
	}
	return ready, nil
}

// streamEnd returns the offset of the next message in a Leveret's stream that is not empty.
func (s *shovel) streamEnd(ctx context.Context) (int64, error) {
	c, err := s.bridge.dial(ctx, &s.bridge.source, nil)
	if err != nil {
		return 0, err
	}
	defer c.Close() //nolint:errcheck // it has changed nothing
	if err := ask[*wire.BasicQosOk](ctx, c, &wire.BasicQos{PrefetchCount: 1}); err != nil {
		return 0, err
	}
	c.Send(&wire.BasicConsume{Queue: s.Source.Queue, Arguments: texts(message.HeaderOffset, "last")})
	c.Flush()
	for {
		e, err := c.Next(ctx)
		if err != nil {
			return 0, err
		}
		switch e.Method.(type) {
		case *wire.BasicCancel:
			return 0, errors.New("the stream was deleted")
		case *wire.BasicDeliver:
			var properties message.Properties
			err := properties.Parse(e.Properties, field.MaxDepth)
			offset, _ := properties.Headers.Get(message.HeaderOffset)
			last, _ := offset.AsInt()
			return last + 1, err
		}
	}
}
