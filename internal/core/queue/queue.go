package queue

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A Host is the virtual host's side of a queue. It is called under no lock.
type Host interface {
	// Forward publishes messages anew, in order. Calls for one queue do not overlap.
	// When it returns, those that it has not marked as Unplaced are settled.
	Forward(out []Outgoing, fx *Effects)
	// Dropped says that messages died in a queue that has no dead-letter exchange.
	Dropped(reason Reason, count int)
	// Vacated says that the queue has lost its last consumer or, having none, its last message.
	Vacated(lostConsumer bool, fx *Effects)
	// Unreadable reports that the next message could not be read from disk.
	Unreadable(err error)
}

// ErrGone is the error of a queue that is out of service.
var ErrGone = errors.New("the queue is gone")

// A Queue is safe for concurrent use. It is in service unless it is one of these:
//
//	parked   its owner is away: it takes no consumers, and no messages but with [Exceed]
//	sealed   it is about to be deleted, which may yet fail: it takes neither
//	deleted  it is sealed for good, and empty
type Queue struct {
	log       *store.QueueLog
	host      Host
	scheduler *Scheduler
	rules     *spec.Rules

	stream *streamPart  // nil unless it is one
	seen   *seenIDs     // nil until it has had to know duplicates
	watch  *demandWatch // nil unless a link feeds it on demand

	consumers    consumerList
	turns        turns
	drains       map[*Consumer]func() // see [Queue.Drain]
	active       *Consumer            // the single active one
	yielding     bool                 // it gets nothing more, and gives way to a higher priority once it has acked
	priorityTurn uint8                // see [Queue.front]

	parked, sealed, deleted bool

	lastUse           int64
	deserted, emptied int64 // see [Stats]
	meter             *meter.Meter
	utilisation       utilisation
	series            history.Series

	outbox    *outbox // set once, under the lock
	postponed []postponed
	readErr   error // why the last read failed

	timer       *time.Timer
	timerAt     int64       // when it fires, or 0; it stays set from then until the queue is woken
	nextSweepAt int64       // no sweep for expired messages starts before this
	nextDrainAt int64       // nor does a step of draining a coarse bucket
	behind      atomic.Bool // it has more to do than its last share allowed
	sorting     atomic.Bool // its last share moved overdue messages to finer buckets
	awaitsRoom  bool        // the timer is not set until the disk has room

	// Under Scheduler.mu.
	waking, wakeAgain bool
	sharesInRow       int32

	hold
}

// A hold is the state of one hold of the queue's lock.
type hold struct {
	fx           *Effects
	firstFlush   int // the index in fx.flush of the first consumer that this hold added
	work         int // see budget.go
	lenBefore    int // the most messages that the queue has had
	lostConsumer bool
}

// New returns a queue of the messages in log. It counts as last used at lastUse. Queues may share rules, which nobody changes.
func New(log *store.QueueLog, rules *spec.Rules, host Host, s *Scheduler, lastUse int64) *Queue {
	return &Queue{log: log, host: host, scheduler: s, rules: rules, lastUse: lastUse}
}

func (q *Queue) lock(fx *Effects) {
	q.log.Lock()
	q.series.Touch(q.History())
	q.hold = hold{fx: fx, firstFlush: len(fx.flush), lenBefore: q.log.Len()}
}

// unlock must be deferred, so that it sees a panic.
func (q *Queue) unlock() {
	defer q.log.Unlock()
	if p := recover(); p != nil {
		q.log.Poison(p)
		panic(p)
	}
	if q.drains != nil {
		q.finishDrains()
	}
	fx := q.fx
	q.fx = nil
	for _, c := range fx.flush[q.firstFlush:] {
		c.awaitsFlush = false
	}
	if heldUp := q.heldUp(); heldUp != q.utilisation.heldUp {
		q.utilisation.set(heldUp, fx.Now())
	}
	if q.watch != nil {
		q.tellDemand()
	}
	lostLastMessage := q.log.Len() == 0 && q.lenBefore > 0
	if q.rules.Watched && q.consumers.count == 0 && (q.lostConsumer || lostLastMessage) {
		if q.lostConsumer {
			q.deserted = fx.Now()
		} else {
			q.emptied = fx.Now()
		}
		fx.vacated = append(fx.vacated, vacancy{q, q.lostConsumer})
	}
}

// SetRules changes the rules, but for those that are fixed, which the caller
// keeps as they were. The timer applies them to waiting messages.
func (q *Queue) SetRules(rules *spec.Rules) {
	q.log.Lock()
	defer q.log.Unlock()
	q.rules = rules
	q.wakeSoon()
}

// Stats are a queue's counts at one moment.
type Stats struct {
	Ready       int // messages that wait for a push or a pull
	Delayed     int // that wait for their time, for a dead-letter target, or for room on disk
	DeadLetters int // those of the delayed that wait for a target
	Messages    int // all of those, and the ones that await an ack
	Consumers   int
	LastUse     int64 // of a consumer, pull or declare
	// When a watched queue lost its last consumer and, having none, its last
	// message, 0 if it has not.
	Deserted, Emptied int64
}

// Unacked returns the number of messages that await an ack.
func (s Stats) Unacked() int { return s.Messages - s.Ready - s.Delayed }

func (q *Queue) stats() Stats {
	delayed, _ := q.log.Delayed()
	return Stats{
		Ready: q.log.Ready(), Delayed: delayed + len(q.postponed), DeadLetters: q.waitingDeadLetters(), Messages: q.log.Len(),
		Consumers: q.consumers.count, LastUse: q.lastUse, Deserted: q.deserted, Emptied: q.emptied,
	}
}

// Stats returns the counts.
func (q *Queue) Stats() Stats {
	q.log.Lock()
	defer q.log.Unlock()
	return q.stats()
}

// Touch counts as a use of the queue, and returns the counts.
func (q *Queue) Touch(fx *Effects) Stats {
	q.lock(fx)
	defer q.unlock()
	q.lastUse = fx.Now()
	q.advance()
	return q.stats()
}

// Seal takes the queue out of service if its counts pass the test, in one step,
// so that no publish or consume comes between. [Queue.Delete] or
// [Queue.Unseal] follows.
func (q *Queue) Seal(test func(Stats) bool) (Stats, bool) {
	q.log.Lock()
	defer q.log.Unlock()
	stats := q.stats()
	q.sealed = test(stats)
	return stats, q.sealed
}

// Unseal undoes Seal.
func (q *Queue) Unseal() {
	q.log.Lock()
	defer q.log.Unlock()
	q.sealed = false
}

// Delete drops the messages of a sealed queue and cancels its consumers.
func (q *Queue) Delete(fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	q.cancelConsumers()
	q.deleted, q.lenBefore = true, 0
	if q.stream != nil {
		q.stream.Delete()
	}
	q.forgetSeen()
	q.log.Drop()
	q.forgetPostponed(len(q.postponed))
	q.stopTimer()
	q.series.End()
}

// Park stops the queue from taking messages, and drops its transient ones. The
// others leave memory with their journal file. It reports whether it dropped any.
func (q *Queue) Park(fx *Effects) bool {
	q.lock(fx)
	defer q.unlock()
	q.parked = true
	for _, lane := range q.allLanes() {
		if lane.ID()&store.Durable == 0 {
			lane.Purge()
		}
	}
	return q.log.Len() < q.lenBefore
}

// Unpark undoes Park.
func (q *Queue) Unpark() {
	q.log.Lock()
	defer q.log.Unlock()
	q.parked = false
}

// Purge drops the ready and the delayed messages, and returns how many there were.
// Dead letters that wait for their target stay, as in RabbitMQ.
func (q *Queue) Purge(fx *Effects) int {
	q.lock(fx)
	defer q.unlock()
	for _, lane := range q.allLanes() {
		if lane.ID() != deadLetterLane {
			lane.Purge()
		}
	}
	q.purgePostponed()
	q.priorityTurn = 0
	return q.lenBefore - q.log.Len()
}

func (q *Queue) allLanes() []*store.Lane { return slices.Concat(q.log.DelayedLanes(), q.log.Lanes()) }

// SetAside takes the messages that cannot be read out of the queue; see [store.QueueLog.SetAside].
func (q *Queue) SetAside(fx *Effects) (lost int, copies []string, err error) {
	q.lock(fx)
	defer q.unlock()
	lost, copies, err = q.log.SetAside()
	q.readErr = nil
	if q.stream != nil {
		q.stream.Mended()
	}
	q.advance()
	q.wakeSoon()
	return lost, copies, err
}
