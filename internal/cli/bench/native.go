package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// A nativeConnection is a connection through package client, as an application would use it.
type nativeConnection struct {
	ctx     context.Context
	conn    *client.Conn
	channel *client.Channel
	fail    func(error) // for a failure that nobody waits for

	publishOptions
	body     []byte
	producer *client.Producer
	consumer *client.Consumer
	arrived  []client.Delivery // room for a batch
}

func dialNative(ctx context.Context, address amqpclient.Address, fail func(error)) (connection, error) {
	events := make(chan client.Event, 1)
	conn, err := client.Dial(ctx, address.HostPort, client.Config{
		User: address.User, Password: address.Password, TLS: address.TLS, Name: "leveret bench", NoReconnect: true, Events: events,
	})
	if err != nil {
		return nil, err
	}
	c := &nativeConnection{ctx: ctx, conn: conn, fail: fail}
	c.channel, err = conn.Channel(ctx, address.VHost)
	if err != nil {
		_ = c.close() // err says more
		return nil, err
	}
	go c.watch(events)
	return c, nil
}

func (c *nativeConnection) watch(events <-chan client.Event) {
	for {
		select {
		case e := <-events:
			// A block matters only to a publisher, whose next publish then fails.
			if e.Kind == client.Failed || e.Kind == client.Disconnected {
				c.fail(e.Err)
			}
		case <-c.ctx.Done():
			_ = c.close() // at once, since the context has ended
			return
		case <-c.conn.Done():
			return
		}
	}
}

func (c *nativeConnection) declareQueue(name string, kind queueKind) error {
	_, err := c.channel.DeclareQueue(c.ctx, client.Queue{
		Name: name, Durable: kind != exclusive, Exclusive: kind == exclusive, Args: client.Args{"x-queue-type": kind.typeName()},
	})
	return err
}

func (c *nativeConnection) declareExchange(name, kind string) error {
	return c.channel.DeclareExchange(c.ctx, client.Exchange{Name: name, Type: kind, Durable: true})
}

func (c *nativeConnection) bind(queue, exchange, key string) error {
	return c.channel.Bind(c.ctx, client.Binding{Exchange: exchange, Queue: queue, Key: key})
}

func (c *nativeConnection) eraseQueue(name string) error {
	_, err := c.channel.EraseQueue(c.ctx, name)
	return unlessNotFound(err)
}

func (c *nativeConnection) eraseExchange(name string) error {
	return unlessNotFound(c.channel.EraseExchange(c.ctx, name))
}

func unlessNotFound(err error) error {
	if errors.Is(err, client.ErrNotFound) {
		return nil
	}
	return err
}

func (c *nativeConnection) prepare(options publishOptions) error {
	c.publishOptions, c.body = options, randomBody(options.size)
	c.producer = c.channel.Producer(client.ProducerOptions{MaxInFlight: c.window, OnConfirm: c.onConfirm})
	return nil
}

func (c *nativeConnection) onConfirm(_ context.Context, confirm client.Confirm) {
	if confirm.Err != nil {
		c.fail(confirm.Err)
	} else if c.confirmed != nil {
		c.confirmed(stampOf(confirm.Message.Body).due)
	}
}

func (c *nativeConnection) publish(key int, s stamp) error {
	s.put(c.body)
	m := client.Message{Exchange: c.exchange, RoutingKey: c.keys[key], Body: c.body, Persistent: c.persistent}
	if c.window == 0 {
		return c.channel.PublishUnconfirmed(c.ctx, m)
	}
	if c.window == 1 {
		_, err := c.channel.Publish(c.ctx, m)
		if err == nil && c.confirmed != nil {
			c.confirmed(s.due)
		}
		return err
	}
	if c.confirmed != nil {
		m.Body = slices.Clone(m.Body) // its confirm reads the stamp
	}
	return c.producer.Publish(c.ctx, m)
}

// flush has nothing to do, since the client writes as soon as it can.
func (c *nativeConnection) flush() error { return nil }

func (c *nativeConnection) awaitAllConfirms() error { return c.producer.Flush(c.ctx) }

func (c *nativeConnection) consume(queue string, size, prefetch int) (err error) {
	c.size = size
	options := client.ConsumeOptions{Prefetch: prefetch, Buffer: prefetch}
	if prefetch == 0 {
		options.AutoAck, options.Buffer = true, autoAckBuffer(size)
	}
	c.consumer, err = c.channel.Consume(c.ctx, queue, options)
	return err
}

// autoAckBuffer is the deliveries that fit in the 4 MiB which the kernel may hold for any other protocol's
// consumer, or the client's default if that is more.
func autoAckBuffer(size int) int {
	const memory, besideBody, least = 4 << 20, 512, 512
	return max(memory/(size+besideBody), least)
}

func (c *nativeConnection) read(stream string, size, prefetch int) (err error) {
	c.size = size
	c.consumer, err = c.channel.Consume(c.ctx, stream, client.ConsumeOptions{Prefetch: prefetch, Buffer: prefetch, Args: client.Args{"x-stream-offset": "first"}})
	return err
}

func (c *nativeConnection) receive(batch []stamp) ([]stamp, error) {
	if c.arrived == nil {
		c.arrived = make([]client.Delivery, 64)
	}
	n, err := c.consumer.NextBatch(c.ctx, c.arrived[:min(len(c.arrived), cap(batch)-len(batch))])
	switch {
	case err == client.ErrCancelled: //nolint:errorlint // a cancel by the broker wraps it
		return batch, errCancelled
	case err != nil:
		return batch, fmt.Errorf("consuming: %w", err)
	}
	for i := range n {
		d := &c.arrived[i]
		if len(d.Body) != c.size {
			return batch, errWrongSize(uint64(len(d.Body)), c.size)
		}
		batch = append(batch, stampOf(d.Body))
		if err := d.Ack(); err != nil {
			return batch, err
		}
	}
	return batch, nil
}

func (c *nativeConnection) cancel() error { return c.consumer.Cancel(c.ctx) }

func (c *nativeConnection) close() error { return c.conn.Close(c.ctx) }
