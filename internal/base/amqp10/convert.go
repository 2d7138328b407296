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
	c.header(&s)
	c.annotations(s.annotations)
	c.properties(s.properties)
	c.applicationProperties(s.applicationProperties)
	body := s.tail
	if s.dataOnly {
		body = s.data()
	} else {
		c.set(message.HasType, &c.Type, []byte(encodedType))
	}
	if len(c.headers.table) > 0 {
		c.SetHeaders(c.headers.table)
	}

	e.Properties, e.Priority = c.Append(nil), c.Priority
	e.Exchange, _ = shortText(s.annotations.get(annotationExchange))
	if key, ok := shortText(s.annotations.get(annotationRoutingKey)); ok {
		e.RoutingKey = key
	}
	converted := message.New(&e, len(body)).AppendBody(body, 0)
	converted.Stamp(m.Arrival())
	return converted
}

// A conversion collects the AMQP 0-9-1 properties of one message.
type conversion struct {
	message.Properties
	headers headers
}

func (c *conversion) set(flag message.Flags, property *[]byte, text []byte) {
	c.Flags |= flag
	*property = text
}

// setText sets a property if v is text that fits.
func (c *conversion) setText(flag message.Flags, property *[]byte, v value) {
	if text, ok := shortText(v); ok {
		c.set(flag, property, text)
	}
}

func shortText(v value) ([]byte, bool) {
	if text, ok := v.text(); ok && len(text) <= maxShortString {
		return text, true
	}
	return nil, false
}

// header converts the header's fields or, where it lacks one, the annotation that older versions of RabbitMQ wrote.
func (c *conversion) header(s *sections) {
	var fields [headerFields]value
	s.header.fields(fields[:])

	if durable := fields[headerDurable]; durable.kind() == kindBool {
		c.Flags |= message.HasDeliveryMode
		c.DeliveryMode = 1 + uint8(min(durable.unsigned(), 1))
	} else if mode := s.annotations.get(annotationDeliveryMode); mode.kind() == kindUbyte {
		c.Flags |= message.HasDeliveryMode
		c.DeliveryMode = uint8(mode.unsigned())
	}

	priority := fields[headerPriority]
	if priority.kind() != kindUbyte {
		priority = s.annotations.get(annotationPriority)
	}
	if priority.kind() == kindUbyte {
		c.Flags |= message.HasPriority
		c.Priority = uint8(priority.unsigned())
	}

	if ttl := fields[headerTTL]; ttl.kind() == kindUint {
		c.set(message.HasExpiration, &c.Expiration, strconv.AppendUint(nil, ttl.unsigned(), 10))
	} else if text, ok := shortText(s.annotations.get(annotationExpiration)); ok {
		if _, err := strconv.ParseUint(string(text), 10, 32); err == nil {
			c.set(message.HasExpiration, &c.Expiration, text)
		}
	}
}

func (c *conversion) annotations(annotations value) {
	for key, v := range annotations.entries() {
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
			if v.kind() == kindTimestamp {
				c.headers.add("timestamp_in_ms", value{code: codeLong, data: v.data})
			}
		default:
			if isExtension(name) && !bytes.HasPrefix(name, []byte(annotationBasic)) {
				c.headers.add(string(name), v)
			}
		}
	}
}

func isExtension(name []byte) bool { return bytes.HasPrefix(name, []byte("x-")) }

func (c *conversion) applicationProperties(properties value) {
	for key, v := range properties.entries() {
		if name, ok := shortText(key); ok {
			c.headers.add(string(name), v)
		}
	}
}

func (c *conversion) properties(properties value) {
	var fields [propertyFields]value
	properties.fields(fields[:])

	c.identifier(message.HasMessageID, &c.MessageID, "x-message-id", fields[propertyMessageID])
	c.identifier(message.HasCorrelationID, &c.CorrelationID, "x-correlation-id", fields[propertyCorrelationID])
	c.setText(message.HasContentType, &c.ContentType, fields[propertyContentType])
	c.setText(message.HasContentEncoding, &c.ContentEncoding, fields[propertyContentEncoding])
	c.setText(message.HasAppID, &c.AppID, fields[propertyGroupID])
	if user := fields[propertyUserID]; user.kind() == kindBinary && len(user.data) <= maxShortString && isText(user.data) {
		c.set(message.HasUserID, &c.UserID, user.data)
	}
	if created := fields[propertyCreationTime]; created.kind() == kindTimestamp {
		c.Flags |= message.HasTimestamp
		c.Timestamp = uint64(created.signed() / 1000)
	}
	if address, ok := fields[propertyReplyTo].text(); ok {
		c.replyTo(address)
	}
}

func isText(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

// identifier sets a property or, if the id cannot be a short string, a header.
func (c *conversion) identifier(flag message.Flags, property *[]byte, header string, id value) {
	switch id.kind() {
	case kindUlong:
		c.set(flag, property, strconv.AppendUint(nil, id.unsigned(), 10))
	case kindUUID:
		c.set(flag, property, uuidText(id.data))
	case kindBinary:
		c.headers.addBytes(header, id.data)
	case kindString, kindSymbol:
		if len(id.data) <= maxShortString {
			c.set(flag, property, id.data)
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
