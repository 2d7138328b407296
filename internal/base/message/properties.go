package message

import (
	"encoding/binary"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// Flags say which properties are present.
type Flags uint16

// The properties of AMQP's basic class, in wire order.
const (
	HasContentType Flags = 1 << (15 - iota)
	HasContentEncoding
	HasHeaders
	HasDeliveryMode
	HasPriority
	HasCorrelationID
	HasReplyTo
	HasExpiration
	HasMessageID
	HasTimestamp
	HasType
	HasUserID
	HasAppID
	HasClusterID
)

// PersistentMode is the delivery mode of a persistent message.
const PersistentMode = 2

// Properties are a message's properties. Each []byte holds at most 255 bytes,
// and after decoding points into the encoded form.
type Properties struct {
	Flags                                         Flags
	DeliveryMode, Priority                        uint8
	Timestamp                                     uint64
	Headers                                       field.Table
	ContentType, ContentEncoding                  []byte
	CorrelationID, ReplyTo, Expiration, MessageID []byte
	Type, UserID, AppID, ClusterID                []byte
}

var errMalformedProperties = fault.New(fault.Malformed, "the message's properties do not match their flags and lengths")

// Parse decodes and checks the properties of a content header into a zero p.
func (p *Properties) Parse(raw []byte, maxTableDepth int) error {
	wellFormed := p.decode(raw)
	if !wellFormed {
		return errMalformedProperties
	}
	if len(p.Headers) > 0 {
		if err := p.Headers.Validate(maxTableDepth); err != nil {
			return fault.New(fault.Malformed, "the message's headers are malformed: %v", err)
		}
	}
	return nil
}

func (p *Properties) decode(raw []byte) (wellFormed bool) {
	r := propertyReader{rest: raw}
	r.flags = Flags(r.number(2))
	p.Flags = r.flags
	if r.flags&(HasContentType|HasContentEncoding|HasHeaders) != 0 {
		p.ContentType = r.sized(HasContentType, 1)
		p.ContentEncoding = r.sized(HasContentEncoding, 1)
		p.Headers = r.sized(HasHeaders, 4)
	}
	p.DeliveryMode = uint8(r.optional(HasDeliveryMode, 1))
	p.Priority = uint8(r.optional(HasPriority, 1))
	if r.flags&(HasPriority-1) != 0 { // most messages have none of the rest
		p.CorrelationID = r.sized(HasCorrelationID, 1)
		p.ReplyTo = r.sized(HasReplyTo, 1)
		p.Expiration = r.sized(HasExpiration, 1)
		p.MessageID = r.sized(HasMessageID, 1)
		p.Timestamp = r.optional(HasTimestamp, 8)
		p.Type = r.sized(HasType, 1)
		p.UserID = r.sized(HasUserID, 1)
		p.AppID = r.sized(HasAppID, 1)
		p.ClusterID = r.sized(HasClusterID, 1)
	}
	return !r.truncated && len(r.rest) == 0 && r.flags&(HasClusterID-1) == 0
}

// A propertyReader reads zeros once it has run out of bytes, so that its user checks only at the end.
type propertyReader struct {
	rest      []byte
	flags     Flags
	truncated bool
}

func (r *propertyReader) take(n uint64) (b []byte) {
	if n > uint64(len(r.rest)) {
		r.truncated, r.rest = true, nil
		return nil
	}
	b, r.rest = r.rest[:n:n], r.rest[n:]
	return b
}

func (r *propertyReader) number(width uint64) (n uint64) {
	for _, b := range r.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *propertyReader) optional(flag Flags, width uint64) uint64 {
	if r.flags&flag == 0 {
		return 0
	}
	return r.number(width)
}

func (r *propertyReader) sized(flag Flags, width uint64) []byte {
	if r.flags&flag == 0 {
		return nil
	}
	return r.takeSized(width)
}

// takeSized stands apart so that the test of a flag, which mostly fails, is inlined.
func (r *propertyReader) takeSized(width uint64) []byte { return r.take(r.number(width)) }

// SetHeaders sets the headers and marks them present.
func (p *Properties) SetHeaders(headers field.Table) {
	p.Headers, p.Flags = headers, p.Flags|HasHeaders
}

// Append encodes the properties that are flagged as present.
func (p *Properties) Append(b []byte) []byte {
	be := binary.BigEndian
	b = be.AppendUint16(b, uint16(p.Flags))
	short := func(flag Flags, s []byte) {
		if p.Flags&flag != 0 {
			b = append(append(b, byte(len(s))), s...)
		}
	}
	short(HasContentType, p.ContentType)
	short(HasContentEncoding, p.ContentEncoding)
	if p.Flags&HasHeaders != 0 {
		b = append(be.AppendUint32(b, uint32(len(p.Headers))), p.Headers...)
	}
	if p.Flags&HasDeliveryMode != 0 {
		b = append(b, p.DeliveryMode)
	}
	if p.Flags&HasPriority != 0 {
		b = append(b, p.Priority)
	}
	short(HasCorrelationID, p.CorrelationID)
	short(HasReplyTo, p.ReplyTo)
	short(HasExpiration, p.Expiration)
	short(HasMessageID, p.MessageID)
	if p.Flags&HasTimestamp != 0 {
		b = be.AppendUint64(b, p.Timestamp)
	}
	short(HasType, p.Type)
	short(HasUserID, p.UserID)
	short(HasAppID, p.AppID)
	short(HasClusterID, p.ClusterID)
	return b
}

// The headers that add routing keys. Consumers do not see BCC.
const (
	HeaderCC  = "CC"
	HeaderBCC = "BCC"
)

// CC returns the header of that name, or the zero Value.
func (p Properties) CC() field.Value {
	cc, _ := p.Headers.Get(HeaderCC)
	return cc
}
