package queue

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/wake"
)

// A Demand says whether a queue's consumers would take a message from another broker now.
type Demand uint8

// The demands.
const (
	NoConsumer Demand = iota
	Busy              // none has room, but for those of a negative priority, which other brokers' links have
	Hungry
	Deleted
)

type demandWatch struct {
	last     Demand
	watchers []chan<- struct{}
}

// Demand returns the present one.
func (q *Queue) Demand() Demand {
	q.log.Lock()
	defer q.log.Unlock()
	return q.demand()
}

func (q *Queue) demand() Demand {
	switch next := q.turns.first(); {
	case q.deleted:
		return Deleted
	case q.consumers.count == 0:
		return NoConsumer
	case next != nil && next.Priority >= 0 && q.readErr == nil:
		return Hungry
	}
	return Busy
}

// WatchDemand wakes c, which has a buffer of one, at each change until stop is called.
func (q *Queue) WatchDemand(c chan<- struct{}) (stop func()) {
	q.log.Lock()
	defer q.log.Unlock()
	if q.watch == nil {
		q.watch = &demandWatch{last: q.demand()}
	}
	q.watch.watchers = append(q.watch.watchers, c)
	return func() {
		q.log.Lock()
		defer q.log.Unlock()
		q.watch.watchers = slices.DeleteFunc(q.watch.watchers, func(other chan<- struct{}) bool { return other == c })
		if len(q.watch.watchers) == 0 {
			q.watch = nil
		}
	}
}

// tellDemand is called before the lock is released.
func (q *Queue) tellDemand() {
	if now := q.demand(); now != q.watch.last {
		q.watch.last = now
		for _, c := range q.watch.watchers {
			wake.Up(c)
		}
	}
}
