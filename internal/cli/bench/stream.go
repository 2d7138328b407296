package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// The defaults of RabbitMQ's Go client.
const frameMessages, initialCredit = 100, 10

// dataSection begins an AMQP 1.0 message that has only a body. The body's size follows, in four bytes.
const dataSection, bodyAt = "\x00\x53\x75\xb0", 4 + 4

// A streamConnection speaks the stream protocol. It has one publisher or one subscription, whose id is 0.
type streamConnection struct {
	conn         *streamclient.Conn
	stopWatching func() bool // the context that it was dialled with
	fail         func(error) // for a failure that nobody waits for

	publisher *streamPublisher // nil until prepare
	size      int              // of the bodies that it reads
	entries   []byte           // the rest of the last chunk
}

func dialStream(ctx context.Context, address amqpclient.Address, fail func(error)) (connection, error) {
	socket, err := address.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &streamConnection{conn: streamclient.New(socket), fail: fail}
	c.stopWatching = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.conn.SignIn(address.User, address.Password, address.VHost, wire.Property{Name: "product", Value: "leveret bench"}); err != nil {
		c.drop()
		return nil, fmt.Errorf("cannot sign in at %s over the stream protocol: %w", address, err)
	}
	return c, nil
}

var errOnlyStreams = errors.New("the stream protocol has only streams")

func (*streamConnection) declareExchange(string, string) error { return errOnlyStreams }
func (*streamConnection) bind(string, string, string) error    { return errOnlyStreams }
func (*streamConnection) eraseExchange(string) error           { return errOnlyStreams }
func (*streamConnection) consume(string, int, int) error       { return errOnlyStreams }

func (c *streamConnection) declareQueue(name string, kind queueKind) error {
	if kind != stream {
		return errOnlyStreams
	}
	return c.conn.Call(&wire.Create{Stream: name})
}

func (c *streamConnection) eraseQueue(name string) error {
	err := c.conn.Call(&wire.Delete{Stream: name})
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.StreamDoesNotExist {
		return nil
	}
	return err
}

func (c *streamConnection) read(stream string, size, _ int) error {
	c.size = size
	return c.conn.Call(&wire.Subscribe{Stream: stream, Start: wire.Start{Kind: wire.First}, Credit: initialCredit})
}

func (c *streamConnection) receive(batch []stamp) ([]stamp, error) {
	for len(c.entries) == 0 {
		if err := c.readChunk(); err != nil {
			return batch, err
		}
	}
	for len(c.entries) > 0 && len(batch) < cap(batch) {
		var m []byte
		m, c.entries, _ = wire.CutMessage(c.entries)
		if len(m) != bodyAt+c.size {
			return batch, errWrongSize(uint64(max(len(m)-bodyAt, 0)), c.size)
		}
		batch = append(batch, stampOf(m[bodyAt:]))
	}
	return batch, nil
}

// readChunk reads one frame, which may be something else.
func (c *streamConnection) readChunk() error {
	f, err := c.conn.ReadFrame()
	if err != nil {
		return err
	}
	if f.Key == wire.KeyDeliver {
		if _, c.entries, err = wire.ParseDeliver(f); err != nil {
			return err
		}
		return c.conn.Send(&wire.Credit{Credit: 1})
	}
	if f.Key == wire.KeyUnsubscribe.Response() {
		return errCancelled
	}
	command, _, err := wire.Decode(f)
	if err != nil {
		return err
	}
	return streamclient.Refusal(command)
}

func (c *streamConnection) cancel() error { return c.conn.Send(new(wire.Unsubscribe)) }

func (c *streamConnection) close() error {
	defer c.drop()
	_ = c.conn.Send(&wire.Close{Code: wire.OK}) // the read reports why it failed
	if c.publisher == nil {
		return c.conn.Await(wire.KeyClose)
	}
	<-c.publisher.readerDone
	if errors.Is(c.publisher.readerErr, errClosed) {
		return nil
	}
	return c.publisher.readerErr
}

func (c *streamConnection) drop() {
	c.stopWatching()
	_ = c.conn.Close()
}
