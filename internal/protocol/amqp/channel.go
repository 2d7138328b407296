package amqp

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// partialMessages bounds, in messages of the largest size, the unfinished
// bodies on all of a connection's channels.
const partialMessages = 4

// A channel assembles publishes from their frames. It is a [session.Output].
//
//	open       expected == 0
//	receiving  expected != 0: a publish has begun, and only its next frame may come
//	closing    the session's channel is closed, and frames are dropped until close-ok
type channel struct {
	conn *connection
	id   uint16
	core *session.Channel

	closing    bool // the broker has sent channel.close, or is about to
	confirming bool
	published  uint64 // since confirm.select
	lastQueue  string

	// The publish that is arriving.
	expected      byte // the type of its next frame, or 0
	exchange, key []byte
	mandatory     bool
	message       message.Message
	remaining     int // of its body
	partial       int // its share of the connection's
}

func (ch *channel) serveFrame(f wire.Frame) error {
	if want := max(ch.expected, wire.FrameMethod); f.Type != want {
		names := [...]string{wire.FrameMethod: "method", wire.FrameHeader: "content header", wire.FrameBody: "content body"}
		return wire.Errorf(wire.UnexpectedFrame, "expected a %s frame on channel %d, got a %s frame", names[want], ch.id, names[f.Type])
	}
	switch f.Type {
	case wire.FrameHeader:
		ch.conn.method = wire.BasicPublishID
		return ch.header(f.Payload)
	case wire.FrameBody:
		ch.conn.method = wire.BasicPublishID
		return ch.body(f.Payload)
	}
	switch ch.conn.method {
	case wire.BasicPublishID:
		return ch.beginPublish(f.Payload)
	case wire.BasicOriginID:
		return ch.conn.addToOrigin(f.Payload)
	case wire.BasicAckID:
		tag, multiple, err := wire.ParseAck(f.Payload)
		if err != nil {
			return err
		}
		return ch.core.Settle(tag, multiple, session.Ack)
	}
	m, err := wire.Decode(f.Payload)
	if err != nil {
		return err
	}
	return ch.serveMethod(m)
}

func (ch *channel) beginPublish(payload []byte) error {
	p, err := wire.ParsePublish(payload)
	if err != nil {
		return err
	}
	if p.Immediate {
		return fault.New(fault.NotImplemented, "immediate=true")
	}
	// Copied, since the header may come with another read.
	ch.exchange, ch.key = append(ch.exchange[:0], p.Exchange...), append(ch.key[:0], p.RoutingKey...)
	ch.mandatory, ch.expected = p.Mandatory, wire.FrameHeader
	return nil
}

func (ch *channel) header(payload []byte) error {
	size, properties, err := wire.ParseHeader(payload)
	if err != nil {
		return err
	}
	c := ch.conn
	draft := session.Draft{Exchange: ch.exchange, RoutingKey: ch.key, Properties: properties, BodySize: size}
	c.takeOrigin(&draft)
	ch.message, err = ch.core.NewMessage(&draft)
	if err != nil {
		return err
	}
	ch.remaining, ch.expected = int(size), wire.FrameBody
	c.began = max(c.began, len(ch.message)+ch.remaining)
	c.continues, c.frameHasTurn = c.frameHasTurn, false
	return ch.body(nil)
}

func (ch *channel) body(part []byte) error {
	if len(part) > ch.remaining {
		return wire.Errorf(wire.FrameError, "a content body is %d bytes longer than its header said", len(part)-ch.remaining)
	}
	c := ch.conn
	ch.remaining -= len(part)
	ch.message = ch.message.AppendBody(part, ch.remaining)
	if ch.remaining > 0 {
		c.partial += cap(ch.message) - ch.partial
		ch.partial = cap(ch.message)
		if limits := &c.server.limits; c.partial > partialMessages*(limits.MessageSize+2*limits.FrameSize) {
			return wire.Errorf(wire.ResourceError, "unfinished messages on this connection's channels take %d bytes; finish one before starting more", c.partial)
		}
		return nil
	}
	m, err := adopt(ch.takeMessage())
	if err != nil {
		return err
	}
	return ch.publish(m, ch.mandatory)
}

// serveWholePublishes serves those at the front of input in one step each, which is how nearly all arrive.
func (ch *channel) serveWholePublishes(input []byte) (used int, err error) {
	c := ch.conn
	var p wire.WholePublish
	var draft session.Draft
	for ch.expected == 0 && !ch.closing && c.origin == nil {
		size := p.Parse(input[used:], ch.id, c.frameMax)
		if size == 0 || c.MustWait() {
			break
		}
		used += size
		draft.Exchange, draft.RoutingKey, draft.Properties, draft.BodySize = p.Exchange, p.RoutingKey, p.Properties, uint64(len(p.Body))
		m, err := ch.core.NewMessage(&draft)
		if err == nil {
			err = ch.publish(m.AppendBody(p.Body, 0), p.Mandatory)
		}
		if err != nil {
			return used, err
		}
	}
	return used, nil
}

func (ch *channel) publish(m message.Message, mandatory bool) error {
	if ch.confirming {
		ch.published++
	}
	return ch.core.Publish(ch.conn.vhost, m, session.PublishOptions{Mandatory: mandatory, Confirm: ch.confirming, ID: ch.published})
}

func (ch *channel) takeMessage() (m message.Message) {
	ch.conn.partial -= ch.partial
	m, ch.message, ch.partial, ch.expected = ch.message, nil, 0, 0
	return m
}

// refuse stops serving the channel, and returns the method that tells the client why.
func (ch *channel) refuse(cause error, method wire.MethodID) *wire.ChannelClose {
	ch.closing = true
	ch.takeMessage()
	ch.conn.origin = nil // the publish that it was for will be dropped
	refusal := replyTo(cause)
	return &wire.ChannelClose{ReplyCode: uint16(refusal.Code), ReplyText: refusal.Error(), ClassID: method.Class(), MethodID: method.Method()}
}

// awaitCloseOk drops what the client sent before it saw the close.
func (ch *channel) awaitCloseOk(f wire.Frame) {
	if f.Type != wire.FrameMethod {
		return
	}
	switch wire.IDOf(f.Payload) {
	case wire.ChannelCloseID:
		ch.send(&wire.ChannelCloseOk{})
		ch.forget()
	case wire.ChannelCloseOkID:
		ch.forget()
	}
}

func (ch *channel) forget() {
	delete(ch.conn.channels, ch.id)
	ch.conn.recent = nil
}

func (ch *channel) send(m wire.Method) { ch.conn.send(ch.id, m) }

// answer sends a reply unless the request failed or asked for none.
func (ch *channel) answer(err error, noWait bool, reply wire.Method) error {
	if err == nil && !noWait {
		ch.send(reply)
	}
	return err
}
