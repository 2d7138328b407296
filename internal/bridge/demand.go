package bridge

import (
	"time"

	"github.com/leveret-mq/leveret/internal/core/queue"
)

// patience is how long a link keeps its consumer while those of its queue are busy. Without
// it, a steady flow would cancel and consume again for each window of messages.
const patience = 100 * time.Millisecond

// A demand follows the consumers of the queue here that a bridge feeds. A nil demand always wants more.
type demand struct {
	queue   *queue.Queue
	changed chan struct{}
	stop    func()

	now       queue.Demand
	busyUntil time.Time
	timer     *time.Timer
}

func watchDemand(q *queue.Queue) *demand {
	d := &demand{queue: q, changed: make(chan struct{}, 1), timer: time.NewTimer(0)}
	d.stop = q.WatchDemand(d.changed)
	d.now = q.Demand()
	return d
}

func (d *demand) signals() (changed <-chan struct{}, outOfPatience <-chan time.Time) {
	if d == nil {
		return nil, nil
	}
	return d.changed, d.timer.C
}

func (d *demand) refresh() {
	before := d.now
	d.now = d.queue.Demand()
	if before == queue.Hungry && d.now == queue.Busy {
		d.busyUntil = time.Now().Add(patience)
		d.timer.Reset(patience)
	}
}

func (d *demand) wantsMore() bool { return d == nil || d.now == queue.Hungry }

// isOver reports whether the consumer at the source should go.
func (d *demand) isOver() bool {
	return !d.wantsMore() && (d.now != queue.Busy || !time.Now().Before(d.busyUntil))
}
