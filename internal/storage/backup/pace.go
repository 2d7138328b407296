package backup

import (
	"context"
	"io"
	"slices"
	"time"
)

const (
	// step is the most that is copied without a rest. A confirm may have to wait for one.
	step = 256 << 10
	// While the broker has other work, a backup takes at most 1 part in busyShare of the time.
	busyShare = 4
	// maxRest keeps a reader that is slow anyway from being slowed much further.
	maxRest = 2 * time.Millisecond
)

// A pacer keeps a backup from taking the processors and the disk from clients.
type pacer struct {
	ctx  context.Context
	out  io.Writer
	busy func() bool

	since   time.Time // the end of the last rest
	written int       // since then
	busyAt  time.Time
}

func (p *pacer) Write(b []byte) (written int, err error) {
	for part := range slices.Chunk(b, step) {
		if p.ctx.Err() != nil {
			return written, context.Cause(p.ctx)
		}
		n, err := p.out.Write(part)
		written += n
		if err != nil {
			return written, err
		}
		p.written += n
		if p.written >= step {
			p.rest()
		}
	}
	return written, nil
}

func (p *pacer) rest() {
	now := time.Now()
	if p.busy() {
		p.busyAt = now
	}
	if now.Sub(p.busyAt) < time.Second {
		time.Sleep(min(now.Sub(p.since), maxRest/(busyShare-1)) * (busyShare - 1))
	}
	p.since, p.written = time.Now(), 0
}
