package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
)

// A manifest grows with the backlog, so it is read and written a piece at a time.
const manifestBufferSize = 64 << 10

// ParseManifest returns the latest listing of each extent that counts, with each
// lane's in the order of its messages. The path is for errors.
func ParseManifest(file []byte, h Header, path string) ([]Listing, error) {
	return manifestReader{bytes.NewReader(file), h, path, new(Progress)}.sorted()
}

type manifestReader struct {
	file     io.ReaderAt
	header   Header
	path     string
	progress *Progress // gets the last one in the file
}

func (m manifestReader) sorted() (listings []Listing, err error) {
	err = m.eachLatest(func(l *Listing) error {
		l.Slots = slices.Clone(l.Slots)
		if len(listings) == cap(listings) { // append would grow a long list by only a quarter, and copy it each time
			listings = slices.Grow(listings, len(listings))
		}
		listings = append(listings, *l)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listings, func(a, b Listing) int {
		return cmp.Or(cmp.Compare(a.First.Seq, b.First.Seq), cmp.Compare(a.First.Queue, b.First.Queue))
	})
	return listings, nil
}

// eachLatest visits the listings that count. Each is valid only during its call.
func (m manifestReader) eachLatest(visit func(*Listing) error) error {
	latest := map[Location]int64{} // the offsets of their records
	err := m.each(func(offset int64, l *Listing, dropped bool) error {
		if dropped {
			delete(latest, l.Location)
		} else {
			latest[l.Location] = offset
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.each(func(offset int64, l *Listing, _ bool) error {
		if latest[l.Location] != offset {
			return nil
		}
		return visit(l)
	})
}

// each visits every listing and drop. A drop has only its location.
func (m manifestReader) each(visit func(offset int64, l *Listing, dropped bool) error) error {
	end := m.header.End
	if end < HeaderSize {
		return &DamageError{m.path, 0, ErrCutShort}
	}
	in := bufio.NewReaderSize(io.NewSectionReader(m.file, HeaderSize, end-HeaderSize), manifestBufferSize)
	var l Listing
	for at := int64(HeaderSize); at < end; {
		r, err := m.next(in, at)
		if err != nil {
			return err
		}
		ok := false
		switch r.Type {
		case RecordExtent:
			l, ok = r.readListing()
		case RecordDrop:
			l = Listing{Location: r.readLocation()}
			ok = !r.Malformed
		case RecordProgress:
			*m.progress, ok = r.readProgress()
		}
		if !ok {
			return &DamageError{m.path, at, ErrMalformed}
		}
		if r.Type != RecordProgress {
			if err := visit(at, &l, r.Type == RecordDrop); err != nil {
				return err
			}
		}
		_, _ = in.Discard(r.Size) // they are in the buffer
		at += int64(r.Size)
	}
	return nil
}

// next returns the record at an offset, without taking it from in. The longest listing is far smaller than the buffer.
func (m manifestReader) next(in *bufio.Reader, at int64) (Record, error) {
	rest := m.header.End - at
	b, err := in.Peek(int(min(RecordHeadSize, rest)))
	if len(b) == RecordHeadSize {
		b, err = in.Peek(int(min(RecordSize(b), rest, manifestBufferSize)))
	}
	if errors.Is(err, io.EOF) {
		return Record{}, &DamageError{m.path, at + int64(len(b)), ErrCutShort}
	}
	if err != nil {
		return Record{}, err
	}
	r, ok := ParseRecord(b, m.header.Seed)
	if !ok {
		return Record{}, &DamageError{m.path, at, ErrChecksum}
	}
	return r, nil
}

// A manifestWriter fills a new manifest.
type manifestWriter struct {
	file   io.WriterAt
	header Header // its End counts what has left the buffer
	buffer []byte
}

func newManifestWriter(file io.WriterAt, retired uint64, clean bool) *manifestWriter {
	w := &manifestWriter{file: file, header: NewHeader(KindManifest, retired)}
	w.header.Clean, w.header.End = clean, HeaderSize
	return w
}

func (w *manifestWriter) add(l *Listing) error {
	w.buffer = l.Append(w.buffer)
	if len(w.buffer) < manifestBufferSize {
		return nil
	}
	return w.flush()
}

func (w *manifestWriter) flush() error {
	if len(w.buffer) == 0 {
		return nil
	}
	SetChecksums(w.buffer, w.header.Seed)
	_, err := w.file.WriteAt(w.buffer, w.header.End)
	w.header.End += int64(len(w.buffer))
	w.buffer = w.buffer[:0]
	return err
}

func (w *manifestWriter) finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.header.Overwrite(w.file)
}
