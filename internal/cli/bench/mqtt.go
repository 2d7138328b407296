package bench

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// sessionExpiry is how long the sessions of a trial that has failed stay behind, in seconds.
const sessionExpiry = 600

// An mqttConnection speaks MQTT 5. Its queues are topics, which need no declaring.
// It sends its CONNECT only once it knows whether it needs a lasting session.
type mqttConnection struct {
	socket       net.Conn
	address      amqpclient.Address
	stopWatching func() bool // the context that it was dialled with
	fail         func(error) // for a failure that nobody waits for

	input      *bufio.Reader
	unread     int    // the size of the packet that was returned last
	beforeRead func() // of the socket
	unflushed  []byte

	connected bool
	publisher *mqttPublisher // nil until prepare
	topic     string         // that it has subscribed to
	size      int            // of the bodies that it consumes
}

func dialMQTT(ctx context.Context, address amqpclient.Address, fail func(error)) (*mqttConnection, error) {
	socket, err := address.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &mqttConnection{socket: socket, address: address, fail: fail, input: bufio.NewReaderSize(socket, 2<<10)}
	c.beforeRead = func() { _ = c.write() } // the read reports why it failed
	c.stopWatching = context.AfterFunc(ctx, func() { _ = socket.Close() })
	return c, nil
}

var errOnlyTopics = errors.New("MQTT has only topics")

func (*mqttConnection) declareQueue(string, queueKind) error { return nil }
func (*mqttConnection) eraseQueue(string) error              { return nil }
func (*mqttConnection) declareExchange(string, string) error { return errOnlyTopics }
func (*mqttConnection) bind(string, string, string) error    { return errOnlyTopics }
func (*mqttConnection) eraseExchange(string) error           { return errOnlyTopics }
func (*mqttConnection) consume(string, int, int) error       { return errOnlyTopics }

// topicOf leaves no dot in a name, since RabbitMQ would take it for a slash.
func topicOf(name string) string { return strings.ReplaceAll(name, ".", "/") }

func newClientID() string { return namePrefix + rand.Text() }

func (c *mqttConnection) write() error {
	if len(c.unflushed) == 0 {
		return nil
	}
	_, err := c.socket.Write(c.unflushed)
	c.unflushed = c.unflushed[:0]
	return err
}

func appendPacket(b []byte, t packet.Type, body []byte) []byte {
	return append(packet.AppendHead(b, t, len(body)), body...)
}

// next returns a packet that is valid until the next call. A DISCONNECT is an error.
func (c *mqttConnection) next() (packet.Packet, error) {
	_, _ = c.input.Discard(c.unread) // which is buffered
	c.unread = 0
	for {
		buffered, _ := c.input.Peek(c.input.Buffered())
		p, size, err := packet.Cut(buffered)
		switch {
		case err != nil:
			return p, err
		case size <= len(buffered) && p.Type == packet.TypeDisconnect:
			code, _, _ := p.Disconnect(packet.V5)
			return p, fmt.Errorf("the broker disconnected with the reason code %#x", code)
		case size <= len(buffered):
			c.unread = size
			return p, nil
		}
		c.beforeRead()
		if _, err := c.input.Peek(size); err != nil {
			return p, err
		}
	}
}

// await returns the body of the next packet, which must be of that type and have at least so many bytes.
func (c *mqttConnection) await(t packet.Type, least int) ([]byte, error) {
	p, err := c.next()
	if err == nil && (p.Type != t || len(p.Body) < least) {
		err = fmt.Errorf("the broker sent %s in place of a whole %s", p.Type, t)
	}
	return p.Body, err
}

// connect reports whether the broker had a session for the client.
func (c *mqttConnection) connect(clientID string, expiry uint32, window int) (resumed bool, err error) {
	const withUserAndPassword = 0xc0
	user := c.address.User
	if c.address.VHost != "/" {
		user = c.address.VHost + ":" + user
	}
	properties := packet.Properties(nil).
		Append(packet.Property{ID: packet.SessionExpiry, Number: expiry}).
		Append(packet.Property{ID: packet.ReceiveMaximum, Number: uint32(max(window, 1))})
	body := properties.AppendTo(append(packet.AppendSized(nil, "MQTT"), byte(packet.V5), withUserAndPassword, 0, 0), packet.V5)
	for _, text := range []string{clientID, user, c.address.Password} {
		body = packet.AppendSized(body, text)
	}
	c.unflushed = appendPacket(c.unflushed, packet.TypeConnect, body)
	answer, err := c.await(packet.TypeConnack, 2)
	if err == nil && answer[1] != 0 {
		err = fmt.Errorf("the broker refused with the reason code %#x", answer[1])
	}
	if err != nil {
		return false, fmt.Errorf("cannot sign in at %s over MQTT 5: %w", c.address, err)
	}
	c.connected = true
	return answer[0] == 1, nil
}

func (c *mqttConnection) read(name string, size, prefetch int) error {
	c.input = bufio.NewReaderSize(c.socket, 64<<10)
	return c.subscribe(newClientID(), name, size, prefetch)
}

// subscribe asks for QoS 1 and a lasting session, unless the prefetch is 0.
func (c *mqttConnection) subscribe(clientID, name string, size, prefetch int) error {
	qos := byte(min(prefetch, 1))
	if _, err := c.connect(clientID, sessionExpiry*uint32(qos), prefetch); err != nil {
		return err
	}
	c.topic, c.size = topicOf(name), size
	c.unflushed = appendPacket(c.unflushed, packet.TypeSubscribe, append(packet.AppendSized([]byte{0, 1, 0}, c.topic), qos))
	answer, err := c.await(packet.TypeSuback, 4)
	if err == nil && answer[len(answer)-1] != qos {
		err = fmt.Errorf("the broker answered a subscription with the reason code %#x", answer[len(answer)-1])
	}
	return err
}

func (c *mqttConnection) receive(batch []stamp) ([]stamp, error) {
	for {
		var m packet.Publish
		p, err := c.next()
		switch {
		case err != nil:
			return batch, err
		case p.Type == packet.TypeUnsuback:
			return batch, errCancelled
		case p.Type != packet.TypePublish:
			return batch, fmt.Errorf("the broker sent %s to a subscriber", p.Type)
		}
		if err := p.Publish(packet.V5, &m); err != nil {
			return batch, err
		}
		if len(m.Payload) != c.size {
			return batch, errWrongSize(uint64(len(m.Payload)), c.size)
		}
		if m.QoS > 0 {
			c.unflushed = packet.AppendAck(c.unflushed, packet.V5, packet.TypePuback, m.PacketID, packet.Success, nil)
		}
		batch = append(batch, stampOf(m.Payload))
		nextIsIncomplete := c.input.Buffered() < 2*c.unread
		if len(batch) == cap(batch) || nextIsIncomplete {
			return batch, nil
		}
	}
}

// cancel goes around the output buffer, which belongs to the consumer's goroutine.
func (c *mqttConnection) cancel() error {
	_, err := c.socket.Write(appendPacket(nil, packet.TypeUnsubscribe, packet.AppendSized([]byte{0, 2, 0}, c.topic)))
	return err
}

func (c *mqttConnection) close() error { return c.leave(0) }

// leave disconnects, and lets the session last for so many seconds more.
func (c *mqttConnection) leave(expiry uint32) error {
	defer c.socket.Close()
	defer c.stopWatching()
	if !c.connected { // so that a probe tries the password
		if _, err := c.connect(newClientID(), 0, 0); err != nil {
			return err
		}
	}
	c.unflushed = packet.AppendDisconnect(c.unflushed, packet.Success, packet.Properties(nil).Append(packet.Property{ID: packet.SessionExpiry, Number: expiry}))
	if c.publisher != nil {
		c.publisher.leaving.Store(true)
	}
	if err := c.write(); err != nil {
		return err
	}
	if c.publisher != nil {
		<-c.publisher.readerDone
	} else {
		_, _ = io.Copy(io.Discard, c.socket) // until the broker hangs up, in whatever way
	}
	return nil
}
