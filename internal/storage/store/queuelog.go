package store

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A QueueLog is the messages of one queue. Its lock guards its lanes and their
// pages too, and the queue uses it as its own.
type QueueLog struct {
	mu    sync.Mutex
	store *Store
	id    uint64 // the queue's id in the catalog, or 0 if it has none

	lanes []*Lane // highest id first, which puts those of state in front, and then the delayed ones
	// How many those are.
	stateLanes, delayedLanes int32

	nextSeq uint64
	// Messages with lower numbers were here at a crash. Deliveries are not
	// journaled, so any of them may have been delivered before.
	redeliveredBelow uint64
	deliveredBelow   uint64 // no message from this number on has been taken since the start
	timed            bool   // some message has had a TTL of its own
	expiry           int64  // see [QueueLog.Expiry]

	// Sums over the pages. live is ready, delayed and taken messages and states together.
	live, ready, delayed, states int
	readyBytes, delayedBytes     int64

	// These gather under the lock and Unlock passes them on, so that work on many
	// messages touches what all queues share only once.
	memoryDelta int64 // for the keeper: the change in the pages' memoryUsed
	owedDelta   int64 // and in their owed
	justLoaded  []*page
	settledLane *Lane    // for the journal: the lane of the settled range, or nil if there is none
	settled     seqRange // consecutive settlements, which make one record

	unreadable map[*page]error // the pages whose last read failed; see damage.go

	// Work for the keeper's next round.
	queuedPages     []*page   // those with queuedForKeeper set
	releasedExtents []*extent // those that no page uses any more
	inChangedList   bool      // the log is in keeper.changedLogs
	inUnflushedList bool      // the log is in keeper.unflushedLogs
}

// A seqRange is the sequence numbers from first to last, inclusive.
type seqRange struct{ first, last uint64 }

// An Entry is a message on its way into one or more logs, and what became of
// it. It belongs to one goroutine.
type Entry struct {
	Message  message.Message
	Accepted bool     // some queue took it
	Copies   uint32   // how many did
	Refusal  error    // why some queue would not
	Position Position // it is safe once this is committed

	// Where its bytes are in the journal, for the next log's record to refer to.
	generation uint64 // 0 until it is journaled
	scope      uint64 // see [batch]
	original   format.Place
}

// Lock locks the log.
func (l *QueueLog) Lock() { l.mu.Lock() }

// Unlock unlocks the log. By then the journal has all that was settled under the lock.
func (l *QueueLog) Unlock() {
	defer l.mu.Unlock()
	if l.settledLane != nil || l.memoryDelta != 0 || l.owedDelta != 0 || l.justLoaded != nil {
		l.passOnChanges()
	}
}

func (l *QueueLog) passOnChanges() {
	defer func() {
		if panicked := recover(); panicked != nil {
			l.Poison(panicked)
			panic(panicked)
		}
	}()
	l.journalSettled()
	l.evictIfShortOfMemory()
	l.reportMemory()
	if l.owedDelta != 0 {
		l.store.owed.Add(l.owedDelta)
	}
	l.owedDelta = 0
}

// Poison fails the store after a panic under the log's lock. The log may be half
// changed, and storing more from it could lose messages that are safe on disk.
func (l *QueueLog) Poison(panicked any) { l.store.Fail(fmt.Errorf("a queue panicked: %v", panicked)) }

// Len returns the number of messages that are ready, delayed or taken.
func (l *QueueLog) Len() int { return l.live - l.states }

// Ready returns the number of messages that can be taken.
func (l *QueueLog) Ready() int { return l.ready }

// ReadyBytes returns the size of the ready messages' bodies.
func (l *QueueLog) ReadyBytes() int64 { return l.readyBytes }

// Delayed returns the number of messages in delayed lanes, and the size of their bodies.
func (l *QueueLog) Delayed() (count int, bytes int64) { return l.delayed, l.delayedBytes }

// NextSeq returns the number that the next message will have.
func (l *QueueLog) NextSeq() uint64 { return l.nextSeq }

// Timed reports whether any message may have a TTL of its own.
func (l *QueueLog) Timed() bool { return l.timed }

// Lanes returns the lanes of ready messages, highest id first. The caller does not change the slice.
func (l *QueueLog) Lanes() []*Lane { return l.lanes[l.stateLanes+l.delayedLanes:] }

// DelayedLanes is Lanes for the delayed ones. It also removes those that are
// empty: their ids stand for times, so they would pile up and never be used again.
func (l *QueueLog) DelayedLanes() []*Lane {
	start, end := int(l.stateLanes), int(l.stateLanes+l.delayedLanes)
	kept := slices.DeleteFunc(l.lanes[start:end], func(ln *Lane) bool { return len(ln.pages) == 0 })
	l.lanes = slices.Delete(l.lanes, start+len(kept), end)
	l.delayedLanes = int32(len(kept))
	return kept
}

// Find returns the lane with that id if it has a ready message, or nil.
func (l *QueueLog) Find(id LaneID) *Lane {
	if i, ok := l.laneIndex(id); ok && l.lanes[i].ready > 0 {
		return l.lanes[i]
	}
	return nil
}

func (l *QueueLog) laneIndex(id LaneID) (int, bool) {
	return slices.BinarySearchFunc(l.lanes, id, func(ln *Lane, id LaneID) int { return cmp.Compare(id, ln.id) })
}

// lane returns the lane with that id, which it adds if need be.
func (l *QueueLog) lane(id LaneID) *Lane {
	i, ok := l.laneIndex(id)
	if !ok {
		l.lanes = slices.Insert(l.lanes, i, &Lane{log: l, id: id})
		if id&Delayed != 0 {
			l.delayedLanes++
		} else if id&State != 0 {
			l.stateLanes++
		}
	}
	return l.lanes[i]
}

// Append adds messages to the end of a lane, and sets what became of each.
func (l *QueueLog) Append(id LaneID, entries []*Entry) { l.append(l.nextRun(id, entries)) }

// A run is messages that are about to get consecutive numbers in a lane.
type run struct {
	lane    *Lane
	first   uint64
	entries []*Entry
}

// nextRun gives out the numbers.
func (l *QueueLog) nextRun(id LaneID, entries []*Entry) run {
	ln := l.lane(id)
	if id == StreamLane {
		return run{ln, ln.End(), entries}
	}
	l.nextSeq += uint64(len(entries))
	return run{ln, l.nextSeq - uint64(len(entries)), entries}
}

// append takes all the runs or none, also across a crash. Their lanes are all durable, or all not.
func (l *QueueLog) append(runs ...run) {
	var err error
	if runs[0].lane.durable() {
		// Tell the keeper first. In the other order it could retire the messages'
		// generation without knowing that this log has pages to flush.
		l.markUnflushed()
		err = l.store.journal.appendRuns(runs)
	}
	for _, r := range runs {
		if err == nil {
			r.push()
			continue
		}
		for _, e := range r.entries {
			e.Refusal = err
		}
	}
}

func (r run) push() {
	durable := r.lane.durable()
	for i, e := range r.entries {
		var generation uint64
		if durable {
			generation = e.generation
		}
		p := r.lane.push(r.first+uint64(i), e.Message, generation, len(r.entries)-i-1)
		if durable {
			p.addOwed(flushedSize(e.Message, e.original.Queue != r.lane.log.id))
		}
		e.Accepted = true
		e.Copies++
	}
}

// AppendReturned is Append for one message that keeps its count of failed deliveries.
func (l *QueueLog) AppendReturned(id LaneID, e *Entry, returns int) {
	l.Append(id, []*Entry{e})
	if e.Accepted {
		ln := l.lane(id)
		p := ln.lastPage()
		ln.setReturns(p, &p.slots[len(p.slots)-1], returns)
	}
}

// Drop removes every message, taken ones too. It journals nothing, because
// recovery ignores the messages of a queue that the catalog does not have. So
// the caller must delete the queue from the catalog first.
func (l *QueueLog) Drop() {
	for _, ln := range l.lanes {
		for _, p := range ln.pages {
			if p.extent != nil {
				p.extent.abandoned = true
			}
			p.discard()
		}
		ln.removeEmptyPages()
	}
	l.store.keeper.removeLog(l)
	if len(l.releasedExtents) > 0 {
		l.store.keeper.runNow() // someone may be deleting the queue to free the disk
	}
}

// recordSettled notes for the journal that a range of a lane is gone.
func (l *QueueLog) recordSettled(ln *Lane, first, last uint64) {
	if !ln.durable() {
		return
	}
	if l.settledLane == ln && l.settled.last+1 == first {
		l.settled.last = last
		return
	}
	l.journalSettled()
	l.settledLane, l.settled = ln, seqRange{first, last}
}

func (l *QueueLog) journalSettled() {
	if ln := l.settledLane; ln != nil {
		l.settledLane = nil
		l.store.journal.appendSettled(ln.place(l.settled.first), l.settled.last)
	}
}

// markChanged tells the keeper that the log has queued pages or released extents.
func (l *QueueLog) markChanged() {
	if !l.inChangedList {
		l.inChangedList = true
		l.store.keeper.addChangedLog(l)
	}
}

// markUnflushed tells the keeper that the log has messages that only the journal holds.
func (l *QueueLog) markUnflushed() {
	if !l.inUnflushedList {
		l.inUnflushedList = true
		l.store.keeper.addUnflushedLog(l)
	}
}
