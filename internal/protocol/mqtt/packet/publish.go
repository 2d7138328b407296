package packet

import "encoding/binary"

// A Publish is a message, in either direction.
type Publish struct {
	Topic       []byte
	QoS         uint8
	Retain, Dup bool
	PacketID    uint16 // unless its QoS is 0
	Properties  Properties
	Payload     []byte
}

const (
	publishRetain = 1
	publishQoS    = 2 // and the next bit
	publishDup    = 8
)

// Publish decodes a client's PUBLISH into m.
func (p Packet) Publish(v Version, m *Publish) error {
	r := p.reader()
	m.QoS, m.Retain, m.Dup, m.PacketID = p.Flags/publishQoS&3, p.Flags&publishRetain != 0, p.Flags&publishDup != 0, 0
	switch {
	case m.QoS == 3:
		r.fail(Malformed, "it has QoS 3")
	case m.QoS == 0 && m.Dup && v != V31:
		r.fail(Malformed, "it has QoS 0, and the DUP flag")
	}
	m.Topic = r.text("the topic")
	if m.QoS > 0 {
		m.PacketID = r.packetID()
	}
	m.Properties = r.properties(v, inPublish)
	m.Payload = r.rest
	return r.err
}

// BodySize returns that of its packet.
func (m *Publish) BodySize(v Version) int {
	return 2 + len(m.Topic) + 2*int(min(m.QoS, 1)) + m.Properties.sizeIn(v) + len(m.Payload)
}

// AppendHead appends all of the packet but its payload.
func (m *Publish) AppendHead(b []byte, v Version) []byte {
	first := byte(TypePublish)<<4 | m.QoS*publishQoS
	if m.Retain {
		first |= publishRetain
	}
	if m.Dup {
		first |= publishDup
	}
	b = AppendSized(appendNumber(append(b, first), m.BodySize(v)), m.Topic)
	if m.QoS > 0 {
		b = binary.BigEndian.AppendUint16(b, m.PacketID)
	}
	return m.Properties.AppendTo(b, v)
}

// Ack decodes a PUBACK, PUBREC, PUBREL or PUBCOMP.
func (p Packet) Ack(v Version) (packetID uint16, code Code, err error) {
	r := p.reader()
	packetID = r.packetID()
	code, _ = r.outcome(v, inAck)
	return packetID, code, r.end()
}

// AppendAck appends one of those. MQTT 3 has no code and no properties in them.
func AppendAck(b []byte, v Version, t Type, packetID uint16, code Code, properties Properties) []byte {
	be := binary.BigEndian
	switch {
	case v != V5 || code == Success && len(properties) == 0:
		return be.AppendUint16(AppendHead(b, t, 2), packetID)
	case len(properties) == 0:
		return append(be.AppendUint16(AppendHead(b, t, 3), packetID), byte(code))
	}
	return properties.AppendTo(append(be.AppendUint16(AppendHead(b, t, 3+properties.sizeIn(v)), packetID), byte(code)), v)
}
