// Package queue is one queue: the order of its messages, its consumers' turns,
// settlement, expiry, delays and length limits. It calls store and message.
//
// A queue has one lock, its log's, and no goroutine. Under that lock it calls
// only [Sink.Offer] and [Sink.Cancelled]. All else that follows from an
// operation is gathered in an [Effects], for the caller to run once it holds
// no lock. So two queues are never locked at once.
package queue

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/meter"
	"github.com/leveret-mq/leveret/internal/store"
)

// Unlimited is the value of a limit that is not set.
const Unlimited = -1

// MaxDeliveryLimit is the highest limit that the store's counts can exceed.
const MaxDeliveryLimit = math.MaxUint16 - 1

// Overflow is what a full queue does with one more message.
type Overflow uint8

// The values of x-overflow.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDLX
)

// Rules are how a queue behaves.
type Rules struct {
	Durable                   bool // persistent messages go through the journal
	MaxPriority               uint8
	TTL                       int64 // milliseconds
	MaxLength                 int64
	MaxBytes                  int64
	DeliveryLimit             int64 // how often a message may be returned
	RetryDelay, MaxRetryDelay int64 // milliseconds that a returned message waits: at first (0 for none), and at most
	Overflow                  Overflow
	DeadLetters               bool // the host wants the messages that die
	SingleActive              bool
	Watched                   bool // the host wants to hear when the queue may be unused or drained
}

// Limited reports whether there is a length limit.
func (r *Rules) Limited() bool { return r.MaxLength != Unlimited || r.MaxBytes != Unlimited }

// A Host is the virtual host's side of a queue. It is called under no lock.
type Host interface {
	// DeadLetter publishes the messages anew. They are settled when it returns.
	DeadLetter(dead []Dead, fx *Effects)
	// Vacated says that the queue has lost its last consumer or, having none, its last message.
	Vacated(lostConsumer bool, fx *Effects)
	// Background runs work that no connection asked for, unless the broker is stopping.
	Background(work func(*Effects))
	// Unreadable reports that the next message could not be read from disk.
	Unreadable(err error)
}

// ErrGone is the error of a queue that is out of service.
var ErrGone = errors.New("the queue is gone")

// A Queue is safe for concurrent use.
type Queue struct {
	log   *store.Log
	host  Host
	rules Rules

	sealed            bool // being deleted: takes no messages or consumers
	parked            bool
	consumers         roster
	turns             turns
	lastUse           int64
	deserted, emptied int64 // see [Stats]
	meter             *meter.Meter

	timer     *time.Timer
	timerAt   int64 // when it fires, or 0
	restUntil int64 // no sweep for expired messages starts before this
	sortAt    int64 // nor does a step of emptying a coarse bucket
	unread    error // why the last read failed

	// Of the present hold of the lock.
	fx           *Effects
	firstFlush   int
	work         int
	lenBefore    int
	lostConsumer bool
}

// New returns a queue of the messages in log. It counts as last used at lastUse.
func New(log *store.Log, rules Rules, host Host, lastUse time.Time) *Queue {
	return &Queue{log: log, host: host, rules: rules, lastUse: lastUse.UnixMilli()}
}

func (q *Queue) lock(fx *Effects) {
	q.log.Lock()
	q.fx, q.firstFlush, q.work, q.lenBefore, q.lostConsumer = fx, len(fx.flush), 0, q.log.Len(), false
}

func (q *Queue) unlock() {
	defer q.log.Unlock()
	fx := q.fx
	q.fx = nil
	for _, c := range fx.flush[q.firstFlush:] {
		c.touched = false
	}
	if q.rules.Watched && q.consumers.count == 0 && (q.lostConsumer || q.log.Len() == 0 && q.lenBefore > 0) {
		if q.lostConsumer {
			q.deserted = fx.Now()
		} else {
			q.emptied = fx.Now()
		}
		fx.vacated = append(fx.vacated, vacancy{q, q.lostConsumer})
	}
}

// SetRules changes the rules, but for Durable, MaxPriority and SingleActive,
// which the caller keeps as they were. The timer applies them to waiting messages.
func (q *Queue) SetRules(rules Rules) {
	q.log.Lock()
	defer q.log.Unlock()
	if rules != q.rules && q.log.Ready() > 0 {
		q.wakeAt(time.Now().UnixMilli())
	}
	q.rules = rules
}

// Stats are a queue's counts at one moment.
type Stats struct {
	Ready     int // messages that wait for a push or a pull
	Delayed   int // that wait for their time
	Messages  int // all of those, and the ones that await an ack
	Consumers int
	LastUse   time.Time // of a consumer, pull or declare
	// When a watched queue lost its last consumer and, having none, its last
	// message, in Unix milliseconds; 0 if it has not.
	Deserted, Emptied int64
}

// Unacked returns the number of messages that await an ack.
func (s Stats) Unacked() int { return s.Messages - s.Ready - s.Delayed }

func (q *Queue) stats() Stats {
	delayed, _ := q.log.Delayed()
	return Stats{q.log.Ready(), delayed, q.log.Len(), q.consumers.count, time.UnixMilli(q.lastUse), q.deserted, q.emptied}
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
	q.lenBefore = 0
	q.log.Drop()
	q.stopTimer()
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
func (q *Queue) Purge(fx *Effects) int {
	q.lock(fx)
	defer q.unlock()
	for _, lane := range q.allLanes() {
		lane.Purge()
	}
	return q.lenBefore - q.log.Len()
}

func (q *Queue) allLanes() []*store.Lane { return slices.Concat(q.log.DelayedLanes(), q.log.Lanes()) }
