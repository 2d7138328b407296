package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/durable"
)

// Restored describes a directory that was made of a backup.
type Restored struct {
	durable.Restored
	admin.StoppedBridges
}

// Restore fills an empty or new data directory from a backup. After an error it is empty again.
func Restore(path string, in io.Reader) (restored Restored, err error) {
	if err := requireEmpty(path); err != nil { // before the lock, which would leave a file among someone's own
		return restored, err
	}
	directory, err := LockDirectory(path)
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, directory.Unlock()) }()
	if err := requireEmpty(path); err != nil {
		return restored, err
	}
	if err := directory.ActForOwner("lock"); err != nil {
		return restored, err
	}
	restored.Restored, err = durable.RestoreBackup(directory, in, restored.StopRemote)
	if err != nil {
		names, listErr := contents(path)
		for _, name := range names {
			listErr = errors.Join(listErr, os.RemoveAll(filepath.Join(path, name)))
		}
		return restored, errors.Join(err, listErr)
	}
	return restored, nil
}

func requireEmpty(path string) error {
	names, err := contents(path)
	if len(names) > 0 {
		return fmt.Errorf("%s is not empty: it holds %s; restore into a new directory, or move this one away first", path, fault.Quote(names[0]))
	}
	return err
}

// contents leaves out what a new volume, or a directory that was only locked, has.
func contents(path string) (names []string, err error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "lock" && name != "lost+found" {
			names = append(names, name)
		}
	}
	return names, err
}
