package backup

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A Catalog is what a backup needs of [catalog.Catalog].
type Catalog interface {
	ExportWith(atThatMoment func()) ([]byte, error)
}

// A Source is a broker's state at one moment, which is kept until Close.
type Source struct {
	Label
	// Size is how many bytes Write writes.
	Size int64

	messages *store.Backup
	inMemory []entry
	closing  sync.Once
}

type entry struct {
	name     string
	contents []byte
}

// Begin returns a source that has all that was committed before the call.
func Begin(ctx context.Context, c Catalog, messages *store.Store) (*Source, error) {
	s := &Source{Label: Label{fileFormat, time.Now().UTC().Truncate(time.Second), version.Number}}
	label, err := json.Marshal(s.Label)
	if err != nil {
		return nil, err
	}
	b, err := messages.BeginBackup(ctx.Done())
	if err != nil {
		return nil, err
	}
	definitions, err := c.ExportWith(b.Cut)
	if err == nil {
		err = b.AwaitCommit(ctx.Done())
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	s.messages = b
	s.inMemory = []entry{{labelName, label}, {catalogName, definitions}, {manifestName, b.Manifest}, {tailName, b.Tail}}
	b.Manifest, b.Tail = nil, nil // so that they are freed once they are written
	s.Size = entrySize(checksumSize) + endSize
	for _, e := range s.inMemory {
		s.Size += entrySize(int64(len(e.contents)))
	}
	for _, f := range b.Segments {
		s.Size += entrySize(f.Size)
	}
	return s, nil
}

// Close ends the backup, whether or not it was written. Calling it again does nothing.
func (s *Source) Close() { s.closing.Do(s.messages.Close) }

// Write writes the file. It may be called once.
func (s *Source) Write(ctx context.Context, w io.Writer) error {
	sum := newChecksum()
	out := archive{tar.NewWriter(io.MultiWriter(sum, &pacer{ctx: ctx, out: w, busy: s.messages.Busy})), s.Taken}
	for _, e := range s.inMemory {
		if err := out.add(e); err != nil {
			return err
		}
	}
	s.inMemory = nil
	for _, f := range s.messages.Segments {
		err := out.begin(format.SegmentName(f.ID), f.Size)
		if err == nil {
			err = s.messages.CopySegment(f, out)
		}
		if err != nil {
			out.fail(err)
			return err
		}
	}
	s.Close() // now, since the reader may ask for the next as soon as it has the last byte
	if err := out.begin(checksumName, checksumSize); err != nil {
		return err
	}
	if _, err := out.Write(checksumText(sum)); err != nil {
		return err
	}
	return out.Close()
}

// WriteFailure writes a file that only tells its reader why there is no backup.
func WriteFailure(w io.Writer, cause error) { archive{Writer: tar.NewWriter(w)}.fail(cause) }

type archive struct {
	*tar.Writer
	time time.Time
}

func (a archive) begin(name string, size int64) error {
	return a.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: a.time, Format: tar.FormatGNU})
}

func (a archive) add(e entry) error {
	if err := a.begin(e.name, int64(len(e.contents))); err != nil {
		return err
	}
	_, err := a.Write(e.contents)
	return err
}

// fail tells the reader the cause, if it is still there.
func (a archive) fail(cause error) {
	// Fill what is left of the entry that failed. The writer says when that is enough.
	for zeros := make([]byte, 64<<10); ; {
		if _, err := a.Write(zeros); err != nil {
			break
		}
	}
	_ = a.add(entry{failureName, []byte(cause.Error())})
}
