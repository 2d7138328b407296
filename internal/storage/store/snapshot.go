package store

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/format"
)

// A Snapshot is a replica's state at one index of the raft log: its manifest, and
// the segments that this lists. They stay on disk until Release.
type Snapshot struct {
	Index    uint64
	Manifest []byte
	Segments []uint64
	Release  func()
}

// Segments returns the ids of the segments that are in use, oldest first. A
// segment never changes, so most of a snapshot can be copied before it is taken.
func (r *Replica) Segments() (ids []uint64, err error) {
	err = r.errand(func() error {
		ids = slices.Sorted(maps.Keys(r.noteSizes()))
		return nil
	})
	return ids, err
}

// noteSizes is an errand. A file that is cut between two records passes its checksums, and only its size shows that.
func (r *Replica) noteSizes() map[uint64]int64 {
	sizes := r.keeper.durableSizes()
	r.sizes.Store(&sizes)
	return sizes
}

// freshnessWait is how long a snapshot waits for the manifest to be brought up to date.
const freshnessWait = 500 * time.Millisecond

// Snapshot takes one that has all that was committed before the call, if a round can be finished
// soon. Otherwise it is of the manifest as it stands, and the raft log still has the rest.
func (r *Replica) Snapshot() (*Snapshot, error) {
	r.applying.Lock()
	r.journal.lockBetweenBatches()
	r.journal.closeGeneration()
	r.journal.mu.Unlock()
	r.applying.Unlock()
	_ = r.awaitRound(time.After(freshnessWait))
	k, s := r.keeper, new(Snapshot)
	err := r.errand(func() (err error) {
		r.noteSizes()
		s.Index = r.Retired()
		s.Manifest, err = k.manifest.Bytes()
		if err == nil {
			k.pins.Add(1)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.Release = func() {
		k.pins.Add(-1)
		k.runSoon()
	}
	listings, err := ListingsOf(s.Manifest, r.disk.Path(format.ManifestName))
	if err != nil {
		s.Release()
		r.damaged.CompareAndSwap(nil, &err)
		return nil, err
	}
	for _, l := range listings {
		s.Segments = append(s.Segments, l.Segment)
	}
	slices.Sort(s.Segments)
	s.Segments = slices.Compact(s.Segments)
	return s, nil
}

// ListingsOf verifies the manifest of a snapshot, and returns what it lists. The path is for errors.
func ListingsOf(manifest []byte, path string) ([]format.Listing, error) {
	h, err := format.ReadHeader(bytes.NewReader(manifest), path, format.KindManifest)
	if err != nil {
		return nil, err
	}
	return format.ParseManifest(manifest, h, path)
}

// CopySegment writes a segment that Segments or Snapshot has named to w, unless it has been removed.
func (r *Replica) CopySegment(id uint64, w io.Writer) (found bool, err error) {
	_, found, err = r.copySegment(id, (*r.sizes.Load())[id], w)
	return found, err
}
