package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

const (
	// quiet is how long a stream must send nothing before a lookout believes that it has no more.
	quiet = time.Second
	// lookoutPrefetch is small, since these messages are outside the bound on memory.
	lookoutPrefetch = 8
)

// markOf takes a delivery from a stream.
func markOf(key string, p *message.Properties, body []byte) bridges.Mark {
	header, _ := p.Headers.Get(message.HeaderOffset)
	offset, _ := header.AsInt()
	return bridges.MarkOf(offset, key, p, body)
}

// A lookout is a connection of its own that reads a stream only to learn what is in it, since AMQP has no other way to ask.
type lookout struct {
	*connection
	stream string
	asked  int // questions that the broker has yet to answer
}

func (b *bridge) openLookout(ctx context.Context, stream string) (*lookout, error) {
	c, err := b.dial(ctx, &b.source, nil)
	if err != nil {
		return nil, err
	}
	c.Send(&wire.BasicQos{PrefetchCount: lookoutPrefetch})
	return &lookout{connection: c, stream: stream}, nil
}

func (l *lookout) watch(tag string, from field.Value) {
	l.Send(&wire.BasicConsume{Queue: l.stream, ConsumerTag: tag, Arguments: field.Table(nil).Append(message.HeaderOffset, from)})
}

// next returns the next message that any watch sees, or nil once the broker has been quiet and has then answered a question.
func (l *lookout) next(ctx context.Context) (tag string, seen *bridges.Mark, err error) {
	silence := time.NewTimer(quiet)
	defer silence.Stop()
	for wasQuiet := false; ; {
		l.Flush()
		select {
		case <-ctx.Done():
			return "", nil, ctx.Err()
		case <-silence.C:
			wasQuiet = true
			l.asked++
			l.Send(&wire.QueueDeclare{Queue: l.stream, Passive: true})
		case e, open := <-l.Events:
			if !open {
				return "", nil, l.Err()
			}
			switch m := e.Method.(type) {
			case *wire.BasicConsumeOk:
				silence.Reset(quiet)
				wasQuiet = false
			case *wire.BasicCancel:
				return "", nil, errors.New("the stream was deleted")
			case *wire.QueueDeclareOk:
				l.asked--
				if wasQuiet && l.asked == 0 {
					return "", nil, nil
				}
			case *wire.BasicDeliver:
				l.Send(&wire.BasicAck{DeliveryTag: m.DeliveryTag})
				var properties message.Properties
				err := properties.Parse(e.Properties, field.MaxDepth)
				return m.ConsumerTag, new(markOf(m.RoutingKey, &properties, e.Body)), err
			}
		}
	}
}
