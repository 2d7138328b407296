package pubsub

import (
	"encoding/binary"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// A Note is what a message has of MQTT beyond its properties. It is kept as its [message.Origin]:
//
//	format(1) flags(1) len(publisher)(1) publisher [subscription id(4), in a copy] properties
//
// A message without one has QoS 1 if it is persistent, and otherwise 0.
type Note struct {
	QoS    uint8
	Retain bool
	// Properties are those of MQTT 5, as they were sent. HasProperties is false if the message has no note.
	Properties    []byte
	HasProperties bool

	publisher []byte // its client id, if No Local could apply: it has such a subscription, or may by the time this is sent
	// A copy is of a retained message, for one subscription.
	isCopy         bool
	subscriptionID uint32
}

const (
	noteQoS    = 3
	noteRetain = 4
	noteCopy   = 8
)

// appendOrigin appends nothing if the message would mean the same without.
func (n *Note) appendOrigin(b message.Origin) message.Origin {
	if n.QoS < 2 && !n.Retain && len(n.Properties)+len(n.publisher) == 0 {
		return b
	}
	b = append(b, byte(message.FromMQTT), n.QoS, byte(len(n.publisher)))
	flags := len(b) - 2
	b = append(b, n.publisher...)
	if n.Retain {
		b[flags] |= noteRetain
	}
	if n.isCopy {
		b[flags] |= noteCopy
		b = binary.LittleEndian.AppendUint32(b, n.subscriptionID)
	}
	return append(b, n.Properties...)
}

// NoteOf returns the note of any message.
func NoteOf(m message.Message) (n Note) {
	data, _ := m.Origin().In(message.FromMQTT)
	if len(data) < 2 || len(data) < 2+int(data[1]) {
		if m.Persistent() {
			n.QoS = 1
		}
		return n
	}
	flags, end := data[0], 2+int(data[1])
	n = Note{QoS: flags & noteQoS, Retain: flags&noteRetain != 0, publisher: data[2:end], Properties: data[end:], HasProperties: true}
	if flags&noteCopy != 0 && len(n.Properties) >= 4 {
		n.isCopy, n.subscriptionID, n.Properties = true, binary.LittleEndian.Uint32(n.Properties), n.Properties[4:]
	}
	return n
}

// deadlineOf returns the last millisecond of a message's life, or 0 if it does not expire.
func deadlineOf(m message.Message) int64 {
	if ttl, ok := m.TTL(); ok {
		return m.Arrival() + ttl
	}
	return 0
}
