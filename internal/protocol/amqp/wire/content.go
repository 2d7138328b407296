package wire

import (
	"encoding/binary"
)

// This file holds the frames that are paid for per message. Nothing in it
// allocates unless it fails, and what it parses aliases the payload.

// A Publish is a basic.publish whose names alias the frame.
type Publish struct {
	Exchange, RoutingKey []byte
	Mandatory, Immediate bool
}

// ParsePublish parses a method frame's payload whose id is BasicPublishID.
func ParsePublish(payload []byte) (Publish, error) {
	const exchangeAt = idSize + 2 // after a reserved short
	if len(payload) <= exchangeAt {
		return Publish{}, errTruncated(BasicPublishID)
	}
	keyAt := exchangeAt + 1 + int(payload[exchangeAt])
	if len(payload) <= keyAt {
		return Publish{}, errTruncated(BasicPublishID)
	}
	flagsAt := keyAt + 1 + int(payload[keyAt])
	if len(payload) != flagsAt+1 {
		return Publish{}, errSize(BasicPublishID, len(payload), flagsAt+1)
	}
	return Publish{
		Exchange:   payload[exchangeAt+1 : keyAt : keyAt],
		RoutingKey: payload[keyAt+1 : flagsAt : flagsAt],
		Mandatory:  payload[flagsAt]&1 != 0,
		Immediate:  payload[flagsAt]&2 != 0,
	}, nil
}

// A WholePublish is the three frames of a publish whose body takes one.
type WholePublish struct {
	Exchange, RoutingKey, Properties, Body []byte
	Mandatory                              bool
}

// Parse takes such a publish on a channel from the front of b, and returns its size.
// For anything else, or anything that is wrong, it returns 0: frame by frame, that gets its error.
func (p *WholePublish) Parse(b []byte, channel uint16, frameMax int) (size int) {
	const exchangeAt = idSize + 2
	method, rest := cutFrame(b, FrameMethod, channel, frameMax)
	if len(method) <= exchangeAt || IDOf(method) != BasicPublishID {
		return 0
	}
	keyAt := exchangeAt + 1 + int(method[exchangeAt])
	if len(method) <= keyAt {
		return 0
	}
	flagsAt := keyAt + 1 + int(method[keyAt])
	if len(method) != flagsAt+1 || method[flagsAt] > 1 {
		return 0
	}
	header, rest := cutFrame(rest, FrameHeader, channel, frameMax)
	if len(header) < propertiesAt+2 || binary.BigEndian.Uint32(header) != basicClass<<16 {
		return 0
	}
	body, rest := cutFrame(rest, FrameBody, channel, frameMax)
	if len(body) == 0 || uint64(len(body)) != binary.BigEndian.Uint64(header[4:]) {
		return 0
	}
	p.Exchange, p.RoutingKey, p.Mandatory = method[exchangeAt+1:keyAt], method[keyAt+1:flagsAt], method[flagsAt] == 1
	p.Properties, p.Body = header[propertiesAt:], body
	return len(b) - len(rest)
}

// cutFrame returns nothing unless b begins with a whole frame of this type and channel.
func cutFrame(b []byte, frameType byte, channel uint16, frameMax int) (payload, rest []byte) {
	if len(b) < FrameOverhead {
		return nil, nil
	}
	head := binary.BigEndian.Uint64(b)
	size := uint64(uint32(head >> 8))
	if head>>40 != uint64(frameType)<<16|uint64(channel) || size > uint64(min(frameMax, len(b)-FrameOverhead)) || b[headSize+size] != FrameEnd {
		return nil, nil
	}
	return b[headSize : headSize+size], b[FrameOverhead+size:]
}

const ackSize = idSize + 8 + 1 // of basic.nack too

// ParseAck parses a method frame's payload whose id is BasicAckID.
func ParseAck(payload []byte) (tag uint64, multiple bool, err error) {
	if len(payload) != ackSize {
		return 0, false, errSize(BasicAckID, len(payload), ackSize)
	}
	return binary.BigEndian.Uint64(payload[idSize:]), payload[ackSize-1]&1 != 0, nil
}

func errSize(id MethodID, got, want int) error {
	if got < want {
		return errTruncated(id)
	}
	return errTrailing(id, got-want)
}

const (
	basicClass   = 60
	propertiesAt = 12 // in a content header: after class, weight and body size
)

// ParseHeader parses a content header frame's payload. The properties begin
// with their two bytes of flags, and are not checked beyond that.
func ParseHeader(payload []byte) (bodySize uint64, properties []byte, err error) {
	if len(payload) < propertiesAt+2 {
		return 0, nil, Errorf(FrameError,
			"a content header needs at least %d bytes, and this one has %d", propertiesAt+2, len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != basicClass {
		return 0, nil, Errorf(UnexpectedFrame,
			"expected content header for class %d, got one for class %d instead", basicClass, class)
	}
	if weight := binary.BigEndian.Uint16(payload[2:]); weight != 0 {
		return 0, nil, Errorf(UnexpectedFrame,
			"expected content header of weight 0, got one of weight %d instead", weight)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[propertiesAt:], nil
}

// AppendHeader appends a content header frame. The properties must begin with
// their flags, even when none is set.
func AppendHeader(b []byte, channel uint16, bodySize int, properties []byte) []byte {
	b = AppendFrameHead(b, FrameHeader, channel, propertiesAt+len(properties))
	b = append(b, 0, basicClass, 0, 0)
	b = binary.BigEndian.AppendUint64(b, uint64(bodySize))
	return append(append(b, properties...), FrameEnd)
}

// AppendDeliver appends a basic.deliver frame.
func AppendDeliver(b []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, exchange, routingKey []byte) []byte {
	start := len(b)
	b = beginMethod(b, channel, BasicDeliverID)
	b = appendShortString(b, consumerTag)
	b = binary.BigEndian.AppendUint64(b, tag)
	b = append(b, bit(redelivered))
	b = appendShortString(b, exchange)
	b = appendShortString(b, routingKey)
	return endFrame(b, start)
}

// AppendConfirm appends a basic.ack frame if ok, and a basic.nack frame if not.
func AppendConfirm(b []byte, channel uint16, tag uint64, multiple, ok bool) []byte {
	id := BasicNackID
	if ok {
		id = BasicAckID
	}
	b = AppendFrameHead(b, FrameMethod, channel, ackSize)
	b = binary.BigEndian.AppendUint32(b, uint32(id))
	b = binary.BigEndian.AppendUint64(b, tag)
	return append(b, bit(multiple), FrameEnd)
}
