package topology

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is what a client does with a queue that it has found, and whose owner
// it has checked. Either may have changed since: a deletion or a takeover can be under way.

// AddConsumer subscribes a consumer. It calls added, with the queue locked, before the first delivery.
func (q *Queue) AddConsumer(by *Actor, c *queue.Consumer, added func()) error {
	err := q.whenInService(func() error {
		return q.asOwner(by, func() error { return q.messages.AddConsumer(c, added, &by.Effects) })
	})
	if errors.Is(err, queue.ErrExclusive) {
		return fault.New(fault.AccessRefused, "%s in exclusive use", q.Label())
	}
	if err == nil {
		q.gainedConsumer()
	}
	return err
}

// Pull is [queue.Queue.Pull].
func (q *Queue) Pull(by *Actor, autoAck bool) (d queue.Delivery, remaining int, err error) {
	if q.IsStream() {
		return d, 0, q.NotForStreams("basic.get")
	}
	err = q.whenInService(func() (err error) {
		d, remaining, err = q.messages.Pull(autoAck, &by.Effects)
		return err
	})
	return d, remaining, err
}

// Purge drops the ready and the delayed messages, and returns how many there were.
func (q *Queue) Purge(by *Actor) (purged int, err error) {
	if q.IsStream() {
		return 0, q.NotForStreams("queue.purge")
	}
	err = q.asOwner(by, func() error {
		purged = q.messages.Purge(&by.Effects)
		return nil
	})
	return purged, err
}

// asOwner runs an operation that must not slip in after a takeover.
func (q *Queue) asOwner(by *Actor, operation func() error) error {
	if canBeTakenOver := q.token.Load() != nil; !canBeTakenOver {
		return operation()
	}
	return q.vhost.change(func() error {
		if err := q.CheckOwner(by); err != nil && !q.deleted.Load() {
			return err
		}
		return operation()
	})
}

// whenInService runs an operation, and again if it met a deletion that then failed.
func (q *Queue) whenInService(operation func() error) error {
	for {
		err := operation()
		if !errors.Is(err, queue.ErrGone) {
			return err
		}
		if !q.backInService() {
			return q.vhost.NotFound(spec.KindQueue, q.name)
		}
	}
}

// backInService is for a request that found the queue out of service. It waits
// for the outcome of a deletion that is under way. The caller holds no lock.
func (q *Queue) backInService() bool {
	out := func() bool { return q.deleted.Load() || q.parked.Load() }
	if out() {
		return false
	}
	q.vhost.changes.Lock()
	defer q.vhost.changes.Unlock()
	return !out()
}
