package store

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestTheOldestMessageIsReadOnceAndStaysOnDisk(t *testing.T) {
	const backlog, size = 200, 1000
	simulate(t, 2, Options{MemoryBudget: 64 << 10}, func(t *testing.T, r *rig) {
		for n := range backlog {
			m := text(n, size)
			m.Stamp(int64(1000 + n))
			m.MarkShared() // so the second queue holds only references
			r.publish(m, Durable, 1, 2)
		}
		r.stop()
		r.open(r.disk)
		read := r.countReads()
		look := func(id uint64, arrival int64) Census {
			t.Helper()
			l := r.logs[id]
			l.Lock()
			defer l.Unlock()
			oldest, ok := l.lane(Durable).Oldest()
			check.Equal(t, ok, true)
			check.Equal(t, oldest.Arrival, arrival)
			return l.lane(Durable).Census()
		}
		for _, id := range r.queues.IDs {
			read.Store(0)
			c := look(id, 1000)
			check.Equal(t, c.Ready, Amount{backlog, backlog * size})
			check.Equal(t, c.ReadyInMemory, Amount{})
			atMost(t, "memory", c.Memory, backlog*size/10)
			atMost(t, "bytes read", read.Swap(0), 4*size)
			look(id, 1000)
			check.Equal(t, read.Load(), 0)

			r.mustPop(id, Durable, 1)
			r.rest()
			check.Equal(t, look(id, 1001).Ready, Amount{backlog - 1, (backlog - 1) * size})
		}
	})
}
