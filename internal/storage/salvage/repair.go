package salvage

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Repair makes the store hold just the messages that were saved. The caller
// first keeps a copy of [Report.Files].
//
// Intact records in segments stay where they are, and the other messages go to
// one new segment. A new manifest then lists them all and retires the whole
// journal, in one step. So if Repair is interrupted, a new survey saves the same messages.
func (r *Report) Repair() error {
	if err := format.MakeDirs(r.disk); err != nil {
		return err
	}
	for id, seed := range r.guessedSeeds {
		if err := r.rewriteSegmentHeader(id, seed); err != nil {
			return err
		}
	}
	if err := r.writeNewSegment(); err != nil {
		return err
	}
	// Without the clean flag, the next start marks every message as redelivered.
	clean := r.manifest.Clean && !r.MayRedeliver
	if err := format.InstallManifest(r.disk, r.listings(), r.lastGeneration, clean); err != nil {
		return err
	}
	if err := r.removeDamagedJournalFiles(); err != nil {
		return err
	}
	return format.InstallHead(r.disk)
}

func (r *Report) rewriteSegmentHeader(id uint64, seed uint32) error {
	f, err := r.disk.Open(format.SegmentName(id))
	if err != nil {
		return err
	}
	err = format.Header{Kind: format.KindSegment, ID: id, Seed: seed}.Overwrite(f)
	return errors.Join(err, f.Sync(), f.Close())
}

// removeDamagedJournalFiles is needed because a start reads the header of every journal file, retired or not.
func (r *Report) removeDamagedJournalFiles() error {
	for _, name := range r.Files {
		if path.Dir(name) != format.JournalDir || name == format.HeadName {
			continue
		}
		err := errors.Join(vfs.Discard(r.disk, name), r.disk.SyncDir(format.JournalDir))
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) sortedLanes() []laneKey {
	return slices.SortedFunc(maps.Keys(r.lanes), func(a, b laneKey) int {
		return cmp.Or(cmp.Compare(a.queue, b.queue), cmp.Compare(a.lane, b.lane))
	})
}

// writeNewSegment writes the candidates that are in memory, after which all are on disk.
func (r *Report) writeNewSegment() error {
	h := format.NewHeader(format.KindSegment, r.lastSegment+1)
	data := h.Append(nil)
	for _, key := range r.sortedLanes() {
		candidates := r.lanes[key].candidates
		for i := range candidates {
			c := &candidates[i]
			if c.message == nil {
				continue
			}
			offset := len(data)
			data = format.AppendMessage(data, format.Place{Queue: key.queue, Lane: key.lane, Seq: c.Seq}, c.message)
			c.location = format.Location{Segment: h.ID, Offset: int64(offset)}
			c.size = len(data) - offset
			c.message = nil
		}
	}
	if len(data) == format.HeaderSize {
		return nil
	}
	format.SetChecksums(data[format.HeaderSize:], h.Seed)
	return vfs.Install(r.disk, format.SegmentName(h.ID), data)
}

// listings divides each lane's messages into extents.
func (r *Report) listings() []format.Listing {
	var listings []format.Listing
	for _, key := range r.sortedLanes() {
		rest := r.lanes[key].candidates
		for len(rest) > 0 {
			count := extentCount(rest)
			listings = append(listings, r.listing(key, rest[:count]))
			rest = rest[count:]
		}
	}
	return listings
}

// extentCount returns how many candidates, from the first on, lie side by side and fit in one extent.
func extentCount(candidates []candidate) int {
	start := candidates[0].location
	count, length, weight := 1, candidates[0].size, candidates[0].weight()
	for _, c := range candidates[1:] {
		adjacent := c.location == format.Location{Segment: start.Segment, Offset: start.Offset + int64(length)}
		if !adjacent || count == format.MaxExtentCount || weight+c.weight() > format.MaxExtentSize {
			break
		}
		count++
		length += c.size
		weight += c.weight()
	}
	return count
}

func (r *Report) listing(key laneKey, extent []candidate) format.Listing {
	listing := format.Listing{
		Location:         extent[0].location,
		Count:            len(extent),
		First:            format.Place{Queue: key.queue, Lane: key.lane, Seq: extent[0].Seq},
		Last:             extent[len(extent)-1].Seq,
		Expiry:           format.UnknownExpiry,
		Arrival:          extent[0].arrival,
		RedeliveredBelow: r.redeliveredBelow[key.queue],
	}
	needsSlots := slices.ContainsFunc(extent, func(c candidate) bool { return c.Delivered })
	previous := format.Slot{Seq: listing.First.Seq}
	for _, c := range extent {
		listing.Length += c.size
		listing.Weight += c.weight()
		listing.ReadyBytes += int64(c.BodySize)
		listing.Timed = listing.Timed || c.timed
		if needsSlots {
			listing.Slots = listing.Slots.Append(previous, c.Slot)
			previous = c.Slot
		}
	}
	return listing
}
