package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
)

// The receipts that end a consumer and a connection. Those of messages are numbers.
const cancelReceipt, closeReceipt = "cancel", "close"

// A stompConnection speaks STOMP 1.2, with RabbitMQ's destinations.
type stompConnection struct {
	conn         *stompclient.Conn
	stopWatching func() bool // the context that it was dialled with
	fail         func(error) // for a failure that nobody waits for
	durableKind  queueKind

	unflushed []byte
	publisher *stompPublisher // nil until prepare
	exclusive string          // a queue that its consume is to declare
	size      int             // of the bodies that it consumes
	acks      bool
}

func dialSTOMP(ctx context.Context, t Target, fail func(error)) (connection, error) {
	socket, err := t.Address.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &stompConnection{conn: stompclient.New(socket), fail: fail}
	if t.Quorum {
		c.durableKind = quorum
	}
	c.stopWatching = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.conn.SignIn(t.Address.User, t.Address.Password, t.Address.VHost); err != nil {
		c.drop()
		return nil, fmt.Errorf("cannot sign in at %s over STOMP: %w", t.Address, err)
	}
	return c, nil
}

var errOnlyQueues = errors.New("STOMP can make and delete only queues")

func (*stompConnection) declareExchange(string, string) error { return errOnlyQueues }
func (*stompConnection) bind(string, string, string) error    { return errOnlyQueues }
func (*stompConnection) eraseExchange(string) error           { return errOnlyQueues }
func (*stompConnection) read(string, int, int) error          { return errOnlyQueues }

// declareQueue makes a durable one as the queue of a durable subscription, since STOMP can delete no other.
func (c *stompConnection) declareQueue(name string, kind queueKind) error {
	switch kind {
	case exclusive:
		c.exclusive = name
		return nil
	case stream:
		return errOnlyQueues
	}
	return c.visit(name)
}

func (c *stompConnection) eraseQueue(name string) error {
	return c.visit(name, "durable", "true", "x-queue-name", name)
}

// visit subscribes to a topic that nobody publishes to, and unsubscribes with these headers.
func (c *stompConnection) visit(queue string, leaving ...string) error {
	c.unflushed = frame.AppendNoBody(stompclient.AppendHead(c.unflushed, frame.Subscribe, "id", queue, "destination", "/topic/"+queue, "ack", "client", "prefetch-count", "1",
		"durable", "true", "auto-delete", "false", "x-queue-name", queue, "x-queue-type", c.durableKind.typeName()))
	c.unflushed = frame.AppendNoBody(stompclient.AppendHead(c.unflushed, frame.Unsubscribe, slices.Concat(leaving, []string{"id", queue, "receipt", cancelReceipt})...))
	_ = c.write() // the read reports why it failed
	for {
		f, err := c.conn.Receive()
		if err != nil {
			return err
		}
		if f.Command != frame.Message { // which a failed trial has left
			return f.Err()
		}
	}
}

func (c *stompConnection) write() error {
	if len(c.unflushed) == 0 {
		return nil
	}
	_, err := c.conn.Write(c.unflushed)
	c.unflushed = c.unflushed[:0]
	return err
}

func (c *stompConnection) consume(queue string, size, prefetch int) error {
	c.size, c.acks = size, prefetch > 0
	c.conn.BeforeRead = func() { _ = c.write() } // the read reports why it failed
	headers := []string{"id", consumerTag, "destination", "/amq/queue/" + queue}
	if queue == c.exclusive {
		headers = []string{"id", consumerTag, "destination", "/queue/" + queue, "exclusive", "true", "durable", "false", "x-queue-type", classic.typeName()}
	}
	if c.acks {
		headers = append(headers, "ack", "client-individual", "prefetch-count", strconv.Itoa(prefetch))
	}
	return c.conn.Call(frame.Subscribe, headers...)
}

func (c *stompConnection) receive(batch []stamp) ([]stamp, error) {
	for {
		f, err := c.conn.Receive()
		switch {
		case err != nil:
			return batch, err
		case f.Command == frame.Receipt:
			return batch, errCancelled
		case f.Command != frame.Message:
			return batch, errors.Join(errors.New("the broker ended a subscription"), f.Err())
		case len(f.Body) != c.size:
			return batch, errWrongSize(uint64(len(f.Body)), c.size)
		}
		if c.acks {
			id, _ := f.Get("ack")
			c.unflushed = frame.AppendNoBody(frame.AppendHeader(frame.AppendCommand(c.unflushed, frame.Ack), frame.V12, "id", id))
		}
		batch = append(batch, stampOf(f.Body))
		nextIsIncomplete := c.conn.Unread() <= c.size
		if len(batch) == cap(batch) || nextIsIncomplete {
			return batch, nil
		}
	}
}

// cancel goes around the output buffer, which belongs to the consumer's goroutine.
func (c *stompConnection) cancel() error {
	return c.conn.Send(frame.Unsubscribe, "id", consumerTag, "receipt", cancelReceipt)
}

func (c *stompConnection) close() error {
	defer c.drop()
	c.unflushed = frame.AppendNoBody(stompclient.AppendHead(c.unflushed, frame.Disconnect, "receipt", closeReceipt))
	_ = c.write() // the read reports why it failed
	if c.publisher != nil {
		<-c.publisher.readerDone
		if errors.Is(c.publisher.readerErr, errClosed) {
			return nil
		}
		return c.publisher.readerErr
	}
	for { // RabbitMQ answers with an ERROR each ack that the cancel has overtaken
		f, err := c.conn.Receive()
		if err != nil || f.Command == frame.Receipt && f.Text("receipt-id") == closeReceipt {
			return err
		}
	}
}

func (c *stompConnection) drop() {
	c.stopWatching()
	_ = c.conn.Close()
}
