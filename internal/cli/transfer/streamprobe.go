package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// AMQP has no question for a stream's offsets, and RabbitMQ's count of its messages
// is some seconds old. So this file finds them by reading, on connections of its own.

// stallTimeout is how long a stream may withhold a message that it is known to have.
const stallTimeout = time.Minute

var errStalled = fmt.Errorf("the stream has sent nothing for %s, though it has more; RabbitMQ sends no compressed sub-batch over AMQP 0-9-1", stallTimeout)

// noOffset stands for the ends of an empty stream.
const noOffset = -1

func readFrom(c *amqpclient.Conn, queue, tag string, start field.Value, prefetch uint16) {
	c.Send(&wire.BasicQos{PrefetchCount: prefetch})
	c.Send(&wire.BasicConsume{Queue: queue, ConsumerTag: tag, Arguments: field.Table(nil).Append(message.HeaderOffset, start)})
}

// splitOffset takes the header that the stream has added out of a delivery's properties.
func splitOffset(raw []byte) (offset int64, p message.Properties, err error) {
	if err := p.Parse(raw, field.MaxDepth); err != nil {
		return 0, p, err
	}
	value, _ := p.Headers.Get(message.HeaderOffset)
	offset, ok := value.AsInt()
	if !ok {
		return 0, p, errors.New("the stream sent a message without its offset")
	}
	p.Headers = p.Headers.Without(message.HeaderOffset)
	if len(p.Headers) == 0 {
		p.Flags &^= message.HasHeaders
	}
	return offset, p, nil
}

// nextWithin returns an event without a method if none comes in time.
func nextWithin(ctx context.Context, c *amqpclient.Conn, patience time.Duration) (amqpclient.Event, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	e, err := c.Next(limited)
	if errors.Is(err, context.DeadlineExceeded) {
		return e, ctx.Err()
	}
	return e, err
}

// firstOffset is for a stream that is not empty.
func (j Job) firstOffset(ctx context.Context) (int64, error) {
	first, err := j.markAt(ctx, field.String("first"))
	return first.Offset, err
}

// markAt is for a place from which the stream has a message.
func (j Job) markAt(ctx context.Context, start field.Value) (bridges.Mark, error) {
	c, err := amqpclient.Dial(ctx, j.From, readAhead)
	if err != nil {
		return bridges.Mark{}, err
	}
	defer c.Close() //nolint:errcheck // it has changed nothing
	readFrom(c, j.FromQueue, "", start, 1)
	for {
		e, err := nextWithin(ctx, c, stallTimeout)
		switch m := e.Method.(type) {
		case nil:
			return bridges.Mark{}, cmp.Or(err, errStalled)
		case *wire.BasicDeliver:
			offset, p, err := splitOffset(e.Properties)
			return bridges.MarkOf(offset, m.RoutingKey, &p, e.Body), err
		}
	}
}

// lastOffset returns that of the stream's last message, or of one that is published meanwhile, or noOffset.
//
// RabbitMQ's "last" is a batch of messages, so it reads on until the broker has been quiet and has
// then answered a request. On a stream that is never quiet, the first new message ends it.
func (j Job) lastOffset(ctx context.Context, counted int) (last int64, err error) {
	c, err := amqpclient.Dial(ctx, j.From, readAhead)
	if err != nil {
		return 0, err
	}
	defer c.Close() //nolint:errcheck // it has changed nothing
	readFrom(c, j.FromQueue, "last", field.String("last"), window)
	readFrom(c, j.FromQueue, "next", field.String("next"), 1)
	last = noOffset
	var asked, quiet bool // the request is out; and no message has come since
	for {
		patience := 2 * idleTimeout
		expecting := asked || last == noOffset && counted > 0
		if expecting {
			patience = stallTimeout
		}
		e, err := nextWithin(ctx, c, patience)
		switch m := e.Method.(type) {
		case nil:
			if err != nil || expecting {
				return 0, cmp.Or(err, errStalled)
			}
			c.Send(&wire.QueueDeclare{Queue: j.FromQueue, Passive: true})
			asked, quiet = true, true
		case *wire.QueueDeclareOk:
			if quiet {
				return last, nil
			}
			asked = false
		case *wire.BasicDeliver:
			last, _, err = splitOffset(e.Properties)
			if err != nil || m.ConsumerTag == "next" {
				return last, err
			}
			c.Send(&wire.BasicAck{DeliveryTag: m.DeliveryTag})
			quiet = false
		}
	}
}
