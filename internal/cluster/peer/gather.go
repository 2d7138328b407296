package peer

import (
	"net"
	"sync"
)

const (
	recordSize = 16 << 10 // the most that TLS puts in one
	gatherSize = 256 << 10
)

var gatherBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, gatherSize+2*recordSize)) }}

// A gatherer lies under TLS, which would make a system call for each record of a large write.
type gatherer struct {
	net.Conn

	mu      sync.Mutex
	writers int     // that have begun, and not ended
	held    *[]byte // nil unless there are any
	err     error   // TLS took the lost records for sent, so no more may follow
}

// begin holds back what is written until end.
func (g *gatherer) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.writers++; g.writers == 1 {
		g.held = gatherBuffers.Get().(*[]byte)
	}
}

func (g *gatherer) end() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.flush()
	if g.writers--; g.writers == 0 {
		gatherBuffers.Put(g.held)
		g.held = nil
	}
	return g.err
}

func (g *gatherer) Write(record []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.err != nil:
		return 0, g.err
	case g.held == nil:
		return g.Conn.Write(record)
	}
	if *g.held = append(*g.held, record...); len(*g.held) >= gatherSize {
		g.flush()
	}
	return len(record), g.err
}

func (g *gatherer) flush() {
	if len(*g.held) > 0 && g.err == nil {
		_, g.err = g.Conn.Write(*g.held)
	}
	*g.held = (*g.held)[:0]
}
