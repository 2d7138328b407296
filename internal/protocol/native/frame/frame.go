// Package frame splits a byte stream into the native protocol's frames: a
// 4-byte big-endian length, then that many bytes. It also reads and writes single
// fields, for the envelopes that are too frequent for generated code. The client
// imports it, so it calls nothing of the broker. It has no locks.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// PrefixSize is the size of the length that starts a frame.
const PrefixSize = 4

const (
	idleSize = 2 << 10  // the buffer that a quiet stream keeps
	busySize = 64 << 10 // the least that a busy one borrows
)

// ErrTruncated reports a stream that ended inside a frame.
var ErrTruncated = errors.New("the stream ended in the middle of a frame")

// A TooLargeError reports a length that is over the limit.
type TooLargeError struct{ Size, Limit int64 }

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a frame of %d bytes is over the limit of %d", e.Size, e.Limit)
}

var spare = sync.Pool{New: func() any { return new([]byte) }}

// A Reader reads frames for a client. Its buffer grows with the bytes that have arrived,
// never with the length that a frame claims.
type Reader struct {
	source   io.Reader
	unread   []byte  // its spare capacity takes the next read
	borrowed *[]byte // holds unread when idle does not
	filled   bool    // the last read used all its room, so more is likely waiting
	idle     [idleSize]byte
}

// NewReader returns a Reader of source.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Ready reports whether Next can return a frame without reading.
func (r *Reader) Ready() bool { return int64(len(r.unread)) >= r.needed() }

// needed is the size of the next frame with its prefix, as far as it is known.
func (r *Reader) needed() int64 {
	if len(r.unread) < PrefixSize {
		return PrefixSize
	}
	return PrefixSize + int64(binary.BigEndian.Uint32(r.unread))
}

// Next returns the contents of the next frame, which are valid until the next
// call. A stream that ends between frames gives io.EOF.
func (r *Reader) Next(limit int) ([]byte, error) {
	for {
		needed := r.needed()
		if size := needed - PrefixSize; size > int64(limit) {
			return nil, &TooLargeError{size, int64(limit)}
		}
		if int64(len(r.unread)) >= needed {
			contents := r.unread[PrefixSize:needed:needed]
			r.unread = r.unread[needed:]
			return contents, nil
		}
		r.makeRoom(int(needed))
		room := r.unread[len(r.unread):cap(r.unread)]
		n, err := r.source.Read(room)
		r.unread, r.filled = r.unread[:len(r.unread)+n], n == len(room)
		switch {
		case n > 0 || err == nil:
		case errors.Is(err, io.EOF) && len(r.unread) > 0:
			return nil, ErrTruncated
		default:
			return nil, err
		}
	}
}

// makeRoom moves the unread bytes to the start of a buffer with space after them.
func (r *Reader) makeRoom(needed int) {
	have := len(r.unread)
	if needed <= idleSize && !r.filled || r.borrowed == nil && have < idleSize && !r.filled {
		r.unread = append(r.idle[:0], r.unread...)
		if r.borrowed != nil {
			spare.Put(r.borrowed)
			r.borrowed = nil
		}
		return
	}
	if r.borrowed == nil {
		r.borrowed = spare.Get().(*[]byte)
	}
	switch size := cap(*r.borrowed); {
	case have >= size:
		// The extra lets the read that ends this frame come up short.
		*r.borrowed = make([]byte, 0, min(needed, 4*have)+busySize)
	case cap(r.unread) == size && size > idleSize:
		return // already in place: a large frame is not copied on each read
	}
	r.unread = append((*r.borrowed)[:0], r.unread...)
}

// Begin appends room for a length to b. Append the contents, then call End.
func Begin(b []byte) []byte { return append(b, 0, 0, 0, 0) }

// End writes the length of the frame that fills b.
func End(b []byte) { binary.BigEndian.PutUint32(b, uint32(len(b)-PrefixSize)) }
