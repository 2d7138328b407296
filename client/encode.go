package client

import (
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
)

// Publishes and acks are written by hand, straight into a link's buffer. Generated code writes the rest.

// A publication is a BasicPublishRequest of leveret.proto.
type publication struct {
	message     Message
	id          uint64 // 0 asks for no response
	producerTag string
	headers     []byte // the message's, encoded; nil if it has none
}

// prepare refuses what the broker would close the connection over. It also encodes the
// headers, which takes too long to do under a link's lock.
func (p *publication) prepare() (err error) {
	m := &p.message
	if !utf8.ValidString(m.Exchange) || !utf8.ValidString(p.producerTag) {
		return errNotUTF8
	}
	if m.Headers == nil {
		return nil
	}
	if err := m.Headers.check(); err != nil {
		return err
	}
	p.headers, err = proto.MarshalOptions{}.MarshalAppend([]byte{}, encodeTable(m.Headers))
	return err
}

// appendHead appends the frame up to the bytes of the body.
func (p *publication) appendHead(b []byte, ch *Channel) []byte {
	m := &p.message
	b, start := frame.BeginEnvelope(b, frame.Publish)
	if p.id != 0 {
		var digits [16]byte
		b = frame.AppendBytes(b, 1, strconv.AppendUint(digits[:0], p.id, idBase))
	}
	b = frame.AppendString(b, 2, ch.id)
	b = frame.AppendString(b, 3, ch.vhost)
	b = frame.AppendString(b, 4, m.Exchange)
	b = frame.AppendString(b, 5, m.RoutingKey)
	b, properties := frame.BeginMessage(b, 6)
	b = frame.EndMessage(m.appendProperties(b, p.headers), properties, 0)
	if m.Choice != Any {
		b = frame.AppendUint(b, 7, uint64(m.Choice))
	}
	b = frame.AppendString(b, 8, p.producerTag)
	b = frame.AppendBool(b, 9, p.id == 0)
	return frame.EndEnvelope(b, start, len(m.Body))
}

func (m *Message) appendProperties(b, headers []byte) []byte {
	// text appends one of Message.texts, which has that index there.
	text := func(n frame.Number, index int, value string) {
		if value != "" || m.arrived.emptyTexts&(1<<index) != 0 {
			b = append(frame.AppendHead(b, n, len(value)), value...)
		}
	}
	text(1, 0, m.ContentType)
	text(2, 1, m.ContentEncoding)
	b = frame.AppendBytes(b, 3, headers)
	if m.Persistent {
		b = frame.AppendUint(b, 4, persistentMode)
	} else if m.arrived.hasMode {
		b = frame.AppendUint(b, 4, uint64(m.arrived.deliveryMode))
	}
	if m.Priority != 0 || m.arrived.zeroPriority {
		b = frame.AppendUint(b, 5, uint64(m.Priority))
	}
	text(6, 2, m.CorrelationID)
	text(7, 3, m.ReplyTo)
	text(8, 4, m.Expiration)
	b = frame.AppendString(b, 9, m.ID)
	if !m.Timestamp.IsZero() || m.arrived.zeroTime {
		b = frame.AppendUint(b, 10, uint64(m.Timestamp.Unix()))
	}
	text(11, 5, m.Type)
	text(12, 6, m.UserID)
	text(13, 7, m.AppID)
	return frame.AppendBytes(b, 14, m.arrived.clusterID)
}

// appendAck appends the frame of a BasicAckRequest that asks for no response.
func (ch *Channel) appendAck(b []byte, tag uint64) []byte {
	b, start := frame.BeginEnvelope(b, frame.Ack)
	b = frame.AppendString(b, 2, ch.id)
	b = frame.AppendString(b, 3, ch.vhost)
	b = frame.AppendUint(b, 7, tag)
	b = frame.AppendBool(b, 9, true)
	return frame.EndEnvelope(b, start, 0)
}
