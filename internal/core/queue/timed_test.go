package queue

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A timedRig is a durable queue that goes to a simulated disk at once, and can be restarted.
// It notes when each message leaves: to its consumer, if it has one, or by dying.
type timedRig struct {
	*rig
	disk      *sim.Disk
	consuming bool
	started   int64
	lag       atomic.Int64 // milliseconds that the timer's work waits, as it does for a busy disk

	// Under rig.mu.
	left             []departure
	wakes, mostLanes int
}

type departure struct {
	n           int
	at, started int64
}

func newTimedRig(t *testing.T, consuming bool) *timedRig {
	r := &timedRig{rig: &rig{t: t}, disk: sim.New(), consuming: consuming}
	r.start(store.Queues{})
	t.Cleanup(r.stop)
	return r
}

func now() int64 { return time.Now().UnixMilli() }

func (r *timedRig) start(queues store.Queues) {
	s, logs, err := store.Open(r.disk, queues, store.Options{JournalFileSize: 32 << 10, MemoryBudget: 32 << 10})
	if check.OK(r.t, err); len(logs) == 0 {
		logs[1] = s.NewLog(1)
	}
	rules := spec.Rules{Durable: true, DeadLetters: true, TTL: spec.Unlimited, MaxLength: spec.Unlimited, MaxBytes: spec.Unlimited, DeliveryLimit: spec.Unlimited}
	r.store, r.Queue, r.started = s, New(logs[1], &rules, r, NewScheduler(r, clock.New(time.Now, clock.Reading{}), &quota.Pool{Limit: 1 << 20}), now()), now()
	if r.consuming {
		do(func(fx *Effects) {
			check.OK(r.t, r.AddConsumer(&Consumer{Sink: timedSink{new(sink), r}, AutoAck: true}, func() {}, fx))
		})
	}
	r.Background(r.wake)
}

func (r *timedRig) stop() {
	synctest.Wait()
	r.Stop()
	check.OK(r.t, r.store.Close())
}

func (r *timedRig) downFor(millis int64) {
	r.stop()
	elapse(millis)
	r.start(store.Queues{IDs: []uint64{1}, LastID: 1})
}

func elapse(millis int64) { pass(time.Duration(millis) * time.Millisecond) }

func (r *timedRig) Background(work func(*Effects)) {
	time.Sleep(time.Duration(r.lag.Load()) * time.Millisecond)
	do(work)
	r.log.Lock()
	defer r.log.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wakes, r.mostLanes = r.wakes+1, max(r.mostLanes, len(r.log.DelayedLanes()))
}

func (r *timedRig) leave(m message.Message) {
	n, _ := strconv.Atoi(strings.TrimSpace(string(m.Body())))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.left = append(r.left, departure{n, now(), r.started})
}

type timedSink struct {
	Sink
	rig *timedRig
}

func (s timedSink) Offer(d Delivery, _ int64) bool {
	s.rig.leave(d.Message)
	return true
}

func (r *timedRig) Forward(dead []Outgoing, _ *Effects) {
	for _, d := range dead {
		r.leave(d.Message)
	}
}

func (r *timedRig) delay(n int, millis int64, e message.Envelope) {
	m := entry(strconv.Itoa(n), e)
	m.Message.Stamp(now() + millis)
	do(func(fx *Effects) {
		r.lock(fx)
		defer r.unlock()
		r.publishDelayed([]*store.Entry{m})
	})
}

// leftOnTime checks that just these left, each once: after its time, and soon after that or the next start.
func (r *timedRig) leftOnTime(dues map[int]int64, soon int64) {
	r.t.Helper()
	check.Equal(r.t, len(r.left), len(dues))
	for _, d := range r.left {
		if due, ok := dues[d.n]; !ok || d.at <= due || d.at > max(due, d.started)+soon {
			r.t.Fatalf("message %d left at %d, %d ms after its time (if it has one: %v)", d.n, d.at, d.at-due, ok)
		}
		delete(dues, d.n)
	}
}

func eachSeed(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

// span picks each order of magnitude up to most as often as the next.
func span(random *rand.Rand, most float64) int64 { return int64(math.Pow(most, random.Float64())) }

const year = 365 * 24 * 3600 * 1000

func TestWheelDeliversEachMessageOnTimeAndThoseOfOneDelayInOrder(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, random *rand.Rand) {
		r, dues := newTimedRig(t, true), map[int]int64{}
		delays := make([]int64, 8)
		for i := range delays {
			delays[i] = span(random, 100*year)
		}
		restarts := random.IntN(2) == 0
		for n := range 600 {
			delay := delays[n%len(delays)]
			r.delay(n, delay, message.Envelope{Persistent: restarts || random.IntN(2) == 0})
			switch dues[n] = now() + delay; random.IntN(40) {
			case 0:
				if restarts {
					r.downFor(span(random, year))
				}
			case 1: // to where buckets open, with messages on their way down
				elapse(min(delay, year) * 3 / 4)
			default:
				elapse(span(random, 2000) - 1)
			}
		}
		elapse(101 * year)
		last := map[int]int{}
		for _, d := range r.left {
			if kind := d.n % len(delays); d.n < last[kind] {
				t.Fatalf("message %d came after %d, both with a delay of %d", d.n, last[kind], delays[kind])
			}
			last[d.n%len(delays)] = d.n
		}
		r.leftOnTime(dues, 1<<tickBits)
		check.Equal(t, r.wakes < 600*20, true) // the timer does not spin
		check.Equal(t, r.timerAt, 0)
	})
}

func TestWheelKeepsOrderWhileItsTimerLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTimedRig(t, true)
		r.lag.Store(5)
		for n := range 2000 {
			r.delay(n, 500, plain) // so some come while their bucket is open and has not been emptied
			elapse(1)
		}
		elapse(1000)
		check.Equal(t, len(r.left), 2000)
		for n, d := range r.left {
			check.Equal(t, d.n, n)
		}
	})
}

func TestOnlyOneWakeWaitsForABusyDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTimedRig(t, true)
		r.lag.Store(100)
		before, at := r.wakes, now()
		for earlier := range int64(5) {
			r.log.Lock()
			r.wakeAt(at - earlier)
			r.log.Unlock()
			synctest.Wait()
		}
		elapse(200)
		check.Equal(t, r.wakes-before, 1)
	})
}

func TestLargeCoarseBucketIsEmptiedInStepsAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, step = 10_000, maxWork / leastWork
		r, coarse, dues := newTimedRig(t, true), bucketAt(now()+200_000, 2), map[int]int64{}
		for n := range count {
			dues[n] = coarse.start + int64(n)
			r.delay(n, dues[n]-now(), plain)
		}
		waiting := func() int64 {
			r.log.Lock()
			defer r.log.Unlock()
			return r.waitingIn(coarse)
		}
		elapse(coarse.opens() - now())
		check.Equal(t, waiting(), count-step)
		elapse(maxPause)
		check.Equal(t, waiting(), count-2*step)
		elapse(year)
		r.leftOnTime(dues, 1<<tickBits)
	})
}

func TestWheelHasFewLanesEvenAfterALongDowntime(t *testing.T) {
	for _, downtime := range []int64{0, year} {
		synctest.Test(t, func(t *testing.T) {
			r, random, dues := newTimedRig(t, true), rand.New(rand.NewPCG(1, 0)), map[int]int64{}
			for n := range 6000 {
				delay := 600_000 + random.Int64N(200_000)
				r.delay(n, delay, persistent)
				dues[n] = now() + delay
			}
			r.downFor(downtime)
			elapse(year)
			r.leftOnTime(dues, 1<<tickBits)
			// Three levels are in use, each with a turn of the wheel and the lead of a quarter.
			if most := 3 * (1<<levelBits + 1<<levelBits/4 + 1); r.mostLanes > most {
				t.Fatalf("%d lanes at once, want at most %d", r.mostLanes, most)
			}
		})
	}
}

func TestMessagesInPagesOnDiskExpireOnTimeAndLeaveTheRestInOrder(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, random *rand.Rand) {
		r, dues := newTimedRig(t, false), map[int]int64{}
		restarts := random.IntN(2) == 0
		var lasting []string
		for n := range 800 {
			e := message.Envelope{Persistent: restarts || random.IntN(2) == 0, HasTTL: random.IntN(2) == 0, TTL: span(random, 1e7)}
			body := fmt.Sprintf("%-*d", 1+random.IntN(600), n)
			if e.HasTTL {
				dues[n] = now() + e.TTL
			} else {
				lasting = append(lasting, body)
			}
			do(func(fx *Effects) { r.Publish([]*store.Entry{entry(body, e)}, ByOverflow, fx) })
			switch random.IntN(50) {
			case 0:
				if restarts {
					r.downFor(span(random, 1e5))
				}
			case 1: // as a move that is refused does
				do(func(fx *Effects) {
					held, _, err := r.Hold(Cursor{}, 1+random.IntN(200), fx)
					check.OK(t, err)
					for _, d := range held {
						r.Restore([]Ref{d.Ref}, fx)
					}
				})
			case 2, 3, 4:
				elapse(span(random, 1e5))
			}
		}
		elapse(2e7)
		r.leftOnTime(dues, 50)
		check.Equal(t, r.wakes < 800*3, true) // the timer does not spin
		check.Equal(t, r.timerAt, 0)
		check.Equal(t, strings.Contains(fmt.Sprint(r.disk.History()), "create segments/"), true)
		r.pulls(strings.Join(lasting, " "))
	})
}

func TestQueueThatUsesNoTimeSetsNoTimerAndHasOneLane(t *testing.T) {
	r := newRig(t, func(rules *spec.Rules) { rules.Durable = true })
	r.WakeSoon()
	r.publish("a b c", persistent)
	refs := r.pulls("a b c")
	do(func(fx *Effects) {
		r.Requeue(refused(refs[:2]), fx)
		r.Ack(refs[2:], fx)
		_, _, err := r.Browse(Cursor{}, 9, fx)
		check.OK(t, err)
	})
	r.sent(r.consume(Consumer{}, 1), "a")
	check.Equal(t, r.timer, nil)
	r.log.Lock()
	defer r.log.Unlock()
	check.Equal(t, []int{len(r.log.Lanes()), len(r.log.DelayedLanes())}, []int{1, 0})
}
