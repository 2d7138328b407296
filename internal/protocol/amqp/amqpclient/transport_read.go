package amqpclient

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A read buffer starts small, so that thousands of idle connections cost little,
// and grows once a read fills it. It grows further only for a larger frame.
const (
	idleReadSize = 4 << 10
	busyReadSize = 256 << 10
)

const replySuccess = 200

// ErrClosed means that the broker has answered this side's connection.close.
var ErrClosed = errors.New("the connection is closed")

// A CloseError is a broker's reason for closing the channel or the connection.
type CloseError struct {
	ReplyText   string
	Code        uint16
	OnlyChannel bool
}

func (e *CloseError) Error() string { return e.ReplyText }

// ReadFrame returns the next frame, which is valid until the next read. It skips
// heartbeats. The end of the channel or the connection is a *CloseError or ErrClosed.
func (t *Transport) ReadFrame() (wire.Frame, error) {
	for {
		frame, size, err := wire.ParseFrame(t.unread, t.frameMax)
		if err != nil && t.serverProperties == nil { // it has not said hello yet
			err = fmt.Errorf("this is not AMQP 0-9-1; %s: %w", t.options.WrongProtocolAdvice, err)
		}
		if err != nil {
			return frame, err
		}
		if size > len(t.unread) {
			if err := t.fill(size); err != nil {
				return frame, err
			}
			continue
		}
		t.unread = t.unread[size:]
		switch frame.Type {
		case wire.FrameHeartbeat:
		case wire.FrameMethod:
			if wanted, err := t.filter(frame.Payload); wanted || err != nil {
				return frame, err
			}
		default:
			return frame, nil
		}
	}
}

// fill reads from the socket once, into a buffer with room for a frame of that size.
func (t *Transport) fill(frameSize int) error {
	if t.options.BeforeRead != nil {
		t.options.BeforeRead()
	}
	busySize := cmp.Or(t.options.ReadSize, busyReadSize)
	if frameSize > len(t.readBuffer) {
		t.readBuffer = make([]byte, max(frameSize, busySize))
	}
	kept := copy(t.readBuffer, t.unread)
	n, err := t.socket.Read(t.readBuffer[kept:])
	t.unread = t.readBuffer[:kept+n]
	if len(t.unread) == len(t.readBuffer) && len(t.readBuffer) < busySize {
		t.readBuffer = make([]byte, busySize) // the next fill copies what is unread by then
	}
	if n == 0 && err != nil {
		return fmt.Errorf("the connection was lost: %w", err)
	}
	return nil
}

// filter turns the methods that close into errors, and shows the rest to the Filter of the options.
func (t *Transport) filter(payload []byte) (wanted bool, err error) {
	switch wire.IDOf(payload) {
	case wire.ConnectionCloseID, wire.ChannelCloseID, wire.ConnectionCloseOkID:
		return false, closeReason(payload)
	}
	if t.options.Filter == nil {
		return true, nil
	}
	return t.options.Filter(payload)
}

func closeReason(payload []byte) error {
	method, err := wire.Decode(payload)
	switch m := method.(type) {
	case *wire.ConnectionClose:
		return &CloseError{m.ReplyText, m.ReplyCode, false}
	case *wire.ChannelClose:
		return &CloseError{m.ReplyText, m.ReplyCode, true}
	case *wire.ConnectionCloseOk:
		return ErrClosed
	}
	return err
}

// ReadPayload returns the payload of the next frame, which must be of that type.
func (t *Transport) ReadPayload(frameType byte) ([]byte, error) {
	frame, err := t.ReadFrame()
	if err == nil && frame.Type != frameType {
		err = fmt.Errorf("the broker sent a frame of type %d where one of type %d belongs", frame.Type, frameType)
	}
	return frame.Payload, err
}

// ReadHeader reads a content header. The properties are valid until the next read.
func (t *Transport) ReadHeader() (bodySize uint64, properties []byte, err error) {
	payload, err := t.ReadPayload(wire.FrameHeader)
	if err != nil {
		return 0, nil, err
	}
	return wire.ParseHeader(payload)
}

// Expect returns the payload of the next frame, which must be that method.
func (t *Transport) Expect(want wire.MethodID) ([]byte, error) {
	payload, err := t.ReadPayload(wire.FrameMethod)
	if got := wire.IDOf(payload); err == nil && got != want {
		err = errUnexpected(got, want)
	}
	return payload, err
}

func errUnexpected(got, want wire.MethodID) error {
	return fmt.Errorf("the broker sent %v where %v belongs", got, want)
}

func (t *Transport) readMethod() (wire.Method, error) {
	payload, err := t.ReadPayload(wire.FrameMethod)
	if err != nil {
		return nil, err
	}
	return wire.Decode(payload)
}

// Unread returns how many bytes have come from the socket that no read has returned yet.
func (t *Transport) Unread() int { return len(t.unread) }

// HasUnreadMethod reports whether the next frame is a method that has arrived whole.
func (t *Transport) HasUnreadMethod() bool {
	next, _, _ := wire.ParseFrame(t.unread, t.frameMax) // the next read reports an error
	return next.Type == wire.FrameMethod
}
