package socket

import (
	"iter"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// A chunk is the output of one write: its own bytes, and shared ones at given points.
type chunk struct {
	own         []byte
	shared      []insert
	sharedBytes int
	ends        []int    // on a WebSocket, its size after each of its messages
	leases      []*lease // of its messages
	sent        int      // by a write that was cut short

	account *atomic.Int64 // of the budget, that counts it
	charged int64
}

type insert struct {
	at    int
	bytes []byte
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (c *chunk) size() int {
	if c == nil {
		return 0
	}
	return len(c.own) + c.sharedBytes
}

// shrink gives a buffer that is mostly empty back to the pool, before the chunk waits for a peer.
func (c *chunk) shrink() {
	if cap(c.own) > 4*len(c.own)+smallOutput {
		spare := &chunk{own: c.own}
		c.own = slices.Clone(c.own)
		spare.recycle()
	}
}

func (c *chunk) unsent() net.Buffers {
	parts, at := make(net.Buffers, 0, 2*len(c.shared)+1), 0
	for _, body := range c.shared {
		parts, at = append(parts, c.own[at:body.at], body.bytes), body.at
	}
	parts = append(parts, c.own[at:])
	skip := c.sent
	for ; skip > len(parts[0]); parts = parts[1:] {
		skip -= len(parts[0])
	}
	parts[0] = parts[0][skip:]
	return parts
}

// messages yields the parts of each message for a WebSocket. The slice is used again.
func (c *chunk) messages() iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		rest, at := c.unsent(), 0
		var parts [][]byte
		for _, end := range c.ends {
			for parts = parts[:0]; at < end; {
				for len(rest[0]) == 0 {
					rest = rest[1:]
				}
				n := min(end-at, len(rest[0]))
				parts, rest[0], at = append(parts, rest[0][:n]), rest[0][n:], at+n
			}
			if !yield(parts) {
				return
			}
		}
	}
}

func (c *chunk) recycle() {
	for _, l := range c.leases {
		l.end()
	}
	if cap(c.own) <= 2*maxDeliveries {
		clear(c.shared)
		*c = chunk{own: c.own[:0], shared: c.shared[:0], ends: c.ends[:0]}
		chunks.Put(c)
	}
}
