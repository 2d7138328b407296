package store

import "slices"

// This file keeps pages within [Options.MemoryBudget]. Over the budget, the keeper
// spills them to disk. Over the ceiling, publishers also wait.

// delayedWeight multiplies the memory of delayed pages. They are known to have
// a wait ahead, so they should go to disk sooner than others.
const delayedWeight = 8

// setMemoryUsed sets what p counts for against the budget. The keeper hears of it from reportMemory.
func (p *page) setMemoryUsed(bytes int) {
	if p.lane.delayed() {
		bytes *= delayedWeight
	}
	p.lane.log.memoryDelta += int64(bytes - p.memoryUsed)
	p.memoryUsed = bytes
}

// addMemoryUsed changes the total, and acts if that crosses the budget or the ceiling.
func (k *keeper) addMemoryUsed(delta int64) {
	after := k.memoryUsed.Add(delta)
	before := after - delta
	budget, ceiling := k.store.options.MemoryBudget, k.memoryCeiling()
	switch {
	case before > ceiling && after <= ceiling:
		k.store.signalCongestionEnd()
	case before <= budget && after > budget:
		k.runNow()
	}
}

func (k *keeper) memoryCeiling() int64 { return k.store.options.MemoryBudget * 3 / 2 }

func (k *keeper) overBudget() bool { return k.memoryUsed.Load() > k.store.options.MemoryBudget }

// evictIfShortOfMemory evicts what was loaded under this hold of the lock, if memory is well
// over the ceiling. Readers do not wait for the keeper, so they could otherwise outrun it.
func (l *QueueLog) evictIfShortOfMemory() {
	if l.justLoaded == nil {
		return
	}
	if l.shortOfMemory() {
		for _, p := range l.justLoaded {
			p.evictIfLive()
		}
	}
	l.justLoaded = nil
}

func (l *QueueLog) shortOfMemory() bool {
	return l.store.keeper.memoryUsed.Load()+l.memoryDelta > l.store.options.MemoryBudget*7/4
}

// evictDelivered comes before a lane reads on. Consumers that keep up can be given a whole
// backlog under one hold of the lock, and meanwhile the keeper can evict none of it.
func (l *QueueLog) evictDelivered() {
	if l.shortOfMemory() {
		l.justLoaded = slices.DeleteFunc(l.justLoaded, func(p *page) bool {
			delivered := p.readAhead && p.ready == 0
			if delivered {
				p.evictIfLive()
			}
			return delivered
		})
	}
	l.reportMemory() // to other queues that are doing the same
}

func (l *QueueLog) reportMemory() {
	if l.memoryDelta != 0 {
		l.store.keeper.addMemoryUsed(l.memoryDelta)
		l.memoryDelta = 0
	}
}

// readTurns bound the pages that are being read. The budget hears of a page only once it is loaded, and
// a goroutine loses its processor in each read. So a thousand consumers could hold a thousand pages at once.
type readTurns struct{ ordinary, large chan struct{} }

// largeRead is the size from which a page has a large message. It must not keep ordinary ones waiting.
const largeRead = 1 << 20

func newReadTurns() readTurns { return readTurns{make(chan struct{}, 16), make(chan struct{}, 2)} }

func (t readTurns) of(size int) chan struct{} {
	if size >= largeRead {
		return t.large
	}
	return t.ordinary
}

// spill brings memory down to half the budget, once it is over the budget.
func (k *keeper) spill() error {
	if !k.overBudget() {
		return nil
	}
	logs := k.allLogs()
	// Long lanes go first, since their messages will wait the longest.
	if err := k.spillLanes(logs, maxPageSize); err != nil {
		return err
	}
	return k.spillLanes(logs, 1)
}

// spillLanes spills the lanes that use at least minBytes, a log at a time, until that is enough.
func (k *keeper) spillLanes(logs []*QueueLog, minBytes int) error {
	s := spill{excess: k.memoryUsed.Load() - k.store.options.MemoryBudget/2, minBytes: minBytes}
	for _, l := range logs {
		if s.excess <= 0 && !s.shared {
			break
		}
		s.take(l)
	}
	f := flusher{keeper: k}
	f.flushInOrder(s.young)
	return f.finishSegment()
}

// A spill gathers the young transient pages that are to be flushed.
type spill struct {
	excess   int64
	minBytes int
	young    []youngPage
	// shared says that some of them share messages. The rest of such pages must then
	// go too: the memory is not free before they have, and later they would need a second copy.
	shared bool
}

// take evicts the loaded pages of the log's lanes that are chosen, and gathers their young ones.
func (s *spill) take(l *QueueLog) {
	l.Lock()
	defer l.Unlock()
	for _, ln := range l.lanes {
		used, shared := 0, false
		for _, p := range ln.pages {
			used += p.memoryUsed
			shared = shared || p.shared && p.extent == nil && p.memoryUsed > 0
		}
		chosen := s.excess > 0 && used >= s.minBytes || s.shared && shared
		if chosen {
			s.excess -= int64(used)
			s.shared = s.shared || shared
			s.takeLane(ln)
		}
	}
}

func (s *spill) takeLane(ln *Lane) {
	var age int64
	for _, p := range ln.pages {
		switch {
		case p.memoryUsed == 0: // evicted already, or young and durable
		case p.extent != nil:
			p.evict()
		default:
			if last := p.slots[len(p.slots)-1].message; last != nil {
				age = max(age, last.Arrival())
			}
			s.young = append(s.young, youngPage{p, age})
		}
	}
}
