package node

import (
	"errors"
	"fmt"

	"github.com/gofrs/flock"

	"github.com/leveret-mq/leveret/internal/vfs"
)

// A Directory is a data directory that no other broker is using.
type Directory struct {
	*vfs.Disk
	lock *flock.Flock
}

// LockDirectory makes the directory if need be, and locks it.
func LockDirectory(path string) (*Directory, error) {
	if path == "" {
		return nil, errors.New("no data directory is set")
	}
	disk, err := vfs.OpenDisk(path)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	lock := flock.New(disk.Path("lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	case !locked:
		return nil, fmt.Errorf("the data directory %s is locked: another broker is using it", disk.Path("."))
	}
	return &Directory{disk, lock}, nil
}

// Unlock lets another broker use the directory.
func (d *Directory) Unlock() error { return d.lock.Unlock() }
