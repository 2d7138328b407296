package packet

import "encoding/binary"

// A Subscribe is a SUBSCRIBE or, with no options, an UNSUBSCRIBE.
type Subscribe struct {
	PacketID   uint16
	Properties Properties
	Requests   []Request
}

// A Request is one topic filter, with its options.
type Request struct {
	Filter                     []byte
	QoS, RetainHandling        uint8
	NoLocal, RetainAsPublished bool
}

// Subscribe decodes a SUBSCRIBE or an UNSUBSCRIBE that has at most so many filters.
func (p Packet) Subscribe(v Version, most int) (s Subscribe, err error) {
	r, place := p.reader(), inUnsubscribe
	if p.Type == TypeSubscribe {
		place = inSubscribe
	}
	s.PacketID = r.packetID()
	s.Properties = r.properties(v, place)
	if len(r.rest) == 0 {
		r.fail(ProtocolError, "it has no topic filter")
	}
	for len(r.rest) > 0 {
		request := Request{Filter: r.text("a topic filter")}
		if p.Type == TypeSubscribe {
			r.options(v, &request)
		}
		s.Requests = append(s.Requests, request)
		if len(s.Requests) > most {
			r.fail(QuotaExceeded, "it has more than %d topic filters", most)
		}
	}
	return s, r.err
}

func (r *reader) options(v Version, request *Request) {
	options := r.byte()
	request.QoS, request.NoLocal, request.RetainAsPublished, request.RetainHandling = options&3, options&4 != 0, options&8 != 0, options>>4&3
	switch {
	case options>>6 != 0 || v != V5 && options > 3:
		r.fail(Malformed, "the reserved bits of a subscription's options are set")
	case request.QoS == 3:
		r.fail(ProtocolError, "it asks for QoS 3")
	case request.RetainHandling == 3:
		r.fail(ProtocolError, "it asks for Retain Handling 3")
	}
}

// AppendSuback appends a SUBACK or an UNSUBACK. In MQTT 3 the first has one code for all failures, and the second has none.
func AppendSuback(b []byte, v Version, t Type, packetID uint16, codes []Code, properties Properties) []byte {
	if v != V5 && t == TypeUnsuback {
		codes = nil
	}
	b = AppendHead(b, t, 2+properties.sizeIn(v)+len(codes))
	b = properties.AppendTo(binary.BigEndian.AppendUint16(b, packetID), v)
	for _, code := range codes {
		if v != V5 {
			code = min(code, Unspecified)
		}
		b = append(b, byte(code))
	}
	return b
}
