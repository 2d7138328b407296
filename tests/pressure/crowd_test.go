//go:build linux

package pressure_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const fullCrowd = 1000

// A crowd is many clients that all send or take messages at the same moment, each with a queue of its own.
type crowd struct {
	each, size   int // messages for each client, and their size
	headers      int // the size of each message's header
	transactions bool
}

// scaled returns how many clients there are. Beyond the full size, each has more messages instead.
func (c *crowd) scaled(t *trial) (clients int) {
	clients = min(t.scaled(fullCrowd), fullCrowd)
	c.each = min(c.each*t.scaled(fullCrowd)/clients, maxBacklog/clients/(c.size+c.headers))
	return clients
}

// together connects the clients one by one, and then runs the work of all at once.
func (t *trial) together(clients int, connect func(i int) (work func() error)) {
	start, outcomes := make(chan struct{}), make(chan error, clients)
	for i := range clients {
		work := connect(i)
		go func() {
			<-start
			outcomes <- work()
		}()
	}
	close(start)
	for range clients {
		select {
		case err := <-outcomes:
			check.OK(t, err)
		case <-time.After(10 * check.Patience): // they may all finish at the end
			t.Fatalf("no client has finished for %v", 10*check.Patience)
		}
	}
}

func (c crowd) publish(t *trial) {
	clients := c.scaled(t)
	t.declareMany(t.dial(1), clients, nil)
	t.together(clients, func(i int) func() error {
		conn := t.dial(c.each)
		if c.transactions {
			call[*wire.TxSelectOk](t, conn, &wire.TxSelect{})
			return func() error { return c.commit(t, conn, i) }
		}
		call[*wire.ConfirmSelectOk](t, conn, &wire.ConfirmSelect{})
		return func() error { return c.sendConfirmed(t, conn, i) }
	})
	c.drain(t, clients)
}

func (c crowd) send(conn *amqpclient.Conn, i int) {
	p := message.Properties{Flags: message.HasDeliveryMode, DeliveryMode: message.PersistentMode}
	if c.headers > 0 {
		p.SetHeaders(field.Table(nil).Append("h", field.Bytes(noise[:c.headers])))
	}
	properties := p.Append(nil)
	for n := range c.each {
		conn.Publish("", name(i), properties, body(n, c.size))
	}
}

func (c crowd) sendConfirmed(t *trial, conn *amqpclient.Conn, i int) error {
	c.send(conn, i)
	for {
		e, err := conn.Next(t.Context())
		if ack, ok := e.Method.(*wire.BasicAck); err != nil || ok && int(ack.DeliveryTag) == c.each {
			return err
		}
	}
}

func (c crowd) publishOverAMQP10(t *trial) {
	clients := c.scaled(t)
	t.declareMany(t.dial(1), clients, nil)
	t.together(clients, func(i int) func() error {
		conn, err := amqp.Dial(t.Context(), t.server.URL, nil)
		check.OK(t, err)
		session, err := conn.NewSession(t.Context(), nil)
		check.OK(t, err)
		sender, err := session.NewSender(t.Context(), "/queues/"+name(i), nil)
		check.OK(t, err)
		return func() error {
			for n := range c.each {
				if err := sender.Send(t.Context(), &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{body(n, c.size)}}, nil); err != nil {
					return err
				}
			}
			return conn.Close()
		}
	})
	c.drain(t, clients)
}

// commit takes 406 for an answer, since the transactions do not all fit. The queue is then filled without one.
func (c crowd) commit(t *trial, conn *amqpclient.Conn, i int) error {
	c.send(conn, i)
	_, err := amqpclient.Call[*wire.TxCommitOk](t.Context(), conn, &wire.TxCommit{})
	if closed, ok := errors.AsType[*amqpclient.CloseError](err); !ok || !strings.HasPrefix(closed.ReplyText, "PRECONDITION_FAILED") {
		return err
	}
	conn.Drop()
	conn, err = amqpclient.Dial(t.Context(), t.address(), c.each)
	if err != nil {
		return err
	}
	defer conn.Drop()
	conn.Send(&wire.ConfirmSelect{NoWait: true})
	return c.sendConfirmed(t, conn, i)
}

// drain takes all the messages on one connection, a queue at a time.
func (c crowd) drain(t *trial, clients int) {
	conn := t.dial(1)
	for i := range clients {
		order := t.sequence(1, c.size)
		conn.Send(&wire.BasicConsume{Queue: name(i), NoAck: true, NoWait: true, ConsumerTag: name(i)})
		for range c.each {
			order.accept(t.next(conn))
		}
		check.Equal(t, t.depth(conn, name(i)), 0)
	}
}

func (c *crowd) fill(t *trial) (clients int) {
	clients = c.scaled(t)
	t.declareMany(t.dial(1), clients, nil)
	t.publish(clients*c.each, func(conn *amqpclient.Conn, n int) {
		conn.Publish("", name(n%clients), persistent, body(n/clients, c.size))
	})
	return clients
}

// take calls next for each of a client's messages.
func (c crowd) take(next func() ([]byte, error)) error {
	for n := range c.each {
		got, err := next()
		if err != nil {
			return err
		}
		if string(got) != string(body(n, c.size)) {
			return fmt.Errorf("got %d bytes that are not message %d", len(got), n)
		}
	}
	return nil
}

func (c crowd) get(t *trial) {
	t.together(c.fill(t), func(i int) func() error {
		conn := t.dial(1)
		return func() error {
			return c.take(func() ([]byte, error) {
				conn.Send(&wire.BasicGet{Queue: name(i)})
				e, err := conn.Next(t.Context())
				return e.Body, err
			})
		}
	})
}

func (c crowd) pull(t *trial) {
	address := t.server.AwaitNative()
	t.together(c.fill(t), func(i int) func() error {
		conn, err := client.Dial(t.Context(), address, client.Config{NoReconnect: true, Heartbeat: time.Minute})
		check.OK(t, err)
		ch, err := conn.Channel(t.Context(), "/")
		check.OK(t, err)
		return func() error {
			err := c.take(func() ([]byte, error) {
				d, _, err := ch.Pull(t.Context(), name(i), client.PullOptions{})
				return d.Body, err
			})
			return cmp.Or(err, conn.Close(t.Context()))
		}
	})
}

func (c crowd) stallConsumers(t *trial) {
	c.stall(t, func(queue string) wire.Method { return &wire.BasicConsume{Queue: queue, NoWait: true} })
}

func (c crowd) stallGets(t *trial) {
	c.stall(t, func(queue string) wire.Method { return &wire.BasicGet{Queue: queue} })
}

// stall has every client ask for messages and read only their first byte. They all come back in the end.
func (c crowd) stall(t *trial, request func(queue string) wire.Method) {
	clients := c.fill(t)
	var stalled []net.Conn
	t.together(clients, func(i int) func() error {
		socket := t.dialAsIfDistant()
		stalled = append(stalled, socket)
		transport := amqpclient.NewTransport(socket, amqpclient.Options{FrameMax: 128 * kib})
		check.OK(t, transport.SignIn(t.address()))
		return func() error {
			transport.Send(request(name(i)))
			if err := transport.Flush(); err != nil {
				return err
			}
			return check.Err(socket.Read(make([]byte, 1)))
		}
	})
	for _, socket := range stalled {
		check.OK(t, socket.Close())
	}
	conn := t.dial(1)
	for i := range clients {
		check.Eventually(t, "the messages are requeued", func() bool { return t.depth(conn, name(i)) == c.each })
	}
	c.drain(t, clients)
}

// dialAsIfDistant uses Ethernet's segments and a small window. With loopback's, the kernel would take megabytes for each client.
func (t *trial) dialAsIfDistant() net.Conn {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		failed := raw.Control(func(fd uintptr) {
			err = cmp.Or(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1460),
				syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 16*kib))
		})
		return cmp.Or(failed, err)
	}}
	socket, err := dialer.DialContext(t.Context(), "tcp", t.server.Addr)
	check.OK(t, err)
	return socket
}
