package amqp

import (
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// refusalDelay is how long a refused request waits for its channel.close. With
// recovery on, amqp091-go 1.17 hangs if it reopens the channel before the caller
// has begun to wait. An instant answer preempts that caller on a busy host, and
// makes this many times likelier than it is with RabbitMQ.
const refusalDelay = time.Millisecond

// A connection is one client's [driver.Codec].
type connection struct {
	*driver.Conn
	server *server

	// Fixed by the handshake.
	awaited                   wire.MethodID // its next method; 0 until the protocol header has come
	user                      *auth.User
	client                    session.Client
	core                      *session.Connection
	vhost                     *topology.VHost
	frameMax                  int
	channelMax                uint16
	takesClose                bool // the client can be told why it is closed
	wantsCancels, wantsBlocks bool
	uncountedRequeue          bool
	wantsOrigins              bool

	channels     map[uint16]*channel
	recent       *channel
	method       wire.MethodID   // the one being served, for a close to name
	partial      int             // bytes of bodies that are not complete
	began        int             // size of the largest message that began in this call of Serve
	continues    bool            // the last that began had a turn for its header
	frameHasTurn bool            // the next frame is large, and is no part of a body
	unpipelined  int             // see pipelinePause
	origin       *arrivingOrigin // of the next publish, or nil
	refused      *refusedRequest // nil unless refusalDelay is passing
}

// A refusedRequest has closed its channel, and the client has yet to be told.
type refusedRequest struct {
	channel uint16
	reply   *wire.ChannelClose
}

// Serve implements [driver.Codec].
func (c *connection) Serve(input []byte) (driver.Progress, error) {
	if c.refused != nil {
		c.send(c.refused.channel, c.refused.reply)
	}
	c.began, c.continues, c.refused = 0, false, nil
	used, need, err := c.serveFrames(input)
	progress := driver.Progress{Used: used, Need: need, Began: c.began, Unfinished: c.partial > 0, Continues: c.continues}
	if c.partial == 0 && need > driver.SmallMessage { // such as a large header
		progress.Began, progress.Unfinished, progress.Continues = 0, true, false
		if used > 0 || !c.frameHasTurn {
			progress.Began = need
		}
	}
	c.frameHasTurn = c.partial == 0 && progress.Unfinished
	if c.refused != nil {
		progress.Pause = refusalDelay
	}
	if err == nil {
		c.method = 0 // no request is to blame if the connection ends while it waits
	}
	return progress, err
}

func (c *connection) serveFrames(input []byte) (used, need int, err error) {
	for {
		f, size, err := wire.ParseFrame(input[used:], c.frameMax)
		if err != nil {
			f, size, err = c.parseLargeSecret(input[used:], err)
		}
		if err != nil {
			c.method = 0
			return used, 0, err
		}
		if size > len(input)-used {
			return used, size, nil
		}
		var id wire.MethodID
		if f.Type == wire.FrameMethod {
			id = wire.IDOf(f.Payload)
			c.method = id
		}
		if id == wire.BasicPublishID && c.MustWait() {
			return used, 0, nil
		}
		if ch := c.recent; id == wire.BasicPublishID && ch != nil {
			n, err := ch.serveWholePublishes(input[used:])
			used += n
			if err := c.closeChannelFor(ch, err); err != nil || c.refused != nil {
				return used, 0, err
			}
			if n > 0 {
				continue
			}
		}
		if declares(id) && size < len(input)-used && c.mayPipeline() {
			n := c.serveDeclarations(input[used:])
			if n > 0 {
				return used + n, 0, nil
			}
			c.unpipelined = pipelinePause
		}
		used += size
		if err := c.serveFrame(f); err != nil {
			return used, 0, err
		}
		if c.refused != nil { // later requests wait, so that their replies follow the refusal
			return used, 0, nil
		}
		hasReply := id != 0 && id != wire.BasicPublishID && id != wire.BasicAckID
		if hasReply && c.Backlogged() {
			return used, 0, nil
		}
	}
}

// parseLargeSecret gives connection.update-secret the room that a token has at sign-in. A client
// cannot split a method, and may have agreed to frames of 4 KiB. Any other frame fails with refusal.
func (c *connection) parseLargeSecret(input []byte, refusal error) (wire.Frame, int, error) {
	f, size, err := wire.ParseFrame(input, c.server.limits.HandshakeSize)
	if err != nil || !wire.StartsOwnMethod(input) || size <= len(input) && wire.IDOf(f.Payload) != wire.ConnectionUpdateSecretID {
		return wire.Frame{}, 0, refusal
	}
	return f, size, nil
}

func (c *connection) serveFrame(f wire.Frame) error {
	if f.Channel == 0 || f.Type == wire.FrameHeartbeat {
		return c.serveOwnFrame(f)
	}
	if c.recent == nil || c.recent.id != f.Channel {
		c.recent = c.channels[f.Channel]
	}
	ch := c.recent
	if ch == nil {
		return c.openChannel(f)
	}
	if ch.closing {
		ch.awaitCloseOk(f)
		return nil
	}
	return c.closeChannelFor(ch, ch.serveFrame(f))
}

// closeChannelFor deals with an error that concerns only its channel, and returns any other.
func (c *connection) closeChannelFor(ch *channel, err error) error {
	if err != nil && closesOnlyChannel(err) {
		ch.core.CloseForError()
		c.refused = &refusedRequest{channel: ch.id, reply: ch.refuse(err, c.method)}
		return nil
	}
	return err
}

func (c *connection) serveOwnFrame(f wire.Frame) error {
	if f.Type == wire.FrameHeartbeat && f.Channel == 0 {
		return nil
	}
	if f.Type != wire.FrameMethod {
		return wire.Errorf(wire.UnexpectedFrame, "a frame of type %d does not belong on channel %d", f.Type, f.Channel)
	}
	m, err := wire.Decode(f.Payload)
	switch m := m.(type) {
	case nil:
		return err
	case *wire.ConnectionClose:
		return driver.ErrClientClosed
	case *wire.ConnectionUpdateSecret:
		if err := c.core.UpdateSecret(m.NewSecret); err != nil { // AMQP can refuse it only by closing
			return fault.New(fault.NotAllowed, "%s", fault.Of(err).Reason)
		}
		c.send(0, &wire.ConnectionUpdateSecretOk{})
		return nil
	default:
		return wire.Errorf(wire.ChannelError, "unexpected method %s on channel 0 of an open connection", m.ID())
	}
}

func (c *connection) openChannel(f wire.Frame) error {
	if f.Channel > c.channelMax {
		return fault.New(fault.NotAllowed, "channel number (%d) exceeds the negotiated channel_max (%d)", f.Channel, c.channelMax)
	}
	if f.Type != wire.FrameMethod {
		return wire.Errorf(wire.UnexpectedFrame, "content arrived on channel %d, which is not open", f.Channel)
	}
	m, err := wire.Decode(f.Payload)
	switch m.(type) {
	case nil:
		return err
	case *wire.ChannelCloseOk: // both sides closed it at once
		return nil
	case *wire.ChannelOpen:
	default:
		return wire.Errorf(wire.ChannelError, "expected 'channel.open' on channel %d, got %s", f.Channel, m.ID())
	}
	ch := &channel{conn: c, id: f.Channel}
	ch.core, err = c.core.OpenChannel(uint32(ch.id), ch)
	if err != nil {
		return err
	}
	c.channels[ch.id] = ch
	c.send(ch.id, &wire.ChannelOpenOk{})
	return nil
}

func (c *connection) send(channel uint16, m wire.Method) {
	c.Append(func(b []byte) []byte { return wire.AppendMethod(b, channel, m) })
}

// Blocked implements [driver.Codec].
func (c *connection) Blocked(reason string) {
	if c.wantsBlocks {
		c.send(0, &wire.ConnectionBlocked{Reason: reason})
	}
}

// Unblocked implements [driver.Codec].
func (c *connection) Unblocked() {
	if c.wantsBlocks {
		c.send(0, &wire.ConnectionUnblocked{})
	}
}
