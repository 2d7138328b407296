package queue

import (
	"log/slog"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/filter"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A search for a rare message spends nearly all its time on barren pages, which have no match and nothing to decode.
// To skim is to pass over a run of those with two goroutines. The first other page is left to the usual scan.

// barrenBeforeSkim is how many pages in a row must have been barren.
const barrenBeforeSkim = 4

type skim struct {
	queue *Queue
	step  *searchStep // which does not change meanwhile

	mu      sync.Mutex // before the log's lock
	pages   []*skimmedPage
	next    uint64
	scanned int
	stopped bool
}

type skimmedPage struct {
	last              uint64
	examined, scanned int
	barren            bool
}

func (s *searchStep) skim(q *Queue) {
	k := &skim{queue: q, step: s, next: s.at.Seq, scanned: s.scanned}
	var second sync.WaitGroup
	second.Go(func() {
		// After a panic the usual scan meets the same page, and its connection reports that.
		_ = fault.Contain(slog.New(slog.DiscardHandler), func() error {
			k.run(new(store.Scan), new(store.ScanBuffer), s.Filter.Matcher())
			return nil
		})
	})
	k.run(&s.scan, &s.buffer, s.matcher)
	second.Wait()
	for _, p := range k.pages {
		if !p.barren {
			return
		}
		s.Examined, s.scanned, s.at.Seq = s.Examined+p.examined, s.scanned+p.scanned, p.last+1
	}
}

func (k *skim) run(scan *store.Scan, buffer *store.ScanBuffer, matcher *filter.Matcher) {
	at, decoded := k.step.at, matcher.Decoded
	for p := k.begin(scan); p != nil; p = k.begin(scan) {
		barren := true
		err := scan.Run(buffer, func(item store.Item, _ bool) bool {
			p.examined, p.scanned = p.examined+1, p.scanned+costOf(item)
			barren = item.Seq >= at.Seq && item.Seq < at.End && !matcher.Admits(item.Message) && matcher.Decoded == decoded
			return barren
		})
		p.barren = barren && err == nil
		k.end(p)
	}
}

// begin takes the lane's next page, or returns nil.
func (k *skim) begin(scan *store.Scan) *skimmedPage {
	k.mu.Lock()
	defer k.mu.Unlock()
	q, s := k.queue, k.step
	q.log.Lock()
	defer q.log.Unlock()
	if k.stopped || q.sealed || q.log.Lane(s.at.Lane) != s.lane || !scan.Begin(s.lane, k.next, s.at.End) {
		return nil
	}
	p := &skimmedPage{last: scan.Last, scanned: pageCost}
	k.pages, k.next = append(k.pages, p), p.last+1
	return p
}

func (k *skim) end(p *skimmedPage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scanned += p.scanned
	k.stopped = k.stopped || !p.barren || k.scanned >= maxScanned
}
