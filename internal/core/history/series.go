package history

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/base/meter"
)

// A Source is something that has a history. Its lock guards its series, and is held for Figures.
type Source interface {
	sync.Locker
	// Figures returns its depths, and its counts since the broker started.
	Figures() Figures
	Series() *Series
}

// A Trend is how fast depths changed between the last two ticks, in messages per second.
type Trend struct{ Ready, Unacked, Delayed float32 }

// Add adds another trend to t.
func (t *Trend) Add(o Trend) {
	*t = Trend{t.Ready + o.Ready, t.Unacked + o.Unacked, t.Delayed + o.Delayed}
}

// A Series is a source's part in the history. The zero Series records nothing.
// Its methods need the source's lock, but for Key. It is in one of three states:
//
//	at rest  it has no watch, and costs nothing
//	watched  it has been touched, and is sampled until a tick finds it unchanged
//	ended    it has no recorder
type Series struct {
	key      Key
	recorder *Recorder
	parent   *Group // nil for the broker's
	watch    *watch
}

// A watch is a source's figures as of the last tick.
type watch struct {
	source Source
	depths Depths
	counts [len(meter.Counts{})]uint32 // the low bits, which are enough for the difference over a tick
	trend  Trend
}

// change returns what has happened since the watch's figures, and whether anything has.
func (w *watch) change(now *Figures) (delta Figures, changed bool) {
	delta.Depths = now.minus(w.depths)
	for e, n := range now.Counts {
		delta.Counts[e] = uint64(uint32(n) - w.counts[e])
	}
	return delta, delta != Figures{}
}

func (w *watch) set(now *Figures) {
	w.depths = now.Depths
	for e, n := range now.Counts {
		w.counts[e] = uint32(n)
	}
}

// Begin starts the series of a source in a group. The messages that the source has now count as having been there before.
func (s *Series) Begin(source Source, key Key, in *Group) {
	*s = Series{key: key, recorder: in.series.recorder, parent: in}
	if depths := source.Figures().Depths; depths != (Depths{}) {
		in.adopt(depths)
	}
}

// Key returns the key that it began with.
func (s *Series) Key() Key { return s.key }

// Touch must come before any change of the source's figures.
func (s *Series) Touch(source Source) {
	if s.watch == nil && s.recorder != nil {
		s.startWatch(source)
	}
}

func (s *Series) startWatch(source Source) {
	now := source.Figures()
	s.watch = &watch{source: source}
	s.watch.set(&now)
	s.recorder.join(s.key, s.watch)
}

// End follows the last change of a source that is deleted. Its group gets that change at once, so that nothing holds on to the source.
func (s *Series) End() {
	if w := s.watch; w != nil {
		now := w.source.Figures()
		if delta, changed := w.change(&now); changed {
			s.passOn(&delta)
		}
		s.recorder.leave(s.key)
	}
	s.recorder, s.watch = nil, nil
}

// Trend returns how fast the depths are changing.
func (s *Series) Trend() Trend {
	if s.watch == nil {
		return Trend{}
	}
	return s.watch.trend
}

func (s *Series) passOn(delta *Figures) {
	if s.key.isQueue() {
		delta.Counts[meter.Published] = 0 // the exchanges count each message once
	}
	if s.parent != nil {
		s.parent.add(delta)
	}
}

// sample fills in the entry for the time since the last tick. It reports false, and ends the watch, if nothing has changed.
func (w *watch) sample(elapsed int64, e *entry) bool {
	w.source.Lock()
	defer w.source.Unlock()
	s := w.source.Series()
	if s.watch != w {
		return false
	}
	now := w.source.Figures()
	delta, changed := w.change(&now)
	if !changed {
		s.watch = nil
		return false
	}
	*e = entry{key: s.key, before: w.depths, after: now.Depths, counts: delta.Counts}
	rate := func(change int64) float32 { return float32(change) * second / float32(elapsed) }
	w.trend = Trend{rate(delta.Ready), rate(delta.Unacked), rate(delta.Delayed)}
	w.set(&now)
	s.passOn(&delta)
	return true
}

// standing returns a source's figures as of the last tick, and its depths now.
func standing(source Source) (recorded Figures, present Depths) {
	source.Lock()
	defer source.Unlock()
	recorded = source.Figures()
	present = recorded.Depths
	if w := source.Series().watch; w != nil {
		delta, _ := w.change(&recorded)
		recorded.Depths = w.depths
		for e, n := range delta.Counts {
			recorded.Counts[e] -= n
		}
	}
	return recorded, present
}

// A Group is a virtual host or the broker: the sum of what its members pass on at each tick, so that none at rest is looked at.
type Group struct {
	sync.Mutex
	series Series
	sum    Figures
}

// NewGroup returns the group of a virtual host.
func (r *Recorder) NewGroup(key Key) *Group {
	return &Group{series: Series{key: key, recorder: r, parent: r.broker}}
}

// Figures implements [Source].
func (g *Group) Figures() Figures { return g.sum }

// Series implements [Source].
func (g *Group) Series() *Series { return &g.series }

// Trend returns how fast the depths are changing. It takes the lock.
func (g *Group) Trend() Trend {
	g.Lock()
	defer g.Unlock()
	return g.series.Trend()
}

// Count adds events that no member counts.
func (g *Group) Count(counts meter.Counts) { g.add(&Figures{Counts: counts}) }

func (g *Group) add(delta *Figures) {
	g.Lock()
	defer g.Unlock()
	g.series.Touch(g)
	g.sum.add(delta)
}

// adopt adds depths that are no change.
func (g *Group) adopt(depths Depths) {
	g.Lock()
	defer g.Unlock()
	g.sum.Depths = g.sum.plus(depths)
	if w := g.series.watch; w != nil {
		w.depths = w.depths.plus(depths)
	}
	if parent := g.series.parent; parent != nil {
		parent.adopt(depths)
	}
}
