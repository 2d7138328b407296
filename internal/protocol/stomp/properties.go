package stomp

import (
	"math"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

const (
	headerPriority  = "priority"
	headerTimestamp = "timestamp"
	headerReplyTo   = "reply-to"
	headerUserID    = "user-id"
)

// textProperties are those that are a header's value as it is. Only reply-to changes on its way out.
var textProperties = [...]struct {
	header string
	flag   message.Flags
}{
	{"content-type", message.HasContentType},
	{"content-encoding", message.HasContentEncoding},
	{"correlation-id", message.HasCorrelationID},
	{headerReplyTo, message.HasReplyTo},
	{"expiration", message.HasExpiration},
	{"amqp-message-id", message.HasMessageID},
	{"type", message.HasType},
	{headerUserID, message.HasUserID},
	{"app-id", message.HasAppID},
}

// textsOf returns the fields of textProperties, in that order.
func textsOf(p *message.Properties) [len(textProperties)]*[]byte {
	return [...]*[]byte{&p.ContentType, &p.ContentEncoding, &p.CorrelationID, &p.ReplyTo, &p.Expiration, &p.MessageID, &p.Type, &p.UserID, &p.AppID}
}

// textProperty returns a header's index in textProperties, or -1.
func textProperty(name []byte) int {
	for i := range textProperties {
		if textProperties[i].header == string(name) {
			return i
		}
	}
	return -1
}

// A scratch is the room in which a SEND's properties are put together, so that only its message is allocated.
type scratch struct {
	headers field.Table
	encoded []byte
}

func (s *scratch) release() {
	const kept = 1 << 10
	if cap(s.headers)+cap(s.encoded) > kept {
		*s = scratch{}
	}
}

func (s *scratch) encode(p *message.Properties) []byte {
	s.encoded = p.Append(s.encoded[:0])
	return s.encoded
}

// propertiesOf returns those of a SEND. Each header that is no property and not about the frame becomes a string among the message's.
func (s *scratch) propertiesOf(h *frame.Head) (p message.Properties, err error) {
	s.headers = s.headers[:0]
	for _, header := range h.Headers {
		if err := s.add(&p, header.Name, header.Value); err != nil {
			return p, err
		}
	}
	if len(s.headers) > 0 {
		p.SetHeaders(s.headers)
	}
	return p, nil
}

func (s *scratch) add(p *message.Properties, name, value []byte) error {
	switch string(name) {
	case headerDestination, headerReceipt, headerTransaction, frame.ContentLength:
		return nil
	case headerMessageID:
		return refuse("Invalid header", "SEND cannot have the header '%s', which the broker sets; use 'amqp-message-id'", headerMessageID)
	case headerPersistent:
		persistent, err := parseFlag(headerPersistent, value)
		if persistent {
			p.DeliveryMode, p.Flags = message.PersistentMode, p.Flags|message.HasDeliveryMode
		}
		return err
	case headerPriority:
		n, err := parseNumber(headerPriority, value, math.MaxUint8)
		p.Priority, p.Flags = uint8(n), p.Flags|message.HasPriority
		return err
	case headerTimestamp:
		n, err := parseNumber(headerTimestamp, value, math.MaxUint64)
		p.Timestamp, p.Flags = n, p.Flags|message.HasTimestamp
		return err
	}
	if i := textProperty(name); i >= 0 {
		setText(p, i, value)
		return checkShort(textProperties[i].header, value)
	}
	if len(name) > spec.MaxNameSize {
		return refuse("Invalid header", "a header's name is at most %d bytes, not %d", spec.MaxNameSize, len(name))
	}
	s.headers = s.headers.Append(string(name), field.Value{Type: 'S', Data: value})
	return nil
}

func setText(p *message.Properties, i int, value []byte) {
	*textsOf(p)[i], p.Flags = value, p.Flags|textProperties[i].flag
}

// appendProperties adds a message's properties and headers to a MESSAGE frame.
func appendProperties(b []byte, v frame.Version, p *message.Properties) []byte {
	if p.DeliveryMode == message.PersistentMode {
		b = append(b, headerPersistent+":true\n"...)
	}
	if p.Flags&^message.HasDeliveryMode == 0 {
		return b
	}
	if p.Flags&message.HasPriority != 0 {
		b = frame.AppendNumber(b, headerPriority, uint64(p.Priority))
	}
	if p.Flags&message.HasTimestamp != 0 {
		b = frame.AppendNumber(b, headerTimestamp, p.Timestamp)
	}
	for i, text := range textsOf(p) {
		switch property := &textProperties[i]; {
		case p.Flags&property.flag == 0:
		case property.flag == message.HasReplyTo && len(*text) > 0 && (*text)[0] != '/': // a queue's name, and no destination
			b = append(frame.AppendEscaped(append(b, headerReplyTo+":"+prefixReplyQueue...), v, *text), '\n')
		default:
			b = frame.AppendHeader(b, v, property.header, *text)
		}
	}
	for name, value := range p.Headers.All() {
		if !isTaken(p, name) {
			b = appendValue(b, v, name, value)
		}
	}
	return b
}

// isTaken reports whether a client would take a message's header of that name for the frame's own, or for a property.
func isTaken(p *message.Properties, name []byte) bool {
	switch string(name) {
	case "", headerDestination, headerSubscription, headerMessageID, headerAck, headerRedelivered, headerPersistent, frame.ContentLength:
		return true
	case headerUserID: // which the broker has checked, and a header of that name not
		return true
	case headerPriority:
		return p.Flags&message.HasPriority != 0
	case headerTimestamp:
		return p.Flags&message.HasTimestamp != 0
	}
	i := textProperty(name)
	return i >= 0 && p.Flags&textProperties[i].flag != 0
}

// appendValue leaves out a table, an array or a void, which have no form as text.
func appendValue(b []byte, v frame.Version, name []byte, value field.Value) []byte {
	if value.Type == 'S' || value.Type == 'x' {
		return frame.AppendHeader(b, v, name, value.Data)
	}
	var room [32]byte
	var text []byte
	if n, ok := value.AsInt(); ok {
		text = strconv.AppendInt(room[:0], n, 10)
	} else if yes, ok := value.AsBool(); ok {
		text = strconv.AppendBool(room[:0], yes)
	} else if f, ok := value.AsFloat(); ok {
		text = strconv.AppendFloat(room[:0], f, 'g', -1, 8*len(value.Data))
	} else if seconds, ok := value.AsTimestamp(); ok {
		text = strconv.AppendUint(room[:0], seconds, 10)
	} else if decimal, ok := value.AsDecimal(); ok {
		text = append(room[:0], decimal...)
	} else {
		return b
	}
	return frame.AppendHeader(b, v, name, text)
}
