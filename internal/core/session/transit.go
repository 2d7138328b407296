package session

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file bounds, for the whole broker, two things that a protocol with credit cannot stop by not reading.

// A transit is what all connections share of them.
type transit struct {
	unfinished quota.Pool

	mu    sync.Mutex
	alarm <-chan struct{} // identifies the one that `late` counts for
	late  int64           // bytes that were published during it
}

func newTransit(limits *spec.Limits) *transit {
	return &transit{unfinished: quota.Pool{Limit: max(2*largestMessage(limits), limits.Share(4, 4<<30))}}
}

func largestMessage(limits *spec.Limits) int64 { return int64(limits.MessageSize + 2*limits.FrameSize) }

// lateCost is the memory that a publish takes beside its own bytes.
const lateCost = 256

// AdmitLate reports whether a publish that was sent on earlier credit may be taken during an alarm, and counts it
// if so. alarm is from [Connection.Blocked]. The bound is a small part of the room that an alarm leaves.
func (c *Connection) AdmitLate(alarm <-chan struct{}, size int) bool {
	t, limits := c.registry.transit, &c.env.Limits
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.alarm != alarm {
		t.alarm, t.late = alarm, 0
	}
	cost := int64(size) + lateCost
	if t.late+cost > limits.Share(32, min(limits.DiskFree/8, 1<<30)) {
		return false
	}
	t.late += cost
	return true
}

const (
	// ownUnfinished is the bytes of unfinished messages that a connection may hold whatever others do.
	ownUnfinished = 32 << 10
	// unfinishedMessages is how many of the largest size it may hold at most.
	unfinishedMessages = 4
)

// Unfinished counts the bytes that a connection holds of messages which have partly
// arrived or partly left. Any goroutine may use it, but only one at a time. It takes no lock.
type Unfinished struct {
	pool  *quota.Pool
	held  int
	limit int64
}

// Unfinished returns a count of 0. Its user must bring it back to that.
func (c *Connection) Unfinished() Unfinished {
	return Unfinished{pool: &c.registry.transit.unfinished, limit: unfinishedMessages * largestMessage(&c.env.Limits)}
}

// Add counts more bytes, or says why it cannot.
func (u *Unfinished) Add(size int) error {
	if int64(u.held)+int64(size) > u.limit {
		return fault.New(fault.NotAllowed, "this connection's unfinished messages would take more than the limit of %d bytes; finish some first", u.limit)
	}
	if more := beyondOwn(u.held+size) - beyondOwn(u.held); more > 0 {
		taken := u.pool.Take(more)
		if !taken {
			return fault.New(fault.NotAllowed, "the unfinished messages of all connections would take more than the limit of %d bytes; try again later", u.pool.Limit)
		}
	}
	u.held += size
	return nil
}

// AddWaiting is Add for output that waits for its client, which may take for ever. It leaves room
// for messages that arrive, so that stalled consumers cannot have every large publish refused.
func (u *Unfinished) AddWaiting(size int) error {
	more := int64(beyondOwn(u.held+size) - beyondOwn(u.held))
	reserve := max(u.limit/unfinishedMessages, u.pool.Limit/4)
	if more > 0 && u.pool.Left()-more < reserve {
		return fault.New(fault.NotAllowed, "the messages that wait for clients to open their session windows would take more than "+
			"the limit of %d bytes; try again later, or with a larger incoming window", u.pool.Limit-reserve)
	}
	return u.Add(size)
}

// Remove undoes Add or AddWaiting.
func (u *Unfinished) Remove(size int) {
	if less := beyondOwn(u.held) - beyondOwn(u.held-size); less > 0 {
		u.pool.Give(less)
	}
	u.held -= size
}

// Clear removes all.
func (u *Unfinished) Clear() { u.Remove(u.held) }

func beyondOwn(held int) int { return max(0, held-ownUnfinished) }
