package session

import (
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// A connection has limits of its own, but many connections add up. So what they hold
// beyond a small allowance each comes out of a pool for the whole broker. The
// allowance keeps a few greedy clients from stopping the rest.
const (
	// ownUnacked is a connection's allowance of unacked deliveries, and the step in which it takes more.
	ownUnacked = 128
	// ownTransactionSize is its allowance of bytes in open transactions.
	ownTransactionSize = 32 << 10
)

// roomForUnacked reports whether the connection may have one more unacked
// delivery. A consumer may always have one. The caller holds Connection.mu.
func (c *Connection) roomForUnacked(k *Consumer) bool {
	switch {
	case c.unacked >= c.env.Limits.Unacked:
		return false
	case c.unacked < ownUnacked+c.borrowed:
		return true
	}
	taken := c.registry.unacked.Take(ownUnacked)
	if taken {
		c.borrowed += ownUnacked
		return true
	}
	if k != nil && k.unacked == 0 {
		return true
	}
	c.registry.starved.add(c)
	c.registry.resumeStarved() // in case the pool has filled up just now
	return false
}

// repayUnacked gives back what the connection has not needed lately. The caller holds Connection.mu.
func (c *Connection) repayUnacked() {
	if c.borrowed == 0 || c.unacked > max(0, c.borrowed-ownUnacked) {
		return
	}
	c.borrowed -= ownUnacked
	c.registry.unacked.Give(ownUnacked)
	c.registry.resumeStarved()
}

// resumeStarved waits until there is enough for several, so that not every ack wakes them all.
func (r *Registry) resumeStarved() {
	if left := r.unacked.Left(); left >= max(ownUnacked, min(r.unacked.Limit/8, 8*ownUnacked)) {
		r.starved.resume()
	}
}

// starved are the connections that found the pool of unacked deliveries empty. Its lock comes after Connection.mu.
type starved struct {
	any atomic.Bool
	mu  sync.Mutex
	set map[*Connection]struct{}
}

func (s *starved) add(c *Connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.set == nil {
		s.set = map[*Connection]struct{}{}
	}
	s.set[c] = struct{}{}
	s.any.Store(true)
}

func (s *starved) remove(c *Connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.set, c)
}

// resume offers messages again to their consumers, on another goroutine, since the caller holds a connection's lock.
func (s *starved) resume() {
	if !s.any.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	connections := s.set
	s.set = nil
	s.any.Store(false)
	go func() {
		for c := range connections {
			c.resumeInBackground(&c.awaitingAcks)
		}
	}()
}

// growTransactions counts more bytes in the connection's open transactions, or says why it cannot.
func (c *Connection) growTransactions(size int) error {
	if limit := c.env.Limits.TransactionSize; c.txSize+size > limit {
		return fault.New(fault.PreconditionFailed, "this connection's open transactions would hold more than the limit of %d bytes; commit more often", limit)
	}
	pool := &c.registry.transactions
	if more := beyondAllowance(c.txSize+size) - beyondAllowance(c.txSize); more > 0 {
		taken := pool.Take(more)
		if !taken {
			return fault.New(fault.PreconditionFailed,
				"the open transactions of all connections would hold more than the limit of %d bytes; commit more often, or try again later", pool.Limit)
		}
	}
	c.txSize += size
	return nil
}

func (c *Connection) shrinkTransactions(size int) {
	if less := beyondAllowance(c.txSize) - beyondAllowance(c.txSize-size); less > 0 {
		c.registry.transactions.Give(less)
	}
	c.txSize -= size
}

func beyondAllowance(txSize int) int { return max(0, txSize-ownTransactionSize) }
