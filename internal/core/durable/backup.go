package durable

import (
	"context"
	"errors"
	"io"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/storage/backup"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A Backup is the definitions and the durable messages of one moment.
type Backup = backup.Source

// BeginBackup returns one that has all that was committed before the call.
func (s *Storage) BeginBackup(ctx context.Context) (*Backup, error) {
	b, err := backup.Begin(ctx, s.catalog, s.store)
	switch {
	case errors.Is(err, store.ErrBackupRunning):
		return nil, fault.New(fault.Blocked, "%v; try again when it has ended", err)
	case errors.Is(err, store.ErrCancelled):
		return nil, context.Cause(ctx)
	}
	return b, err
}

// Restored describes a directory that was made of a backup.
type Restored struct {
	backup.Label
	Queues, Messages int
}

// RestoreBackup fills an empty directory, and then reads every message, which shows that a broker can.
func RestoreBackup(fs vfs.FS, in io.Reader, amend catalog.Amendment) (r Restored, err error) {
	r.Label, err = backup.Restore(fs, in, amend)
	if err != nil {
		return r, err
	}
	c, rows, err := catalog.Open(fs, nil)
	if err != nil {
		return r, err
	}
	messages, err := store.Verify(fs, StoredQueues(rows))
	r.Queues = len(rows.Queues)
	for _, count := range messages {
		r.Messages += count
	}
	return r, errors.Join(err, c.Close())
}
