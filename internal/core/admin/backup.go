package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Backup writes a backup of all that was confirmed before the call. It calls begin with the
// file's size and time once it has both, and writes to what that returns. A stop of the broker fails it.
func (a *Admin) Backup(ctx context.Context, begin func(size int64, taken time.Time) io.Writer) error {
	var b *durable.Backup
	err := a.env.Gate.Request(func() (err error) { // not around the writing, or a stop would wait for the reader
		b, err = a.env.Storage.BeginBackup(ctx)
		return err
	})
	if err != nil {
		return err
	}
	defer b.Close()
	name := events.Timestamp(b.Taken)
	a.Audit(events.Begun, spec.KindBackup, name, fmt.Sprint(b.Size, " bytes"))
	err = b.Write(ctx, begin(b.Size, b.Taken))
	switch {
	case errors.Is(err, context.Canceled):
		a.Audit(events.Failed, spec.KindBackup, name, "its reader hung up or cancelled it")
	case err != nil:
		a.Audit(events.Failed, spec.KindBackup, name, err.Error())
	default:
		a.Audit(events.Finished, spec.KindBackup, name, "")
	}
	return err
}
