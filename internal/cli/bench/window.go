package bench

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// A confirmWindow is a publisher's unconfirmed messages. Another goroutine, the confirm reader, may take the confirms.
//
// A message's tag is its number, from 1. Tags up to confirmedThrough are confirmed,
// and so are those in outOfOrder. The rest up to sent are in flight, and there are
// never more than window of them.
type confirmWindow struct {
	publishOptions

	sent             uint64
	confirmedThrough atomic.Uint64
	outOfOrder       map[uint64]bool // used only by the goroutine that reads
	dueTimes         []atomic.Int64  // by tag, modulo the window; only if confirms are timed

	progress   chan struct{} // the confirm reader has read more confirms
	readerDone chan struct{} // closed when it has ended
	readerErr  error         // why it ended
}

func newConfirmWindow(options publishOptions) *confirmWindow {
	p := &confirmWindow{
		publishOptions: options, outOfOrder: map[uint64]bool{},
		progress: make(chan struct{}, 1), readerDone: make(chan struct{}),
	}
	if p.confirmed != nil {
		p.dueTimes = make([]atomic.Int64, p.window)
	}
	return p
}

// add gives a message the next tag.
func (p *confirmWindow) add(s stamp) {
	p.sent++
	if len(p.dueTimes) > 0 {
		p.dueTimes[p.sent%uint64(p.window)].Store(int64(s.due))
	}
}

func (p *confirmWindow) exceeds(inFlight int) bool {
	return p.confirmedThrough.Load()+uint64(inFlight) < p.sent
}

func (p *confirmWindow) noteProgress() {
	select {
	case p.progress <- struct{}{}:
	default:
	}
}

func (p *confirmWindow) awaitProgress() error {
	select {
	case <-p.progress:
		return nil
	case <-p.readerDone:
		return p.readerErr
	}
}

// awaitRoom returns once no more than inFlight messages lack the confirm that they asked for.
func (p *confirmWindow) awaitRoom(inFlight int, flush func() error) error {
	for p.window > 0 && p.exceeds(inFlight) {
		if err := flush(); err != nil {
			return err
		}
		if err := p.awaitProgress(); err != nil {
			return err
		}
	}
	return nil
}

// confirm takes confirms in any order.
func (p *confirmWindow) confirm(tag uint64, multiple bool) error {
	through := p.confirmedThrough.Load()
	if tag > through+uint64(p.window) {
		return fmt.Errorf("the broker confirmed message %d, which was not sent", tag)
	}
	if !multiple && tag > through+1 {
		p.outOfOrder[tag] = true
		p.report(tag)
		return nil
	}
	for through < tag || p.outOfOrder[through+1] {
		through++
		if p.outOfOrder[through] {
			delete(p.outOfOrder, through)
		} else {
			p.report(through)
		}
	}
	p.confirmedThrough.Store(through)
	return nil
}

func (p *confirmWindow) report(tag uint64) {
	if p.confirmed != nil {
		p.confirmed(time.Duration(p.dueTimes[tag%uint64(p.window)].Load()))
	}
}

// readConfirms is the confirm reader of a protocol in which each read may bring many. It ends at the first error.
func (p *confirmWindow) readConfirms(read func() error, fail func(error)) {
	defer close(p.readerDone)
	for p.readerErr == nil {
		p.readerErr = read()
		p.noteProgress()
	}
	if !errors.Is(p.readerErr, errClosed) {
		fail(p.readerErr)
	}
}
