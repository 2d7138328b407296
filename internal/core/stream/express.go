package stream

// A reader that copies its messages, and has credit for all that it can read from disk, may be express.
// It then reads more at a time, and leaves the writes to another processor. A client
// that stops reading leaves a larger chunk in memory that way, so only a few readers are express at once.

const (
	maxExpress = 8
	// expressWindow makes chunks just under the size from which a socket has them wait for a turn.
	expressWindow = 248 << 10
)

// setExpress makes the reader express if it is to be and there is a place, or gives its place up. The log is locked.
func (r *Reader) setExpress(wanted bool) {
	count := &r.stream.env.express
	switch {
	case wanted && !r.express:
		taken := count.Load()
		r.express = taken < maxExpress && count.CompareAndSwap(taken, taken+1)
	case !wanted && r.express:
		r.express = false
		count.Add(-1)
	}
}

// flush sends what a step has delivered. The write takes half as long as the rest of the step, so a spare
// processor may do it during the next read. If the last one has not begun yet, none is spare after all,
// and to go on would fill the socket, which would refuse a read that is already made.
func (r *Reader) flush(readFollows bool) {
	env := r.stream.env
	spare := len(env.diskTurns) < min(env.processors, maxDiskReads)
	if !readFollows || !spare || !r.flushWaits.CompareAndSwap(false, true) {
		r.Sink.Flush(false)
		return
	}
	go env.background(func() {
		r.flushWaits.Store(false)
		r.Sink.Flush(false)
	})
}
