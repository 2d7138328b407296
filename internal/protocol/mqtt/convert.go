package mqtt

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// This file converts between MQTT 5's properties and those that other protocols see, as RabbitMQ does.

const (
	headerResponseTopic = "x-reply-to-topic"
	headerCorrelation   = "x-correlation-id" // for data that the property cannot hold
)

// plainProperties are those of a message that has none in MQTT, by its QoS.
var plainProperties = [3][]byte{propertiesFor(0).Append(nil), propertiesFor(1).Append(nil), propertiesFor(2).Append(nil)}

func propertiesFor(qos uint8) *message.Properties {
	return &message.Properties{Flags: message.HasDeliveryMode, DeliveryMode: 1 + min(qos, 1)}
}

// convert checks a PUBLISH or a will, and fills in its publication.
func convert(m *packet.Publish, p *pubsub.Publication) error {
	if err := pubsub.CheckTopic(m.Topic); err != nil {
		code := packet.InvalidTopic
		if len(m.Topic) == 0 {
			code = packet.ProtocolError
		}
		return packet.Errorf(code, "%v", err)
	}
	p.Topic, p.PacketID, p.Payload, p.Properties = m.Topic, m.PacketID, m.Payload, plainProperties[m.QoS]
	p.Note = pubsub.Note{QoS: m.QoS, Retain: m.Retain}
	if len(m.Properties) == 0 {
		return nil
	}
	converted, names := propertiesFor(m.QoS), map[string]bool{}
	for property := range m.Properties.All() {
		if property.ID == packet.ResponseTopic && (len(property.Data) == 0 || bytes.ContainsAny(property.Data, "+#")) {
			return packet.Errorf(packet.ProtocolError, "the Response Topic %s is empty or has a wildcard", fault.Quote(property.Data[:min(len(property.Data), spec.MaxNameSize)]))
		}
		convertProperty(property, converted, names)
		if id := property.ID; id != packet.TopicAlias && id != packet.WillDelay && id != packet.MessageExpiry {
			p.Note.Properties = packet.Properties(p.Note.Properties).Append(property)
		}
	}
	p.Properties = converted.Append(nil)
	return nil
}

// convertProperty leaves out what the other protocols cannot say. names are the headers so far: of several with one name, the first counts.
func convertProperty(p packet.Property, to *message.Properties, names map[string]bool) {
	header := func(name string, value field.Value) {
		if !names[name] {
			names[name] = true
			to.SetHeaders(to.Headers.Append(name, value))
		}
	}
	fits := len(p.Data) <= spec.MaxNameSize
	switch {
	case p.ID == packet.MessageExpiry:
		to.Flags, to.Expiration = to.Flags|message.HasExpiration, strconv.AppendInt(nil, min(1000*int64(p.Number), spec.MaxMillis), 10)
	case p.ID == packet.ContentType && fits:
		to.Flags, to.ContentType = to.Flags|message.HasContentType, p.Data
	case p.ID == packet.CorrelationData && fits && packet.IsText(p.Data):
		to.Flags, to.CorrelationID = to.Flags|message.HasCorrelationID, p.Data
	case p.ID == packet.CorrelationData:
		header(headerCorrelation, field.Value{Type: 'S', Data: p.Data})
	case p.ID == packet.ResponseTopic:
		header(headerResponseTopic, field.Value{Type: 'S', Data: pubsub.AppendKey(nil, p.Data)})
	case p.ID == packet.UserProperty && len(p.Name) <= spec.MaxNameSize && !steersRouting(string(p.Name)):
		header(string(p.Name), field.Value{Type: 'S', Data: p.Data})
	}
}

// steersRouting reports whether a header of that name would be an order to the broker, which a user property is not.
func steersRouting(name string) bool {
	return name == message.HeaderCC || name == message.HeaderBCC || name == "x-delivery"
}

// appendConverted appends the properties of a message that has not come with any of MQTT's.
func appendConverted(to packet.Properties, m message.Message) packet.Properties {
	if bytes.Equal(m.RawProperties(), plainProperties[0]) || bytes.Equal(m.RawProperties(), plainProperties[1]) {
		return to
	}
	p := m.Properties()
	if p.Flags&message.HasContentType != 0 && packet.IsText(p.ContentType) {
		to = to.Append(packet.Property{ID: packet.ContentType, Data: p.ContentType})
	}
	correlation, correlated := p.CorrelationID, p.Flags&message.HasCorrelationID != 0
	answerable := false
	for name, value := range p.Headers.All() {
		text, ok := textOf(value)
		switch {
		case string(name) == headerCorrelation:
			if !correlated && (value.Type == 'S' || value.Type == 'x') && len(value.Data) <= 65535 {
				correlation, correlated = value.Data, true
			}
		case !ok || !packet.IsText(name):
		case string(name) != headerResponseTopic:
			to = to.Append(packet.Property{ID: packet.UserProperty, Name: name, Data: text})
		case !answerable:
			to, answerable = to.Append(packet.Property{ID: packet.ResponseTopic, Data: appendTopic(nil, text)}), true
		}
	}
	if correlated {
		to = to.Append(packet.Property{ID: packet.CorrelationData, Data: correlation})
	}
	return to
}

// textOf returns a header's value as text, unless it is a table, an array, void, or bytes that are no text.
func textOf(v field.Value) (text []byte, ok bool) {
	switch v.Type {
	case 'F', 'A', 'V':
		return nil, false
	case 'S', 'x':
		return v.Data, packet.IsText(v.Data)
	}
	return []byte(v.String()), true
}

var notInTopic = strings.NewReplacer("+", "_", "#", "_", "\x00", "_")

// appendTopic appends a routing key's topic. What no topic may have becomes "_", since a client would disconnect on it.
func appendTopic(b, key []byte) []byte {
	if len(key) == 0 {
		return append(b, '_')
	}
	for _, c := range key {
		if c == '+' || c == '#' || c == 0 || c >= 0x80 {
			return pubsub.AppendKey(b, notInTopic.Replace(strings.ToValidUTF8(string(key), "_")))
		}
	}
	return pubsub.AppendKey(b, key)
}
