// Package wire encodes and decodes the frames and methods of AMQP 0-9-1, with
// RabbitMQ's extensions. It does no I/O and has no locks: it parses bytes that
// the caller has read and appends to buffers that the caller will write. It
// calls packages field and fault, and every error is an [Error].
package wire

import (
	"encoding/binary"
)

// ProtocolHeader opens a connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// The types of frame, and the byte that ends each one.
const (
	FrameMethod    = 1
	FrameHeader    = 2
	FrameBody      = 3
	FrameHeartbeat = 8
	FrameEnd       = 0xCE
)

const (
	// FrameOverhead is how much larger a frame is than its payload.
	FrameOverhead = headSize + 1
	// FrameMinSize is the least frame-max that peers may agree on.
	FrameMinSize = 4096

	headSize = 7 // type, channel and payload size
)

// A Frame is one parsed frame.
type Frame struct {
	Type    byte
	Channel uint16
	Payload []byte
}

// ParseFrame parses the first frame of b, whose memory the payload shares. The
// size is that of the whole frame, or of a frame's head while even that is
// missing. If it exceeds len(b), f is zero and the caller must read more.
//
// The specification counts the overhead towards frameMax, but some clients do
// not, and RabbitMQ lets them. So it is the payload that may not exceed
// frameMax, and size can reach frameMax+FrameOverhead.
func ParseFrame(b []byte, frameMax int) (f Frame, size int, err error) {
	if len(b) < headSize {
		return Frame{}, headSize, nil
	}
	frameType, length := b[0], binary.BigEndian.Uint32(b[3:])
	switch frameType {
	case FrameMethod, FrameHeader, FrameBody:
	case FrameHeartbeat:
		if length != 0 {
			return Frame{}, 0, Errorf(FrameError, "a heartbeat frame must be empty, and this one has %d bytes", length)
		}
	default:
		return Frame{}, 0, Errorf(FrameError, "unknown frame type %d", frameType)
	}
	if int64(length) > int64(frameMax) {
		return Frame{}, 0, Errorf(FrameError,
			"frame_too_large: a payload of %d bytes does not fit in frame-max %d", length, frameMax)
	}
	end := headSize + int(length)
	if end >= len(b) {
		return Frame{}, end + 1, nil
	}
	if b[end] != FrameEnd {
		return Frame{}, 0, Errorf(FrameError,
			"invalid_frame_end_marker: a frame of type %d ends in 0x%02X, not 0x%02X", frameType, b[end], FrameEnd)
	}
	return Frame{frameType, binary.BigEndian.Uint16(b[1:]), b[headSize:end:end]}, end + 1, nil
}

// StartsOwnMethod reports whether b begins with the head of a method frame on channel 0.
func StartsOwnMethod(b []byte) bool {
	return len(b) >= headSize && b[0] == FrameMethod && binary.BigEndian.Uint16(b[1:]) == 0
}

// AppendFrameHead starts a frame. The caller adds the payload and FrameEnd.
func AppendFrameHead(b []byte, frameType byte, channel uint16, payloadSize int) []byte {
	return append(b, frameType, byte(channel>>8), byte(channel),
		byte(payloadSize>>24), byte(payloadSize>>16), byte(payloadSize>>8), byte(payloadSize))
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(b []byte) []byte {
	return append(AppendFrameHead(b, FrameHeartbeat, 0, 0), FrameEnd)
}

// beginMethod starts a method frame, whose size endFrame fills in.
func beginMethod(b []byte, channel uint16, id MethodID) []byte {
	return binary.BigEndian.AppendUint32(AppendFrameHead(b, FrameMethod, channel, 0), uint32(id))
}

// endFrame finishes the frame that begins at b[start].
func endFrame(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start+3:], uint32(len(b)-start-headSize))
	return append(b, FrameEnd)
}
