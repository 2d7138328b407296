package bench

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// An mqttPublisher is the state of a connection that publishes. A confirm reader does all of its reading.
type mqttPublisher struct {
	*confirmWindow
	message packet.Publish // each publish rewrites its id and its stamp
	leaving atomic.Bool
}

// prepare asks for QoS 1 if there is a window.
func (c *mqttConnection) prepare(options publishOptions) error {
	if _, err := c.connect(newClientID(), 0, 0); err != nil {
		return err
	}
	c.publisher = &mqttPublisher{confirmWindow: newConfirmWindow(options), message: packet.Publish{
		Topic: []byte(topicOf(options.keys[0])), QoS: uint8(min(options.window, 1)), Payload: randomBody(options.size),
	}}
	c.beforeRead = c.publisher.noteProgress // one wake-up for all the acks of a read
	go c.readAcks()
	return nil
}

func (c *mqttConnection) publish(_ int, s stamp) error {
	p := c.publisher
	p.message.PacketID = uint16(p.sent%math.MaxUint16) + 1
	p.add(s)
	s.put(p.message.Payload)
	c.unflushed = append(p.message.AppendHead(c.unflushed, packet.V5), p.message.Payload...)
	if len(c.unflushed) >= flushSize {
		if err := c.flush(); err != nil {
			return err
		}
	}
	return p.awaitRoom(p.window-1, c.flush)
}

func (c *mqttConnection) flush() error {
	if err := c.write(); err != nil {
		<-c.publisher.readerDone // the broker's reason says more than a broken pipe does
		return c.publisher.readerErr
	}
	return nil
}

func (c *mqttConnection) awaitAllConfirms() error {
	if err := c.flush(); err != nil {
		return err
	}
	return c.publisher.awaitRoom(0, c.flush)
}

func (c *mqttConnection) readAcks() {
	p := c.publisher
	defer close(p.readerDone)
	for p.readerErr == nil {
		p.readerErr = c.readAck()
	}
	if !p.leaving.Load() {
		c.fail(p.readerErr)
	}
}

func (c *mqttConnection) readAck() error {
	body, err := c.await(packet.TypePuback, 2)
	if err != nil {
		return err
	}
	id, code, err := packet.Packet{Type: packet.TypePuback, Body: body}.Ack(packet.V5)
	if err != nil {
		return err
	}
	if code.Failed() {
		return fmt.Errorf("the broker refused a message with the reason code %#x", code)
	}
	through := c.publisher.confirmedThrough.Load()
	ahead := (uint64(id) - 1 + math.MaxUint16 - through%math.MaxUint16) % math.MaxUint16
	return c.publisher.confirm(through+1+ahead, false)
}
