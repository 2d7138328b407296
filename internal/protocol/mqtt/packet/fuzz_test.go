package packet

import (
	"bytes"
	"testing"
)

// FuzzPacket checks that no input panics, and that a PUBLISH which is accepted is encoded as it came.
func FuzzPacket(f *testing.F) {
	properties := Properties(nil).
		Append(Property{ID: UserProperty, Name: []byte("k"), Data: []byte("v")}).
		Append(Property{ID: MessageExpiry, Number: 7}).
		Append(Property{ID: CorrelationData, Data: []byte{0xff}})
	f.Add(append((&Publish{Topic: []byte("a/b"), QoS: 1, PacketID: 9, Properties: properties, Payload: []byte("m")}).AppendHead(nil, V5), 'm'))
	f.Add([]byte("\x10\x1d\x00\x04MQTT\x05\xc6\x00\x3c\x00\x00\x01c\x00\x00\x01w\x00\x01m\x00\x01u\x00\x01p"))
	f.Add([]byte("\x82\x09\x00\x01\x02\x0b\x07\x00\x01#\x2e"))
	f.Add(AppendAck(nil, V5, TypePubrec, 1, QuotaExceeded, Properties(nil).Append(Property{ID: ReasonString, Data: []byte("full")})))
	f.Fuzz(func(t *testing.T, input []byte) {
		PeekVersion(input)
		p, size, err := Cut(input)
		if err != nil || size > len(input) {
			return
		}
		if c, err := p.Connect(); err == nil && p.Type == TypeConnect && c.Version != PeekVersion(input[:min(len(input), VersionSize)]) {
			t.Fatalf("the first bytes of a CONNECT do not say that it is of version %d", c.Version)
		}
		for v := V31; v <= V5; v++ {
			_, _, _ = p.Ack(v)
			_, _, _ = p.Disconnect(v)
			if s, err := p.Subscribe(v, 8); err == nil && (len(s.Requests) == 0 || len(s.Requests) > 8) {
				t.Fatalf("%d filters are accepted", len(s.Requests))
			}
			var m Publish
			if p.Type != TypePublish || p.padded || p.Publish(v, &m) != nil {
				continue
			}
			var again Properties
			for property := range m.Properties.All() {
				again = again.Append(property)
			}
			m.Properties = again
			if encoded := append(m.AppendHead(nil, v), m.Payload...); !bytes.Equal(encoded, input[:size]) {
				t.Fatalf("%x is encoded as %x", input[:size], encoded)
			}
		}
	})
}
