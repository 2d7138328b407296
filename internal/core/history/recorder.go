package history

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/meter"
)

const (
	// samplesPerSecond bounds the recorder's work. When more series than that are changing, ticks come less often.
	samplesPerSecond = 4000
	// leastLead is how far frames must be ahead of the clock for that to count as its having gone back.
	leastLead = second
)

// intervals are the times between ticks. Each divides a file of the first tier.
var intervals = [...]int64{tickEvery, 10 * second, 15 * second, 20 * second, 30 * second, minute}

// Options are what a recorder needs of its broker.
type Options struct {
	Store *Store
	Clock *clock.Clock
	// Background runs a tick, unless the broker is stopping.
	Background func(work func())
	// Confirmed returns the publisher confirms so far, which belong to no queue or exchange.
	Confirmed func() uint64
	// Live returns the keys of the queues, exchanges and virtual hosts that exist.
	Live func() []Key
}

// A Recorder writes one broker's history. It has a timer only while something is changing.
type Recorder struct {
	options       Options
	broker        *Group
	lastTransient atomic.Uint64

	// A query holds sampling to read, so that a series' figures and the frames are as of the same tick.
	sampling  sync.RWMutex
	watched   [ranks][]watched // those that the last tick found changed, in order of key
	confirmed uint64
	ticks     uint64 // how many there have been
	gap       *head  // a gap that the store does not have yet

	mu        sync.Mutex
	joined    [ranks]map[Key]*watch // since the last tick
	timer     *time.Timer
	from, due int64 // what the next frame covers; due is 0 while the timer is not set
	notBefore int64 // for the next tick
	// lead is how far the history's time is ahead of the broker's. That can go back at a restart, but frames must not.
	lead int64
}

type watched struct {
	key Key
	*watch
}

// NewRecorder marks the start of a broker, before which anything may have happened to its queues.
func NewRecorder(options Options) *Recorder {
	r := &Recorder{options: options}
	r.broker = &Group{series: Series{key: brokerKey, recorder: r}}
	r.lastTransient.Store(rand.Uint64N(1 << (kindShift - 1))) // apart from those of earlier brokers
	latest := options.Store.latest()
	r.noteGap(max(r.now(), latest))
	r.from = r.gap.to
	if latest > 0 {
		r.storeGap()
	}
	return r
}

// Broker returns the source for the whole broker.
func (r *Recorder) Broker() *Group { return r.broker }

// now returns the history's time. It needs r.mu.
func (r *Recorder) now() int64 {
	now := r.options.Clock.Now()
	if lead := r.options.Store.latest() - now; lead >= r.lead+leastLead {
		r.lead = lead
	}
	return now + r.lead
}

func (r *Recorder) join(key Key, w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.joined[key.rank()] == nil {
		r.joined[key.rank()] = map[Key]*watch{}
	}
	r.joined[key.rank()][key] = w
	if r.due == 0 {
		r.from = max(r.from, floor(r.now(), tickEvery))
		r.schedule()
	}
}

func (r *Recorder) leave(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.joined[key.rank()], key)
}

// schedule needs r.mu.
func (r *Recorder) schedule() {
	r.due = max(ceil(r.from+1, tickEvery), r.notBefore)
	r.timer = time.AfterFunc(r.options.Clock.Until(r.due-r.lead), func() { r.options.Background(r.tick) })
}

func (r *Recorder) tick() {
	r.mu.Lock()
	from, to := r.from, max(r.due, floor(r.now(), tickEvery))
	r.mu.Unlock()

	sampled, stored := r.record(from, to)
	if stored {
		r.options.Store.rollUp(to, func() []Key { return append(r.options.Live(), brokerKey) })
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := slices.BinarySearch(intervals[:], ceil(int64(sampled)*second, samplesPerSecond)/samplesPerSecond)
	r.from, r.due, r.notBefore = to, 0, ceil(to+1, intervals[min(i, len(intervals)-1)])
	for rank := range ranks {
		if len(r.watched[rank])+len(r.joined[rank]) > 0 {
			r.schedule()
			return
		}
	}
}

// record writes a frame of the series that have changed, if any has.
func (r *Recorder) record(from, to int64) (sampled int, stored bool) {
	r.sampling.Lock()
	defer r.sampling.Unlock()
	r.ticks++
	if confirmed := r.options.Confirmed(); confirmed != r.confirmed {
		r.broker.add(&Figures{Counts: meter.Counts{meter.Confirmed: confirmed - r.confirmed}})
		r.confirmed = confirmed
	}
	var out frameBuilder
	var e entry
	for rank := range ranks {
		all := r.withJoined(rank)
		sampled += len(all)
		r.watched[rank] = slices.DeleteFunc(all, func(w watched) bool {
			changed := w.sample(to-from, &e)
			if changed {
				out.add(&e)
			}
			return !changed
		})
		if kept := r.watched[rank]; len(kept) < cap(kept)/4 {
			r.watched[rank] = slices.Clone(kept)
		}
	}
	if out.empty() {
		return sampled, false
	}
	h := head{from: max(from, tiers[0].fileStart(to)), to: to, ticks: 1} // a tick that is very late may span files
	stored = r.storeGap() && r.options.Store.add(out.finish(h)) == nil
	if !stored {
		r.noteGap(from)
	}
	return sampled, stored
}

// withJoined returns all the watches of a rank, in order of key.
func (r *Recorder) withJoined(rank int) []watched {
	r.mu.Lock()
	joined := r.joined[rank]
	r.joined[rank] = nil
	r.mu.Unlock()
	all := slices.Grow(r.watched[rank], len(joined))
	for key, w := range joined {
		all = append(all, watched{key, w})
	}
	slices.SortFunc(all, func(a, b watched) int { return cmp.Compare(a.key, b.key) })
	return all
}

func (r *Recorder) noteGap(at int64) {
	if r.gap == nil {
		r.gap = &head{from: at, to: at + 1, ticks: 1, gap: true}
	}
}

// storeGap reports whether the store has every gap.
func (r *Recorder) storeGap() bool {
	if r.gap != nil && r.options.Store.add(new(frameBuilder).finish(*r.gap)) == nil {
		r.gap = nil
	}
	return r.gap == nil
}

// Close records what has happened since the last tick. No tick is running, and none will.
func (r *Recorder) Close() {
	r.mu.Lock()
	if r.timer != nil {
		r.timer.Stop()
	}
	pending, from, to := r.due != 0, r.from, max(r.from+1, r.now())
	r.mu.Unlock()
	if pending {
		r.record(from, to)
	}
}
