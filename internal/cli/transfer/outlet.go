package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// outletBacklog has room for a return and a confirm of each message, so that a broker never waits for this side to read.
const outletBacklog = 2*window + readAhead

// An outlet publishes to one queue, and keeps each message until it is confirmed.
type outlet struct {
	conn            *amqpclient.Conn
	exchange, queue string
	// encode, unless nil, changes the properties that are published.
	encode func(properties []byte) []byte
	// blocked, unless nil, is told why the broker has stopped reading. Otherwise that is a failure.
	blocked func(reason string)

	// Publishes are numbered from 1, as confirms number them.
	published       uint64
	answeredThrough uint64 // no publish up to this one is in unanswered
	unanswered      map[uint64]delivery
	unansweredBytes int
	refused         []delivery
	confirmed       int
	err             error // why it takes no more
	deaf            bool  // no further answer will come, or can be trusted
}

func newOutlet(ctx context.Context, conn *amqpclient.Conn, exchange, queue string) (*outlet, error) {
	_, err := amqpclient.Call[*wire.ConfirmSelectOk](ctx, conn, &wire.ConfirmSelect{})
	return &outlet{conn: conn, exchange: exchange, queue: queue, unanswered: map[uint64]delivery{}}, err
}

func (o *outlet) hasRoom() bool {
	return o.err == nil && len(o.unanswered) < window && o.unansweredBytes < windowBytes
}

func (o *outlet) awaitsAnswers() bool { return !o.deaf && len(o.unanswered) > 0 }

func (o *outlet) publish(d delivery) {
	properties := d.properties
	if o.encode != nil {
		properties = o.encode(properties)
	}
	o.conn.SendMessage(&wire.BasicPublish{Exchange: o.exchange, RoutingKey: o.queue, Mandatory: true}, d.origin, properties, d.body)
	o.published++
	o.unanswered[o.published] = d
	o.unansweredBytes += len(d.properties) + len(d.body)
}

// receive takes what came from the connection's events, and calls finish for each message that it confirms.
func (o *outlet) receive(e amqpclient.Event, open bool, finish func(tag uint64)) {
	if !open {
		o.deaf = true
		o.fail(o.conn.Err())
		return
	}
	switch m := e.Method.(type) {
	case *wire.BasicAck:
		for _, d := range o.answered(m.DeliveryTag, m.Multiple) {
			o.confirmed++
			finish(d.tag)
		}
	case *wire.BasicNack:
		o.refused = append(o.refused, o.answered(m.DeliveryTag, m.Multiple)...)
		o.fail(fmt.Errorf("queue %s refused a message; it may be at its length limit", fault.Quote(o.queue)))
	case *wire.BasicReturn: // which does not say of what publish, and is followed by a confirm
		o.deaf = true
		o.fail(fmt.Errorf("a message did not reach queue %s: %s", fault.Quote(o.queue), m.ReplyText))
	case *wire.ConnectionBlocked:
		if o.blocked != nil {
			o.blocked(m.Reason)
			return
		}
		o.deaf = true
		o.fail(errBlocked(m.Reason))
	}
}

func errBlocked(reason string) error { return errors.New("publishing is blocked: " + reason) }

func (o *outlet) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

// answered removes and returns a publish, or with multiple all up to it.
func (o *outlet) answered(last uint64, multiple bool) (deliveries []delivery) {
	first := last
	last = min(last, o.published)
	if multiple {
		first = o.answeredThrough + 1
		o.answeredThrough = max(o.answeredThrough, last)
	}
	for n := first; n <= last; n++ {
		if d, ok := o.unanswered[n]; ok {
			delete(o.unanswered, n)
			o.unansweredBytes -= len(d.properties) + len(d.body)
			deliveries = append(deliveries, d)
		}
	}
	return deliveries
}

// unconfirmed returns the messages that were refused or got no answer, in the source's order.
func (o *outlet) unconfirmed() []delivery {
	all := slices.AppendSeq(slices.Clone(o.refused), maps.Values(o.unanswered))
	slices.SortFunc(all, func(a, b delivery) int { return cmp.Compare(a.tag, b.tag) })
	return all
}
