package console

import (
	"sync"
	"time"
)

const (
	quickest = 2 * time.Second
	slowest  = time.Minute
	// restFactor is how many times its cost passes before work is repeated.
	restFactor = 50
)

// A pace shares one budget among all open pages: a fiftieth of one processor.
type pace struct {
	mu   sync.Mutex
	paid time.Time // when the work so far will have been rested for
}

// after charges an update that began at the given time, and returns how long its page should wait.
func (p *pace) after(began time.Time) time.Duration {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := min(max(p.paid.Sub(now), 0)+restFactor*now.Sub(began), slowest)
	p.paid = now.Add(wait)
	return max(wait, quickest)
}
