// Package stompclient is a small client of STOMP 1.2, for the benchmark and for tests. It allocates
// nothing for a frame that it reads. It calls only package frame, and has no locks: one
// goroutine reads, and each write to the connection is whole frames.
package stompclient

import (
	"fmt"
	"io"
	"slices"

	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

const (
	firstBuffer = 4 << 10
	// readAhead is how far the buffer grows for the sake of fewer reads.
	readAhead = 256 << 10
	maxHead   = 1 << 20
)

// A Conn is a connection to a broker.
type Conn struct {
	io.ReadWriteCloser
	// BeforeRead, unless nil, is called before Receive waits for the broker.
	BeforeRead func()

	parser frame.Parser
	buffer []byte
	unread []byte // the end of what has been read into the buffer
	filled bool   // the last read took all the room there was
}

// A Frame is valid until the next Receive.
type Frame struct {
	*frame.Head
	Body []byte
}

// An Error is an ERROR frame.
type Error struct{ Message, Detail string }

func (e *Error) Error() string { return e.Message + ": " + e.Detail }

// Err returns an [*Error] if the frame is one, and otherwise nil.
func (f Frame) Err() error {
	if f.Command != frame.Error {
		return nil
	}
	return &Error{f.Text("message"), string(f.Body)}
}

// New returns a client that has yet to sign in.
func New(conn io.ReadWriteCloser) *Conn {
	return &Conn{ReadWriteCloser: conn, buffer: make([]byte, firstBuffer), parser: frame.Parser{Version: frame.V12, MaxHead: maxHead, MaxHeaders: maxHead}}
}

// AppendHead begins a frame. Its headers are names and values in turn.
func AppendHead(b []byte, command frame.Command, headers ...string) []byte {
	b = frame.AppendCommand(b, command)
	for pair := range slices.Chunk(headers, 2) {
		b = frame.AppendHeader(b, frame.V12, pair[0], pair[1])
	}
	return b
}

// Send writes a frame that has no body.
func (c *Conn) Send(command frame.Command, headers ...string) error {
	_, err := c.Write(frame.AppendNoBody(AppendHead(nil, command, headers...)))
	return err
}

// SignIn asks for no heartbeats. With no user and password, the client's certificate counts.
func (c *Conn) SignIn(user, password, vhost string) error {
	if err := c.Send(frame.Stomp, "accept-version", "1.2", "host", vhost, "login", user, "passcode", password); err != nil {
		return err
	}
	return c.expect(frame.Connected)
}

// Call sends a frame and waits for its receipt, which must be the next frame to arrive.
func (c *Conn) Call(command frame.Command, headers ...string) error {
	if err := c.Send(command, append([]string{"receipt", "call"}, headers...)...); err != nil {
		return err
	}
	return c.expect(frame.Receipt)
}

func (c *Conn) expect(command frame.Command) error {
	f, err := c.Receive()
	switch {
	case err != nil:
		return err
	case f.Command == command, f.Command == frame.Error:
		return f.Err()
	}
	return fmt.Errorf("the broker sent %s in place of %s", f.Command, command)
}

// Unread returns how many bytes have arrived that Receive has not used.
func (c *Conn) Unread() int { return len(c.unread) - frame.Skip(c.unread) }

// Receive returns the next frame. An ERROR is a frame like any other.
func (c *Conn) Receive() (Frame, error) {
	for {
		c.unread = c.unread[frame.Skip(c.unread):]
		f, size, err := c.parse()
		if err != nil || size > 0 {
			c.unread = c.unread[size:]
			return f, err
		}
		if err := c.fill(); err != nil {
			return Frame{}, err
		}
	}
}

// parse returns a size of 0 if the frame is not all there.
func (c *Conn) parse() (f Frame, size int, err error) {
	f.Head, size, err = c.parser.Head(c.unread)
	if err != nil || f.Head == nil || !f.Command.HasBody() {
		return f, size, err
	}
	body, done, err := c.parser.Body(c.unread[size:])
	if !done {
		return f, 0, err
	}
	f.Body = body
	return f, size + len(body) + 1, nil
}

func (c *Conn) fill() error {
	if len(c.unread) == len(c.buffer) || c.filled && len(c.buffer) < readAhead {
		c.buffer = make([]byte, 4*len(c.buffer))
	}
	have := copy(c.buffer, c.unread)
	if c.BeforeRead != nil {
		c.BeforeRead()
	}
	n, err := io.ReadAtLeast(c, c.buffer[have:], 1)
	c.unread, c.filled = c.buffer[:have+n], have+n == len(c.buffer)
	return err
}
