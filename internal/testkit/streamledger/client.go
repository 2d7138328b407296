package streamledger

import (
	"cmp"
	"math"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Always is the moment at which every fact binds.
const Always = math.MaxInt

// A Clock tells the moment, and whether what the broker says still counts. It does not once its process is dead.
type Clock func() (moment int, counts bool)

// A Client is a channel on somebody's connection. Its methods are called in that connection's turn, and it is not used after an error.
type Client struct {
	ledger  *Ledger
	clock   Clock
	conn    *session.Connection
	channel *session.Channel
	vhost   *topology.VHost

	producer           *session.Producer
	nextNumber, nextID int // of Produced, and of the queues that deduplicate

	// Under Ledger.mu.
	next    map[string]int // by stream, the offset that its consumer should get
	lastTag uint64
}

// Join opens a channel. Its publishers go on with the first message that is not confirmed.
func (l *Ledger) Join(conn *session.Connection, vhost *topology.VHost, clock Clock) (c *Client, err error) {
	l.mu.Lock()
	c = &Client{ledger: l, clock: clock, conn: conn, vhost: vhost, nextNumber: l.produced.at(Always), nextID: l.firstUnconfirmed(), next: map[string]int{}}
	l.mu.Unlock()
	c.channel, err = conn.OpenChannel(2, output{c})
	return c, err
}

func (c *Client) scope() session.Scope { return c.conn.In(c.vhost) }

// Declare declares the queues.
func (l *Ledger) Declare(s session.Scope) error {
	stream := func() field.Table { return field.Table{}.Append("x-queue-type", field.String("stream")) }
	retained, window := field.Int(int64(l.retained)), field.Int(24*3_600_000)
	err := s.DeclareExchange(spec.Exchange{Name: exchange, Type: "fanout", Durable: true})
	for _, q := range []spec.Queue{
		{Name: Produced, Arguments: stream().Append("x-max-length-bytes", retained).Append("x-stream-max-segment-size-bytes", retained)},
		{Name: OnceStream, Arguments: stream().Append("x-deduplication-window", window)},
		{Name: OnceQueue, Arguments: field.Table{}.Append("x-deduplication-window", window)},
	} {
		q.Durable = true
		_, declareErr := s.DeclareQueue(q)
		err = cmp.Or(err, declareErr)
	}
	return cmp.Or(err, s.Bind(spec.Binding{Source: exchange, Destination: OnceStream}), s.Bind(spec.Binding{Source: exchange, Destination: OnceQueue}))
}

// Produce sends the named producer's last publication again, and then so many more.
func (c *Client) Produce(count int) (err error) {
	if c.producer == nil {
		c.producer, err = c.channel.OpenProducer(c.vhost, session.ProducerSpec{Stream: Produced, Name: producerName, Gone: func() {}})
	}
	if err != nil {
		return err
	}
	moment, _ := c.clock()
	var publications []session.Publication
	for n := max(c.nextNumber-perID, 0); n < c.nextNumber+count*perID; n += perID {
		p := session.Publication{ID: uint64(n/perID + 1)}
		for i := range perID {
			b := body(n+i, moment)
			p.Messages = append(p.Messages, message.New(&message.Envelope{Properties: message.NoProperties}, len(b)).AppendBody(b, 0))
		}
		publications = append(publications, p)
	}
	c.nextNumber += count * perID
	return c.producer.Publish(publications)
}

// Send sends the last id again to the queues that deduplicate, and then so many more.
func (c *Client) Send(count int) (err error) {
	from := max(c.nextID-1, 0)
	c.nextID += count
	c.ledger.mu.Lock()
	c.ledger.sent = max(c.ledger.sent, c.nextID)
	c.ledger.mu.Unlock()
	return c.send(from, c.nextID)
}

func (c *Client) send(from, below int) error {
	moment, _ := c.clock()
	for n := from; n < below; n++ {
		properties := message.Properties{Flags: message.HasDeliveryMode | message.HasMessageID, DeliveryMode: message.PersistentMode, MessageID: []byte(strconv.Itoa(n))}
		b := body(n, moment)
		m, err := c.channel.NewMessage(&session.Draft{Exchange: []byte(exchange), Properties: properties.Append(nil), BodySize: uint64(len(b))})
		if err == nil {
			err = c.channel.Publish(c.vhost, m.AppendBody(b, 0), session.PublishOptions{Confirm: true, ID: uint64(n), Memo: exchange})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Consume starts the named consumer, and one of Produced that begins where start says.
func (c *Client) Consume(start string) error {
	from := func(start string) field.Table { return field.Table{}.Append("x-stream-offset", field.String(start)) }
	consume := func(stream string, arguments field.Table) error {
		return c.channel.Consume(c.vhost, session.ConsumerSpec{Queue: stream, Tag: stream, Prefetch: new(20), Arguments: arguments}, func(string) {})
	}
	return cmp.Or(consume(Produced, from(start)), consume(OnceStream, from("first").Append("x-stream-consumer-name", field.String(consumerName))))
}

// Ack acks all that the consumers have got. With sync, it also waits until that is on disk.
func (c *Client) Ack(sync bool) (err error) {
	l := c.ledger
	moment, _ := c.clock()
	l.mu.Lock()
	tag, done := c.lastTag, c.next[OnceStream]
	c.lastTag = 0
	l.acked.note(moment, done)
	l.mu.Unlock()
	if tag != 0 {
		err = c.channel.Settle(tag, true, session.Ack)
	}
	if err != nil || !sync {
		return err
	}
	if _, err := c.scope().LastPublishingID(Produced, producerName); err != nil { // which waits for the whole journal
		return err
	}
	c.told(func(moment int) { l.stored.note(moment, done) })
	return nil
}

// told notes an answer, if it counts.
func (c *Client) told(note func(moment int)) {
	defer c.ledger.lock()()
	if moment, counts := c.clock(); counts {
		note(moment)
	}
}

func offsetOf(m message.Message) int {
	header, _ := m.Properties().Headers.Get(message.HeaderOffset)
	offset, _ := header.AsInt()
	return int(offset)
}

// An output is a client as its channel sees it.
type output struct{ *Client }

func (output) Cancelled(*session.Consumer)    {}
func (output) Return(message.Message, string) {}
func (output) Closed(error)                   {}

func (o output) Deliver(k *session.Consumer, d session.Delivery) bool {
	o.told(func(moment int) {
		l, at := o.ledger, place{k.Queue(), offsetOf(d.Head())}
		l.see(at, d.Body(), moment)
		next, begun := o.next[at.stream]
		switch mayBeRemoved := at.stream == Produced; {
		case at.offset < next, begun && at.offset > next && !mayBeRemoved:
			l.fail("a consumer of %s gets offset %d, and should get %d", at.stream, at.offset, next)
		case !begun && at.stream == OnceStream:
			if err := l.checkResumed(at.offset, moment); err != nil {
				l.fail("at %d: %w", moment, err)
			}
		}
		o.next[at.stream], o.lastTag = at.offset+1, d.Tag
	})
	return true
}

func (o output) Confirm(receipts []session.Receipt) {
	o.told(func(moment int) {
		for _, r := range receipts {
			switch first, known := o.ledger.confirmed[int(r.ID)]; {
			case r.Err != nil:
			case r.Memo != exchange:
				o.ledger.produced.note(moment, int(r.ID)*perID)
			case !known || moment < first:
				o.ledger.confirmed[int(r.ID)] = moment
			}
		}
	})
}
