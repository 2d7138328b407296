package queue

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func expireToDeadLetters(r *spec.Rules) { r.DeadLetters, r.TTL = true, 1000 }

func TestOnlyAFewTimersRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const queues = 20
		r := newRig(t, expireToDeadLetters)
		var begun atomic.Int64
		finish := make(chan struct{})
		r.duringDeadLetter = func([]Outgoing) {
			begun.Add(1)
			<-finish
		}
		for range queues {
			q := New(r.store.NewLog(0), r.rules, r, r.scheduler, now())
			do(func(fx *Effects) { q.Publish([]*store.Entry{entry("a", plain)}, ByOverflow, fx) })
		}
		pass(2 * time.Second)
		atOnce := begun.Load()
		close(finish)
		synctest.Wait()
		check.Equal(t, []int64{atOnce, begun.Load(), r.scheduler.copying.Load()}, []int64{maxWorkers, queues, 0})
	})
}

// A pacedBroker counts the waits for the disk.
type pacedBroker struct {
	*rig
	waits atomic.Int64
}

func (b *pacedBroker) KeepPace() { b.waits.Add(1) }

func TestEachFurtherShareOfABacklogWaitsForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const shares = 5
		r := newRig(t, expireToDeadLetters)
		broker := &pacedBroker{rig: r}
		r.scheduler.broker, r.duringDeadLetter = broker, func([]Outgoing) {}
		r.publish(strings.Repeat("a ", shares*maxWork/leastWork), plain)
		pass(2 * time.Second)
		check.Equal(t, broker.waits.Load(), shares-1)
	})
}

func TestDeadLettersThatWaitedForATargetWaitForTheDiskToo(t *testing.T) {
	for name, test := range map[string]struct{ queues, messages, size int }{
		"one backlog": {1, 10 * retryWindow, 1},
		"many queues": {10 * maxWorkers, 1, paceEvery},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, func(r *spec.Rules) { r.DeadLetters, r.AtLeastOnce, r.TTL = true, true, 1000 })
				broker := &pacedBroker{rig: r}
				var hasTarget atomic.Bool
				r.scheduler.broker = broker
				r.duringDeadLetter = func(dead []Outgoing) {
					time.Sleep(time.Millisecond) // so that queues line up for the workers
					for i := range dead {
						dead[i].Unplaced = !hasTarget.Load()
					}
				}
				for range test.queues {
					q := New(r.store.NewLog(0), r.rules, r, r.scheduler, now())
					for range test.messages {
						do(func(fx *Effects) {
							q.Publish([]*store.Entry{entry(strings.Repeat("a", test.size), plain)}, ByOverflow, fx)
						})
					}
				}
				pass(2 * time.Second)
				hasTarget.Store(true)
				broker.waits.Store(0)
				pass(2 * time.Second)
				if waits := broker.waits.Load(); waits < 9 {
					t.Errorf("%d waits for the disk, want one for each round of shares after the first", waits)
				}
			})
		})
	}
}

func TestPostponedDeadLettersKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(r *spec.Rules) { r.DeadLetters = true })
		r.publish("a b c", plain)
		r.publish("d", message.Envelope{TTL: 1000, HasTTL: true})
		r.publish("e", plain)
		s := r.consume(Consumer{}, 3)
		r.diskIsFull.Store(true)
		do(func(fx *Effects) { r.Reject([]Ref{s.got[2].Ref, s.got[0].Ref}, fx) })
		pass(2 * time.Second)
		r.pulls("e") // past d, which has expired
		r.hostHeard("")

		r.diskIsFull.Store(false)
		do(func(fx *Effects) { r.Reject([]Ref{s.got[1].Ref}, fx) })
		pass(time.Second)
		r.hostHeard("c:rejected a:rejected d:expired b:rejected")
		check.Equal(t, r.scheduler.postponed.Load(), 0)
	})
}

func TestQueueThatHasPostponedTooMuchDeliversOnlyRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(r *spec.Rules) { r.RetryDelay, r.MaxRetryDelay = 1000, 1000 })
		r.publish("a b", plain)
		refs := r.pulls("a b")
		do(func(fx *Effects) { r.Requeue(refused(refs[:1]), fx) })
		r.diskIsFull.Store(true)
		r.scheduler.postponed.Add(maxPostponed) // by other queues
		do(func(fx *Effects) { r.Requeue(refused(refs[1:]), fx) })
		r.publish("c", plain)
		for range 2 {
			r.pulls("")
			pass(2 * time.Second)
			again := r.pulls("a")
			do(func(fx *Effects) { r.Requeue(refused(again), fx) })
		}

		r.diskIsFull.Store(false)
		pass(2 * time.Second)
		r.pulls("b a c")
	})
}

func TestOverdueMessagesOfOneQueueLeaveBeforeAllQueuesHaveSortedTheirs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const queues, shares, delay = 10 * maxWorkers, 2, time.Minute
		r := newRig(t, func(r *spec.Rules) { r.DelaysOnly = true })
		broker := &busyBroker{rig: r, resumed: make(chan struct{})}
		r.scheduler.broker = broker
		var stepsBeforeFirst atomic.Int64
		r.duringDeadLetter = func([]Outgoing) { stepsBeforeFirst.CompareAndSwap(0, broker.steps.Load()) }
		for range queues {
			q := New(r.store.NewLog(0), r.rules, r, r.scheduler, now())
			var entries []*store.Entry
			for range shares * maxWork / leastWork {
				entries = append(entries, entry("a", message.Envelope{Returns: 1, Due: now() + delay.Milliseconds()}))
			}
			do(func(fx *Effects) {
				q.lock(fx)
				defer q.unlock()
				q.publishDelayed(entries)
			})
		}
		pass(2 * delay)
		close(broker.resumed)
		pass(delay)
		// Each queue has a first share before any has a second.
		if steps := stepsBeforeFirst.Load(); steps == 0 || steps > 2*queues {
			t.Errorf("the first message left after %d of %d steps", steps, broker.steps.Load())
		}
	})
}

// A busyBroker runs no timer until it is resumed. Each step then takes time.
type busyBroker struct {
	*rig
	resumed chan struct{}
	steps   atomic.Int64
}

func (b *busyBroker) Background(work func(*Effects)) {
	<-b.resumed
	time.Sleep(time.Millisecond)
	b.steps.Add(1)
	do(work)
}
