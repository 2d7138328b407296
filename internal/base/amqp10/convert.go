package amqp10

import (
	"bytes"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/message"
)

const maxShortString = math.MaxUint8

// Convert returns m as an AMQP 0-9-1 consumer sees it, which is m itself unless it is
// encoded. routingKey is for a message that does not name its own.
//
// Bytes that are no AMQP 1.0 message become the body as they are. A value that has
// no counterpart is left out, and so are headers that would not fit in a frame of 128 KiB.
func Convert(m message.Message, routingKey string) message.Message {
	if !m.Encoded() {
		return m
	}
	e := message.Envelope{
		RoutingKey: []byte(routingKey[:min(len(routingKey), maxShortString)]),
		Properties: message.NoProperties,
		Persistent: m.Persistent(),
	}
	s, err := parseSections(m.Body())
	if err != nil {
		return m.Copy(&e, m.Arrival())
	}

	var c conversion
	body := c.convert(&s)
	e.Properties, e.Priority = c.Append(nil), c.Priority
	e.Exchange, _ = shortText(s.annotations.Get(annotationExchange))
	if key, ok := shortText(s.annotations.Get(annotationRoutingKey)); ok {
		e.RoutingKey = key
	}
	if s.tail != nil && !s.misordered && s.needsOrigin(body) { // for a link or a copy to carry on
		if origin := s.appendOrigin(nil); len(origin) <= maxHeadersSize {
			e.Origin = origin
		}
	}
	converted := message.New(&e, len(body)).AppendBody(body, 0)
	converted.Stamp(m.Arrival())
	return converted
}

// A conversion collects the AMQP 0-9-1 properties of one message.
type conversion struct {
	message.Properties
	headers headers
	// published says that the message is yet to be routed, which its application properties must not direct.
	published bool
}

// convert fills in the properties, and returns the body.
func (c *conversion) convert(s *sections) (body []byte) {
	c.header(s)
	c.annotations(s.annotations)
	if s.rawProperties != nil {
		c.properties(s.properties)
	}
	c.applicationProperties(s.applicationProperties)
	if len(c.headers.table) > 0 {
		c.SetHeaders(c.headers.table)
	}
	if s.dataOnly {
		return s.data()
	}
	c.set(message.HasType, &c.Type, []byte(encodedType))
	return s.tail
}

func (c *conversion) set(flag message.Flags, property *[]byte, text []byte) {
	c.Flags |= flag
	*property = text
}

// setText sets a property if v is text that fits.
func (c *conversion) setText(flag message.Flags, property *[]byte, v Value) {
	if text, ok := shortText(v); ok {
		c.set(flag, property, text)
	}
}

func shortText(v Value) ([]byte, bool) {
	if text, ok := v.Text(); ok && len(text) <= maxShortString {
		return text, true
	}
	return nil, false
}

// header converts the header's fields or, where it lacks one, the annotation that older versions of RabbitMQ wrote.
func (c *conversion) header(s *sections) {
	var fields [headerFields]Value
	s.header.Fields(fields[:])

	if durable := fields[headerDurable]; durable.Kind() == KindBool {
		c.Flags |= message.HasDeliveryMode
		c.DeliveryMode = 1 + uint8(min(durable.Unsigned(), 1))
	} else if mode := s.annotations.Get(annotationDeliveryMode); mode.Kind() == KindUbyte {
		c.Flags |= message.HasDeliveryMode
		c.DeliveryMode = uint8(mode.Unsigned())
	}

	priority := fields[headerPriority]
	if priority.Kind() != KindUbyte {
		priority = s.annotations.Get(annotationPriority)
	}
	if priority.Kind() == KindUbyte {
		c.Flags |= message.HasPriority
		c.Priority = uint8(priority.Unsigned())
	}

	if ttl := fields[headerTTL]; ttl.Kind() == KindUint {
		c.set(message.HasExpiration, &c.Expiration, strconv.AppendUint(nil, ttl.Unsigned(), 10))
	} else if text, ok := shortText(s.annotations.Get(annotationExpiration)); ok {
		if _, err := strconv.ParseUint(string(text), 10, 32); err == nil {
			c.set(message.HasExpiration, &c.Expiration, text)
		}
	}
}

func (c *conversion) annotations(annotations Value) {
	for key, v := range annotations.Entries() {
		name, _ := shortText(key)
		switch string(name) {
		case annotationExchange, annotationRoutingKey, headerDeath:
		case annotationType:
			c.setText(message.HasType, &c.Type, v)
		case annotationCC:
			c.headers.add(message.HeaderCC, v)
		case annotationDeaths:
			c.headers.addDeaths(v)
		case annotationReceivedTime:
			if v.Kind() == KindTimestamp {
				c.headers.add("timestamp_in_ms", Value{Code: CodeLong, Data: v.Data})
			}
		default:
			if isExtension(name) && !bytes.HasPrefix(name, []byte(annotationBasic)) {
				c.headers.add(string(name), v)
			}
		}
	}
}

func isExtension(name []byte) bool { return bytes.HasPrefix(name, []byte("x-")) }

func (c *conversion) applicationProperties(properties Value) {
	for key, v := range properties.Entries() {
		name, ok := shortText(key)
		routes := string(name) == message.HeaderCC || string(name) == message.HeaderBCC
		if ok && (!routes || !c.published) {
			c.headers.add(string(name), v)
		}
	}
}

func (c *conversion) properties(properties Value) {
	var fields [PropertyFields]Value
	properties.Fields(fields[:])

	c.identifier(message.HasMessageID, &c.MessageID, "x-message-id", fields[PropertyMessageID])
	c.identifier(message.HasCorrelationID, &c.CorrelationID, "x-correlation-id", fields[PropertyCorrelationID])
	c.setText(message.HasContentType, &c.ContentType, fields[PropertyContentType])
	c.setText(message.HasContentEncoding, &c.ContentEncoding, fields[PropertyContentEncoding])
	c.setText(message.HasAppID, &c.AppID, fields[PropertyGroupID])
	if user := fields[PropertyUserID]; user.Kind() == KindBinary && len(user.Data) > 0 && len(user.Data) <= maxShortString && isText(user.Data) {
		c.set(message.HasUserID, &c.UserID, user.Data)
	}
	if created := fields[PropertyCreationTime]; created.Kind() == KindTimestamp {
		c.Flags |= message.HasTimestamp
		c.Timestamp = uint64(created.Signed() / 1000)
	}
	if address, ok := fields[PropertyReplyTo].Text(); ok {
		c.replyTo(address)
	}
}

func isText(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

// identifier sets a property or, if the id cannot be a short string, a header.
func (c *conversion) identifier(flag message.Flags, property *[]byte, header string, id Value) {
	switch id.Kind() {
	case KindUlong:
		c.set(flag, property, strconv.AppendUint(nil, id.Unsigned(), 10))
	case KindUUID:
		c.set(flag, property, uuidText(id.Data))
	case KindBinary:
		c.headers.addBytes(header, id.Data)
	case KindString, KindSymbol:
		if len(id.Data) <= maxShortString {
			c.set(flag, property, id.Data)
		} else {
			c.headers.add(header, id)
		}
	}
}

func uuidText(id []byte) []byte {
	return fmt.Appendf(nil, "%s%x-%x-%x-%x-%x", uuidPrefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (c *conversion) replyTo(address []byte) {
	if escaped, ok := bytes.CutPrefix(address, []byte(queueAddress)); ok {
		queue, err := url.PathUnescape(string(escaped))
		if err != nil {
			return
		}
		address = []byte(queue)
	}
	if len(address) <= maxShortString {
		c.set(message.HasReplyTo, &c.ReplyTo, address)
	}
}
