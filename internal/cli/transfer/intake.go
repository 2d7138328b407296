package transfer

import (
	"crypto/rand"
	"errors"
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A phase is how messages are being taken. Pulls follow a consumer that has
// gone idle, since only they can tell that the queue is empty.
type phase int

const (
	pulling    phase = iota
	consuming        // until it has all that it asked for, or is idle
	checking         // consuming and idle; until the source says what is ready, or delivers
	quiet            // consuming and checked; until it is idle again, or the source delivers
	cancelling       // until the source answers the cancel
)

const (
	// ackBatch is how many messages one ack covers. A RabbitMQ channel that has many acks on their
	// way to a quorum queue holds further ones back, and forgets those when it closes.
	ackBatch = window / 5
	// idleTimeout is how long a consumer may get nothing. It decides only which way the rest is taken.
	idleTimeout = 125 * time.Millisecond
	// slowTimeout takes its place if a source that may charge has messages ready.
	// RabbitMQ requeues a delivery that a cancel overtakes.
	slowTimeout = 5 * time.Second
)

// A delivery is a message of the source, with its properties wrapped for [message.CopyExchange].
type delivery struct {
	tag              uint64
	origin           *wire.BasicOrigin
	properties, body []byte
}

// An intake takes messages from one queue. It knows how many the source may
// still send, so that it can end with none on its way.
type intake struct {
	conn       *amqpclient.Conn
	queue      string
	limit      int  // the most to take
	acks       bool // false for a copy
	mayCharge  bool
	neverPulls bool // so it ends with its consumer
	// wrap returns the properties of a delivery.
	wrap func(properties []byte, exchange, key string) ([]byte, error)

	consumerTag string
	phase       phase
	patience    time.Duration // in the phase quiet
	granted     int           // how many the source was allowed to send: by pulls, a prefetch, and a consumer's acks
	taken       int
	finished    int       // safe elsewhere
	unsettled   unsettled // empty for a copy
	stopped     bool      // grants no more
	lost        bool      // the connection has ended
	err         error
}

func newIntake(conn *amqpclient.Conn, queue string, limit int) *intake {
	return &intake{conn: conn, queue: queue, limit: limit, acks: true, wrap: message.WrapProperties, unsettled: unsettled{finished: map[uint64]bool{}}}
}

// subscribe starts a consumer. Without it, messages are pulled.
func (in *intake) subscribe() {
	in.consumerTag = "leveret-copy-" + rand.Text() // the source may still have acks of an earlier one to work through
	in.phase, in.granted = consuming, in.limit
	if in.acks {
		in.granted = min(window, in.limit)
	}
	if in.granted <= math.MaxUint16 { // a longer copy can have no prefetch, and ignores what it gets beyond its limit
		in.conn.Send(&wire.BasicQos{PrefetchCount: uint16(in.granted)})
	}
	in.conn.Send(&wire.BasicConsume{Queue: in.queue, ConsumerTag: in.consumerTag})
}

func (in *intake) wantsMore() bool { return !in.stopped && in.granted < in.limit }

// done reports whether no more messages will come.
func (in *intake) done() bool {
	return in.lost || in.phase == pulling && !in.wantsMore() && in.taken == in.granted
}

// request sends the pulls that there is room for, or cancels a consumer that has had its last message.
func (in *intake) request() {
	switch in.phase {
	case pulling:
		// The window opens as messages are finished, so a destination that refuses all leaves only one in hand.
		for in.wantsMore() && in.granted-in.finished < min(window-len(in.unsettled.finished), in.finished+1) {
			in.conn.Send(&wire.BasicGet{Queue: in.queue})
			in.granted++
		}
	case consuming, checking, quiet:
		hasAll := !in.wantsMore() && in.taken == in.granted
		if hasAll || in.stopped && !in.acks {
			in.cancel()
		}
	case cancelling:
	}
}

func (in *intake) cancel() {
	in.phase = cancelling
	in.conn.Send(&wire.BasicCancel{ConsumerTag: in.consumerTag})
}

// timeout is how long the source may be silent before idle is called.
func (in *intake) timeout() time.Duration {
	if in.phase == quiet {
		return in.patience
	}
	return idleTimeout
}

func (in *intake) idle() {
	switch {
	case in.taken == in.granted: // it waits for acks
	case in.phase == consuming:
		in.phase = checking
		in.conn.Send(&wire.QueueDeclare{Queue: in.queue, Passive: true})
	case in.phase == quiet:
		in.cancel()
	}
}

// receive takes what came from the connection's events, and returns its message if it has one.
func (in *intake) receive(e amqpclient.Event, open bool) (d delivery, ok bool) {
	if !open {
		in.lost = true
		in.fail(in.conn.Err())
		return d, false
	}
	switch m := e.Method.(type) {
	case *wire.BasicDeliver:
		if in.phase == checking || in.phase == quiet {
			in.phase = consuming
		}
		return in.take(m.DeliveryTag, m.Exchange, m.RoutingKey, e)
	case *wire.BasicGetOk:
		return in.take(m.DeliveryTag, m.Exchange, m.RoutingKey, e)
	case *wire.BasicGetEmpty:
		in.granted--
		in.stopped = true
	case *wire.QueueDeclareOk:
		in.checked(int(m.MessageCount))
	case *wire.BasicCancelOk:
		in.consumerEnded()
	case *wire.BasicCancel:
		in.fail(errors.New("the queue was deleted"))
		in.consumerEnded()
	}
	return d, false
}

func (in *intake) take(tag uint64, exchange, key string, e amqpclient.Event) (d delivery, ok bool) {
	if in.taken == in.limit {
		return d, false
	}
	in.taken++
	if in.acks {
		in.unsettled.add(tag)
	}
	properties, err := in.wrap(e.Properties, exchange, key)
	if err != nil {
		in.fail(err)
	}
	return delivery{tag, e.Origin, properties, e.Body}, err == nil
}

func (in *intake) checked(ready int) {
	if in.phase != checking {
		return
	}
	in.phase, in.patience = quiet, idleTimeout
	if ready > 0 && in.mayCharge {
		in.patience = slowTimeout
	}
}

func (in *intake) consumerEnded() {
	in.phase, in.granted = pulling, in.taken
	in.stopped = in.stopped || in.neverPulls
	in.ack(in.unsettled.ackable)
}

func (in *intake) fail(err error) {
	in.stopped = true
	if in.err == nil {
		in.err = err
	}
}

// finish is told of a message that is safe elsewhere.
func (in *intake) finish(tag uint64) {
	in.finished++
	if !in.acks {
		return
	}
	in.unsettled.finish(tag)
	ackable := in.unsettled.ackable
	switch {
	case in.phase == pulling:
		if ackable >= ackBatch {
			in.ack(ackable)
		}
	case in.phase != cancelling && in.wantsMore():
		// Each message that a consumer acks brings another, so the last acks wait for the cancel.
		wanted := in.limit - in.granted
		if ackable >= min(ackBatch, wanted) {
			n := min(ackable, wanted)
			in.ack(n)
			in.granted += n
		}
	}
}

// ack acks the oldest n messages.
func (in *intake) ack(n int) {
	if n > 0 {
		in.conn.Send(&wire.BasicAck{DeliveryTag: in.unsettled.remove(n), Multiple: true})
	}
}

// unacked returns the most messages that go back when the channel closes.
func (in *intake) unacked() int {
	switch {
	case in.taken == 0:
		return 0
	case !in.acks:
		return in.granted
	case in.lost: // and perhaps its last acks too
		return min(window, in.granted)
	}
	return in.taken - in.finished
}

// end acks what is finished. The rest goes back when the channel closes.
func (in *intake) end() {
	in.stopped = true
	for in.request(); !in.done(); in.request() {
		in.conn.Flush()
		select {
		case e, open := <-in.conn.Events:
			in.receive(e, open)
		case <-time.After(in.timeout()):
			in.idle()
		}
	}
	in.ack(in.unsettled.ackable)
	for _, tag := range in.unsettled.tags {
		if in.unsettled.finished[tag] { // behind one that was refused
			in.conn.Send(&wire.BasicAck{DeliveryTag: tag})
		}
	}
}
