package store

import (
	"sort"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

// StreamLane holds the messages of a stream. Nothing is ever taken from it. It is read with a
// [StreamRead], and loses messages only from its front. It never loses its last one, which is how
// a start and a new leader know the next number.
const StreamLane = format.StreamLane

// Stream returns the log's [StreamLane].
func (l *QueueLog) Stream() *Lane { return l.lane(StreamLane) }

// Start returns the number of a stream's first message, or End if it has none.
func (ln *Lane) Start() uint64 {
	if len(ln.pages) == 0 {
		return ln.End()
	}
	seq, _ := ln.pages[0].firstLive()
	return seq
}

// End returns the number that a stream's next message will have.
func (ln *Lane) End() uint64 {
	if p := ln.lastPage(); p != nil {
		return p.last + 1
	}
	return 1
}

// TrimBelow removes a stream's messages that come before a number, but never the last.
func (ln *Lane) TrimBelow(seq uint64) error {
	start, end := ln.Start(), min(seq, ln.End()-1)
	if end <= start {
		return nil
	}
	return ln.remove(seqRange{start, end - 1})
}

// Surplus returns the number below which a stream's pages can go, if at least so many bytes are to stay.
// It also returns how many more bytes can be appended before the answer changes.
func (ln *Lane) Surplus(keep int64) (below uint64, headroom int64) {
	var kept int64
	for i := len(ln.pages) - 1; i > 0; i-- {
		before := kept
		kept += ln.pages[i].storedSize()
		if kept >= keep {
			return ln.pages[i].first, keep - before
		}
	}
	return 0, keep - kept
}

// storedSize is about what p's live messages take on disk, or would if none were shared.
func (p *page) storedSize() int64 {
	if e := p.extent; e != nil {
		return max(int64(e.length)*int64(p.live)/int64(e.count), p.readyBytes)
	}
	return int64(p.size - len(p.slots)*slotOverhead)
}

// SeqAt returns the number of a stream's first message that arrived no sooner than
// a time, or End. It reads one page at most, or a volume's index and one block.
func (ln *Lane) SeqAt(arrival int64) (uint64, error) {
	i := sort.Search(len(ln.pages), func(i int) bool { return ln.pages[i].arrival >= arrival })
	if i == 0 {
		return ln.Start(), nil
	}
	p := ln.pages[i-1]
	var at StreamPlace
	at.Seq, _ = p.firstLive()
	if p.isVolume() {
		block, err := p.blockBefore(arrival)
		if err != nil {
			return 0, err
		}
		if block.Seq >= at.Seq {
			at = StreamPlace{block.Seq, p.extent.segment, block.Offset}
		}
	}
	found := p.last + 1
	err := ln.EachInStream(at, found, blockSize, func(item Item) bool {
		if item.Message.Arrival() >= arrival {
			found = item.Seq
		}
		return item.Seq < found
	})
	return found, err
}

// EachInStream visits a stream's messages from a place on and below a number, until visit returns false.
// It reads about window bytes at a time, with the lock held.
func (ln *Lane) EachInStream(at StreamPlace, below uint64, window int, visit func(Item) bool) error {
	var read StreamRead
	for read.Begin(ln, at, below, window) {
		items, err := read.Run()
		read.End()
		if err != nil {
			return err
		}
		for _, item := range items {
			if !visit(item) {
				return nil
			}
		}
		at = read.After(len(items))
	}
	return nil
}

// StreamItem returns a stream's message by its number. Its Message is nil if there is none.
func (ln *Lane) StreamItem(seq uint64) (found Item, err error) {
	err = ln.EachInStream(StreamPlace{Seq: seq}, seq+1, leastWindow, func(item Item) bool {
		found = item
		return false
	})
	return found, err
}

func (l *QueueLog) streamEnd() uint64 {
	if ln := l.Lane(StreamLane); ln != nil {
		return ln.End()
	}
	return 0
}

// closeGap ends a stream with a gap if it has lost its last messages, so that their numbers are not used again.
func (l *QueueLog) closeGap(endBefore uint64) {
	if l.streamEnd() >= endBefore {
		return
	}
	ln := l.Stream()
	var arrival int64
	if p := ln.lastPage(); p != nil {
		arrival = p.arrival
	}
	l.append(run{ln, endBefore, []*Entry{{Message: message.NewGap(arrival)}}})
}
