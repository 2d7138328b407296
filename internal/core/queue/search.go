package queue

import (
	"cmp"
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/filter"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A State is what a message of a queue is waiting for. States combine into a set.
type State uint8

// The states.
const (
	Ready   State = 1 << iota
	Unacked       // or on its way to another queue
	Delayed       // until a retry, its delay, or a dead-letter target

	AnyState = Ready | Unacked | Delayed
)

func stateOf(lane *store.Lane, taken bool) State {
	switch {
	case lane.ID()&store.Delayed != 0:
		return Delayed
	case taken:
		return Unacked
	}
	return Ready
}

// A Search is one step of looking through a queue.
type Search struct {
	Filter filter.Filter
	States State
	From   Place // zero for the first step
	Count  int   // the most to find
	// Start, unless nil, is where the first step begins in a stream. Package topology turns it into From.
	Start *spec.StreamStart
}

// A Place is where a search goes on.
type Place struct {
	Lane store.LaneID
	Seq  uint64
	End  uint64 // of the lane when the search reached it, so that publishers cannot keep it there
}

// A Match is a message that a search found.
type Match struct {
	Delivery
	Handle Handle
	State  State
}

// Searched is what a step found.
type Searched struct {
	Matches    []Match
	Examined   int
	Unreadable int   // messages that had to be passed over
	Cause      error // why the first of those had to
	Next       Place // zero after the last step
}

// A step ends after about this many bytes, which take some 20 ms. Decoding is that much slower than reading.
const maxScanned, decodingCost = 32 << 20, 8

// Search changes nothing, and holds the queue's lock only to note each page.
func (q *Queue) Search(s Search, now int64) (Searched, error) {
	step := searchStep{Search: s, matcher: s.Filter.Matcher(), at: s.From}
	next, scan := step.nextPage, func() { step.scanPages(q) }
	if q.stream != nil {
		next, scan = step.nextInStream, func() { step.scanStream(q) }
	}
	for !step.done() {
		more, err := next(q)
		if !more {
			step.at = Place{}
			if err != nil {
				return Searched{}, err
			}
			break
		}
		scan()
	}
	step.Next = step.at
	q.log.Lock()
	defer q.log.Unlock()
	step.Matches = slices.DeleteFunc(step.Matches, func(m Match) bool { return m.State == Ready && q.deadline(m.Message) < now })
	return step.Searched, nil
}

type searchStep struct {
	Search
	Searched
	matcher       *filter.Matcher
	scan          store.Scan
	buffer        store.ScanBuffer
	barren        int // pages in a row; see skim.go
	read          store.StreamRead
	place         store.StreamPlace // at, for a stream
	lane          *store.Lane
	at            Place
	scanned, kept int // bytes
}

func (s *searchStep) done() bool {
	return len(s.Matches) >= s.Count || s.kept >= maxBrowsed || s.scanned+s.matcher.Decoded*decodingCost >= maxScanned
}

func (s *searchStep) nextPage(q *Queue) (more bool, err error) {
	q.log.Lock()
	defer q.log.Unlock()
	if q.sealed {
		return false, ErrGone
	}
	s.lane = q.log.Lane(s.at.Lane)
	if s.lane != nil && s.scan.Begin(s.lane, s.at.Seq, s.at.End) {
		return true, nil
	}
	for _, lane := range q.lanesAfter(s.at) {
		wanted := s.States&(stateOf(lane, false)|stateOf(lane, true)) != 0
		if wanted && s.scan.Begin(lane, 0, q.log.NextSeq()) {
			s.lane, s.at = lane, Place{Lane: lane.ID(), End: q.log.NextSeq()}
			return true, nil
		}
	}
	return false, nil
}

// lanesAfter goes the way that messages do, so that one that falls due during a search is
// not missed: through the delayed lanes by rising id, and then through the others.
func (q *Queue) lanesAfter(at Place) []*store.Lane {
	delayed := slices.Clone(q.log.DelayedLanes())
	slices.Reverse(delayed)
	return slices.DeleteFunc(append(delayed, q.log.Lanes()...), func(lane *store.Lane) bool {
		id := lane.ID()
		switch {
		case at == Place{}:
			return false
		case at.Lane&store.Delayed != 0:
			return id&store.Delayed != 0 && id <= at.Lane
		}
		return id >= at.Lane
	})
}

// pageCost is what a page counts for, however small it is.
const pageCost = 16 << 10

// scanPages scans the page that has been begun. If matches seem to be rare, it skims those that follow.
func (s *searchStep) scanPages(q *Queue) {
	matches, decoded := len(s.Matches), s.matcher.Decoded
	s.scanPage()
	s.barren++
	if len(s.Matches) > matches || s.matcher.Decoded > decoded {
		s.barren = 0
	}
	if s.barren >= barrenBeforeSkim && !s.done() {
		s.skim(q)
	}
}

func (s *searchStep) scanPage() {
	s.scanned += pageCost
	from, next := s.at.Seq, s.scan.Last+1
	err := s.scan.Run(&s.buffer, func(item store.Item, taken bool) bool {
		if item.Seq < from || item.Seq >= s.at.End {
			return true
		}
		s.examine(item, stateOf(s.lane, taken))
		if s.done() {
			next = item.Seq + 1
		}
		return !s.done()
	})
	if err != nil {
		s.Unreadable += s.scan.Live
		s.Cause = cmp.Or(s.Cause, err)
	}
	s.at.Seq = next
}

func (s *searchStep) nextInStream(q *Queue) (more bool, err error) {
	q.log.Lock()
	defer q.log.Unlock()
	if q.sealed {
		return false, ErrGone
	}
	if s.lane == nil {
		s.lane, s.at.Lane = q.log.Stream(), store.StreamLane
		if firstStep := s.at.End == 0; firstStep {
			s.narrowToTimes()
		}
		s.place.Seq, s.at.End = s.at.Seq, min(s.at.End, q.stream.Visible())
	}
	return s.States&Ready != 0 && s.read.Begin(s.lane, s.place, s.at.End, browseWindow), nil
}

// narrowToTimes spares a search the part of a stream that arrived too early or too
// late. If a seek fails, the search reads that part after all, and reports the damage.
func (s *searchStep) narrowToTimes() {
	s.at.End = math.MaxUint64
	if s.Filter.Since != 0 {
		if seq, err := s.lane.SeqAt(s.Filter.Since); err == nil {
			s.at.Seq = max(s.at.Seq, seq)
		}
	}
	if s.Filter.Until != 0 {
		if seq, err := s.lane.SeqAt(s.Filter.Until); err == nil {
			s.at.End = seq
		}
	}
}

func (s *searchStep) scanStream(q *Queue) {
	s.scanned += pageCost
	items, err := s.read.Run()
	n := 0
	for ; n < len(items) && (n == 0 || !s.done()); n++ {
		if !items[n].Message.Gap() {
			s.examine(q.stream.shown(items[n]), Ready)
		}
	}
	s.place = s.read.After(n)
	if err != nil {
		s.Unreadable += int(s.place.Seq - s.read.From())
		s.Cause = cmp.Or(s.Cause, err)
	}
	s.at.Seq = s.place.Seq
}

// costOf is what a message counts for, however small it is.
func costOf(item store.Item) int { return max(len(item.Message), 256) }

func (s *searchStep) examine(item store.Item, state State) {
	s.Examined++
	s.scanned += costOf(item)
	if s.States&state == 0 || !s.matcher.Admits(item.Message) {
		return
	}
	item.Message = slices.Clone(item.Message)
	s.kept += len(item.Message)
	s.Matches = append(s.Matches, matchOf(s.lane, item, state))
}
