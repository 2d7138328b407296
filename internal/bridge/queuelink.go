package bridge

import (
	"cmp"
	"context"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A queueLink is the [job] of a federated queue: it consumes upstream while a consumer here has room.
type queueLink struct{ *bridge }

func newQueueLink(b *bridge) job {
	b.setLinkEnds()
	status := &b.report.status
	status.From.Queue, status.To.Queue, status.ConsumerTag = b.upstreamName, b.name, b.upstream.ConsumerTag
	return queueLink{b}
}

// setLinkEnds is for either kind of federation link.
func (b *bridge) setLinkEnds() {
	here, _ := bridges.ParseURI("amqp://") // which is sound
	b.source, b.target = end{uris: b.upstream.URIs, vhost: b.vhost}, end{uris: []bridges.URI{here}, vhost: b.vhost}
	b.report.status.Upstream, b.report.status.From.URI = b.parameter.Name, b.upstream.URIs[0].String()
}

// distrust takes out a user-id, which this broker has not checked.
func (b *bridge) distrust(p *message.Properties) {
	if !b.upstream.TrustsUserID {
		p.Flags &^= message.HasUserID
	}
}

func (l queueLink) prepareTarget(ctx context.Context, target *connection) error {
	return ask[*wire.QueueDeclareOk](ctx, target, &wire.QueueDeclare{Queue: l.name, Passive: true})
}

func (l queueLink) prepareSource(ctx context.Context, source, _ *connection) (*course, error) {
	if !source.Can("consumer_priorities") {
		return nil, errors.New("it has no consumer priorities, which a federated queue needs")
	}
	own := l.queue.Details().Spec
	_, err := source.ensureQueue(ctx, &wire.QueueDeclare{Queue: l.upstreamName, Durable: own.Durable, AutoDelete: own.AutoDelete, Arguments: own.Arguments})
	return &course{
		consume: wire.BasicConsume{Queue: l.upstreamName, ConsumerTag: cmp.Or(l.upstream.ConsumerTag, l.consumerTag("federation-link-")), Arguments: yielding(nil)},
		feeds:   l.queue.Messages(),
		address: func(p *parcel, d *wire.BasicDeliver) bool {
			p.edit(func(properties *message.Properties) {
				l.distrust(properties)
				properties.SetHeaders(l.headers(properties.Headers, d, source.uri))
			})
			p.copyTo(l.name, "", l.name)
			return true
		},
	}, err
}

// headers notes the visit. A message may go to and fro between brokers any number of times, so each has one entry, with a count.
func (l queueLink) headers(h field.Table, d *wire.BasicDeliver, uri string) field.Table {
	earlier, _ := h.Get(route.HeaderReceivedFrom)
	hops, federated := earlier.AsArray()
	if !federated {
		h = h.With(headerExchange, field.String(d.Exchange)).With(headerKey, field.String(d.RoutingKey))
	}
	h = withoutCC(h)
	var visits int64
	list := []field.Value{{}}
	for item := range hops {
		hop, _ := item.AsTable()
		itsURI, _ := hop.Text("uri")
		itsQueue, _ := hop.Text("queue")
		if itsURI != uri || itsQueue != l.upstreamName {
			list = append(list, item)
			continue
		}
		count, _ := hop.Get("visit-count")
		visits, _ = count.AsInt()
	}
	list[0] = field.Nested(texts("uri", uri, "queue", l.upstreamName).Append("redelivered", field.Bool(d.Redelivered)).Append("visit-count", field.Int(visits+1)))
	return h.With(route.HeaderReceivedFrom, field.Array(list...))
}

func (queueLink) leave(context.Context) error { return nil }
