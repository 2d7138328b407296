package history

import (
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const lowSpace = 1 << 20

// A rig is a recorder with one virtual host. Its time starts at a midnight.
type rig struct {
	*Recorder
	t     *testing.T
	disk  *sim.Disk
	store *Store
	log   check.Log
	vhost *Group

	mu       sync.Mutex
	wallStep time.Duration
	queues   map[int64]*queue
}

func simulate(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, sim.New(), 0)) })
}

// newRig starts with a wall clock that is off by a step.
func newRig(t *testing.T, disk *sim.Disk, step time.Duration) *rig {
	r := &rig{t: t, disk: disk, wallStep: step, queues: map[int64]*queue{}}
	r.store = Open(disk, lowSpace, slog.New(slog.NewTextHandler(&r.log, nil)))
	r.Recorder = NewRecorder(Options{
		Store: r.store, Clock: clock.New(r.wall, clock.Reading{}), Live: r.live,
		Background: func(work func()) { work() }, Confirmed: func() uint64 { return 0 },
	})
	r.vhost = r.NewGroup(StoredKey(VHost, 1, "/", ""))
	return r
}

func (r *rig) wall() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Add(r.wallStep)
}

func (r *rig) live() []Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := []Key{r.vhost.series.key}
	for _, q := range r.queues {
		keys = append(keys, q.series.key)
	}
	return keys
}

// afterKill returns a second rig on what the first has written.
func (r *rig) afterKill() *rig { return newRig(r.t, r.disk.Kill(), 0) }

func (r *rig) size() (bytes int64) {
	for _, contents := range r.disk.Files() {
		bytes += int64(len(contents))
	}
	return bytes
}

func (r *rig) rewrite(name string, contents []byte) {
	check.OK(r.t, vfs.Install(r.disk, name, contents))
}

// pass lets time pass, and every tick that is due end.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type queue struct {
	sync.Mutex
	figures Figures
	series  Series
}

func (q *queue) Figures() Figures { return q.figures }

func (q *queue) Series() *Series { return &q.series }

// queue starts one that has some messages already.
func (r *rig) queue(id, ready int64) *queue {
	q := &queue{figures: Figures{Depths: Depths{Ready: ready}}}
	q.series.Begin(q, StoredKey(StoredQueue, id, "/", "q"), r.vhost)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queues[id] = q
	return q
}

func (r *rig) delete(id int64) {
	r.mu.Lock()
	q := r.queues[id]
	delete(r.queues, id)
	r.mu.Unlock()
	q.move(0, q.figures.Ready)
	q.Lock()
	defer q.Unlock()
	q.series.End()
}

// move publishes some messages, and acks some.
func (q *queue) move(in, out int64) {
	q.Lock()
	defer q.Unlock()
	q.series.Touch(q)
	q.figures.Ready += in - out
	q.figures.Counts[meter.Published] += uint64(in)
	q.figures.Counts[meter.Acked] += uint64(out)
}

func (r *rig) read(source Source, age, step time.Duration) []Point {
	r.t.Helper()
	points, err := r.Query(Range{Age: age, Step: step}).Read(source)
	check.OK(r.t, err)
	return points
}

// depths returns the last n, a step apart and oldest first.
func (r *rig) depths(source Source, n int, step time.Duration) (depths []int64) {
	r.t.Helper()
	for _, p := range r.read(source, time.Duration(n-1)*step, step) {
		depths = append(depths, p.Messages())
	}
	return depths
}

// published is depths for the count of publishes.
func (r *rig) published(source Source, n int, step time.Duration) (counts []uint64) {
	r.t.Helper()
	for _, p := range r.read(source, time.Duration(n-1)*step, step) {
		counts = append(counts, p.Counts[meter.Published])
	}
	return counts
}

const tick = tickEvery * time.Millisecond

// fill publishes each number of messages in a tick of its own.
func (q *queue) fill(numbers ...int64) {
	for _, n := range numbers {
		q.move(n, 0)
		pass(tick)
	}
}
