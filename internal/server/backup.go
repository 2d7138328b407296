package server

import (
	"cmp"
	"context"
	"io"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
	"github.com/leveret-mq/leveret/internal/storage/backup"
)

// backupPort names a stream on which the leader sends a backup to the program that embeds a follower.
const backupPort = "backup"

// Backup writes a backup to w. A member gets it from the leader.
func (s *Server) Backup(ctx context.Context, w io.Writer) error {
	if s.Member == nil {
		return writeBackup(ctx, s.Broker, w)
	}
	own, stream, err := s.Member.findLeader()
	if err != nil {
		return err
	}
	if own != nil {
		return own.backup(ctx, w)
	}
	defer closeWhen(ctx, stream)()
	leader, err := socket.Origin{Node: s.Member.name, Port: backupPort}.Introduce(stream)
	if err == nil {
		_, err = backup.Verify(io.TeeReader(leader, w))
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func writeBackup(ctx context.Context, b *broker.Broker, w io.Writer) error {
	// A leader that has been replaced would lack what the next one has confirmed.
	if err := b.AwaitLease(ctx.Done()); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return b.Admin.By(spec.Actor{Via: spec.ViaProgram}).Backup(ctx, func(int64, time.Time) io.Writer { return w })
}

func (t *term) backup(ctx context.Context, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.ctx, func() { cancel(context.Cause(t.ctx)) })()
	return writeBackup(ctx, t.broker, w)
}

func (t *term) sendBackup(follower net.Conn) {
	defer closeWhen(t.ctx, follower)()
	out := &patientWriter{conn: follower}
	if err := t.backup(t.ctx, out); err != nil && !out.used {
		backup.WriteFailure(out, err)
	}
}

type patientWriter struct {
	conn net.Conn
	used bool
}

func (w *patientWriter) Write(p []byte) (int, error) {
	w.used = true
	_ = w.conn.SetWriteDeadline(time.Now().Add(api.DownloadPatience)) // fails only if the stream is closed
	return w.conn.Write(p)
}
