package amqpclient

import (
	"context"
	"net"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// Channel is the number of a connection's only channel.
const Channel = 1

// Options are what the users of a Transport differ in.
type Options struct {
	// These are announced to the broker. Name may be empty.
	Product, Name string
	Capabilities  []string
	// FrameMax is the largest frame size to agree to.
	FrameMax int
	// ReadSize, unless 0, is how far the read buffer grows for the sake of fewer reads.
	ReadSize int
	// Heartbeat is the timeout to ask for, in seconds, or 0 for none. Sending
	// heartbeats and noticing their absence is up to the Transport's user.
	Heartbeat uint16
	// WrongProtocolAdvice tells a person what to check if the peer does not speak AMQP.
	WrongProtocolAdvice string

	// BeforeRead, unless nil, is called before each read of the socket, which may block.
	BeforeRead func()
	// Filter, unless nil, sees the payload of each method frame but those that
	// close. The read skips a frame that is not wanted, and fails with any error.
	Filter func(payload []byte) (wanted bool, err error)
}

// A Transport is a socket that carries frames. It has no lock. Its input and
// output share no state after SignIn, so one goroutine may read while another
// sends and flushes.
type Transport struct {
	socket   net.Conn
	options  Options
	frameMax int // that of the options, until SignIn agrees on one

	serverProperties field.Table // set by SignIn

	readBuffer []byte
	unread     []byte // read from the socket and not parsed yet

	unflushed []byte // whole frames
}

// DialTransport connects to a broker. SignIn comes next.
func DialTransport(ctx context.Context, address Address, options Options) (*Transport, error) {
	socket, err := address.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return NewTransport(socket, options), nil
}

// NewTransport takes over a socket that is already connected.
func NewTransport(socket net.Conn, options Options) *Transport {
	return &Transport{socket: socket, options: options, frameMax: options.FrameMax, readBuffer: make([]byte, idleReadSize)}
}

// Drop closes the socket, which ends any read or write. Any goroutine may call it.
func (t *Transport) Drop() { t.socket.Close() }

// Send buffers a method of the channel.
func (t *Transport) Send(m wire.Method) { t.unflushed = wire.AppendMethod(t.unflushed, Channel, m) }

// sendOnConnection buffers a method of the connection class, which belongs on channel 0.
func (t *Transport) sendOnConnection(m wire.Method) {
	t.unflushed = wire.AppendMethod(t.unflushed, 0, m)
}

// SendClose buffers a connection.close. Reads fail with ErrClosed once the broker has answered.
func (t *Transport) SendClose() { t.sendOnConnection(&wire.ConnectionClose{ReplyCode: replySuccess}) }

// SendAck buffers a basic.ack of one delivery. Unlike Send, it does not allocate.
func (t *Transport) SendAck(tag uint64) {
	t.unflushed = wire.AppendConfirm(t.unflushed, Channel, tag, false, true) // a basic.ack is the same in both directions
}

// SendFrames buffers a copy of whole frames that are already encoded.
func (t *Transport) SendFrames(frames []byte) { t.unflushed = append(t.unflushed, frames...) }

// SendNow writes a method of the channel ahead of what is buffered. Any goroutine
// may call it: a socket does not interleave writes, and each is of whole frames.
func (t *Transport) SendNow(m wire.Method) error {
	_, err := t.socket.Write(wire.AppendMethod(nil, Channel, m))
	return err
}

// Unflushed returns how many bytes wait for Flush.
func (t *Transport) Unflushed() int { return len(t.unflushed) }

// Flush writes what is buffered. After a failure, read on to learn the cause:
// the broker's reason for closing says more than a broken pipe does.
func (t *Transport) Flush() error {
	if len(t.unflushed) == 0 {
		return nil
	}
	_, err := t.socket.Write(t.unflushed)
	t.unflushed = t.unflushed[:0]
	return err
}

// AppendPublish appends the method and header frames of a message. The frames of its body must follow.
func AppendPublish(frames []byte, publish *wire.BasicPublish, properties []byte, bodySize int) []byte {
	return wire.AppendHeader(wire.AppendMethod(frames, Channel, publish), Channel, bodySize, properties)
}

// AppendBody appends a body, as frames of the agreed size.
func (t *Transport) AppendBody(frames, body []byte) []byte {
	for part := range slices.Chunk(body, t.maxPayload()) {
		frames = wire.AppendFrameHead(frames, wire.FrameBody, Channel, len(part))
		frames = append(append(frames, part...), wire.FrameEnd)
	}
	return frames
}

func (t *Transport) maxPayload() int { return t.frameMax - wire.FrameOverhead }
