package bridge

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/base/wake"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

const (
	// ownMemory is what a bridge may hold whatever the others do.
	ownMemory = 32 << 10
	// parcelOverhead is about what a message costs beside its properties and body.
	parcelOverhead = 256
)

// A pool bounds the messages that all bridges hold. A bridge that cannot have more stops reading its source.
//
// A bridge whose target is stuck keeps what it has. So that the others go on, each may
// have only an eighth of the pool, and the second half is for those that hold nothing.
type pool struct {
	limit int

	mu      sync.Mutex
	used    int
	waiting map[*account]struct{}
}

func newPool(limits spec.Limits) *pool {
	largest := limits.MessageSize + limits.FrameSize + parcelOverhead
	return &pool{limit: max(int(limits.Share(8, 256<<20)), 2*largest), waiting: map[*account]struct{}{}}
}

// largest is the size of the largest message that a bridge can take.
func (p *pool) largest() int { return p.limit / 2 }

// An account is what one connection to a source has of the pool. Its fields are under the pool's lock.
type account struct {
	pool   *pool
	freed  chan struct{}
	held   int
	closed bool
}

func (p *pool) open() *account { return &account{pool: p, freed: make(chan struct{}, 1)} }

func borrowed(held int) int { return max(0, held-ownMemory) }

// take waits for room, and reports false if the account is closed first.
func (a *account) take(size int) bool {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for !a.closed && !a.fits(size) {
		p.waiting[a] = struct{}{}
		p.mu.Unlock()
		<-a.freed
		p.mu.Lock()
		delete(p.waiting, a)
	}
	if !a.closed {
		a.change(size)
	}
	return !a.closed
}

func (a *account) fits(size int) bool {
	p, more := a.pool, borrowed(a.held+size)-borrowed(a.held)
	switch {
	case more == 0:
		return true
	case a.held == 0:
		return size <= p.largest() && p.used+more <= p.limit
	}
	return a.held+size <= p.limit/8 && p.used+more <= p.limit/2
}

func (a *account) change(by int) {
	more := borrowed(a.held+by) - borrowed(a.held)
	a.held += by
	a.pool.used += more
	if by < 0 {
		wake.Up(a.freed)
	}
	if more < 0 {
		for other := range a.pool.waiting {
			wake.Up(other.freed)
		}
	}
}

func (a *account) give(size int) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.change(-size)
}

// close gives everything back.
func (a *account) close() {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.closed = true
	a.change(-a.held)
	wake.Up(a.freed)
}
