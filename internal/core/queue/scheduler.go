package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/quota"
)

const (
	// maxWorkers is how many queues' timers run at once. Each holds a share of work
	// until its effects have run, so this bounds the memory of all timers together.
	maxWorkers = 3
	// maxSharesInRow is how long a queue keeps its place while it sorts overdue messages into finer
	// buckets. None leaves before that is done, so if many queues took turns at it, all would be done last.
	maxSharesInRow = 32
	// roomPoll is how often the disk is looked at while queues wait for room.
	roomPoll = 100 * time.Millisecond
	// paceEvery is how many bytes the workers copy before one lets the disk catch up.
	paceEvery = 256 << 10
)

// A Broker is what a [Scheduler] needs of the broker around it.
type Broker interface {
	// Background runs work that no connection asked for, unless the broker is stopping.
	Background(work func(*Effects))
	// HasRoom reports whether the disk has room for the copies that queues make.
	// It is called under a queue's lock.
	HasRoom() bool
	// KeepPace waits while the disk is behind.
	KeepPace()
}

// A Scheduler runs the timers of all of a broker's queues, a few at a time, and
// holds the bounds that they share; see budget.go. Its lock comes after a queue's.
type Scheduler struct {
	broker Broker
	clock  *clock.Clock

	remembered *quota.Pool // bytes for the ids that duplicates are known by

	duplicates atomic.Uint64 // that all queues have dropped, deleted ones too

	copying   atomic.Int64 // bytes of copies whose effects have not run yet
	unpaced   atomic.Int64 // bytes copied since the last wait for the disk; not a worker's own count, since a worker may last one share
	postponed atomic.Int64 // entries in all the queues' lists

	mu sync.Mutex
	// Queues whose timers have fired. One that has used up its last share goes behind
	// all others, so that a large backlog does not make a single message late.
	prompt, behind []*Queue
	turns          int
	workers        int
	awaitingRoom   []*Queue
}

// NewScheduler returns a scheduler, which has no goroutine while no timer is due.
func NewScheduler(broker Broker, c *clock.Clock, remembered *quota.Pool) *Scheduler {
	return &Scheduler{broker: broker, clock: c, remembered: remembered}
}

// enqueue has a worker wake q.
func (s *Scheduler) enqueue(q *Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.waking { // its next share must wait for the effects of this one
		q.wakeAgain = true
		return
	}
	s.add(q)
}

// finish follows a queue's share, once its effects have run.
func (s *Scheduler) finish(q *Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	again := q.wakeAgain
	q.waking, q.wakeAgain = false, false
	if again {
		s.add(q)
	}
}

// add needs s.mu.
func (s *Scheduler) add(q *Queue) {
	behind, sorting := q.behind.Swap(false), q.sorting.Swap(false)
	switch {
	case !behind:
		s.prompt, q.sharesInRow = append(s.prompt, q), 0
	case sorting && q.sharesInRow < maxSharesInRow:
		s.behind = slices.Insert(s.behind, 0, q)
		q.sharesInRow++
	default:
		s.behind, q.sharesInRow = append(s.behind, q), 0
	}
	if s.workers < maxWorkers {
		s.workers++
		go s.work()
	}
}

func (s *Scheduler) work() {
	for q, behind := s.next(); q != nil; q, behind = s.next() {
		s.broker.Background(func(fx *Effects) {
			if unpaced := s.unpaced.Load(); behind || unpaced >= paceEvery {
				s.broker.KeepPace()
				s.unpaced.CompareAndSwap(unpaced, 0)
			}
			fx.ofTimer = true
			q.wake(fx)
			fx.forwardAll() // before the count, since that is when waiting dead letters are read
			s.unpaced.Add(int64(fx.copied))
		})
		s.finish(q)
	}
}

// next returns the queue whose turn it is, or nil, after which the worker must end.
func (s *Scheduler) next() (q *Queue, behind bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns++
	list := &s.prompt
	if len(s.prompt) == 0 || len(s.behind) > 0 && s.turns%8 == 0 { // so that those behind do not starve
		list = &s.behind
	}
	if len(*list) == 0 {
		s.prompt, s.behind = nil, nil
		s.workers--
		return nil, false
	}
	q = (*list)[0]
	(*list)[0], *list = nil, (*list)[1:]
	q.waking = true
	return q, list == &s.behind
}

// awaitRoom has q woken once the disk has room.
func (s *Scheduler) awaitRoom(q *Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitingRoom = append(s.awaitingRoom, q)
	if len(s.awaitingRoom) == 1 {
		s.pollRoom()
	}
}

func (s *Scheduler) pollRoom() {
	time.AfterFunc(roomPoll, func() { s.broker.Background(s.wakeIfRoom) })
}

// wakeIfRoom wakes all the queues that wait or, without room, those that may still move messages on.
func (s *Scheduler) wakeIfRoom(*Effects) {
	room := s.broker.HasRoom()
	s.mu.Lock()
	queues := s.awaitingRoom
	s.awaitingRoom = nil
	s.mu.Unlock()
	for _, q := range queues {
		if room || q.mayHaveMoves() {
			q.behind.Store(true)
			q.WakeSoon()
		} else {
			s.awaitRoom(q)
		}
	}
}
