package client

import (
	"time"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// Frames gather in link.unsent, and the writer sends them together. But where they come one at a time,
// waking the writer only adds to the delay, and takes the sender about as long as the write would.
const (
	// loneGap is how long after a write of one frame the next counts as coming alone, and not in a burst.
	loneGap = 10 * time.Microsecond
	// maxDirect bounds what a sender writes itself, since it holds the link's lock meanwhile.
	maxDirect = 16 << 10
)

// dispatch follows the queueing of a frame, and never waits for the broker. l.mu is held.
func (l *link) dispatch() {
	if l.queued > 1 {
		return // the writer was woken for the first
	}
	if l.direct != nil && !l.loneWrite.IsZero() && len(l.unsent) <= maxDirect && time.Since(l.loneWrite) >= loneGap {
		written := l.direct(l.unsent)
		l.unsent = append(l.unsent[:0], l.unsent[written:]...)
		if len(l.unsent) == 0 {
			l.queued, l.loneWrite = 0, time.Now()
			return
		}
	}
	l.wakeWriter()
}

func (l *link) wakeWriter() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// takeUnsent swaps the unsent bytes for an empty buffer. l.mu is held.
func (l *link) takeUnsent(empty []byte) []byte {
	if l.room != nil {
		close(l.room)
		l.room = nil
	}
	out := l.unsent
	l.unsent, l.queued, l.loneWrite = empty, 0, time.Time{}
	return out
}

// write sends whatever gathered while the last write was under way.
func (l *link) write() {
	var ticks <-chan time.Time
	if l.heartbeat() > 0 {
		ticker := time.NewTicker(l.heartbeat() / 2)
		defer ticker.Stop()
		ticks = ticker.C
	}
	var out []byte
	for quiet := true; ; {
		select {
		case <-l.done:
			return
		case <-ticks:
			if quiet {
				_ = l.sendNow(request{envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Heartbeat{}}})
			}
			quiet = true
			continue
		case <-l.wake:
		}
		if cap(out) > 8*maxUnsent {
			out = nil
		}
		l.mu.Lock()
		lone := l.queued == 1
		out = l.takeUnsent(out[:0])
		l.mu.Unlock()
		if _, err := l.socket.Write(out); err != nil {
			return // the reader fails too, after any last word from the broker
		}
		quiet = false
		if lone {
			l.mu.Lock()
			l.loneWrite = time.Now()
			l.mu.Unlock()
		}
	}
}
