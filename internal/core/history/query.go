package history

import (
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
)

// A Range asks for a point at each multiple of Step of the wall clock, over the last Age. Step is
// at least a millisecond, and the caller bounds Age over Step.
type Range struct {
	Age, Step time.Duration
	// RoundUp makes the last point the next multiple, with the depths of the present. Without it,
	// the last point is the latest multiple that has been recorded.
	RoundUp bool
}

// A Point is a source's figures at a time.
//
// Its depths are those of the end of the last frame before that. Its counts only rise from point to
// point, across restarts too, and are spread evenly over a frame. They end at the live
// counts, unless that would make the first negative, as it can after a restart.
type Point struct {
	Time time.Time
	Figures
}

// A Query reads a range, for as many sources as it is given. One goroutine uses it.
type Query struct {
	recorder    *Recorder
	first, step int64 // in the history's time
	count       int
	now         int64
	offset      int64 // of the history's time from the wall clock's

	plan  []*frame // they cover all of history once, in order
	start int      // the first that ends after the first point
	asOf  uint64   // the tick
}

// Query prepares to read a range.
func (r *Recorder) Query(wanted Range) *Query {
	q := &Query{recorder: r, step: wanted.Step.Milliseconds(), count: int(wanted.Age/wanted.Step) + 1}
	r.mu.Lock()
	q.now = r.now()
	q.offset = r.lead + r.options.Clock.Read().Offset
	recorded := q.now
	if r.due != 0 {
		recorded = min(recorded, r.from)
	}
	r.mu.Unlock()
	last := floor(recorded-q.offset, q.step)
	if wanted.RoundUp {
		last = ceil(q.now-q.offset, q.step)
	}
	q.first = last + q.offset - int64(q.count-1)*q.step
	r.sampling.RLock()
	defer r.sampling.RUnlock()
	q.choose()
	return q
}

func (q *Query) timeOf(point int) int64 { return q.first + int64(point)*q.step }

// pointsBefore returns how many points come before a time.
func (q *Query) pointsBefore(t int64) int {
	return int(min(max(0, ceil(t-q.first, q.step)/q.step), int64(q.count)))
}

// choose picks the coarsest frames that have no point inside them, as far as there are finer ones. It needs Recorder.sampling.
func (q *Query) choose() {
	r := q.recorder
	q.plan = r.options.Store.cover(func(fr *frame) bool { return q.pointsBefore(fr.from+1) < q.pointsBefore(fr.to) })
	if r.gap != nil {
		i, _ := slices.BinarySearchFunc(q.plan, *r.gap, func(fr *frame, h head) int { return fr.compare(h) })
		q.plan = slices.Insert(q.plan, i, &frame{head: *r.gap})
	}
	q.start, q.asOf = 0, r.ticks
	for q.start < len(q.plan) && q.plan[q.start].to <= q.first {
		q.start++
	}
}

// cover returns frames that cover all of history once, in order. It replaces those that are too coarse by their parts.
func (s *Store) cover(tooCoarse func(*frame) bool) (frames []*frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tier := lastTier; tier >= 0; tier-- {
		for _, f := range s.files[tier] {
			i, covered := f.covering(frames)
			if !covered {
				frames = slices.Insert(frames, i, f.frames...)
				continue
			}
			whole, ticks := frames[i], f.ticks()
			if int(whole.tier) == tier+1 && (ticks > whole.ticks || ticks == whole.ticks && tooCoarse(whole)) {
				frames = slices.Replace(frames, i, i+1, f.frames...)
			}
		}
	}
	return frames
}

// Cost returns the points that a read of one source makes or the frames that it may look into, whichever are more.
func (q *Query) Cost() int {
	frames := q.plan[q.start:]
	if slices.ContainsFunc(frames, func(fr *frame) bool { return fr.gap }) {
		frames = q.plan
	}
	return max(q.count, len(frames))
}

// Read returns the sum of some sources at each point, oldest first. It fails only if a file cannot be read for now.
func (q *Query) Read(sources ...Source) ([]Point, error) {
	points := make([]Point, q.count)
	for i := range points {
		points[i].Time = time.UnixMilli(q.timeOf(i) - q.offset)
	}
	figures := make([]Figures, q.count)
	for _, source := range sources {
		if err := q.read(source, figures); err != nil {
			return nil, err
		}
		for i := range points {
			points[i].add(&figures[i])
		}
	}
	return points, nil
}

func (q *Query) read(source Source, into []Figures) error {
	r := q.recorder
	r.sampling.RLock()
	if q.asOf != r.ticks {
		q.choose()
	}
	recorded, present := standing(source)
	r.sampling.RUnlock()

	files := r.options.Store
	w := walk{Query: q, store: files, in: frameFile{disk: files.disk}, key: source.Series().Key(), points: into}
	defer w.in.close()
	for _, fr := range q.plan[q.start:] {
		w.pass(fr)
	}
	w.finish(&recorded)
	for i := q.pointsBefore(q.now); i < q.count; i++ {
		into[i].Depths = present
	}
	return w.err
}

// A walk fills in one series' points, frame by frame. A series has no entry where it did not
// change, so a point takes its depths from the next entry, or else from the present.
// Only if a gap comes between does it take them from the last entry before it.
type walk struct {
	*Query
	store  *Store
	in     frameFile
	buffer []byte
	err    error

	key                    Key
	points                 []Figures
	withDepths, withCounts int // how many points have those

	sum        meter.Counts // since the first frame
	last       *Depths      // those of the last entry, unless a gap has come since
	lookedBack bool         // last is up to date
}

func (w *walk) pass(fr *frame) {
	var e entry
	found := w.find(fr, &e)
	before := w.pointsBefore(fr.to)
	if fr.gap {
		if !w.lookedBack {
			w.lookBack()
		}
		if w.last != nil {
			w.setDepths(before, *w.last)
		}
		w.last = nil
	}
	if !found {
		return
	}
	w.setDepths(before, e.before)
	w.remember(&e)
	for ; w.withCounts < before; w.withCounts++ {
		share := float64(max(0, w.timeOf(w.withCounts)-fr.from)) / float64(fr.to-fr.from)
		for event, n := range e.counts {
			w.points[w.withCounts].Counts[event] = w.sum[event] + uint64(math.Round(share*float64(n)))
		}
	}
	addCounts(&w.sum, &e.counts)
}

func (w *walk) remember(e *entry) {
	w.last, w.lookedBack = nil, true
	if !e.interrupted {
		w.last = new(e.after)
	}
}

// lookBack finds the last entry before the range, unless a gap comes first.
func (w *walk) lookBack() {
	w.lookedBack = true
	var e entry
	for _, fr := range slices.Backward(w.plan[:w.start]) {
		if w.find(fr, &e) {
			w.remember(&e)
			return
		}
		if fr.gap {
			return
		}
	}
}

func (w *walk) setDepths(upTo int, d Depths) {
	for ; w.withDepths < upTo; w.withDepths++ {
		w.points[w.withDepths].Depths = d
	}
}

// finish fills in the points after the last entry, and moves all counts so that they end at the recorded ones.
func (w *walk) finish(recorded *Figures) {
	w.setDepths(w.count, recorded.Depths)
	for i := w.withCounts; i < w.count; i++ {
		w.points[i].Counts = w.sum
	}
	for event, first := range w.points[0].Counts {
		since := w.sum[event] - first
		base := max(recorded.Counts[event], since) - since
		for i := range w.points {
			w.points[i].Counts[event] += base - first
		}
	}
}

// find reads the series' entry in a frame, and reports whether there is one.
func (w *walk) find(fr *frame, e *entry) bool {
	block := fr.blockOf(w.key)
	if block < 0 || w.err != nil {
		return false
	}
	entries, err := w.in.readBlock(fr, block, &w.buffer)
	w.err = w.store.dropIfLost(fr, err)
	return entries.next(w.key, e) && e.key == w.key
}
