package queue

import "time"

// wakeAt has the queue woken no later than the given time, or once the disk has room.
func (q *Queue) wakeAt(at int64) {
	if q.awaitsRoom || q.deleted {
		return
	}
	if q.timerAt != 0 {
		if q.timerAt <= at {
			return
		}
		// A timer that has fired has put the queue in the scheduler's list, where it must be only once.
		stopped := q.timer.Stop()
		if !stopped {
			return
		}
	}
	q.timerAt = at
	wait := q.scheduler.clock.Until(at)
	if q.timer == nil {
		q.timer = time.AfterFunc(wait, func() { q.scheduler.enqueue(q) })
	} else {
		q.timer.Reset(wait)
	}
}

// WakeSoon has the queue look at what is due. The host calls it once for a recovered queue.
func (q *Queue) WakeSoon() {
	q.log.Lock()
	defer q.log.Unlock()
	q.wakeSoon()
}

func (q *Queue) wakeSoon() {
	q.awaitsRoom = false
	if q.log.Len() > 0 && !q.onlyWaits() || q.log.HasState() {
		q.wakeAt(q.scheduler.clock.Now())
	}
}

// onlyWaits reports whether nothing can happen to the queue's messages until a client acts.
// Then a start with very many queues need not set a timer for each.
func (q *Queue) onlyWaits() bool {
	return q.log.Ready() == q.log.Len() && q.consumers.count == 0 && q.stream == nil && !q.expiring() && !q.rules.Limited()
}

// wake does what has fallen due.
func (q *Queue) wake(fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.timerAt = 0
	q.expireSeen()
	if q.stream != nil {
		q.retainAgain(q.stream.RetainAll(q.rules, fx.Now()))
		return
	}
	q.finishPostponed()
	q.releaseDue()
	q.retryDeadLetters()
	q.work, fx.share = 0, 0 // a share each, so that neither half can starve the other
	q.advance()
	if q.log.Timed() {
		q.expireAnywhere()
		q.awaitExpiry()
	}
}

// Stop stops the queue's timer, when the broker stops.
func (q *Queue) Stop() {
	q.log.Lock()
	defer q.log.Unlock()
	q.stopTimer()
}

func (q *Queue) stopTimer() {
	if q.timer != nil {
		q.timer.Stop()
	}
}
