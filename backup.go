package leveret

import (
	"context"
	"io"

	"github.com/leveret-mq/leveret/internal/server"
)

// Backup writes a backup to w while the broker runs, as "leveret backup" does. It holds the definitions,
// and every persistent message of a durable queue that was confirmed before the call and is not
// yet acked. Any member of a cluster can take one. After an error, what was written is of no use.
//
// One backup runs at a time. Ending ctx does not interrupt a write to w that has begun.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error { return b.server.Backup(ctx, w) }

// Restore makes a data directory of a backup. It refuses one that is cut short or damaged, and
// a directory that is not empty. A single node can start on the result, or a cluster be founded on it.
// Its shovels and upstreams that reach other brokers are stopped until an administrator starts them.
func Restore(dataDir string, backup io.Reader) error {
	_, err := server.Restore(dataDir, backup)
	return err
}
