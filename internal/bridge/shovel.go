package bridge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A shovel is a [job].
type shovel struct {
	*bridges.Shovel
	bridge *bridge
}

func newShovel(b *bridge) job {
	s := &shovel{b.parameter.Shovel, b}
	if s.Ends() && s.AckMode == bridges.NoAck { // which would lose what is sent beyond the count
		b.pace.AckMode = bridges.OnPublish
	}
	b.source, b.target = end{uris: s.Source.URIs, vhost: "/"}, end{uris: s.Target.URIs, vhost: "/"}
	place := func(e *bridges.ShovelEnd) bridges.Place {
		return bridges.Place{URI: e.URIs[0].String(), Queue: e.Queue, Exchange: e.Exchange, Key: e.Key}
	}
	status := &b.report.status
	status.From, status.To = place(&s.Source), place(&s.Target)
	status.Remaining = cmp.Or(b.supervisor.broker.Admin.ShovelProgress(b.parameter).Remaining, s.Count)
	return s
}

// prepareQueue leaves the channel usable if the broker refuses its passive declare.
func prepareQueue(ctx context.Context, c *connection, e *bridges.ShovelEnd, declare bool) (*wire.QueueDeclareOk, error) {
	if declare {
		return c.ensureQueue(ctx, &wire.QueueDeclare{Queue: e.Queue, Durable: true, Arguments: e.QueueArguments})
	}
	ok, refusal, err := amqpclient.Try[*wire.QueueDeclareOk](ctx, c.Conn, &wire.QueueDeclare{Queue: e.Queue, Passive: true})
	if err == nil && refusal != nil {
		err = refusal
	}
	return ok, err
}

func (s *shovel) prepareTarget(ctx context.Context, target *connection) (err error) {
	switch to := &s.Target; {
	case to.Queue != "":
		_, err = prepareQueue(ctx, target, to, !to.Predeclared)
		if refusedWith(err, wire.ResourceLocked) { // it is exclusive, and anyone may publish to it
			return nil
		}
	case to.Exchange != nil && *to.Exchange != "":
		err = ask[*wire.ExchangeDeclareOk](ctx, target, &wire.ExchangeDeclare{Exchange: *to.Exchange, Passive: true})
	}
	return err
}

func (s *shovel) prepareSource(ctx context.Context, source, target *connection) (*course, error) {
	b := s.bridge
	c := &course{consume: wire.BasicConsume{Queue: s.Source.Queue, ConsumerTag: b.consumerTag("shovel-"), Arguments: s.ConsumerArguments}}
	c.tally, c.redeclares = s.loadTally(), s.Target.Queue != "" && !s.Target.Predeclared
	var ready int64
	var err error
	if s.Source.Queue == "" {
		c.temporary = true
		c.consume.Queue, err = s.bindTemporary(ctx, source)
	} else {
		ready, err = s.prepareSourceQueue(ctx, source, c)
	}
	if err != nil {
		return nil, err
	}
	if err := s.resume(c, ready); err != nil {
		return nil, err
	}
	if s.OnDemand {
		v := b.supervisor.broker.Hosts.Find(target.site.VHost)
		if v == nil {
			return nil, fmt.Errorf("vhost %s was deleted", fault.Quote(target.site.VHost))
		}
		q := v.FindQueue(s.Target.Queue)
		if q == nil || q.IsStream() {
			return nil, fmt.Errorf("%s needs a destination that is a queue, and no stream", bridges.KeyOnDemand)
		}
		c.feeds, c.consume.Arguments = q.Messages(), yielding(c.consume.Arguments)
	}
	hop, follows := s.hop(source, target), c.tally.followsStream
	c.address = func(p *parcel, d *wire.BasicDeliver) bool {
		s.address(p, d, hop, follows)
		return true
	}
	return c, nil
}

func (s *shovel) bindTemporary(ctx context.Context, source *connection) (queue string, err error) {
	ok, err := amqpclient.Call[*wire.QueueDeclareOk](ctx, source.Conn, &wire.QueueDeclare{Exclusive: true})
	if err != nil {
		return "", err
	}
	return ok.Queue, ask[*wire.QueueBindOk](ctx, source, &wire.QueueBind{Queue: ok.Queue, Exchange: *s.Source.Exchange, RoutingKey: *cmp.Or(s.Source.Key, new(""))})
}

// prepareSourceQueue chooses how to read it, and returns how many messages are ready.
func (s *shovel) prepareSourceQueue(ctx context.Context, source *connection, c *course) (ready int64, err error) {
	var found *wire.QueueDeclareOk
	var is traits
	if c.tally.followsStream {
		is.stream = true
		found, err = s.prepareStream(ctx, source, &c.tally)
	} else if found, err = prepareQueue(ctx, source, &s.Source, !s.Source.Predeclared); err == nil {
		is, err = s.traitsOf(ctx, source)
	}
	if err != nil {
		return 0, err
	}
	// Beside other consumers it is one too, which keeps the queue when they leave.
	c.byPulls = is.temporary && found.ConsumerCount == 0
	c.temporary, c.tally.followsStream = is.temporary && !c.byPulls, is.stream
	if is.stream {
		err = s.findPlace(source, found.MessageCount, &c.tally)
	}
	return int64(found.MessageCount), err
}

func (s *shovel) loadTally() (t tally) {
	b := s.bridge
	admin := b.supervisor.broker.Admin
	t.Progress = admin.ShovelProgress(b.parameter)
	t.save = func(progress bridges.Progress) error {
		err := admin.SaveShovelProgress(b.parameter, progress)
		if err == nil {
			b.report.update(func(status *bridges.Status) { status.Remaining = progress.Remaining })
		}
		return err
	}
	_, namesOffset := s.ConsumerArguments.Get(message.HeaderOffset)
	t.followsStream = namesOffset || t.Offset != nil
	return t
}

// resume goes on from where an earlier connection, or an earlier run of the broker, has come.
func (s *shovel) resume(c *course, ready int64) error {
	t := &c.tally
	if t.Remaining == nil && s.Ends() {
		t.Remaining, t.unsaved = cmp.Or(s.Count, &ready), true
	}
	return t.flush()
}

// hop returns what the shovel adds to x-shovelled.
func (s *shovel) hop(source, target *connection) field.Table {
	b := s.bridge
	hop := texts("shovelled-by", b.supervisor.broker.Admin.FederationName(), "shovel-type", "dynamic", "shovel-name", b.name, "shovel-vhost", b.vhost,
		"src-uri", source.uri, "dest-uri", target.uri)
	describe := func(prefix string, e *bridges.ShovelEnd) {
		if e.Queue != "" {
			hop = hop.Append(prefix+"queue", field.String(e.Queue))
		}
		if e.Exchange != nil {
			hop = hop.Append(prefix+"exchange", field.String(*e.Exchange))
		}
		if e.Key != nil {
			hop = hop.Append(prefix+"exchange-key", field.String(*e.Key))
		}
	}
	describe("src-", &s.Source)
	describe("dest-", &s.Target)
	return hop
}

func (s *shovel) address(p *parcel, d *wire.BasicDeliver, hop field.Table, followsStream bool) {
	if followsStream || s.AddsHeaders || s.AddsTimestamp || s.Properties.Flags != 0 {
		p.edit(func(properties *message.Properties) {
			if followsStream {
				p.mark = markOf(d.RoutingKey, properties, p.body)
			}
			s.rewrite(properties, hop)
		})
	}
	switch to := &s.Target; {
	case s.Verbatim:
		p.copyTo(to.Queue, d.Exchange, d.RoutingKey)
	case to.Queue != "":
		p.publish.RoutingKey = to.Queue
		if bytes.Contains(p.properties, []byte(message.HeaderCC)) { // which spares most messages the parsing
			p.edit(func(properties *message.Properties) {
				if _, has := properties.Headers.Get(message.HeaderCC); has {
					properties.SetHeaders(withoutCC(properties.Headers))
				}
			})
		}
	default:
		p.publish.Exchange, p.publish.RoutingKey = *cmp.Or(to.Exchange, &d.Exchange), *cmp.Or(to.Key, &d.RoutingKey)
	}
}

func (s *shovel) rewrite(p *message.Properties, hop field.Table) {
	given, own := &s.Properties, bridges.TextProperties(p)
	for i, text := range bridges.TextProperties(given) {
		if given.Flags&text.Flag != 0 {
			*own[i].Value = *text.Value
		}
	}
	if given.Flags&message.HasDeliveryMode != 0 {
		p.DeliveryMode = given.DeliveryMode
	}
	if given.Flags&message.HasPriority != 0 {
		p.Priority = given.Priority
	}
	if given.Flags&message.HasTimestamp != 0 {
		p.Timestamp = given.Timestamp
	}
	p.Flags |= given.Flags
	if s.AddsHeaders {
		p.SetHeaders(withHop(p.Headers, headerShovelled, hop))
	}
	if s.AddsTimestamp {
		p.SetHeaders(p.Headers.With(headerShovelledAt, field.Int(time.Now().Unix())))
	}
}

func (*shovel) leave(context.Context) error { return nil }
