package queue

import "github.com/leveret-mq/leveret/internal/base/message"

// Drain resumes a consumer, and calls done once the queue has nothing more for it. Messages that wait for room
// in its output, for a read, or behind expired ones, come first. done is called with the queue locked, and a flush follows.
func (q *Queue) Drain(c *Consumer, done func(), fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	switch {
	case c.queue == nil:
	case c.reader != nil:
		c.reader.Drain(done)
	case q.standsBy(c) || q.yielding:
		done()
	default:
		if q.drains == nil {
			q.drains = map[*Consumer]func(){}
		}
		q.drains[c] = done
		q.resume(c)
	}
}

// ForgetDrain follows the end of a consumer that may be draining.
func (q *Queue) ForgetDrain(c *Consumer) {
	q.log.Lock()
	defer q.log.Unlock()
	delete(q.drains, c)
}

// finishDrains ends each hold of the lock, since anything may have emptied the queue.
func (q *Queue) finishDrains() {
	if q.front(message.Pull) != nil && !q.yielding {
		return
	}
	for c, done := range q.drains {
		if c.queue != nil {
			done()
			q.flushLater(c)
		}
	}
	q.drains = nil
}
