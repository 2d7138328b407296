// Package streamclient is a bare connection in RabbitMQ's stream protocol, for the
// benchmark and for tests. It calls wire. One goroutine may read while others write.
package streamclient

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

const (
	readSize = 256 << 10
	// maxFrameSize is far over what any broker offers, since none holds a chunk to that.
	maxFrameSize = 1 << 30
)

// A Conn has one request in flight at a time, so all have the same correlation id.
type Conn struct {
	net.Conn
	// FrameMax is the broker's limit, once SignIn has returned.
	FrameMax int

	buffer []byte // its unread part begins at start
	start  int
}

// New returns a connection that has sent nothing yet.
func New(conn net.Conn) *Conn { return &Conn{Conn: conn} }

// SignIn shakes hands, and asks for no heartbeats.
func (c *Conn) SignIn(user, password, vhost string, properties ...wire.Property) error {
	for _, request := range []wire.Command{
		&wire.PeerProperties{Properties: properties},
		&wire.SASLHandshake{},
		&wire.SASLAuthenticate{Mechanism: "PLAIN", Data: "\x00" + user + "\x00" + password},
	} {
		if err := c.Call(request); err != nil {
			return err
		}
	}
	offer, _, err := c.Receive()
	tune, ok := offer.(*wire.Tune)
	if !ok {
		return errors.Join(errors.New("the broker sent no Tune"), err)
	}
	c.FrameMax = int(tune.FrameMax)
	if err := c.Send(&wire.Tune{FrameMax: tune.FrameMax}); err != nil {
		return err
	}
	return c.Call(&wire.Open{VHost: vhost})
}

// Send writes a command at once.
func (c *Conn) Send(command wire.Command) error {
	_, err := c.Write(wire.Append(nil, 1, command))
	return err
}

// Call sends a request, and passes over all else until its response. A code
// but OK, in that or in a Close, is returned as a [*wire.Error].
func (c *Conn) Call(request wire.Command) error {
	if err := c.Send(request); err != nil {
		return err
	}
	return c.Await(request.Key())
}

// Await is the second half of Call.
func (c *Conn) Await(request wire.Key) error {
	for {
		f, err := c.ReadFrame()
		if err != nil {
			return err
		}
		if f.Key == request.Response() || f.Key == wire.KeyClose {
			command, _, err := wire.Decode(f)
			if err != nil {
				return err
			}
			return Refusal(command)
		}
	}
}

// Refusal returns the error that a command from the broker stands for, or nil.
func Refusal(command wire.Command) error {
	code, reason := wire.OK, fmt.Sprintf("the broker sent a %s", command.Key())
	switch m := command.(type) {
	case *wire.Close:
		return &wire.Error{Code: m.Code, Reason: m.Reason}
	case *wire.Response:
		code = m.Code
	case *wire.NumberResponse:
		code = m.Code
	case *wire.NamesResponse:
		code = m.Code
	case *wire.PropertiesResponse:
		code = m.Code
	case *wire.StreamStatsResponse:
		code = m.Code
	case *wire.MetadataUpdate:
		code = m.Code
	case *wire.PublishError:
		for _, failure := range m.Failures {
			code = failure.Code
		}
	}
	if code == wire.OK {
		return nil
	}
	return &wire.Error{Code: code, Reason: reason}
}

// Receive returns the next command and its correlation id. A Deliver is an error.
func (c *Conn) Receive() (wire.Command, uint32, error) {
	f, err := c.ReadFrame()
	if err != nil {
		return nil, 0, err
	}
	return wire.Decode(f)
}

// ReadFrame returns the next frame, which is valid until the next call.
func (c *Conn) ReadFrame() (wire.Frame, error) {
	for {
		f, size, err := wire.ParseFrame(c.buffer[c.start:], maxFrameSize)
		if err != nil || size <= len(c.buffer)-c.start {
			c.start += size
			return f, err
		}
		if c.start > 0 {
			c.buffer, c.start = append(c.buffer[:0], c.buffer[c.start:]...), 0
		}
		c.buffer = slices.Grow(c.buffer, readSize)
		n, err := c.Read(c.buffer[len(c.buffer):cap(c.buffer)])
		if n == 0 && err != nil {
			return wire.Frame{}, err
		}
		c.buffer = c.buffer[:len(c.buffer)+n]
	}
}
