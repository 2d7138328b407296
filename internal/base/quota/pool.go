// Package quota counts what many users take of one limited thing. It has no locks.
package quota

import "sync/atomic"

// A Pool is safe for concurrent use.
type Pool struct {
	Limit int64
	used  atomic.Int64
}

// Take reports whether there was that much left.
func (p *Pool) Take(n int) bool {
	if p.used.Add(int64(n)) > p.Limit {
		p.Give(n)
		return false
	}
	return true
}

// Overdraw takes that much even if it is not left.
func (p *Pool) Overdraw(n int) { p.used.Add(int64(n)) }

// Give undoes Take or Overdraw.
func (p *Pool) Give(n int) { p.used.Add(-int64(n)) }

// Left returns how much can be taken.
func (p *Pool) Left() int64 { return p.Limit - p.used.Load() }
