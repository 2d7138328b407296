package stomp

import (
	"cmp"
	"errors"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// A connection is one client's [driver.Codec], and the [session.Output] of its one channel.
type connection struct {
	*driver.Conn
	server *server

	// Fixed by the handshake.
	version frame.Version
	session string // begins the id of each delivery
	core    *session.Connection
	vhost   *topology.VHost
	channel *session.Channel

	parser   frame.Parser
	receipt  receipt // of the frame that is being served
	arriving arrivingMessage
	began    int               // see [driver.Progress]
	scratch  scratch           // for a SEND's properties
	declared *topology.Queue   // the last that a SEND's arguments were compared with
	topics   map[string]string // the routing key of each subscription to /topic, by its consumer's tag
	closed   bool              // the broker has closed the channel

	refused bool // a message was, so no more receipts are sent; only inside an Append
}

// A receipt is what a frame asks for with that header.
type receipt struct {
	wanted bool
	id     string
}

// Serve implements [driver.Codec].
func (c *connection) Serve(input []byte) (driver.Progress, error) {
	if c.closed {
		return driver.Progress{}, c.Cause()
	}
	c.began = 0
	used, need, err := c.serveFrames(input)
	c.parser.Release()
	c.scratch.release()
	if err != nil && !errors.Is(err, driver.ErrClientClosed) {
		err = c.fail(err)
	}
	return driver.Progress{Used: used, Need: need, Began: c.began, Unfinished: c.arriving.message != nil}, err
}

// fail first sends the receipts of earlier frames, so that the client knows exactly what was done.
func (c *connection) fail(cause error) error {
	c.channel.CloseForError()
	if earlier := c.Cause(); earlier != nil {
		return earlier
	}
	if c.receipt.wanted {
		return refusalOf(cause).naming(headerReceiptID, c.receipt.id)
	}
	return cause
}

// serveFrames needs only one more byte of a body, since it uses that as it arrives.
func (c *connection) serveFrames(input []byte) (used, need int, err error) {
	if c.arriving.message != nil {
		used, err = c.continueSend(input)
	}
	for err == nil && c.arriving.message == nil {
		c.receipt = receipt{}
		used += frame.Skip(input[used:])
		h, size, parseErr := c.parser.Head(input[used:])
		switch {
		case h == nil || parseErr != nil:
			return used, c.parser.Need(len(input) - used), parseErr
		case h.Command == frame.Send && c.MustWait():
			return used, 0, nil
		}
		used += size
		size, err = c.serveFrame(h, input[used:])
		used += size
		if h.Command != frame.Send && c.receipt.wanted && c.Backlogged() {
			return used, 0, err
		}
	}
	return used, 1, err
}

// serveFrame returns how much it has used of what follows the head.
func (c *connection) serveFrame(h *frame.Head, rest []byte) (used int, err error) {
	id, wanted := h.Get(headerReceipt)
	if err := checkShort(headerReceipt, id); err != nil {
		return 0, err
	}
	c.receipt = receipt{wanted, string(id)}
	if h.Command == frame.Send {
		return c.beginSend(h, rest)
	}
	return 0, c.serveRequest(h)
}

// serveRequest serves any frame but SEND.
func (c *connection) serveRequest(h *frame.Head) (err error) {
	switch h.Command {
	case frame.Ack, frame.Nack:
		err = c.settle(h)
	case frame.Subscribe:
		return c.subscribe(h)
	case frame.Unsubscribe:
		err = c.unsubscribe(h)
	case frame.Begin:
		err = c.begin(h)
	case frame.Commit, frame.Abort:
		err = c.end(h)
	case frame.Disconnect:
		return c.disconnect()
	case frame.Connect, frame.Stomp:
		return refuse("Illegal command", "the client has signed in already")
	default:
		return refuse("Illegal command", "only a server sends %s", h.Command)
	}
	return c.answer(err)
}

// answer sends the receipt of a request that has succeeded, once those before it are sent.
func (c *connection) answer(err error) error {
	if err == nil && c.receipt.wanted {
		c.channel.ConfirmInTurn(c.receipt.id)
	}
	return err
}

// disconnect leaves its receipt to Goodbye. A client takes that to mean that all it has sent is safe.
func (c *connection) disconnect() (err error) {
	if c.receipt.wanted {
		err = c.core.AwaitStored()
	} else {
		c.core.AwaitConfirms()
	}
	return cmp.Or(c.Cause(), err, driver.ErrClientClosed)
}

// Blocked implements [driver.Codec]. STOMP has no such notice.
func (*connection) Blocked(string) {}

// Unblocked implements [driver.Codec].
func (*connection) Unblocked() {}
