package store

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

const (
	// maxUnsynced is how far publishers may run ahead of the disk. Every confirm
	// waits behind that much, so more would raise a slow disk's rate at the cost of latency.
	maxUnsynced = 512 << 10
	// idleDelay is how long settlements wait for a publisher to start a commit
	// that they can join.
	idleDelay = 25 * time.Millisecond
	// maxOverfill is how many times its size a file may reach for the sake of fan-outs.
	maxOverfill = 16
	// Two buffers are enough: one batch is filled while another is written.
	maxFreeBuffers    = 2
	maxFreeBufferSize = 4 << 20
)

// A batch is records that are written and synced together.
type batch struct {
	generation uint64
	// scope is the same for batches whose copy records may refer to one another's messages: those of
	// a generation. But an entry of a raft log stands alone, so there each batch has a scope of its own.
	scope  uint64
	offset int64 // in the generation's file
	data   []byte
	end    Position
}

// The journal is the write-ahead log that all queues share. This type gathers
// records into batches and does no I/O; the [writer] takes the batches to disk.
//
// A generation is filled, then waits, and is retired once segments and the
// manifest hold all that it says. Its file can then be reused.
//
// Invariants: committed <= appended, and retired < generation until the store closes.
type journal struct {
	store    *Store
	fileSize int64

	// Written under mu, and read without it.
	committed atomic.Uint64 // a Position
	congested atomic.Bool
	waitCount atomic.Int32 // len(waits)

	wakeWriter, wakeNotifier chan struct{}

	// cut is read-held by each [Store.Together], and held to end a batch or a generation by force. It comes before a log's lock.
	cut sync.RWMutex

	mu             sync.Mutex
	generation     uint64 // the one that is being filled
	size           int64  // of its file, once all that is pending is written
	retiring       uint64 // the keeper has been asked to retire the generations up to this one
	retired        uint64 // and has done so up to this one
	fanouts        int    // that are keeping the generation open; see [Store.BeginFanout]
	together       int    // callers whose records must stay in one batch
	appended       Position
	pending        []batch // not yet taken by the writer; at most one for each generation
	freeBuffers    [][]byte
	waits          []wait
	idleTimer      *time.Timer // wakes the writer when nobody else does
	idleArmed      bool
	appendedAtIdle Position     // when that timer last fired
	replication    *replication // nil on a single node
	tail           []byte       // a copy of the latest records, or nil; see [Backup]
	err            error        // once set, nothing more is appended or committed
}

func newJournal(s *Store) *journal {
	return &journal{
		store:        s,
		fileSize:     s.options.JournalFileSize,
		size:         format.HeaderSize,
		idleTimer:    stoppedTimer(),
		wakeWriter:   make(chan struct{}, 1),
		wakeNotifier: make(chan struct{}, 1),
	}
}

// appendRuns records messages. If there are several runs, they all go into one batch.
func (j *journal) appendRuns(runs []run) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	isState := runs[0].lane.id&State != 0
	if j.err != nil {
		if isState { // such as a consumer's offset, which has no receipt of its own
			j.noteUnstored()
		}
		return j.err
	}
	if len(runs) > 1 {
		j.makeRoom(sizeOfRuns(runs))
		j.together++
		defer func() { j.together-- }()
	}
	for _, r := range runs {
		j.appendMessages(r.lane.place(r.first), r.entries)
	}
	if isState { // no publisher may be about to ask for a commit
		j.armIdleTimer()
	}
	j.checkLimits()
	return nil
}

// noteUnstored follows a change that a failed journal has dropped. It takes a position that will
// never be committed, so that whoever waits for that change hears that it is not stored.
func (j *journal) noteUnstored() { j.appended++ }

func sizeOfRuns(runs []run) (size int) {
	for _, r := range runs {
		for _, e := range r.entries {
			size += format.MaxRecordOverhead + len(e.Message)
		}
	}
	return size
}

// appendMessages gives entries consecutive sequence numbers, from the given place on. The caller holds j.mu.
func (j *journal) appendMessages(at format.Place, entries []*Entry) {
	for _, e := range entries {
		// If another queue has journaled the message, a short copy record will do.
		// But the original must be in the same scope, as each is read by itself.
		size := format.MaxRecordOverhead
		if e.generation != j.generation || !j.fits(size) {
			size += len(e.Message)
		}
		b := j.batchFor(size)
		if e.scope == b.scope {
			b.data = format.AppendCopy(b.data, at, e.original)
		} else {
			b.data = format.AppendMessage(b.data, at, e.Message)
			e.generation, e.scope, e.original = b.generation, b.scope, at
		}
		j.advance(b)
		e.Position = b.end
		at.Seq++
	}
	if r := j.replication; r != nil {
		r.nextSeq = max(r.nextSeq, at.Seq)
	}
}

// appendSettled starts no commit. If a crash loses the record, the messages are only redelivered.
func (j *journal) appendSettled(first format.Place, last uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		j.noteUnstored()
		return
	}
	b := j.batchFor(format.MaxRecordOverhead)
	b.data = format.AppendSettled(b.data, first, last)
	j.advance(b)
	j.checkLimits()
	j.armIdleTimer()
}

// appendReturned starts a commit at once. The message is about to be delivered
// again, and a count that lags behind at a crash gives it extra tries.
func (j *journal) appendReturned(at format.Place, returns uint16) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return
	}
	b := j.batchFor(format.MaxRecordOverhead)
	b.data = format.AppendReturned(b.data, at, returns)
	j.advance(b)
	j.checkLimits()
	wake.Up(j.wakeWriter)
}

// takePending gives the writer the pending batches, in exchange for an empty list.
func (j *journal) takePending(empty []batch, idle bool) (batches []batch, retired uint64) {
	j.lockBetweenBatches()
	defer j.mu.Unlock()
	if idle {
		j.idleArmed = false
		j.dropBuffersIfUnused()
	}
	batches, j.pending = j.pending, empty
	return batches, j.retired
}

// commit records that the writer has synced b.
func (j *journal) commit(b *batch) {
	j.mu.Lock()
	defer j.mu.Unlock()
	// After a failure, waiters may have been told that b will never be committed.
	if j.err == nil {
		j.committed.Store(uint64(b.end))
	}
	j.keepBuffer(b.data)
	j.armIdleTimer() // so that the head is updated if no batch follows
	j.checkLimits()
}

// generationToRetire returns the generation that the keeper should retire, or 0.
func (j *journal) generationToRetire() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.retiring > j.retired {
		return j.retiring
	}
	return 0
}

func (j *journal) lastRetiredGeneration() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.retired
}

// lastUsedGeneration returns the newest generation that has a record. An empty
// one has no file yet, so the next start can use its number.
func (j *journal) lastUsedGeneration() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.size == format.HeaderSize {
		return j.generation - 1
	}
	return j.generation
}

// retire records that the manifest no longer needs the generations up to the given one.
func (j *journal) retire(generation uint64) {
	j.mu.Lock()
	j.retired = generation
	j.checkLimits()
	j.mu.Unlock()
	wake.Up(j.wakeWriter) // to trim the files
}

// fail ends all commits, and reports whether it is the first call to do so.
func (j *journal) fail(err error) (first bool) {
	j.mu.Lock()
	first = j.err == nil
	if first {
		j.err = err
		j.pending = nil
		j.checkLimits()
	}
	j.mu.Unlock()
	wake.Up(j.wakeNotifier)
	return first
}

// The caller of each method below holds j.mu.

// fits reports whether the current generation has room for a batch with a record of that size.
func (j *journal) fits(size int) bool {
	if j.together > 0 {
		return true
	}
	if j.fanouts > 0 {
		return j.size < maxOverfill*j.fileSize
	}
	return j.size+int64(format.BatchMarkSize+size) <= j.fileSize
}

// makeRoom starts a new generation if need be. An empty one takes any record, however large.
func (j *journal) makeRoom(size int) {
	if j.size > format.HeaderSize && !j.fits(size) && j.err == nil {
		j.generation++
		j.size = format.HeaderSize
	}
}

// closeGeneration has the keeper's next round retire all that is in the journal now.
func (j *journal) closeGeneration() {
	if j.size > format.HeaderSize { // an empty one has no file, and a start would take that for a loss
		j.generation++
		j.size = format.HeaderSize
	}
	j.retiring = j.generation - 1
}

// batchFor returns the batch that is to take a record of up to that size.
func (j *journal) batchFor(size int) *batch {
	j.makeRoom(size)
	if last := len(j.pending) - 1; last >= 0 && j.pending[last].generation == j.generation {
		return &j.pending[last]
	}
	data := format.AppendBatchMark(j.takeBuffer())
	scope := j.generation
	if j.replication != nil {
		scope = uint64(j.appended) + 1
	}
	j.pending = append(j.pending, batch{generation: j.generation, scope: scope, offset: j.size, data: data})
	b := &j.pending[len(j.pending)-1]
	j.advance(b)
	return b
}

func (j *journal) keepBuffer(b []byte) {
	if cap(b) <= maxFreeBufferSize && len(j.freeBuffers) < maxFreeBuffers {
		j.freeBuffers = append(j.freeBuffers, b[:0])
	}
}

// dropBuffersIfUnused follows the idle timer. An idle broker should hold no memory for batches. A busy
// one often has nothing pending too, so it takes a whole period with no append.
func (j *journal) dropBuffersIfUnused() {
	if j.appended == j.appendedAtIdle {
		j.freeBuffers = nil
	} else {
		j.appendedAtIdle = j.appended
		j.armIdleTimer()
	}
}

func (j *journal) takeBuffer() []byte {
	last := len(j.freeBuffers) - 1
	if last < 0 {
		return nil
	}
	buffer := j.freeBuffers[last]
	j.freeBuffers[last] = nil
	j.freeBuffers = j.freeBuffers[:last]
	return buffer
}

// advance moves the end of the journal past what was just added to b.
func (j *journal) advance(b *batch) {
	size := b.offset + int64(len(b.data))
	if j.tail != nil {
		j.tail = append(j.tail, b.data[j.size-b.offset:]...)
	}
	j.appended += Position(size - j.size)
	j.size = size
	b.end = j.appended
}

func (j *journal) armIdleTimer() {
	if !j.idleArmed {
		j.idleArmed = true
		j.idleTimer.Reset(idleDelay)
	}
}

// checkLimits asks for a retirement when one is due, and decides whether publishers must wait.
func (j *journal) checkLimits() {
	if due := j.dueGeneration(); due > j.retiring {
		j.retiring = due
		j.store.keeper.runNow()
	}
	// A journal that has failed refuses publishers, so they need not wait for it.
	congested := j.err == nil && j.tooFarAhead()
	if congested != j.congested.Load() {
		j.congested.Store(congested)
		if !congested {
			j.store.signalCongestionEnd()
		}
	}
}

// dueGeneration returns the newest generation that should be retired. Each waits
// until the next is half full, so that messages that are consumed promptly are
// settled by then, and need no flush.
func (j *journal) dueGeneration() uint64 {
	if j.size >= j.fileSize/2 || j.generation == 1 {
		return j.generation - 1
	}
	return j.generation - 2
}

// tooFarAhead reports whether appends have outrun the writer or the keeper.
func (j *journal) tooFarAhead() bool {
	unsynced := uint64(j.appended) - j.committed.Load()
	// The current generation counts as one file at most. If a large message
	// overfills it, it cannot retire until a publisher begins the next.
	unretired := int64(j.generation-j.retired-1)*j.fileSize + min(j.size, j.fileSize)
	heldOpen := j.fanouts > 0 && j.size > j.fileSize // so that fan-outs cannot overlap for ever
	window := int64(maxUnsynced)
	if j.replication != nil {
		window = j.replication.window
	}
	return int64(unsynced) > window || unretired > j.fileSize*5/2+window-maxUnsynced || heldOpen
}
