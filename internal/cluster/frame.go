package cluster

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// All that nodes send one another is frames: a length in 4 bytes, a kind, and that many bytes.
type frameKind byte

const (
	frameHello     frameKind = 1 + iota // JSON: the first from the node that dials
	frameAnswer                         // JSON: the first from the other
	frameRaft                           // a message of raft's
	frameReport                         // JSON
	frameSegment                        // the id of the segment whose chunks follow
	frameChunk                          // a part of it
	frameManifest                       // all of it
	frameCatalog                        // all of it
	frameSnapshot                       // JSON: the last of a snapshot
	frameInventory                      // the frames of history that a node has
	frameHistory                        // one of those, or nothing to show that the node is there
)

const (
	frameHeadSize = 5
	maxFrame      = 1<<31 - 1
	// keptBuffer is the largest that a stream holds on to between frames.
	keptBuffer = 2 << 20
)

// A document is what is sent as JSON, to which a later release can add members.
type document interface {
	*hello | *answer | *report | *snapshotEnd
}

func beginFrame(b []byte, kind frameKind) []byte { return append(b, 0, 0, 0, 0, byte(kind)) }

// endFrame fills in the length of the frame that began at start.
func endFrame(b []byte, start int) []byte {
	binary.LittleEndian.PutUint32(b[start:], uint32(len(b)-start-frameHeadSize))
	return b
}

func appendFrame(b []byte, kind frameKind, payload []byte) []byte {
	return endFrame(append(beginFrame(b, kind), payload...), len(b))
}

func appendDocument[D document](b []byte, kind frameKind, d D) []byte {
	text, _ := json.Marshal(d) // they have only strings, numbers and times
	return appendFrame(b, kind, text)
}

// A frameReader reads no further than the frame that it returns.
type frameReader struct {
	in     io.Reader
	buffer []byte
}

// next returns a payload that is valid until the next call.
func (r *frameReader) next() (frameKind, []byte, error) {
	if cap(r.buffer) > keptBuffer {
		r.buffer = nil
	}
	r.buffer = slices.Grow(r.buffer[:0], frameHeadSize)[:frameHeadSize]
	if _, err := io.ReadFull(r.in, r.buffer); err != nil {
		return 0, nil, err
	}
	size, kind := binary.LittleEndian.Uint32(r.buffer), frameKind(r.buffer[frameHeadSize-1])
	if size > maxFrame {
		return 0, nil, fmt.Errorf("a frame of %d bytes is too large", size)
	}
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r.in, r.buffer)
	return kind, r.buffer, err
}

func readDocument[D document](in io.Reader, want frameKind, d D) error {
	kind, payload, err := (&frameReader{in: in}).next()
	if err != nil {
		return err
	}
	if kind != want {
		return fmt.Errorf("got a frame of kind %d in place of %d", kind, want)
	}
	return json.Unmarshal(payload, d)
}
