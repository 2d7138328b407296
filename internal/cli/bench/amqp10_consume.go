package bench

import (
	"cmp"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// settledCredit stands in for a prefetch, where the broker settles each message as it sends it.
const settledCredit = 10_000

// An amqp10Consumer renews its credit once half is used.
type amqp10Consumer struct {
	size           int
	acks           bool
	credit         uint32
	count, renewed uint32 // its deliveries, now and when it last gave credit
	view           amqp10.View
	closed         bool // the broker has answered cancel
}

func (c *amqp10Connection) consume(queue string, size, prefetch int) error {
	return c.consumeFrom(&wire.Terminus{Address: amqp10.QueueAddress(queue)}, size, prefetch)
}

func (c *amqp10Connection) read(stream string, size, prefetch int) error {
	const name = "rabbitmq:stream-offset-spec"
	b, filters := amqp10.Begin(nil, amqp10.CodeMap8)
	b = amqp10.AppendSized(append(filters.Key(b, amqp10.CodeSymbol8, []byte(name)), amqp10.CodeDescribed), amqp10.CodeSymbol8, name)
	b = filters.End(amqp10.AppendSized(b, amqp10.CodeString8, "first"))
	return c.consumeFrom(&wire.Terminus{Address: amqp10.QueueAddress(stream), Filter: amqp10.Of(b)}, size, prefetch)
}

func (c *amqp10Connection) consumeFrom(source *wire.Terminus, size, prefetch int) error {
	c.consumer = amqp10Consumer{size: size, acks: prefetch > 0, credit: uint32(cmp.Or(prefetch, settledCredit))}
	m := &wire.Attach{Name: "consumer", Handle: messageHandle, Receiver: true, Source: source, Target: new(wire.Terminus)}
	if prefetch == 0 {
		m.SettleMode = wire.Settled
	}
	if _, err := c.attach(m); err != nil {
		return err
	}
	c.giveCredit(messageHandle, 0, c.consumer.credit)
	return c.write()
}

func (c *amqp10Connection) receive(batch []stamp) ([]stamp, error) {
	k := &c.consumer
	for {
		id, err := c.readMessage(&k.view)
		if errors.Is(err, errClosed) {
			k.closed = true
			return batch, errCancelled
		} else if err != nil {
			return batch, err
		}
		if body := k.view.Body.Data; len(body) != k.size {
			return batch, errWrongSize(uint64(len(body)), k.size)
		}
		batch = append(batch, stampOf(k.view.Body.Data))
		if k.acks {
			c.unflushed = (&wire.Disposition{Receiver: true, First: id, Last: id, Settled: true, State: wire.State{Key: wire.Accepted}}).Append(c.unflushed, 0)
		}
		k.count++
		if k.count-k.renewed > (k.credit-1)/2 {
			k.renewed = k.count
			c.giveCredit(messageHandle, k.count, k.credit)
			_ = c.write() // the next read reports why it failed
		}
		if nextIsIncomplete := len(c.input)-c.start <= k.size; len(batch) == cap(batch) || nextIsIncomplete {
			return batch, nil
		}
	}
}

// cancel goes around the output buffer, which belongs to the consumer's goroutine. Credit that this overtakes
// would be an error, so it ends the whole connection, and the broker ignores whatever follows.
func (c *amqp10Connection) cancel() error {
	_, err := c.socket.Write(wire.Append(nil, 0, new(wire.Close)))
	return err
}
