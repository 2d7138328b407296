package store

import (
	"errors"
	"strconv"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A journalDraft writes the journal of a closed store, from records that were kept elsewhere.
type journalDraft struct {
	disk    vfs.FS
	retired uint64
	header  format.Header // of the file that is being filled
	file    []byte
}

func newJournalDraft(disk vfs.FS, retired uint64) journalDraft {
	header := format.NewHeader(format.KindJournal, retired+1)
	return journalDraft{disk, retired, header, header.Append(nil)}
}

// Add takes the records of the next batch, which stay in one file.
func (d *journalDraft) Add(records []byte) error {
	const fileSize = 4 << 20
	if len(d.file) >= fileSize {
		if err := d.writeFile(); err != nil {
			return err
		}
		end := int64(len(d.file))
		d.header = format.NewHeader(format.KindJournal, d.header.ID+1)
		d.header.End = end
		d.file = d.header.Append(d.file[:0])
	}
	start := len(d.file)
	d.file = format.AppendBatchMark(d.file)
	for record, ok := format.SplitRecord(records); ok; record, ok = format.SplitRecord(records) {
		if record.Type != format.RecordDelivered && !record.IsBatchMark() {
			d.file = append(d.file, records[:record.Size]...)
		}
		records = records[record.Size:]
	}
	format.FinishBatch(d.file[start:], int64(start), d.header.Seed)
	return nil
}

func (d *journalDraft) writeFile() error {
	if err := format.MakeDirs(d.disk); err != nil {
		return err
	}
	return vfs.Install(d.disk, format.JournalDir+"/"+strconv.FormatUint(d.header.ID-d.retired, 10), d.file)
}

func (d *journalDraft) finish() error { return errors.Join(d.writeFile(), format.InstallHead(d.disk)) }
