package amqp10

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A connection is one client's [driver.Codec].
type connection struct {
	*driver.Conn
	server *server

	// Fixed by the handshake.
	stage        stage
	client       session.Client
	user         *auth.User
	core         *session.Connection
	vhost        *topology.VHost
	peerFrameMax int
	channelMax   uint16

	recent     *channel
	links      int    // on all channels
	lastSerial uint32 // of a link
	publish    amqp10.Publish
	partials   int // messages that have partly arrived
	need       int // the size of the next frame, if it is not whole

	// Of this call of Serve.
	began int // the size of the largest message that began to arrive
	// The message that the next frame begins waits for a turn, or has one; see [connection.awaitsTurn].
	wantsTurn, hasTurn bool
	replied            bool       // since the last look at the output's backlog
	touched            []*channel // that have had a transfer

	// Shared.
	channels   map[uint16]*channel
	blocked    bool // by an alarm
	unfinished session.Unfinished
}

// errLater stops Serve before a frame, which it is then called with again.
var errLater = errors.New("the frame has to wait")

// Serve implements [driver.Codec].
func (c *connection) Serve(input []byte) (driver.Progress, error) {
	c.began, c.hasTurn, c.wantsTurn = 0, c.wantsTurn, false
	used, need, err := c.serveFrames(input)
	c.renewCredit()
	c.publish.Rest()

	progress := driver.Progress{Used: used, Need: need, Began: c.began, Unfinished: c.partials > 0 || c.wantsTurn}
	progress.Continues = c.wantsTurn && used == 0 && c.need > driver.SmallMessage
	if !progress.Unfinished && need > wire.HeadSize { // a message of one frame may need a turn too
		progress.Unfinished = true
		if used > 0 || need != c.need {
			progress.Began = need
		}
	}
	c.need = need
	return progress, err
}

func (c *connection) serveFrames(input []byte) (used, need int, err error) {
	var f wire.Frame
	for {
		size, err := f.Parse(input[used:], c.server.limits.FrameSize)
		if err != nil || size > len(input)-used {
			return used, size, err
		}
		if err := c.serveFrame(&f); errors.Is(err, errLater) {
			return used, 0, nil
		} else if err != nil {
			return used + size, 0, err
		}
		used += size
		if c.replied {
			c.replied = false
			if c.Backlogged() {
				return used, 0, nil
			}
		}
	}
}

// serveFrame returns only the errors that close the connection.
func (c *connection) serveFrame(f *wire.Frame) error {
	switch f.Key {
	case 0:
		return nil
	case wire.KeyClose:
		return driver.ErrClientClosed
	case wire.KeyBegin:
		return c.begin(f)
	}
	if c.recent == nil || c.recent.number != f.Channel {
		c.recent = c.channels[f.Channel]
	}
	ch := c.recent
	switch {
	case ch == nil:
		return wire.Errorf(wire.IllegalState, "%s arrived on channel %d, which has no session", f.Key, f.Channel)
	case f.Key == wire.KeyEnd:
		ch.endAsAsked()
		return nil
	case ch.ended: // the client sent this before it saw the end
		return nil
	}
	err := ch.serveFrame(f)
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[sessionError](err); ok {
		ch.core.CloseForError()
		ch.Closed(own.cause)
		return nil
	}
	return err
}

func (c *connection) begin(f *wire.Frame) error {
	p, err := f.Decode()
	if err != nil {
		return err
	}
	m := p.(*wire.Begin)
	switch {
	case f.Channel > c.channelMax:
		return wire.Errorf(wire.FramingError, "channel number (%d) exceeds maximum channel number (%d)", f.Channel, c.channelMax)
	case c.channels[f.Channel] != nil:
		return wire.Errorf(wire.IllegalState, "channel %d has a session already", f.Channel)
	case m.Answers:
		return wire.Errorf(wire.IllegalState, "a begin answers one that the broker never sent")
	}
	ch := newChannel(c, f.Channel, m)
	c.locked(func() { c.channels[ch.number] = ch })
	c.send(ch.number, &wire.Begin{RemoteChannel: ch.number, Answers: true, IncomingWindow: window, OutgoingWindow: window, HandleMax: ch.handleMax})
	if ch.core, err = c.core.OpenChannel(uint32(ch.number), ch); err != nil {
		ch.Closed(err)
		return nil
	}
	ch.regulate(func(b []byte) []byte { return b })
	return nil
}

func (c *connection) scope() session.Scope { return c.core.In(c.vhost) }

// reply is Append for Serve.
func (c *connection) reply(build func([]byte) []byte) {
	c.replied = true
	c.Append(build)
}

func (c *connection) send(channel uint16, p wire.Performative) {
	c.reply(func(b []byte) []byte { return wire.Append(b, channel, p) })
}

// locked runs change under the output's lock.
func (c *connection) locked(change func()) {
	c.Append(func(b []byte) []byte {
		change()
		return b
	})
}
