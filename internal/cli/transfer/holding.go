package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

const (
	holdingSuffix = ".leveret-copy"
	lockSuffix    = "-lock"
	maxNameSize   = 255
	// headerHeld has a held message's own properties. Left in place, the source
	// would act on them again: check user_id, route by CC, and so on.
	headerHeld = "x-leveret-held"
)

// A holding is the classic queue at the source for messages that a move has
// taken and could not deliver. Publishing them to their own queue instead would
// lose their order, exchange and routing key. It exists only while it has some.
type holding struct {
	*outlet
	exists bool // an earlier move has left it
}

// IsHolding reports whether a queue is one that a move has made.
func IsHolding(queue string) bool {
	return strings.HasSuffix(strings.TrimSuffix(queue, lockSuffix), holdingSuffix)
}

// HoldingName returns the name of a queue's holding queue.
func HoldingName(queue string) string {
	if len(queue+holdingSuffix+lockSuffix) > maxNameSize {
		queue = fmt.Sprintf("%x", sha256.Sum256([]byte(queue)))
	}
	return queue + holdingSuffix
}

// hasHolding reports whether an earlier move has left a holding queue.
func (j Job) hasHolding(ctx context.Context) (bool, error) {
	c, err := amqpclient.Dial(ctx, j.From, readAhead) // since a missing queue closes the channel
	if err != nil {
		return false, err
	}
	defer c.Close() //nolint:errcheck // it has changed nothing
	_, err = inspect(ctx, c, HoldingName(j.FromQueue))
	if _, refused := errors.AsType[*amqpclient.CloseError](err); refused {
		return false, nil
	}
	return err == nil, err
}

// openHolding gives this move the sole use of the holding queue, for as long as
// the connection lasts. Another might delete it while its messages are unacked.
// That also tries the user's right to make queues.
func openHolding(ctx context.Context, conn *amqpclient.Conn, queue string) (*holding, error) {
	name := HoldingName(queue)
	_, err := amqpclient.Call[*wire.QueueDeclareOk](ctx, conn, &wire.QueueDeclare{Queue: name + lockSuffix, Exclusive: true, Arguments: classic()})
	if refusal, ok := errors.AsType[*amqpclient.CloseError](err); ok && strings.HasPrefix(refusal.ReplyText, "RESOURCE_LOCKED") {
		return nil, errMoveRunning
	}
	if err != nil {
		return nil, err
	}
	out, err := newOutlet(ctx, conn, "", name)
	out.encode = encodeHeld
	return &holding{outlet: out}, err
}

var errMoveRunning = errors.New("another move of this queue is running")

func classic() field.Table { return field.Table(nil).Append("x-queue-type", field.String("classic")) }

// tryPublish finds out whether the source takes a publish, with one that reaches no queue.
func (h *holding) tryPublish(ctx context.Context) error {
	h.conn.Publish("", "", new(message.Properties).Append(nil), nil)
	h.published++
	for {
		e, err := h.conn.Next(ctx)
		if err != nil {
			return err
		}
		switch m := e.Method.(type) {
		case *wire.BasicAck:
			return nil
		case *wire.ConnectionBlocked:
			h.deaf = true
			return errBlocked(m.Reason)
		}
	}
}

// keep takes the messages in hand, and then those that the intake has on their way.
func (h *holding) keep(inHand []delivery, in *intake) error {
	ctx := context.Background() // an interruption must not cut this short
	_, err := amqpclient.Call[*wire.QueueDeclareOk](ctx, h.conn, &wire.QueueDeclare{Queue: h.queue, Durable: true, Arguments: classic()})
	if err != nil {
		return err
	}
	for _, d := range inHand {
		h.publish(d)
	}
	relay(ctx, in, h.outlet, func() {})
	return h.err
}

func (h *holding) close() {
	if h.deaf { // a broker that has blocked the connection would not answer
		h.conn.Drop()
		return
	}
	_ = h.conn.Close() // all that counts has been confirmed
}

func encodeHeld(properties []byte) []byte {
	p := message.Properties{Flags: message.HasDeliveryMode, DeliveryMode: 2}
	p.SetHeaders(field.Table(nil).Append(headerHeld, field.Bytes(properties)))
	return p.Append(nil)
}

// decodeHeld is the wrap of an intake from the holding queue.
func decodeHeld(properties []byte, _, key string) ([]byte, error) {
	var p message.Properties
	err := p.Parse(properties, 1)
	held, ok := p.Headers.Get(headerHeld)
	if err != nil || !ok {
		return nil, fmt.Errorf("the holding queue has a message that no move put there, with the routing key %s", fault.Quote(key))
	}
	return held.Data, nil
}
