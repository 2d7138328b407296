package salvage

import (
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
)

// surveySegments reads the extents that the manifest lists or, without a usable
// manifest, every record of every segment.
func (r *Report) surveySegments() error {
	listings, err := r.readManifest()
	if err != nil {
		return err
	}
	bySegment := map[uint64][]format.Listing{}
	for _, listing := range listings {
		queue := listing.First.Queue
		r.LastID = max(r.LastID, queue)
		r.lastSegment = max(r.lastSegment, listing.Segment)
		if r.wanted(queue) {
			bySegment[listing.Segment] = append(bySegment[listing.Segment], listing)
			r.redeliveredBelow[queue] = max(r.redeliveredBelow[queue], listing.RedeliveredBelow)
		}
	}
	names, err := r.listFiles(format.SegmentDir)
	if err != nil {
		return err
	}
	for _, name := range names {
		id, err := strconv.ParseUint(path.Base(name), 10, 64)
		if err != nil { // a draft
			continue
		}
		r.lastSegment = max(r.lastSegment, id)
		if !r.manifestUsable {
			bySegment[id] = nil
		}
	}
	for _, id := range slices.Sorted(maps.Keys(bySegment)) {
		f, err := r.readSegment(id)
		if err != nil {
			return err
		}
		if r.manifestUsable {
			r.surveyExtents(f, bySegment[id])
		} else {
			r.surveyWholeSegment(f, id)
		}
	}
	return nil
}

// readManifest returns no listings if the manifest has any damage, because the
// record that is lost may have replaced or dropped any of the others.
func (r *Report) readManifest() ([]format.Listing, error) {
	f, err := r.readFile(format.ManifestName, format.KindManifest)
	if err != nil {
		return nil, err
	}
	var listings []format.Listing
	if f.headerOK {
		r.manifest = f.header
		listings, err = format.ParseManifest(f.data, f.header, r.disk.Path(f.name))
		r.manifestUsable = err == nil
	}
	if !r.manifestUsable {
		r.MayRedeliver = true // only the manifest knew which of a segment's messages are settled
	}
	return listings, r.tolerate(f.name, err)
}

// readSegment returns a segment with its seed, or with no data if none of its records can be trusted.
func (r *Report) readSegment(id uint64) (*file, error) {
	f, err := r.readFile(format.SegmentName(id), format.KindSegment)
	if err != nil {
		return nil, err
	}
	if f.headerOK {
		if f.header.ID != id {
			r.addDamage(f.name, 0, format.ErrWrongSegment)
			f.data = nil
		}
		return f, nil
	}
	if seed, ok := format.GuessSeed(f.data); ok {
		f.header.Seed = seed
		r.guessedSeeds[id] = seed
	} else {
		f.data = nil
	}
	return f, nil
}

// segmentCandidate returns the message in a record of a segment, or false if the record names none.
func segmentCandidate(f *file, segment uint64, record scannedRecord) (format.Place, candidate, bool) {
	var stored format.Stored
	wellFormed := record.ReadStored(int64(record.offset), &stored)
	at := stored.Place
	isMessage := record.Type == format.RecordMessage || record.Type == format.RecordReference
	if !isMessage || record.Malformed || !plausible(at) {
		return format.Place{}, candidate{}, false
	}
	m, state := stored.Message, record.state
	if wellFormed && m == nil && state != corrupt {
		var originalState recordState
		m, originalState = readOriginal(f.data[stored.Original.Offset:stored.Original.End()], f.header.Seed)
		state = max(state, originalState)
	}
	switch {
	case m == nil || state == corrupt:
		return at, candidate{lost: true}, true
	case state == corrected: // only in memory; the file still has the wrong bit
		return at, inMemory(m), true
	}
	c := describe(m)
	c.location = format.Location{Segment: segment, Offset: int64(record.offset)}
	c.size = record.Size
	return at, c, true
}

// plausible reports whether the store can have written a place that may be corrupt.
func plausible(at format.Place) bool {
	return at.Queue > 0 && at.Queue < format.MaxSeq && at.Lane&format.Durable != 0 && at.Seq < format.MaxSeq
}

// readOriginal returns the message that a reference points to, or nil.
func readOriginal(b []byte, seed uint32) (message.Message, recordState) {
	if m, err := format.ParseOriginal(b, seed); err == nil {
		return m, intact
	}
	record, state, _ := readDamaged(b, seed)
	var stored format.Stored
	record.ReadStored(0, &stored) // its message stays nil if that fails
	return stored.Message, state
}

func (r *Report) surveyWholeSegment(f *file, id uint64) {
	if f.data == nil {
		r.UnknownLoss = true
	}
	onRecord := func(record scannedRecord) {
		if at, c, ok := segmentCandidate(f, id, record); ok {
			r.addCandidate(at, c)
		}
	}
	onDamage := func(offset, unexplained int) {
		r.addDamage(f.name, int64(offset), format.ErrChecksum)
		if unexplained > 0 {
			r.UnknownLoss = true
		}
	}
	scan(f.data, format.HeaderSize, f.header.Seed, onRecord, onDamage)
}

func (r *Report) surveyExtents(f *file, listings []format.Listing) {
	size := int64(len(f.data))
	cutShort := false
	for _, listing := range listings {
		// The inner min and the max are against a listing whose numbers overflow.
		end := max(0, min(size, listing.Offset+min(size, int64(listing.Length))))
		whole := end-listing.Offset == int64(listing.Length)
		if !whole && f.data != nil {
			cutShort = true
		}
		damageBefore := len(r.Damage)
		found := r.scanExtent(f, &listing, end)
		complete := r.addListed(&listing, found)
		if !complete && whole && len(r.Damage) == damageBefore { // nothing else explains the loss
			r.addDamage(f.name, listing.Offset, format.ErrShortExtent)
		}
		if whole && listing.IndexSize > 0 { // a repair lists a volume's records as ordinary extents, which need no index
			if _, err := format.ParseIndex(f.data[end:], f.header.Seed); err != nil {
				r.addDamage(f.name, end, err)
			}
		}
	}
	if cutShort {
		r.addDamage(f.name, size, format.ErrCutShort)
	}
}

// scanExtent returns the candidates that belong to a listing, by sequence
// number. It reads no further in the file than end.
func (r *Report) scanExtent(f *file, listing *format.Listing, end int64) map[uint64]candidate {
	found, first := map[uint64]candidate{}, listing.First
	onRecord := func(record scannedRecord) {
		at, c, ok := segmentCandidate(f, listing.Segment, record)
		if ok && at.Queue == first.Queue && at.Lane == first.Lane && first.Seq <= at.Seq && at.Seq <= listing.Last {
			found[at.Seq] = c
		}
	}
	onDamage := func(offset, _ int) { r.addDamage(f.name, int64(offset), format.ErrChecksum) }
	scan(f.data[:end], int(min(listing.Offset, end)), f.header.Seed, onRecord, onDamage)
	return found
}

// addListed adds a candidate for each message that the listing says is left,
// and reports whether all of them were found and can be read.
func (r *Report) addListed(listing *format.Listing, found map[uint64]candidate) (complete bool) {
	slots, unnumbered := liveSlots(listing, found)
	ln := r.laneAt(listing.First)
	ln.lostUnnumbered += unnumbered
	ln.highest = max(ln.highest, listing.Last)
	complete = unnumbered == 0
	for _, slot := range slots {
		c, ok := found[slot.Seq]
		if !ok || c.lost {
			c.lost, complete = true, false
		}
		c.Returns, c.Delivered = slot.Returns, slot.Delivered
		at := listing.First
		at.Seq = slot.Seq
		r.addCandidate(at, c)
	}
	return complete
}

// liveSlots returns the messages that are left in an extent, and how many more
// are left whose sequence numbers cannot be known.
func liveSlots(listing *format.Listing, found map[uint64]candidate) (slots []format.Slot, unnumbered int) {
	first := listing.First.Seq
	if listing.Slots != nil {
		return slices.Collect(listing.Slots.All(first)), 0
	}
	if consecutive := listing.IndexSize > 0 || listing.Last-first == uint64(listing.Count-1); consecutive {
		for seq := first; seq <= listing.Last; seq++ {
			slots = append(slots, format.Slot{Seq: seq})
		}
		return slots, 0
	}
	// Other lanes took some of the numbers in between, and only the records say which.
	for seq := range found {
		slots = append(slots, format.Slot{Seq: seq})
	}
	return slots, max(0, listing.Count-len(slots))
}
