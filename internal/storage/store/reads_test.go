package store

import (
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// countReads returns the bytes that are read from segments from now on.
func (r *rig) countReads() *atomic.Int64 {
	var read atomic.Int64
	r.disk.Intercept(func(op sim.Op) error {
		if op.Kind == sim.Read && strings.HasPrefix(op.Name, format.SegmentDir) {
			read.Add(int64(op.Size))
		}
		return nil
	})
	return &read
}

func TestReadsAreInProportionToDeliveries(t *testing.T) {
	const queues, backlog, delivered, size = 20, 200, 10, 1000
	simulate(t, queues, Options{MemoryBudget: 64 << 10}, func(t *testing.T, r *rig) {
		for _, id := range r.queues.IDs {
			for n := range backlog {
				r.publish(text(n, size), Durable, id)
			}
		}
		r.stop()
		r.open(r.disk)
		read := r.countReads()
		for n := range delivered {
			for _, id := range r.queues.IDs {
				check.Equal(t, numbersOf(t, r.mustPop(id, Durable, 1)), []int{n})
			}
			r.rest() // which evicts all that was read ahead
		}
		atMost(t, "bytes read", read.Load(), 8*queues*delivered*size)

		read.Store(0)
		check.Equal(t, r.drain(1), upTo(backlog)[delivered:])
		atMost(t, "bytes read to drain a queue", read.Load(), 2*backlog*size)
	})
}

func TestOnlyAFewPagesAreReadAtOnce(t *testing.T) {
	const queues = 20
	for size, want := range map[int]int64{1000: 16, largeRead: 2} {
		simulate(t, queues, Options{}, func(t *testing.T, r *rig) {
			for _, id := range r.queues.IDs {
				r.publish(text(int(id), size), Durable, id)
			}
			r.stop()
			r.open(r.disk)
			r.rest()
			var begun atomic.Int64
			finish := make(chan struct{})
			r.disk.Intercept(func(op sim.Op) error {
				if op.Kind == sim.Read {
					begun.Add(1)
					<-finish
				}
				return nil
			})
			var consumers sync.WaitGroup
			for _, id := range r.queues.IDs {
				consumers.Go(func() { check.Equal(t, r.drain(id), []int{int(id)}) })
			}
			synctest.Wait()
			atOnce := begun.Load()
			close(finish)
			consumers.Wait()
			check.Equal(t, atOnce, want)
		})
	}
}

func TestOneHoldOfTheLockKeepsLittleOfWhatItDelivers(t *testing.T) {
	const backlog, size, budget = 40, 100 << 10, 256 << 10
	simulate(t, 1, Options{MemoryBudget: budget}, func(t *testing.T, r *rig) {
		for n := range backlog {
			r.publish(text(n, size), Durable, 1)
		}
		r.stop()
		r.open(r.disk)
		l := r.logs[1]
		l.Lock()
		defer l.Unlock()
		for n := range backlog {
			item, err := l.lane(Durable).Peek()
			check.OK(t, err)
			check.Equal(t, numbersOf(t, []Item{item}), []int{n})
			l.lane(Durable).Take()
			atMost(t, "memory", r.keeper.memoryUsed.Load()+l.memoryDelta, 2*budget+2*maxPageSize)
		}
	})
}

// expiring returns a message like text's, whose life ends at the given time.
func expiring(n, size int, at int64) message.Message {
	body := text(n, size).Body()
	return message.New(&message.Envelope{TTL: at, HasTTL: true}, len(body)).AppendBody(body, 0)
}

// sweepAll settles the messages of a log that have expired, and returns them. The caller holds the lock.
func sweepAll(t testing.TB, l *QueueLog, now int64) (expired []Item) {
	for l.Expiry() != 0 && l.Expiry() < now {
		_, err := l.Sweep(now, func(ln *Lane, item Item) bool {
			expired = append(expired, item)
			ln.Hold(item.Seq)
			ln.Settle(item.Seq)
			return true
		})
		check.OK(t, err)
	}
	return expired
}

func TestSweepsReadInProportionToWhatExpires(t *testing.T) {
	const backlog, expired, size = 4000, 400, 500
	simulate(t, 1, Options{JournalFileSize: 1 << 20}, func(t *testing.T, r *rig) {
		for n, place := range rand.New(rand.NewPCG(1, 1)).Perm(backlog) {
			r.publish(expiring(n, size, int64(10+place)), Durable, 1)
		}
		r.stop()
		r.open(r.disk)
		read, l := r.countReads(), r.logs[1]
		for i := range int64(expired) {
			l.Lock()
			items := sweepAll(t, l, 11+i)
			l.Unlock()
			check.Equal(t, len(items), 1)
			check.Equal(t, expiryOf(items[0].Message), 10+i)
		}
		// A page is read whole for its index, and again for each eighth of it that expires.
		atMost(t, "bytes read", read.Load(), 2*backlog*size)
	})
}
