package bridge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// An exchangeLink is the [job] of a federated exchange. It makes the same things upstream as RabbitMQ does:
//
//	the exchange --(copies of the bindings here)--> a relay exchange --> a queue, which the link consumes
//
// AMQP cannot list bindings, so each connection makes a new relay, and then deletes the old one with its
// stale bindings. The relays are named after the queue, with A and B in turn.
type exchangeLink struct {
	*bridge
	queueName   string // empty until it has been declared
	plainFanout bool   // the upstream lacks the relay's own type
}

func newExchangeLink(b *bridge) job {
	b.setLinkEnds()
	b.report.status.From.Exchange, b.report.status.To.Exchange = &b.upstreamName, &b.name
	return &exchangeLink{bridge: b}
}

func (l *exchangeLink) prepareTarget(ctx context.Context, target *connection) error {
	return ask[*wire.ExchangeDeclareOk](ctx, target, &wire.ExchangeDeclare{Exchange: l.name, Passive: true})
}

func (l *exchangeLink) prepareSource(ctx context.Context, source, target *connection) (*course, error) {
	here := target.site
	if err := l.ensureExchange(ctx, source); err != nil {
		return nil, err
	}
	if err := l.declareQueue(ctx, source, here); err != nil {
		return nil, err
	}
	r, err := l.replaceRelay(ctx, source, here)
	if err != nil {
		return nil, err
	}
	hop := texts("uri", source.uri, "exchange", l.upstreamName)
	return &course{
		consume: wire.BasicConsume{Queue: l.queueName, ConsumerTag: l.consumerTag("federation-link-")},
		mayMiss: true, // its binding may have gone while it waited upstream
		tend:    r.follow,
		address: func(p *parcel, d *wire.BasicDeliver) bool {
			accepted := true
			p.publish.Exchange, p.publish.RoutingKey = l.name, d.RoutingKey
			p.edit(func(properties *message.Properties) {
				accepted = here.Accepts(properties.Headers, l.upstream.MaxHops)
				l.distrust(properties)
				whole := source.site.Append(slices.Clone(hop).Append("redelivered", field.Bool(d.Redelivered)))
				properties.SetHeaders(withHop(properties.Headers, route.HeaderReceivedFrom, whole))
			})
			return accepted
		},
	}, nil
}

func (l *exchangeLink) ensureExchange(ctx context.Context, source *connection) error {
	found, err := source.hasExchange(ctx, l.upstreamName)
	if err != nil || found {
		return err
	}
	own := l.exchange.Details().Spec
	return ask[*wire.ExchangeDeclareOk](ctx, source, &wire.ExchangeDeclare{
		Exchange: l.upstreamName, Type: own.Type, Durable: own.Durable, AutoDelete: own.AutoDelete, Arguments: own.Arguments,
	})
}

// nameQueue returns RabbitMQ's name for it, unless that leaves no room for a relay's suffix.
func (l *exchangeLink) nameQueue(here, there route.Site) string {
	name := "federation: " + l.upstreamName + " -> " + here.Cluster
	switch {
	case here.VHost != there.VHost:
		name += ":" + here.VHost + ":" + l.name
	case l.name != l.upstreamName:
		name += ":" + l.name
	}
	if len(name+" A") > spec.MaxNameSize {
		return fmt.Sprintf("%s %x", strings.ToValidUTF8(name[:160], ""), sha256.Sum256([]byte(name)))
	}
	return name
}

func purpose() field.Table { return texts(spec.ArgInternalPurpose, "federation") }

func (l *exchangeLink) declareQueue(ctx context.Context, source *connection, here route.Site) error {
	name, arguments := l.nameQueue(here, source.site), purpose().Append("x-queue-type", field.String(l.upstream.QueueType))
	if expires := l.upstream.Expires; expires != nil {
		arguments = arguments.Append("x-expires", field.Int(*expires))
	}
	if ttl := l.upstream.TTL; ttl != nil {
		arguments = arguments.Append("x-message-ttl", field.Int(*ttl))
	}
	_, refusal, err := amqpclient.Try[*wire.QueueDeclareOk](ctx, source.Conn, &wire.QueueDeclare{Queue: name, Durable: true, Arguments: arguments})
	switch {
	case err != nil:
		return err
	case refusal != nil && !strings.Contains(refusal.ReplyText, "inequivalent"):
		return refusal
	case refusal != nil: // to replace it would lose its messages
		l.report.note(atSource(fmt.Errorf("queue %s keeps its earlier expires, message-ttl and queue-type until it is deleted there: %w", fault.Quote(name), refusal)))
	}
	l.queueName = name
	return nil
}

// replaceRelay never leaves the upstream without a relay that has every binding.
func (l *exchangeLink) replaceRelay(ctx context.Context, source *connection, here route.Site) (*relay, error) {
	old, next := l.newRelay(source, here, "A"), l.newRelay(source, here, "B")
	hasA, errA := source.hasExchange(ctx, old.name)
	hasB, errB := source.hasExchange(ctx, next.name)
	switch {
	case errA != nil || errB != nil:
		return nil, errors.Join(errA, errB)
	case hasA && hasB: // a replacement was cut short, and either may be the complete one
		if err := old.takeOver(ctx, next); err != nil {
			return nil, err
		}
	case !hasA:
		old, next = next, old
	}
	if err := l.declareRelay(ctx, source, here, next.name); err != nil {
		return nil, err
	}
	return next, next.takeOver(ctx, old)
}

func (l *exchangeLink) declareRelay(ctx context.Context, source *connection, here route.Site, name string) error {
	declare := &wire.ExchangeDeclare{Exchange: name, Type: string(route.Fanout), Durable: true, AutoDelete: true, Internal: true, Arguments: purpose()}
	if l.plainFanout {
		return ask[*wire.ExchangeDeclareOk](ctx, source, declare)
	}
	declare.Type = string(route.FederationUpstream)
	declare.Arguments = append(declare.Arguments, texts(route.ArgDownstreamName, here.Cluster, route.ArgDownstreamVHost, here.VHost)...).
		Append(route.ArgMaxHops, field.Int(int64(l.upstream.MaxHops)))
	_, refusal, err := amqpclient.Try[*wire.ExchangeDeclareOk](ctx, source.Conn, declare)
	if err == nil && refusal != nil {
		err = refusal
	}
	// A RabbitMQ without the plugin closes the channel or, if it is older, the connection.
	l.plainFanout = err != nil && strings.Contains(err.Error(), "exchange type")
	if l.plainFanout && refusal != nil {
		return l.declareRelay(ctx, source, here, name)
	}
	return err
}

// leave deletes the queue upstream, which would otherwise fill for ever. Its relay is auto-delete, and follows.
func (l *exchangeLink) leave(ctx context.Context) error {
	if l.upstream.Cleanup == "never" {
		return nil
	}
	source, err := l.dial(ctx, &l.source, nil)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // the answer has come
	here := route.Site{Cluster: l.supervisor.broker.Admin.FederationName(), VHost: l.vhost}
	return ask[*wire.QueueDeleteOk](ctx, source, &wire.QueueDelete{Queue: cmp.Or(l.queueName, l.nameQueue(here, source.site))})
}
