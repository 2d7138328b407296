package history

import (
	"fmt"
	"slices"
	"time"
)

const (
	// Span is how far back history goes.
	Span = 7 * 24 * time.Hour
	// MaxSize is the most that its files take.
	MaxSize = 256 << 20
	// Dir holds them, in the data directory.
	Dir = "history"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour

	tickEvery = 5 * second
)

// A tier is the frames of one resolution. Each of its files covers one frame of the next tier.
type tier struct {
	name           string // the time that a frame covers
	fileSpan, keep int64
}

var tiers = [...]tier{
	{"5s", minute, 15 * minute},
	{"1m", 10 * minute, 3 * hour},
	{"10m", hour, day},
	{"1h", 6 * hour, Span.Milliseconds()},
	{"6h", day, Span.Milliseconds()}, // for when there is no room for so many hours
}

const lastTier = len(tiers) - 1

func floor(t, step int64) int64 { return t - t%step }

func ceil(t, step int64) int64 { return floor(t+step-1, step) }

// fileStart returns the start of the file for a frame that ends at a time.
func (t tier) fileStart(to int64) int64 { return floor(to-1, t.fileSpan) }

func (t tier) fileName(start int64) string { return fmt.Sprintf("%s/%s-%d", Dir, t.name, start/second) }

func (h head) fileName() string { return tiers[h.tier].fileName(tiers[h.tier].fileStart(h.to)) }

// A file is the frames of one tier between two times.
type file struct {
	tier       int
	start, end int64
	size       int64    // with frames that were replaced or found damaged
	frames     []*frame // in order of time; the slice is replaced, never changed
}

func newFile(tier int, start int64) *file {
	return &file{tier: tier, start: start, end: start + tiers[tier].fileSpan}
}

func (f *file) name() string { return tiers[f.tier].fileName(f.start) }

func (f *file) ticks() (n uint32) {
	for _, fr := range f.frames {
		n += fr.ticks
	}
	return n
}

// find returns where the frame for that time is, or would be.
func (f *file) find(h head) (int, bool) {
	return slices.BinarySearchFunc(f.frames, h, func(fr *frame, h head) int { return fr.compare(h) })
}

// put adds a frame, in place of any for the same time.
func (f *file) put(fr *frame) {
	i, replaces := f.find(fr.head)
	rest := f.frames[i:]
	if replaces {
		rest = rest[1:]
	}
	f.frames = slices.Concat(f.frames[:i], []*frame{fr}, rest)
	f.size = fr.offset + fr.size()
}

// covering returns the index of the frame, among some in order of time, whose time includes all of f's.
// If there is none, the index is where f's frames belong.
func (f *file) covering(frames []*frame) (int, bool) {
	i, _ := slices.BinarySearchFunc(frames, head{to: f.end}, func(fr *frame, h head) int { return fr.compare(h) })
	return i, i < len(frames) && frames[i].from <= f.start
}
