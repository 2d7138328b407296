package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// streamPrefetch can be more than 1, since a stream holds nothing against a message that goes unacked.
const streamPrefetch = 100

func (c *consume) readsStream() bool { return c.Offset != nil || c.Name != "" }

// readStream is take for a stream.
func (c *consume) readStream(r *remote, conn *amqpclient.Conn, vhost string) error {
	start := cmp.Or(c.Offset, &streamStart{"first", spec.StreamStart{Kind: spec.AtFirst}})
	first := start.argument()
	var unread *offsetRange // nil to follow
	if !c.Follow {
		var err error
		unread, err = c.findUnread(r, vhost, start.text)
		if unread == nil {
			return err
		}
		first = field.Int(int64(unread.first))
	}
	arguments := field.Table(nil).Append(message.HeaderOffset, first)
	if c.Name != "" {
		arguments = arguments.Append("x-stream-consumer-name", field.String(c.Name))
	}
	conn.Send(&wire.BasicQos{PrefetchCount: streamPrefetch})
	conn.Send(&wire.BasicConsume{Queue: c.Queue, ConsumerTag: consumerTag, Arguments: arguments})
	for taken := uint(0); c.Count == nil || taken < *c.Count; taken++ {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		d, err := nextDelivery(r.ctx, conn)
		if d == nil {
			return err
		}
		if err := c.print(r, d); err != nil {
			return fmt.Errorf("after %d messages: %w", taken, err)
		}
		conn.Send(&wire.BasicAck{DeliveryTag: d.tag})
		if unread != nil && d.offset() >= unread.last {
			break
		}
	}
	return nil
}

type offsetRange struct{ first, last uint64 }

// findUnread asks the API, since AMQP never says that a stream has no more. It returns nil if there is nothing to read.
func (c *consume) findUnread(r *remote, vhost, start string) (*offsetRange, error) {
	const advice = "%w; reading to a stream's end needs Leveret's API, and --follow does not"
	if c.Name != "" {
		var stored []schema.StoredOffset
		e := at("queues", vhost, c.Queue, "offsets")
		e.query.Set("name", c.Name)
		if err := r.get(e, &stored); err != nil {
			return nil, fmt.Errorf(advice, err)
		}
		switch i := slices.IndexFunc(stored, func(o schema.StoredOffset) bool { return o.Name == c.Name }); {
		case i < 0:
		case stored[i].Consumers > 0:
			return nil, fmt.Errorf("a consumer named %s is running; stop it, or wait for your turn with --follow", fault.Quote(c.Name))
		default:
			start = strconv.FormatUint(stored[i].Next, 10)
		}
	}
	var m schema.Message
	var q schema.Queue
	e := at("queues", vhost, c.Queue, "peek")
	e.query = url.Values{"offset": {start}, "count": {"1"}, "truncate": {"0"}}
	texts, _, err := r.getPeeked(e)
	if err == nil && len(texts) > 0 {
		err = cmp.Or(pick(texts[0], &m, &m.Offset), r.getFields(at("queues", vhost, c.Queue), &q, &q.CommittedOffset))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf(advice, err)
	case m.Offset == nil || q.CommittedOffset == nil:
		return nil, nil //nolint:nilnil // there is nothing to read
	}
	return &offsetRange{*m.Offset, *q.CommittedOffset}, nil
}

// offset is for a delivery from a stream.
func (d *delivery) offset() uint64 {
	var p message.Properties
	_ = p.Parse(d.event.Properties, field.MaxDepth) // the broker has checked them
	value, _ := p.Headers.Get(message.HeaderOffset)
	offset, _ := value.AsInt()
	return uint64(offset)
}
