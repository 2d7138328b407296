package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

var (
	errNotABackup = errors.New("this is not a backup of Leveret; if it is compressed or encrypted, undo that first")
	errCut        = errors.New("the backup is cut short")
	errDamaged    = errors.New("the backup is damaged")
)

const (
	bufferSize = 256 << 10
	maxText    = 64 << 10 // of a label or a reason
)

// Verify reads a backup to its end, and fails unless it is whole.
func Verify(in io.Reader) (Label, error) {
	return read(in, func(string, io.Reader) error { return nil })
}

// read gives each entry between the label and the checksum to take, which cannot trust them until read has returned.
func read(in io.Reader, take func(name string, contents io.Reader) error) (Label, error) {
	sum, buffered := newChecksum(), bufio.NewReaderSize(in, bufferSize)
	entries := tar.NewReader(io.TeeReader(buffered, sum))
	label, err := readLabel(entries)
	for err == nil {
		var name string
		name, err = next(entries)
		switch {
		case err != nil:
		case name == checksumName:
			return label, explain(readEnd(buffered, checksumText(sum)))
		default:
			err = take(name, entries)
		}
	}
	return label, explain(err)
}

func next(entries *tar.Reader) (name string, err error) {
	header, err := entries.Next()
	if err != nil {
		return "", err
	}
	if header.Name == failureName {
		reason, _ := io.ReadAll(io.LimitReader(entries, maxText)) // as much as arrived
		return "", fmt.Errorf("the broker gave up the backup: %s", fault.Quote(reason))
	}
	return header.Name, nil
}

func readLabel(entries *tar.Reader) (label Label, err error) {
	name, err := next(entries)
	switch {
	case errors.Is(err, io.EOF):
		return label, errors.New("the backup is empty")
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, tar.ErrHeader), err == nil && name != labelName:
		return label, errNotABackup
	case err != nil:
		return label, err
	}
	text, err := io.ReadAll(io.LimitReader(entries, maxText))
	switch {
	case err != nil:
		return label, err
	case json.Unmarshal(text, &label) != nil:
		return label, fmt.Errorf("%w: its label cannot be read", errDamaged)
	case label.Format != fileFormat:
		return label, fmt.Errorf("the backup has format %d, which this release cannot read; it was taken by Leveret %s", label.Format, fault.Quote(label.Version))
	}
	return label, nil
}

// readEnd reads past the tar reader, which would not miss the zeros.
func readEnd(in io.Reader, checksum []byte) error {
	want := slices.Concat(checksum, make([]byte, blockSize-checksumSize+endSize))
	got, err := io.ReadAll(io.LimitReader(in, int64(len(want))+1))
	switch {
	case err != nil:
		return err
	case len(got) < len(want):
		return errCut
	case len(got) > len(want):
		return fmt.Errorf("%w: it goes on after its end", errDamaged)
	case !bytes.Equal(got, want):
		return fmt.Errorf("%w: it does not match its checksum", errDamaged)
	}
	return nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errCut
	case errors.Is(err, tar.ErrHeader):
		return fmt.Errorf("%w: the header of an entry cannot be read", errDamaged)
	}
	return err
}
