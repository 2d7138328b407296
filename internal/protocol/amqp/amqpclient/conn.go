package amqpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

const (
	handshakeTimeout = 30 * time.Second // for signing in and for closing
	heartbeatTimeout = 60 * time.Second
	connFrameMax     = 1 << 20
	// flushSize is how much output is written without waiting for Flush.
	flushSize = 64 << 10
)

// UncountedRequeue is a capability of Leveret's. If both sides announce it, no message
// that the connection gives back counts as a failed delivery.
const UncountedRequeue = "uncounted_requeue"

// ownCapabilities are those of every Conn.
var ownCapabilities = []string{
	"authentication_failure_close", "basic.nack", "connection.blocked", "consumer_cancel_notify", "publisher_confirms", wire.CapabilityOrigins,
}

// A Conn is a connection whose input arrives as events. One goroutine uses it.
//
// It is in one of three states:
//   - open: its own goroutines read events and send heartbeats;
//   - ended: the broker closed the channel or the connection, or the socket
//     failed. Events is closed and Err says why, but the socket is still held;
//   - dropped: Close or Drop has released the socket, and the goroutines end.
type Conn struct {
	// Events is what the broker sends. It is closed when the channel or the connection ends.
	Events <-chan Event

	address  Address
	config   Config
	trying   atomic.Bool // see [Try]
	err      error       // set before Events is closed
	dropped  chan struct{}
	dropOnce sync.Once

	mu        sync.Mutex // guards the transport's output, which heartbeats share
	transport *Transport
}

// A Config is what the users of a Conn differ in.
type Config struct {
	Backlog      int      // how many events are read ahead
	Capabilities []string // announced besides those of every Conn
	Name         string
	Heartbeat    time.Duration // 0 for none
	// These are as in [Options], and 0 for a default.
	FrameMax, ReadSize int
	// Admit, unless nil, is told the [Event.Size] of a delivery before its body is
	// read. It may wait, and heartbeats go on meanwhile. If it reports false the delivery is skipped.
	Admit func(size int) bool
}

// Dial signs in and opens the channel. Up to backlog events are read ahead.
// The capabilities are announced besides those of every Conn.
func Dial(ctx context.Context, address Address, backlog int, capabilities ...string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := address.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return Open(ctx, socket, address, Config{Backlog: backlog, Capabilities: capabilities, Heartbeat: heartbeatTimeout})
}

// Open is the rest of Dial, for a socket that it takes over. ctx bounds only the handshake.
func Open(ctx context.Context, socket net.Conn, address Address, config Config) (*Conn, error) {
	events := make(chan Event, config.Backlog)
	c := &Conn{Events: events, address: address, config: config, dropped: make(chan struct{})}
	c.transport = NewTransport(socket, Options{
		Product:             "leveret",
		Name:                config.Name,
		Capabilities:        slices.Concat(ownCapabilities, config.Capabilities),
		FrameMax:            max(cmp.Or(config.FrameMax, connFrameMax), wire.FrameMinSize),
		ReadSize:            config.ReadSize,
		Heartbeat:           uint16(config.Heartbeat / time.Second),
		WrongProtocolAdvice: "check the port, and amqp or amqps",
		BeforeRead:          c.extendReadDeadline,
	})
	stopWatching := context.AfterFunc(ctx, c.Drop)
	defer stopWatching()
	if err := c.transport.SignIn(address); err != nil {
		c.Drop()
		return nil, fmt.Errorf("%s: cannot sign in over AMQP: %w", address, cmp.Or(ctx.Err(), err))
	}
	if config.Heartbeat > 0 {
		go c.sendHeartbeats()
	}
	go func() {
		defer close(events)
		c.err = c.readEvents(events)
		if errors.Is(c.err, os.ErrDeadlineExceeded) {
			c.err = fmt.Errorf("the broker has sent nothing for %s, not even a heartbeat", 2*config.Heartbeat)
			c.Drop() // or a write could wait for as long as TCP does
		}
	}()
	return c, nil
}

// Can reports whether the broker has announced a capability.
func (c *Conn) Can(capability string) bool {
	value, _ := c.ServerProperties().Get("capabilities")
	capabilities, _ := value.AsTable()
	value, _ = capabilities.Get(capability)
	can, _ := value.AsBool()
	return can
}

// ServerProperties returns what the broker has said of itself.
func (c *Conn) ServerProperties() field.Table { return c.transport.serverProperties }

// Err says why Events was closed.
func (c *Conn) Err() error { return fmt.Errorf("%s: %w", c.address, c.err) }

// Send buffers a method. A failure to write ends the connection, and shows in Events.
func (c *Conn) Send(m wire.Method) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.transport.Send(m)
	c.flushAt(flushSize)
}

// Publish buffers a mandatory publish.
func (c *Conn) Publish(exchange, key string, properties, body []byte) {
	c.SendMessage(&wire.BasicPublish{Exchange: exchange, RoutingKey: key, Mandatory: true}, nil, properties, body)
}

// SendMessage buffers a publish. Its origin may be nil, and only a Leveret gets it.
func (c *Conn) SendMessage(publish *wire.BasicPublish, origin *wire.BasicOrigin, properties, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.transport
	if origin != nil && c.Can(wire.CapabilityOrigins) {
		t.unflushed = wire.AppendOrigin(t.unflushed, Channel, *origin, t.frameMax)
	}
	t.unflushed = AppendPublish(t.unflushed, publish, properties, len(body))
	// A frame at a time, so that the buffer never holds a copy of a large body.
	for part := range slices.Chunk(body, t.maxPayload()) {
		c.flushAt(flushSize)
		t.unflushed = t.AppendBody(t.unflushed, part)
	}
	c.flushAt(flushSize)
}

// Flush writes what is buffered.
func (c *Conn) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushAt(0)
}

// flushAt writes the output if there are at least size bytes of it. The caller holds mu.
func (c *Conn) flushAt(size int) {
	if c.transport.Unflushed() >= size {
		_ = c.transport.Flush() // the reader finds the socket broken too, after the broker's reason for closing
	}
}

// Next flushes, and waits for an event.
func (c *Conn) Next(ctx context.Context) (Event, error) {
	c.Flush()
	select {
	case e, ok := <-c.Events:
		if !ok {
			return e, c.Err()
		}
		return e, nil
	case <-ctx.Done():
		return Event{}, ctx.Err()
	}
}

// Call sends a request and waits for its answer, dropping any events before that.
func Call[Answer wire.Method](ctx context.Context, c *Conn, request wire.Method) (answer Answer, err error) {
	c.Send(request)
	for {
		e, err := c.Next(ctx)
		if answer, ok := e.Method.(Answer); ok || err != nil {
			return answer, err
		}
	}
}

// Try is Call for a request that the broker may refuse by closing the channel. It then opens
// the channel again, with none of its earlier settings, and returns the refusal.
func Try[Answer wire.Method](ctx context.Context, c *Conn, request wire.Method) (answer Answer, refusal *CloseError, err error) {
	c.trying.Store(true)
	defer c.trying.Store(false)
	c.Send(request)
	for {
		e, err := c.Next(ctx)
		if closed, ok := e.Method.(*wire.ChannelClose); ok {
			c.Send(&wire.ChannelCloseOk{})
			_, err = Call[*wire.ChannelOpenOk](ctx, c, &wire.ChannelOpen{})
			return answer, &CloseError{closed.ReplyText, closed.ReplyCode, true}, err
		}
		if answer, ok := e.Method.(Answer); ok || err != nil {
			return answer, nil, err
		}
	}
}

// Close returns nil if the broker has taken in all that was sent, acks included.
func (c *Conn) Close() error {
	defer c.Drop()
	timeout := time.AfterFunc(handshakeTimeout, c.Drop)
	defer timeout.Stop()
	// The channel goes first, since RabbitMQ may drop what a channel has not
	// worked through when its connection closes.
	_, err := Call[*wire.ChannelCloseOk](context.Background(), c, &wire.ChannelClose{ReplyCode: replySuccess})
	c.mu.Lock()
	c.transport.SendClose()
	c.flushAt(0)
	c.mu.Unlock()
	for range c.Events { // until the broker has answered
	}
	return err
}

// Drop ends the connection at once. Any goroutine may call it.
func (c *Conn) Drop() {
	c.dropOnce.Do(func() {
		close(c.dropped)
		c.transport.Drop()
	})
}

func (c *Conn) sendHeartbeats() {
	ticker := time.NewTicker(c.config.Heartbeat / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.mu.Lock()
			c.transport.SendFrames(wire.AppendHeartbeat(nil))
			c.flushAt(0)
			c.mu.Unlock()
		case <-c.dropped:
			return
		}
	}
}

// extendReadDeadline makes a read fail if the broker stays silent for two heartbeat timeouts.
func (c *Conn) extendReadDeadline() {
	if c.config.Heartbeat > 0 {
		_ = c.transport.socket.SetReadDeadline(time.Now().Add(2 * c.config.Heartbeat)) // the read would fail too
	}
}
