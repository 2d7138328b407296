package amqp10

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// An intake is the broker's end of a link on which the client sends.
type intake struct {
	serial uint32 // in its receipts, since the handle may be another link's by then

	exchange, key []byte
	anonymous     bool // each message has an address
	keyIsSubject  bool
	toQueue       bool // the link ends with the queue that its key names

	partial *partial // nil unless a message has partly arrived
	tally
	known   uint32 // limit, when Serve last looked
	touched bool

	// Shared.
	shared    tally  // as of the last renewal of credit
	limit     uint32 // the count at which its credit ends
	granted   uint32 // how much that was
	confirmed uint64
	failure   error // why it ends, once all its receipts are sent
}

// A tally is what a client has sent on a link.
type tally struct {
	count     uint32 // deliveries that have begun, which wraps around
	published uint64 // those that get a receipt
	size      int    // of the latest message, or 0
}

// share is called by Serve, under the output's lock.
func (in *intake) share() { in.shared = in.tally }

func (ch *channel) attachTarget(l *link, m, answer *wire.Attach) error {
	c := ch.conn
	c.lastSerial++
	start := tally{count: m.InitialCount}
	l.in = &intake{serial: c.lastSerial, tally: start, shared: start, known: start.count, limit: start.count}
	l.maxMessageSize = uint64(c.server.limits.MessageSize)
	answer.MaxMessageSize, answer.Target = l.maxMessageSize, cmp.Or(m.Target, new(wire.Terminus))

	var err error
	switch t := answer.Target; {
	case t.Dynamic:
		err = ch.aimAtNewQueue(l, answer)
	case t.Address == "":
		l.in.anonymous = true
	case t.Address == managementAddress:
		err = ch.pair(l, m, answer)
	default:
		err = ch.aim(l.in, t)
	}
	l.address = clip(answer.Target.Address)
	if err == nil {
		err = ch.answer(l, answer)
	}
	if err != nil {
		return err
	}
	if l.pair == nil {
		c.core.Blocked() // so that the connection knows of an alarm
	}
	c.reply(func(b []byte) []byte { return ch.grant(b, l) })
	return nil
}

func (ch *channel) aim(in *intake, t *wire.Terminus) error {
	a, err := parseAddress(t.Address)
	if err != nil {
		return err
	}
	in.exchange, in.key, in.keyIsSubject = []byte(a.exchange), []byte(a.key), a.keyIsSubject
	in.toQueue = a.isQueue() && !topology.IsReplyAddress(a.key) // a requester that has gone is no error of its responder
	if err := ch.conn.scope().CheckTarget(a.exchange); err != nil || !a.isQueue() {
		return err
	}
	return ch.conn.findQueue(&a, t)
}

func (ch *channel) aimAtNewQueue(l *link, answer *wire.Attach) error {
	scope := ch.conn.scope()
	err := scope.CheckTarget("")
	if err == nil {
		l.temporary, err = scope.DeclareTemporaryQueue(temporaryPrefix)
	}
	if err == nil {
		l.in.key, l.in.toQueue = []byte(l.temporary.Name()), true
		answer.Target = dynamicTerminus(l.temporary.Name(), temporaryQueue)
	}
	return err
}
