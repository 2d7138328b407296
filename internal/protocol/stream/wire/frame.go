// Package wire is the format of RabbitMQ's stream protocol, for a broker and for a client.
//
// A frame is its size, a key that names its command, the command's version, and then
// the command's fields. [Decode] and [Append] handle any [Command]. The two frames that
// carry messages have functions of their own, which allocate nothing: see publish.go and deliver.go.
//
// It calls nothing else in Leveret. Its only lock is the pool of decompressors.
package wire

import (
	"encoding/binary"
	"fmt"
)

var be = binary.BigEndian

const (
	// PrefixSize is the length of the size that begins a frame, and that does not count itself.
	PrefixSize = 4
	headSize   = PrefixSize + 2 + 2
)

// A Frame is one command, not yet decoded. Its payload aliases the input.
type Frame struct {
	Key     Key
	Version uint16
	Payload []byte
}

// ParseFrame returns the first frame of input, and its size. If that is more than
// len(input), the frame is zero, and the size is what is needed to go on.
func ParseFrame(input []byte, limit int) (f Frame, size int, err error) {
	if len(input) < PrefixSize {
		return Frame{}, PrefixSize, nil
	}
	switch claimed := PrefixSize + int64(be.Uint32(input)); {
	case claimed > int64(limit):
		return Frame{}, 0, Errorf(FrameTooLarge, "a frame of %d bytes is over the limit of %d", claimed, limit)
	case claimed < headSize:
		return Frame{}, 0, Errorf(UnknownFrame, "a frame of %d bytes has no room for a key and a version", claimed)
	default:
		size = int(claimed)
	}
	if len(input) < size {
		return Frame{}, size, nil
	}
	return Frame{Key(be.Uint16(input[PrefixSize:])), be.Uint16(input[PrefixSize+2:]), input[headSize:size:size]}, size, nil
}

func beginFrame(b []byte, key Key, version uint16) []byte {
	return be.AppendUint16(be.AppendUint16(append(b, 0, 0, 0, 0), uint16(key)), version)
}

// endFrame sets the size of the frame that begins at start.
func endFrame(b []byte, start int) []byte {
	be.PutUint32(b[start:], uint32(len(b)-start-PrefixSize))
	return b
}

// A Key names a command.
type Key uint16

// The keys of requests and notices.
const (
	KeyDeclarePublisher Key = iota + 1
	KeyPublish
	KeyPublishConfirm
	KeyPublishError
	KeyQuerySequence
	KeyDeletePublisher
	KeySubscribe
	KeyDeliver
	KeyCredit
	KeyStoreOffset
	KeyQueryOffset
	KeyUnsubscribe
	KeyCreate
	KeyDelete
	KeyMetadata
	KeyMetadataUpdate
	KeyPeerProperties
	KeySASLHandshake
	KeySASLAuthenticate
	KeyTune
	KeyOpen
	KeyClose
	KeyHeartbeat
	KeyRoute
	KeyPartitions
	KeyConsumerUpdate
	KeyCommandVersions
	KeyStreamStats
	KeyCreateSuperStream
	KeyDeleteSuperStream
)

// responseBit is set in the key of a response.
const responseBit Key = 0x8000

// Response returns the key of the answer to a request.
func (k Key) Response() Key { return k | responseBit }

func (k Key) String() string {
	d, known := descriptionOf(k)
	switch {
	case !known:
		return fmt.Sprintf("command 0x%04x", uint16(k))
	case k&responseBit != 0:
		return d.name + " response"
	}
	return d.name
}
