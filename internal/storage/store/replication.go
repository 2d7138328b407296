package store

import (
	"cmp"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// In a cluster the raft log takes the place of the journal's files. The leader's batches
// become its entries, and "committed" means that a majority has synced them. Generations
// are then only each node's own measure of when to flush, and of how much of the log it still needs.

const (
	// A batch waits while minInFlight are uncommitted, unless it has reached fullBatch.
	// That is group commit: fewer and fuller entries cost every node less. Between distant nodes it would add
	// much of a round trip to each confirm, so one more may go for each inFlightEvery that the quickest commit takes.
	minInFlight, maxInFlight = 2, 64
	inFlightEvery            = time.Millisecond
	fullBatch                = 256 << 10

	// The window is how far publishers may run ahead of the commits. It is
	// what fullRate needs at the quickest of the last windowSamples commits.
	fullRate      = 400 // bytes in a microsecond
	maxWindow     = 8 << 20
	windowSamples = 32
)

// replication is the journal's state on a member of a cluster. It is under the journal's lock.
type replication struct {
	applied uint64 // the index of the last entry that memory shows anything of
	nextSeq uint64 // see [format.Progress]
	marks   []mark // one for each generation that has an entry and is not retired, oldest first

	// These are the leader's.
	inFlight     []proposal // oldest first
	held         bool       // pending batches were asked for, and had to wait
	window       int64
	moreInFlight int
	quickest     time.Duration
	samples      int
}

// A mark says that once a generation is retired, no entry up to an index is needed.
type mark struct{ generation, index uint64 }

// A proposal is a batch that is on its way through the raft log.
type proposal struct {
	generation uint64
	end        Position
	size       int
	since      time.Time
}

func (s *Store) replicated() bool { return s.journal.replication != nil }

func (r *replication) mark(generation, index uint64) {
	r.applied = index
	if last := len(r.marks) - 1; last >= 0 && r.marks[last].generation == generation {
		r.marks[last].index = index
	} else {
		r.marks = append(r.marks, mark{generation, index})
	}
}

// countEntry accounts for a committed entry that is not one of this journal's batches, and returns its generation.
func (j *journal) countEntry(index uint64, size int) (generation uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.replication
	if len(j.pending) == 0 { // or their offsets would not add up
		j.makeRoom(size)
		j.size += int64(size)
	}
	generation = j.generation
	if len(r.inFlight) > 0 {
		generation = r.inFlight[0].generation
	} else if len(j.pending) > 0 {
		generation = j.pending[0].generation
	}
	r.mark(generation, index)
	j.checkLimits()
	return generation
}

func (j *journal) raiseNextSeq(seq uint64) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.replication.nextSeq = max(j.replication.nextSeq, seq)
	return j.replication.nextSeq
}

// progress returns what the manifest shows once the generations up to the given one are retired.
func (j *journal) progress(before format.Progress, retired uint64) format.Progress {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.replication
	for len(r.marks) > 1 && r.marks[1].generation <= retired {
		r.marks = r.marks[1:]
	}
	p := format.Progress{Retired: before.Retired, Applied: max(before.Applied, r.applied), NextSeq: r.nextSeq}
	if len(r.marks) > 0 && r.marks[0].generation <= retired {
		p.Retired = r.marks[0].index
	}
	return p
}

func (k *keeper) updateReplicaManifest(retired uint64) error {
	p := k.store.journal.progress(k.manifest.Progress(), retired)
	if prepare := k.store.options.BeforeRetiring; prepare != nil && p.Retired > k.manifest.Progress().Retired {
		if err := prepare(); err != nil {
			return err
		}
	}
	err := k.manifest.UpdateReplica(k.manifestChanges, retired, p)
	if err == nil {
		k.retiredIndex.Store(p.Retired)
	}
	return err
}

// runProposer is the leader's writer: it hands batches to the raft log, which copies them.
func (j *journal) runProposer(propose func(records []byte) error, stop <-chan struct{}) {
	var batches []batch
	for {
		idle := false
		select {
		case <-j.wakeWriter:
		case <-j.idleTimer.C:
			idle = true
		case <-stop:
			return
		}
		batches = j.takeProposals(batches[:0], idle)
		for i := range batches {
			if err := propose(batches[i].data[format.BatchMarkSize:]); err != nil {
				j.fail(err)
				return
			}
		}
		j.mu.Lock()
		for i := range batches {
			j.keepBuffer(batches[i].data)
		}
		j.mu.Unlock()
		clear(batches)
	}
}

// takeProposals is [journal.takePending] for the proposer.
func (j *journal) takeProposals(empty []batch, idle bool) (batches []batch) {
	j.lockBetweenBatches()
	defer j.mu.Unlock()
	r := j.replication
	if idle {
		j.idleArmed = false
		j.dropBuffersIfUnused()
	}
	if len(j.pending) == 0 {
		return empty
	}
	// A fan-out is not cut in two, or its messages would be in both entries.
	small := len(j.pending) == 1 && len(j.pending[0].data) < fullBatch
	r.held = j.fanouts > 0 || small && len(r.inFlight) >= minInFlight+r.moreInFlight
	if r.held {
		return empty
	}
	now := time.Now()
	for _, b := range j.pending {
		r.inFlight = append(r.inFlight, proposal{b.generation, b.end, len(b.data), now})
	}
	batches, j.pending = j.pending, empty
	return batches
}

// commitProposal records that the oldest proposal is committed at an index, and returns it.
func (j *journal) commitProposal(index uint64) proposal {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.replication
	p := r.inFlight[0]
	r.inFlight = append(r.inFlight[:0], r.inFlight[1:]...)
	if j.err == nil {
		j.committed.Store(uint64(p.end))
	}
	r.mark(p.generation, index)
	r.adaptWindow(time.Since(p.since))
	j.armIdleTimer()
	j.checkLimits()
	if r.held {
		wake.Up(j.wakeWriter)
	}
	return p
}

// adaptWindow goes by the quickest commit, since the slower ones have waited behind a full window.
func (r *replication) adaptWindow(took time.Duration) {
	r.quickest = min(cmp.Or(r.quickest, took), took)
	r.samples++
	if r.samples == windowSamples {
		r.window = min(max(r.quickest.Microseconds()*fullRate, maxUnsynced), maxWindow)
		r.moreInFlight = min(int(r.quickest/inFlightEvery), maxInFlight-minInFlight)
		r.quickest, r.samples = 0, 0
	}
}
