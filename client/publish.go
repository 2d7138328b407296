package client

import (
	"cmp"
	"context"
	"errors"
	"sync"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const defaultMaxInFlight = 1024

// A publication has the parts of a publish request in one allocation.
type publication struct {
	envelope   pb.ClientEnvelope
	kind       pb.ClientEnvelope_Publish
	request    pb.BasicPublishRequest
	properties pb.Properties
}

// publishRequest asks for no response if id is empty.
func (ch *Channel) publishRequest(id, producerTag string, m *Message) request {
	p := new(publication)
	r := &p.request
	p.envelope.Kind, p.kind.Publish, r.Properties = &p.kind, r, &p.properties
	r.ReqId, r.ChannelId, r.VhostName = id, ch.id, ch.vhost
	r.ExchangeName, r.RoutingKey, r.Body, r.Choice = m.Exchange, []byte(m.RoutingKey), m.Body, pb.DeliveryChoice(m.Choice)
	r.ProducerTag, r.NoResponse = producerTag, id == ""
	m.encodeProperties(r.Properties)
	return request{envelope: &p.envelope, id: id, bodySize: len(m.Body)}
}

func (ch *Channel) sendPublish(ctx context.Context, r request) error {
	return ch.conn.withLink(ctx, ch.life, func(l *link) error {
		err := l.send(ctx, r)
		ch.stage(l, err)
		return err
	})
}

// Publish sends a message, waits until the broker has made it safe, and returns
// its id. A message that reaches no queue is [ErrUnroutable]. If the error
// matches [ErrUnknownFate], the message may have arrived; after any other
// error, it is not confirmed.
func (ch *Channel) Publish(ctx context.Context, m Message) (id string, err error) {
	if err := m.Headers.check(); err != nil {
		return "", err
	}
	if ch.resends() {
		return ch.resender.publish(ctx, m)
	}
	r := ch.publishRequest(ch.conn.nextID(), "", &m)
	response, err := ch.call(ctx, call{envelope: r.envelope, id: r.id, bodySize: r.bodySize, staged: true})
	return cmp.Or(m.ID, string(response.GetPublish().GetMsgId())), fate(err)
}

// PublishUnconfirmed buffers a message for sending and asks for no confirm. It
// is the fastest way to publish, and loses messages silently when the
// connection breaks. The broker's refusal is a [Failed] event.
func (ch *Channel) PublishUnconfirmed(ctx context.Context, m Message) error {
	if err := m.Headers.check(); err != nil {
		return err
	}
	return ch.sendPublish(ctx, ch.publishRequest("", "", &m))
}

// ProducerOptions shape a [Producer].
type ProducerOptions struct {
	Tag         string // comes back in each confirm
	MaxInFlight int    // the most publishes that await OnConfirm; the default is 1024
	// OnConfirm, unless nil, is called once for each message that Publish took,
	// one call at a time. To publish through the same producer, pass on its ctx:
	// that publish does not wait for room that only this callback could make.
	OnConfirm func(ctx context.Context, c Confirm)
}

// A Confirm is the outcome of one publish.
type Confirm struct {
	ProducerTag string
	Message     Message // as published, with the ID that was made for it
	OK          bool
	Status      string
	Err         error // nil if OK; see [Channel.Publish]
}

// A Producer publishes without waiting for each confirm. It needs no closing.
type Producer struct {
	channel *Channel
	options ProducerOptions
	slots   chan struct{} // holds a token for each publish in flight

	mu       sync.Mutex
	inFlight int
	idle     chan struct{} // made by Flush; closed when inFlight is 0
	failure  error         // the first since the last Flush
	due      []*flight     // answered, and waiting for OnConfirm
	calling  bool          // a goroutine is working through due
}

type flight struct {
	confirm Confirm
	hasSlot bool
}

// inCallback is the key of a context value: the Producer whose OnConfirm runs.
type inCallback struct{}

// Producer returns a producer on this channel.
func (ch *Channel) Producer(options ProducerOptions) *Producer {
	slots := make(chan struct{}, cmp.Or(clamp(options.MaxInFlight), defaultMaxInFlight))
	return &Producer{channel: ch, options: options, slots: slots}
}

// Publish sends a message once fewer than MaxInFlight are in flight. After an
// error nothing was sent, and no confirm follows. The body is copied before it
// returns, but the Confirm refers to the original.
func (p *Producer) Publish(ctx context.Context, m Message) error {
	if err := m.Headers.check(); err != nil {
		return err
	}
	send := p.channel.sendPublish
	if p.channel.resends() {
		send, m.ID = p.channel.resender.send, idOf(&m)
	}
	f := &flight{confirm: Confirm{ProducerTag: p.options.Tag, Message: m}, hasSlot: ctx.Value(inCallback{}) != p}
	if f.hasSlot {
		select {
		case p.slots <- struct{}{}:
		case <-ctx.Done():
			return p.channel.conn.whyEnded(ctx)
		}
	}
	p.mu.Lock()
	p.inFlight++
	p.mu.Unlock()
	r := p.channel.publishRequest(p.channel.conn.nextID(), p.options.Tag, &m)
	r.reply = func(response *pb.Response, err error) { p.answered(f, response.GetPublish(), fate(err)) }
	err := send(ctx, r)
	if err != nil {
		p.land(f)
	}
	return err
}

func (p *Producer) answered(f *flight, result *pb.PublishResult, err error) {
	c := &f.confirm
	c.OK, c.Err, c.Status = err == nil, err, result.GetStatus()
	if c.Status == "" && err != nil {
		c.Status = err.Error()
	}
	if c.Message.ID == "" {
		c.Message.ID = string(result.GetMsgId())
	}
	if p.options.OnConfirm == nil {
		p.land(f)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = append(p.due, f)
	if !p.calling {
		p.calling = true
		go p.callBack()
	}
}

// callBack runs OnConfirm away from the reader, so that it may wait for the broker.
func (p *Producer) callBack() {
	ctx := context.WithValue(context.Background(), inCallback{}, p)
	var batch []*flight
	for {
		clear(batch)
		p.mu.Lock()
		batch, p.due = p.due, batch[:0]
		p.calling = len(batch) > 0
		p.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, f := range batch {
			p.options.OnConfirm(ctx, f.confirm)
			p.land(f)
		}
	}
}

func (p *Producer) land(f *flight) {
	if f.hasSlot {
		<-p.slots
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == nil {
		p.failure = f.confirm.Err
	}
	if p.inFlight--; p.inFlight == 0 && p.idle != nil {
		close(p.idle)
		p.idle = nil
	}
}

// Flush waits until no publish is in flight and OnConfirm has returned. It
// returns the error of the first confirm that failed since the last Flush.
func (p *Producer) Flush(ctx context.Context) error {
	if ctx.Value(inCallback{}) == p {
		return errors.New("leveret: Flush in OnConfirm would wait for itself")
	}
	p.mu.Lock()
	if p.inFlight > 0 {
		if p.idle == nil {
			p.idle = make(chan struct{})
		}
		idle := p.idle
		p.mu.Unlock()
		select {
		case <-idle:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	err := p.failure
	p.failure = nil
	return err
}
