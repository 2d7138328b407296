package session

import (
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// SizeBounds divide messages by the size of their bodies, as RabbitMQ's histogram does. Each bound is in its class.
var SizeBounds = [...]int{100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000, 100_000_000}

// Arrivals count what publishers have sent since the broker started.
type Arrivals struct {
	BySize    [len(SizeBounds) + 1]uint64 // the last is of those over every bound
	Bytes     uint64
	ToConfirm uint64 // those whose publisher asked for a confirm
}

type arrivalCounts struct {
	bySize           [len(SizeBounds) + 1]atomic.Uint64
	bytes, toConfirm atomic.Uint64
}

func (a *Arrivals) add(m message.Message, confirm bool) {
	size, class := len(m.Body()), 0
	for class < len(SizeBounds) && size > SizeBounds[class] {
		class++
	}
	a.BySize[class]++
	a.Bytes += uint64(size)
	if confirm {
		a.ToConfirm++
	}
}

// count adds up a batch first, since all connections share these counters.
func (c *arrivalCounts) count(b *batch) {
	var a Arrivals
	for i := range b.Messages {
		a.add(b.Messages[i].Message, b.publishes[i].options.Confirm)
	}
	c.add(&a)
}

func (c *arrivalCounts) add(a *Arrivals) {
	for class, n := range a.BySize {
		if n > 0 {
			c.bySize[class].Add(n)
		}
	}
	c.bytes.Add(a.Bytes)
	c.toConfirm.Add(a.ToConfirm)
}

// Arrivals returns the counts.
func (r *Registry) Arrivals() Arrivals {
	a := Arrivals{Bytes: r.arrivals.bytes.Load(), ToConfirm: r.arrivals.toConfirm.Load()}
	for class := range a.BySize {
		a.BySize[class] = r.arrivals.bySize[class].Load()
	}
	return a
}
