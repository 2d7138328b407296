package catalog

import (
	"errors"
	"io/fs"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// precheck refuses what a connection that may write would destroy: it deletes the
// log of an empty database, and as it closes, the damaged end of any log.
// If it had to read the catalog for that, it returns the reading.
func precheck(disk vfs.FS, revision int64, mayBeNew bool) (r *reading, err error) {
	halfRebuilt, err := vfs.Exists(disk, rebuiltName)
	if err != nil {
		return nil, err
	}
	if halfRebuilt {
		return nil, &DamageError{disk.Path(FileName), errHalfRebuilt}
	}
	size, err := sizeOf(disk, FileName)
	if err != nil {
		return nil, err
	}
	if size == 0 && !mayBeNew {
		return nil, &DamageError{disk.Path(FileName), errEmpty}
	}
	logSize, err := sizeOf(disk, logName)
	if err != nil || logSize == 0 {
		return nil, err
	}
	if !mayBeNew {
		db, err := connect(disk, "&mode=ro")
		if err != nil {
			return nil, err
		}
		r = read(db, revision)
		if err := errors.Join(r.failure(disk), db.Close()); err != nil {
			return nil, err
		}
	}
	return r, syncLog(disk, logSize)
}

// syncLog is needed because the store will act on what the log says, and the last process may not have synced it.
func syncLog(disk vfs.FS, size int64) error {
	f, err := disk.Open(logName)
	if errors.Is(err, fs.ErrNotExist) { // it held no change, and SQLite has removed it
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(vfs.Refresh(f, 0, size), f.Sync(), f.Close(), disk.SyncDir("."))
}

// sizeOf takes a missing file for an empty one.
func sizeOf(disk vfs.FS, name string) (int64, error) {
	f, err := disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	size, err := f.Size()
	return size, errors.Join(err, f.Close())
}
