package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// The handles of an AMQP 1.0 connection's links.
const (
	requestHandle = iota
	replyHandle
	messageHandle
)

// An amqp10Connection speaks AMQP 1.0, with one session. It allocates nothing per message.
type amqp10Connection struct {
	socket       net.Conn
	stopWatching func() bool // the context that it was dialled with
	fail         func(error) // for a failure that nobody waits for
	frameRoom    int         // for a payload to the broker

	unflushed         []byte
	nextID, nextFrame uint32 // of deliveries and transfers to the broker
	requests          uint32 // that it has made

	// These belong to whoever reads.
	input    []byte // its unread part begins at start
	start    int
	frame    wire.Frame
	received uint32 // transfers
	joined   []byte // a message of several frames

	publisher *amqp10Publisher // nil until prepare
	consumer  amqp10Consumer
}

func dialAMQP10(ctx context.Context, address amqpclient.Address, fail func(error)) (connection, error) {
	socket, err := address.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &amqp10Connection{socket: socket, fail: fail}
	c.stopWatching = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.signIn(address); err != nil {
		c.drop()
		return nil, fmt.Errorf("cannot sign in at %s over AMQP 1.0: %w", address, err)
	}
	return c, nil
}

// signIn asks for no heartbeats: the trial's watchdog notices a dead broker.
func (c *amqp10Connection) signIn(address amqpclient.Address) error {
	if err := c.exchangeHeaders(wire.HeaderSASL); err != nil {
		return err
	}
	answer, err := c.call(&wire.Init{Mechanism: "PLAIN", Response: []byte("\x00" + address.User + "\x00" + address.Password)}, wire.KeyOutcome)
	if err != nil {
		return err
	}
	if answer.(*wire.Outcome).Code != wire.SignedIn {
		return errors.New("the broker refused the user or the password")
	}
	if err := c.exchangeHeaders(wire.HeaderAMQP); err != nil {
		return err
	}
	answer, err = c.call(&wire.Open{Container: "leveret bench", Hostname: "vhost:" + address.VHost, MaxFrameSize: frameMax}, wire.KeyOpen)
	if err != nil {
		return err
	}
	c.frameRoom = int(min(answer.(*wire.Open).MaxFrameSize, frameMax)) - wire.TransferOverhead
	_, err = c.call(&wire.Begin{IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32, HandleMax: messageHandle}, wire.KeyBegin)
	return err
}

func (c *amqp10Connection) exchangeHeaders(header string) error {
	c.unflushed = append(c.unflushed, header...)
	for len(c.input)-c.start < len(header) {
		if err := c.fill(); err != nil {
			return err
		}
	}
	if got := c.input[c.start:][:len(header)]; string(got) != header {
		return fmt.Errorf("the broker answered with %q; check the port and the URL's scheme", got)
	}
	c.start += len(header)
	return nil
}

func (c *amqp10Connection) send(p wire.Performative) { c.unflushed = wire.Append(c.unflushed, 0, p) }

func (c *amqp10Connection) write() error {
	if len(c.unflushed) == 0 {
		return nil
	}
	_, err := c.socket.Write(c.unflushed)
	c.unflushed = c.unflushed[:0]
	return err
}

// fill first sends what the broker may be waiting for, unless the output belongs to a publisher's goroutine.
func (c *amqp10Connection) fill() error {
	if c.publisher == nil {
		_ = c.write() // the read reports why it failed
	}
	const readSize = 256 << 10
	room := min(max(2*len(c.input), 4<<10), readSize) // an idle connection needs little
	c.input, c.start = slices.Grow(append(c.input[:0], c.input[c.start:]...), room), 0
	n, err := c.socket.Read(c.input[len(c.input):cap(c.input)])
	c.input = c.input[:len(c.input)+n]
	if n > 0 {
		return nil
	}
	return err
}

// readFrame reads into c.frame, and turns whatever ends a link, the session or the connection into an error.
func (c *amqp10Connection) readFrame() error {
	for {
		size, err := c.frame.Parse(c.input[c.start:], frameMax)
		if err == nil && size <= len(c.input)-c.start {
			c.start += size
			break
		}
		if err == nil {
			err = c.fill()
		}
		if err != nil {
			return err
		}
	}
	switch c.frame.Key {
	case wire.KeyTransfer:
		c.received++
	case wire.KeyDetach, wire.KeyEnd, wire.KeyClose:
		return endOf(&c.frame)
	}
	return nil
}

func endOf(f *wire.Frame) error {
	p, err := f.Decode()
	var cause *wire.Error
	switch m := p.(type) {
	case *wire.Detach:
		cause, err = m.Error, errors.New("the broker detached a link")
	case *wire.End:
		cause, err = m.Error, errors.New("the broker ended the session")
	case *wire.Close:
		cause, err = m.Error, errClosed
	}
	if cause != nil {
		return cause
	}
	return err
}

// call passes over all else until the answer.
func (c *amqp10Connection) call(request wire.Performative, answer wire.Key) (wire.Performative, error) {
	c.send(request)
	return c.await(answer)
}

func (c *amqp10Connection) await(key wire.Key) (wire.Performative, error) {
	for {
		if err := c.readFrame(); err != nil {
			return nil, err
		}
		if c.frame.Key == key {
			return c.frame.Decode()
		}
	}
}

// attach returns the broker's first credit, for a link on which the client sends.
func (c *amqp10Connection) attach(m *wire.Attach) (*wire.Flow, error) {
	answer, err := c.call(m, wire.KeyAttach)
	if err != nil || m.Receiver && answer.(*wire.Attach).Source != nil {
		return nil, err
	}
	for { // until that, or the detach that follows a refusal
		answer, err := c.await(wire.KeyFlow)
		if err != nil {
			return nil, err
		}
		if flow := answer.(*wire.Flow); flow.HasHandle && flow.Handle == m.Handle {
			return flow, nil
		}
	}
}

func (c *amqp10Connection) giveCredit(handle, count, credit uint32) {
	c.unflushed = (&wire.Flow{
		NextIncomingID: c.received, IncomingWindow: math.MaxInt32, NextOutgoingID: c.nextFrame, OutgoingWindow: math.MaxInt32,
		Handle: handle, HasHandle: true, Count: count, Credit: credit, HasCredit: true,
	}).Append(c.unflushed, 0)
}

// sendFrame sends as much of the next delivery as fits in one, and returns the rest.
func (c *amqp10Connection) sendFrame(handle uint32, settled bool, payload []byte) (rest []byte) {
	size, start := min(len(payload), c.frameRoom), len(c.unflushed)
	tag := [4]byte{byte(c.nextID >> 24), byte(c.nextID >> 16), byte(c.nextID >> 8), byte(c.nextID)}
	t := wire.Transfer{Handle: handle, ID: c.nextID, HasID: true, Tag: tag[:], Settled: settled, More: size < len(payload)}
	c.unflushed = append(t.Append(c.unflushed, 0), payload[:size]...)
	wire.AddPayload(c.unflushed[start:], size)
	c.nextFrame++
	if !t.More {
		c.nextID++
	}
	return payload[size:]
}

// readMessage returns the next delivery's id, and fills in a zero view of it.
func (c *amqp10Connection) readMessage(m *amqp10.View) (id uint32, err error) {
	c.joined = c.joined[:0]
	for {
		var t wire.Transfer
		if err := c.readFrame(); err != nil {
			return 0, err
		}
		if c.frame.Key != wire.KeyTransfer {
			continue
		}
		if err := t.Read(&c.frame); err != nil {
			return 0, err
		}
		if t.HasID {
			id = t.ID
		}
		payload := c.frame.Payload
		if t.More || len(c.joined) > 0 {
			c.joined = append(c.joined, payload...)
			payload = c.joined
		}
		if !t.More {
			return id, m.Read(payload)
		}
	}
}

func (c *amqp10Connection) close() error {
	defer c.drop()
	if c.consumer.closed {
		return nil
	}
	c.send(new(wire.Close))
	_ = c.write() // the read reports why it failed
	var err error
	if c.publisher != nil {
		<-c.publisher.readerDone
		err = c.publisher.readerErr
	} else {
		_, err = c.await(wire.KeyClose)
	}
	if errors.Is(err, errClosed) {
		return nil
	}
	return err
}

func (c *amqp10Connection) drop() {
	c.stopWatching()
	_ = c.socket.Close()
}
