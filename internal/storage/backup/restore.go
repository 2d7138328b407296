package backup

import (
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Restore makes a single node's data of a backup, in an empty directory. The catalog comes
// last, and a broker refuses messages without one. So it never starts on a part of the backup.
func Restore(disk vfs.FS, in io.Reader, amend catalog.Amendment) (Label, error) {
	if err := format.MakeDirs(disk); err != nil {
		return Label{}, err
	}
	r := restoration{disk: disk, inMemory: map[string][]byte{}, buffer: make([]byte, bufferSize)}
	label, err := read(in, r.take)
	if err == nil {
		err = r.finish(amend)
	}
	return label, err
}

type restoration struct {
	disk     vfs.FS
	inMemory map[string][]byte
	buffer   []byte
}

func (r *restoration) take(name string, contents io.Reader) (err error) {
	if name == catalogName || name == manifestName || name == tailName {
		r.inMemory[name], err = io.ReadAll(contents)
		return err
	}
	id, _ := strconv.ParseUint(path.Base(name), 10, 64) // any other name fails the comparison
	if name != format.SegmentName(id) {
		return fmt.Errorf("%w: it has an entry %s", errDamaged, fault.Quote(name))
	}
	f, err := r.disk.Create(name)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(io.NewOffsetWriter(f, 0), contents, r.buffer)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (r *restoration) finish(amend catalog.Amendment) error {
	if err := r.disk.SyncDir(format.SegmentDir); err != nil {
		return err
	}
	if err := store.InstallBackup(r.disk, r.inMemory[manifestName], r.inMemory[tailName]); err != nil {
		return err
	}
	if err := catalog.StageAmended(r.disk, r.inMemory[catalogName], amend); err != nil {
		return err
	}
	return catalog.Switch(r.disk)
}
