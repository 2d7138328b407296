package session

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Publication is the messages that one id stands for.
type Publication = stream.Publication

// A ProducerSpec is what a producer is opened with.
type ProducerSpec struct {
	Stream string
	Name   string // see [stream.Producer]
	ID     uint8  // the one byte of its receipts' Memo
	// Gone says that the stream was deleted, or that the user may no longer write to it. The
	// producer is then closed. It is called like a method of [Output], and the output is flushed afterwards.
	Gone func()
}

// A Producer publishes straight to one stream, through no exchange.
type Producer struct {
	channel  *Channel
	queue    *topology.Queue
	spec     ProducerSpec
	attached stream.Producer

	published, refused uint64 // publications; under Connection.mu
}

// OpenProducer needs the right to write to the stream.
func (ch *Channel) OpenProducer(v *topology.VHost, s ProducerSpec) (*Producer, error) {
	c, scope := ch.conn, ch.conn.In(v)
	scope.begin()
	q, err := scope.stream(auth.Write, s.Stream)
	if err != nil {
		return nil, err
	}
	p := &Producer{channel: ch, queue: q, spec: s}
	p.attached = stream.Producer{Name: s.Name, Gone: p.streamDeleted}
	c.mu.Lock()
	ch.producers = append(ch.producers, p) // first, since the stream may go as soon as it is attached
	c.mu.Unlock()
	if err := q.InStream(func(s *stream.Stream) error { return s.Attach(&p.attached) }); err != nil {
		p.unlist()
		return nil, err
	}
	return p, nil
}

func (p *Producer) streamDeleted() {
	c := p.channel.conn
	p.unlist()
	c.contain(p.spec.Gone)
	go c.contain(c.peer.Flush) // the stream is locked
}

func (p *Producer) unlist() {
	ch := p.channel
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ch.producers = slices.DeleteFunc(ch.producers, func(other *Producer) bool { return other == p })
}

// Close leaves the receipts that wait for the disk to be sent. Calling it again does nothing.
func (p *Producer) Close() {
	p.queue.Messages().Detach(&p.attached)
	p.unlist()
}

// Publish stores all the publications that are no duplicates, or none, and has a receipt sent
// for each. After an error there are no receipts. It keeps the messages, but not the slices.
func (p *Producer) Publish(publications []Publication) error {
	c := p.channel.conn
	c.Apply()
	a, err := p.prepare(publications)
	var at durable.Position
	if err == nil {
		at, err = p.append(publications, int(a.Bytes))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.published += uint64(len(publications))
	if err != nil {
		p.refused += uint64(len(publications))
		return err
	}
	p.count(&a)
	c.confirms.await(p.channel, publications, string([]byte{p.spec.ID}), at)
	return nil
}

// prepare checks the messages and stamps them.
func (p *Producer) prepare(publications []Publication) (a Arrivals, err error) {
	c := p.channel.conn
	now, limit := c.actor.Effects.Now(), c.env.Limits.MessageSize
	for _, publication := range publications {
		for _, m := range publication.Messages {
			if size := len(m.Body()); size > limit {
				return a, fault.New(fault.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
			}
			m.Stamp(now)
			a.add(m, true)
		}
	}
	return a, c.rights.allow(auth.Write, p.queue.Label())
}

func (p *Producer) append(publications []Publication, size int) (durable.Position, error) {
	c := p.channel.conn
	if c.published+size > maxHeadway { // one read may unpack to far more than it brought
		c.beginPostingAtPace()
	} else {
		c.beginPosting()
	}
	defer c.endPosting()
	defer c.actor.Effects.Run()
	c.published += size + len(publications)
	return p.queue.Produce(&c.actor, &p.attached, publications)
}

// count needs Connection.mu.
func (p *Producer) count(a *Arrivals) {
	c, messages := p.channel.conn, int(a.ToConfirm)
	c.registry.arrivals.add(a)
	now := c.env.Clock.Now()
	p.channel.meter.Add(meter.Published, messages, now)
	p.channel.meter.Add(meter.Routed, messages, now)
	p.queue.VHost().CountProduced(messages, now)
}

// Producers returns the channel's, oldest first.
func (ch *Channel) Producers() []*Producer {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	return slices.Clone(ch.producers)
}

// ProducerDetails describe a producer. The counts are of publications.
type ProducerDetails struct {
	ID                            uint8
	Name, Stream, VHost           string
	Published, Confirmed, Refused uint64
}

// Details describes the producer.
func (p *Producer) Details() ProducerDetails {
	f := &p.channel.conn.confirms
	f.conn.mu.Lock()
	defer f.conn.mu.Unlock()
	d := ProducerDetails{p.spec.ID, p.spec.Name, p.queue.Name(), p.queue.VHost().Name(), p.published, p.published - p.refused, p.refused}
	for _, w := range f.waiting[f.first:] {
		if w.channel == p.channel && w.Memo[0] == p.spec.ID && d.Confirmed > 0 {
			d.Confirmed--
		}
	}
	return d
}
