package salvage

import (
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A journal is what is left of the journal's files.
type journal struct {
	head  *file
	files map[uint64]*file // by generation
	// The generations after retired, up to newest, are those that must be read.
	retired, newest uint64
}

func (r *Report) surveyJournal() error {
	j, err := r.readJournal()
	if err != nil {
		return err
	}
	r.lastGeneration = j.newest

	// One past the newest has no file. It is there to show up a gap at the end.
	generations := append(slices.Sorted(maps.Keys(j.files)), j.newest+1)
	expected := j.retired + 1
	for _, generation := range generations {
		if generation < expected {
			continue
		}
		if generation > expected {
			r.addMissingGeneration(expected)
		}
		if f := j.files[generation]; f != nil {
			r.surveyGeneration(f, j.syncedLength(generation))
		}
		expected = generation + 1
	}
	return nil
}

func (r *Report) readJournal() (*journal, error) {
	head, err := r.readFile(format.HeadName, format.KindHead)
	if err != nil {
		return nil, err
	}
	files, unnumbered, err := r.readJournalFiles()
	if err != nil {
		return nil, err
	}
	j := &journal{head: head, files: files, retired: r.manifest.ID}
	generations := slices.Collect(maps.Keys(files))
	j.newest = slices.Max(append(generations, head.header.ID))
	if !r.knowsRetired() && j.newest > 0 {
		// Read every file. One that was retired can bring back settled messages, but loses none.
		oldest := slices.Min(append(generations, j.newest))
		j.retired = oldest - 1
	}
	j.newest = max(j.newest, j.retired)
	for _, f := range unnumbered {
		j.fillGap(f)
	}
	return j, nil
}

// knowsRetired reports whether the manifest's header says which generations are retired.
func (r *Report) knowsRetired() bool { return r.manifest != format.Header{} }

// readJournalFiles returns the files by generation, and those whose header is
// damaged but whose seed could be guessed.
func (r *Report) readJournalFiles() (files map[uint64]*file, unnumbered []*file, err error) {
	names, err := r.listFiles(format.JournalDir)
	if err != nil {
		return nil, nil, err
	}
	files = map[uint64]*file{}
	for _, name := range slices.DeleteFunc(names, vfs.IsDraft) {
		f, err := r.readFile(name, format.KindJournal)
		if err != nil {
			return nil, nil, err
		}
		if f.headerOK {
			if f.header.ID > 0 { // generation 0 is a file that was never used
				files[f.header.ID] = f
			}
		} else if seed, ok := format.GuessSeed(f.data); ok {
			f.header.Seed = seed
			unnumbered = append(unnumbered, f)
		}
	}
	return files, unnumbered, nil
}

// fillGap takes a file of an unknown generation for the first one that is
// missing. If the head shows that none is, the file was retired, and is left out.
func (j *journal) fillGap(f *file) {
	generation := j.retired + 1
	for j.files[generation] != nil {
		generation++
	}
	if generation <= j.newest || !j.head.headerOK {
		j.files[generation] = f
		j.newest = max(j.newest, generation)
	}
}

// syncedLength returns how much of a generation the next one's header, or the head, shows to be synced.
func (j *journal) syncedLength(generation uint64) (length int64) {
	if successor := j.files[generation+1]; successor != nil {
		length = successor.header.End
	}
	if j.head.header.ID == generation {
		length = max(length, j.head.header.End)
	}
	return length
}

// addUnknownRecords notes that journal records are lost without trace. They may
// have been messages of any queue, or settlements.
func (r *Report) addUnknownRecords() {
	r.UnknownLoss, r.MayRedeliver = true, true
}

func (r *Report) addMissingGeneration(generation uint64) {
	r.Damage = append(r.Damage, format.MissingGeneration(r.disk, generation))
	r.addUnknownRecords()
	if !r.knowsRetired() {
		// The files before the gap may have been retired long ago. Their sequence
		// numbers may have been used again since, so their settlements could remove live messages.
		for _, ln := range r.lanes {
			ln.settlements = nil
		}
	}
}

// surveyGeneration reads a journal file that is known to be synced up to some length.
func (r *Report) surveyGeneration(f *file, synced int64) {
	originals := format.Originals{}
	onRecord := func(record scannedRecord) {
		understood := r.surveyJournalRecord(record, originals)
		if understood {
			return
		}
		r.UnknownLoss = true
		if record.state == intact { // onDamage reports the others
			r.addDamage(f.name, int64(record.offset), format.ErrMalformed)
		}
	}
	onDamage := func(offset, unexplained int) {
		r.addDamage(f.name, int64(offset), format.ErrChecksum)
		if unexplained > 0 {
			r.addUnknownRecords()
		}
	}
	scan(f.data[:generationEnd(f, synced)], format.HeaderSize, f.header.Seed, onRecord, onDamage)
	if size := int64(len(f.data)); synced > size {
		r.addDamage(f.name, size, format.ErrCutShort)
		r.addUnknownRecords()
	}
}

// generationEnd returns where a generation's records end: at the first bad one
// after both the synced length and the start of the last batch. What follows is
// a torn write or the file's earlier use, and is not damage.
func generationEnd(f *file, synced int64) int {
	seed := f.header.Seed
	end := int(max(format.HeaderSize, min(synced, int64(len(f.data)))))
	for batch := format.NextBatch(f.data, end-1, seed); batch >= 0; batch = format.NextBatch(f.data, batch, seed) {
		end = batch
	}
	if whole := format.WholePart(f.data[end:], seed); whole > 0 {
		return end + whole
	}
	for {
		record, ok := format.ParseRecord(f.data[end:], seed)
		if !ok {
			return end
		}
		end += record.Size
	}
}

func (r *Report) surveyJournalRecord(record scannedRecord, originals format.Originals) (understood bool) {
	if record.Type == format.RecordBatch {
		return record.IsBatchMark()
	}
	change, ok := readChange(record.Record, originals)
	if !ok {
		return false
	}
	switch record.Type {
	case format.RecordReturned:
		// The count is not kept, so a repair may give a message more tries.
	case format.RecordSettled:
		if record.state == corrupt {
			r.MayRedeliver = true
		} else {
			r.addSettlement(change.Place, change.Last)
		}
	default: // a message or a copy
		if record.Type == format.RecordMessage && record.state != corrupt {
			originals.Add(change.Place, change.Message)
		}
		if record.state == corrupt || change.Message == nil {
			r.addCandidate(change.Place, candidate{lost: true})
		} else {
			r.addCandidate(change.Place, inMemory(change.Message))
		}
	}
	return true
}
