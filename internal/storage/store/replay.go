package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// replayJournal applies the generations that were not retired. The manifest may
// already show some of their records, so applying a record twice must do no harm.
func (r *recovery) replayJournal() error {
	head, err := r.openJournal()
	if err != nil {
		return err
	}
	files, retired := r.writer.files, r.keeper.manifest.Retired()
	updates := newDeferredUpdates()
	next := retired + 1
	for i, f := range files {
		if f.generation() <= retired {
			continue
		}
		if f.generation() != next {
			return r.damage(f.name, 0, fmt.Errorf("it is generation %d of the journal, and generation %d is missing", f.generation(), next))
		}
		var successor *journalFile
		if i+1 < len(files) && files[i+1].generation() == next+1 {
			successor = files[i+1]
		}
		if err := r.replayFile(f, successor, updates); err != nil {
			return err
		}
		if f.generation() == head.ID && r.writer.end < head.End { // more was synced than can be read
			return r.damage(f.name, r.writer.end, format.ErrChecksum)
		}
		next++
	}
	if head.ID >= next {
		return format.MissingGeneration(r.disk, next)
	}
	r.journal.generation = next // a start never appends to a generation of the last run
	return updates.apply()
}

// openJournal opens the journal's files for the writer, and returns what the head says.
func (r *recovery) openJournal() (head format.Header, err error) {
	w := r.writer
	w.head, head, err = format.Open(r.disk, format.HeadName, format.KindHead)
	if err != nil {
		return head, err
	}
	names, err := format.NumberedFiles(r.disk, format.JournalDir)
	if err != nil {
		return head, err
	}
	for _, name := range slices.DeleteFunc(names, vfs.IsDraft) {
		f := &journalFile{name: name}
		f.File, f.header, err = format.Open(r.disk, name, format.KindJournal)
		if err != nil {
			return head, err
		}
		w.files = append(w.files, f) // at once, so that it is closed after an error
		f.size, err = f.Size()
		if err != nil {
			return head, err
		}
	}
	slices.SortFunc(w.files, func(a, b *journalFile) int { return cmp.Compare(a.generation(), b.generation()) })
	return head, nil
}

// replayFile replays one generation, and checks that its records end where they
// should. successor is the file of the next generation, or nil.
func (r *recovery) replayFile(f, successor *journalFile, updates *deferredUpdates) error {
	data, err := vfs.ReadAll(f)
	if err != nil {
		return err
	}
	if successor != nil { // its header has this generation's length, all of which was synced
		length := successor.header.End
		if length < format.HeaderSize || length > int64(len(data)) {
			return r.damage(f.name, int64(len(data)), format.ErrCutShort)
		}
		data = data[:length]
	}
	end, tornBatch, err := r.replayRecords(f, data, updates)
	if err != nil {
		return err
	}
	switch {
	case successor != nil:
		if end < len(data) {
			return r.damage(f.name, int64(end), format.ErrChecksum)
		}
	case format.NextBatch(data, end, f.header.Seed) >= 0:
		return r.damage(f.name, int64(end), format.ErrChecksum)
	case tornBatch:
		r.logger.Warn("cut off a batch that was being written at the crash", "file", r.disk.Path(f.name), "offset", end)
	}
	r.writer.end = int64(end)
	return nil
}

// replayRecords applies a file's records, up to the first that is not intact. It
// returns the offset where it stopped, and whether that is inside a batch.
func (r *recovery) replayRecords(f *journalFile, data []byte, updates *deferredUpdates) (end int, tornBatch bool, err error) {
	originals := format.Originals{}
	offset, batchEnd := format.HeaderSize, format.HeaderSize
	r.lastBatch = format.HeaderSize
	for {
		record, ok := format.ParseRecord(data[offset:], f.header.Seed)
		if !ok {
			return offset, offset < batchEnd, nil
		}
		if record.IsBatchMark() {
			r.lastBatch = int64(offset)
			batchEnd = offset + record.BatchLength()
			if whole := offset + format.WholePart(data[offset:], f.header.Seed); whole < batchEnd {
				data = data[:whole]
			}
		} else {
			err = r.replayRecord(&record, f.generation(), originals, updates)
		}
		if errors.Is(err, format.ErrMalformed) {
			err = r.damage(f.name, int64(offset), err)
		}
		if err != nil {
			return 0, false, err
		}
		offset += record.Size
	}
}

func (r *recovery) replayRecord(record *format.Record, generation uint64, originals format.Originals, updates *deferredUpdates) error {
	change, ok := record.ReadChange(originals)
	addsMessage := record.Type == format.RecordMessage || record.Type == format.RecordCopy
	if !ok || addsMessage && change.Message == nil {
		return format.ErrMalformed
	}
	if record.Type == format.RecordMessage {
		originals.Add(change.Place, change.Message) // even of a deleted queue, since others may have copies
	}
	l, err := r.queueLog(change.Queue)
	if err != nil || l == nil {
		return err
	}
	ln := l.lane(change.Lane)
	l.nextSeq = max(l.nextSeq, change.Last+1)
	switch record.Type {
	case format.RecordSettled:
		updates.settled[ln] = append(updates.settled[ln], seqRange{change.Seq, change.Last})
	case format.RecordReturned:
		updates.returns[laneSeq{ln, change.Seq}] = change.Returns
	default:
		// A lane's pages are flushed in order. So if the lane already reaches this far, the
		// message was flushed: either a restored page has it, or it was settled.
		if ln.endsBefore(change.Seq) {
			isCopy := record.Type == format.RecordCopy
			if isCopy {
				change.Message.MarkShared() // format 2 did not
			}
			l.Lock()
			ln.pushJournaled(&change, generation, isCopy)
			l.Unlock()
		}
	}
	return nil
}

// pushJournaled adds the message of a record that is safe already. The caller holds the log's lock.
func (ln *Lane) pushJournaled(change *format.Change, generation uint64, isCopy bool) {
	ln.log.markUnflushed()
	ln.push(change.Seq, change.Message, generation, 0).addOwed(flushedSize(change.Message, isCopy))
}
