package packet

import (
	"encoding/binary"
	"iter"
	"math"
)

// An ID names a property of MQTT 5.
type ID uint8

// The properties that a server sends or reads.
const (
	PayloadFormat       ID = 0x01
	MessageExpiry       ID = 0x02
	ContentType         ID = 0x03
	ResponseTopic       ID = 0x08
	CorrelationData     ID = 0x09
	SubscriptionID      ID = 0x0B
	SessionExpiry       ID = 0x11
	AssignedClientID    ID = 0x12
	AuthMethod          ID = 0x15
	AuthData            ID = 0x16
	RequestProblemInfo  ID = 0x17
	WillDelay           ID = 0x18
	RequestResponseInfo ID = 0x19
	ServerReference     ID = 0x1C
	ReasonString        ID = 0x1F
	ReceiveMaximum      ID = 0x21
	TopicAliasMaximum   ID = 0x22
	TopicAlias          ID = 0x23
	UserProperty        ID = 0x26
	MaximumPacketSize   ID = 0x27
)

// A shape is how a property's value is encoded. Those of fixed size are their number of bytes.
type shape uint8

const (
	oneByte   shape = 1
	twoBytes  shape = 2
	fourBytes shape = 4
	variable  shape = iota + 2
	text
	data
	pair
)

// places are where a client may send a property.
type places uint8

const (
	inConnect places = 1 << iota
	inWill
	inPublish
	inAck
	inSubscribe
	inUnsubscribe
	inDisconnect

	inMessage  = inWill | inPublish
	everywhere = math.MaxUint8
)

var definitions = [MaximumPacketSize + 1]struct {
	name        string
	shape       shape
	places      places
	least, most uint32 // most is 0 for no bound
}{
	PayloadFormat:       {"Payload Format Indicator", oneByte, inMessage, 0, 1},
	MessageExpiry:       {"Message Expiry Interval", fourBytes, inMessage, 0, 0},
	ContentType:         {"Content Type", text, inMessage, 0, 0},
	ResponseTopic:       {"Response Topic", text, inMessage, 0, 0},
	CorrelationData:     {"Correlation Data", data, inMessage, 0, 0},
	SubscriptionID:      {"Subscription Identifier", variable, inSubscribe, 1, 0},
	SessionExpiry:       {"Session Expiry Interval", fourBytes, inConnect | inDisconnect, 0, 0},
	AssignedClientID:    {"Assigned Client Identifier", text, 0, 0, 0},
	AuthMethod:          {"Authentication Method", text, inConnect, 0, 0},
	AuthData:            {"Authentication Data", data, inConnect, 0, 0},
	RequestProblemInfo:  {"Request Problem Information", oneByte, inConnect, 0, 1},
	WillDelay:           {"Will Delay Interval", fourBytes, inWill, 0, 0},
	RequestResponseInfo: {"Request Response Information", oneByte, inConnect, 0, 1},
	ServerReference:     {"Server Reference", text, inDisconnect, 0, 0},
	ReasonString:        {"Reason String", text, inAck | inDisconnect, 0, 0},
	ReceiveMaximum:      {"Receive Maximum", twoBytes, inConnect, 1, 0},
	TopicAliasMaximum:   {"Topic Alias Maximum", twoBytes, inConnect, 0, 0},
	TopicAlias:          {"Topic Alias", twoBytes, inPublish, 0, 0},
	UserProperty:        {"User Property", pair, everywhere, 0, 0},
	MaximumPacketSize:   {"Maximum Packet Size", fourBytes, inConnect, 1, 0},
}

// Properties are encoded ones, without their length.
type Properties []byte

// A Property has a Number or else Data, as its ID says. Only a user property has a Name.
type Property struct {
	ID         ID
	Number     uint32
	Name, Data []byte
}

func (r *reader) property() (p Property) {
	p.ID = ID(r.byte())
	if int(p.ID) >= len(definitions) || definitions[p.ID].shape == 0 {
		r.fail(Malformed, "it has a property with the id %#02x, which a client cannot send", uint8(p.ID))
		return Property{}
	}
	switch d := &definitions[p.ID]; d.shape {
	case variable:
		p.Number = uint32(r.number())
	case text:
		p.Data = r.text(d.name)
	case data:
		p.Data = r.binary()
	case pair:
		p.Name = r.text(d.name)
		p.Data = r.text(d.name)
	default:
		p.Number = r.fixed(int(d.shape))
	}
	return p
}

func (all Properties) check(of Type, place places) error {
	var seen uint64
	r := reader{of: of, rest: all}
	for len(r.rest) > 0 {
		p := r.property()
		switch d := &definitions[p.ID]; {
		case r.err != nil:
		case p.ID == SubscriptionID && place == inPublish:
			r.fail(ProtocolError, "only a server may publish with a %s", d.name)
		case d.places&place == 0:
			r.fail(Malformed, "%s does not belong there", d.name)
		case seen&(1<<p.ID) != 0 && p.ID != UserProperty:
			r.fail(ProtocolError, "it has %s twice", d.name)
		case p.Number < d.least || d.most > 0 && p.Number > d.most:
			r.fail(ProtocolError, "%s cannot be %d", d.name, p.Number)
		}
		seen |= 1 << p.ID
	}
	return r.err
}

// All visits the properties, up to the first that is malformed.
func (all Properties) All() iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for r := (reader{rest: all}); len(r.rest) > 0; {
			if p := r.property(); r.err != nil || !yield(p) {
				return
			}
		}
	}
}

// Get returns the first property with that id.
func (all Properties) Get(id ID) (Property, bool) {
	for p := range all.All() {
		if p.ID == id {
			return p, true
		}
	}
	return Property{}, false
}

// Number returns that of a property, or a default.
func (all Properties) Number(id ID, otherwise uint32) uint32 {
	if p, ok := all.Get(id); ok {
		return p.Number
	}
	return otherwise
}

// Append adds a property.
func (all Properties) Append(p Property) Properties {
	b := append([]byte(all), byte(p.ID))
	switch definitions[p.ID].shape {
	case oneByte:
		return append(b, byte(p.Number))
	case twoBytes:
		return binary.BigEndian.AppendUint16(b, uint16(p.Number))
	case fourBytes:
		return binary.BigEndian.AppendUint32(b, p.Number)
	case variable:
		return appendNumber(b, int(p.Number))
	case pair:
		b = AppendSized(b, p.Name)
	}
	return AppendSized(b, p.Data)
}

// sizeIn returns how many bytes the properties take in a packet, with their length.
func (all Properties) sizeIn(v Version) int {
	if v != V5 {
		return 0
	}
	return numberSize(len(all)) + len(all)
}

// AppendTo appends the properties with their length, if the version has any.
func (all Properties) AppendTo(b []byte, v Version) []byte {
	if v != V5 {
		return b
	}
	return append(appendNumber(b, len(all)), all...)
}
