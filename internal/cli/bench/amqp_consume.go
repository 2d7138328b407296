package bench

import (
	"encoding/binary"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

const (
	consumerTag = "c"
	// deliveryTagAt is after basic.deliver's id and its consumer tag.
	deliveryTagAt = 4 + 1 + len(consumerTag)
)

func (c *amqpConnection) consume(queue string, size, prefetch int) error {
	return c.consumeWith(queue, size, prefetch, nil)
}

func (c *amqpConnection) read(stream string, size, prefetch int) error {
	return c.consumeWith(stream, size, prefetch, field.Table(nil).Append(message.HeaderOffset, field.String("first")))
}

func (c *amqpConnection) consumeWith(queue string, size, prefetch int, arguments field.Table) error {
	c.size, c.acks = size, prefetch > 0
	if c.acks {
		if err := c.call(&wire.BasicQos{PrefetchCount: uint16(prefetch)}); err != nil {
			return err
		}
	}
	return c.call(&wire.BasicConsume{Queue: queue, ConsumerTag: consumerTag, NoAck: !c.acks, Arguments: arguments})
}

// cancel goes around the output buffer, which belongs to the consumer's goroutine.
func (c *amqpConnection) cancel() error {
	return c.transport.SendNow(&wire.BasicCancel{ConsumerTag: consumerTag})
}

func (c *amqpConnection) receive(batch []stamp) ([]stamp, error) {
	for {
		s, err := c.readDelivery()
		if err != nil {
			return batch, err
		}
		batch = append(batch, s)
		nextIsIncomplete := c.transport.Unread() <= c.size
		if len(batch) == cap(batch) || nextIsIncomplete {
			return batch, nil
		}
	}
}

func (c *amqpConnection) readDelivery() (stamp, error) {
	payload, err := c.transport.Expect(wire.BasicDeliverID)
	if err != nil {
		return stamp{}, err
	}
	if len(payload) < deliveryTagAt+8 {
		return stamp{}, errors.New("the broker sent a basic.deliver that is cut short")
	}
	tag := binary.BigEndian.Uint64(payload[deliveryTagAt:])
	size, _, err := c.transport.ReadHeader()
	if err != nil {
		return stamp{}, err
	}
	if size != uint64(c.size) {
		return stamp{}, errWrongSize(size, c.size)
	}
	var head [MinSize]byte
	for have := 0; have < c.size; have += len(payload) {
		payload, err = c.transport.ReadPayload(wire.FrameBody)
		if err != nil {
			return stamp{}, err
		}
		copy(head[min(have, MinSize):], payload)
	}
	if c.acks {
		c.transport.SendAck(tag)
	}
	return stampOf(head[:]), nil
}
