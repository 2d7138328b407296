package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveret-mq/leveret/internal/storage/backup"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

type takeBackup struct {
	File   string `arg:"" help:"Where to write it, or - for standard output."`
	Remote remote `embed:"" group:"Broker"`
}

// Help is called by kong.
func (*takeBackup) Help() string {
	return `Copies the definitions and all durable messages of a running broker or cluster, as they are at one moment,
and verifies the copy. It needs an administrator. FILE is replaced only by a whole backup.
--timeout is how long the broker may send nothing.

Examples:
  leveret backup monday.tar
  leveret backup - | gzip > monday.tar.gz`
}

func (c *takeBackup) Run(r *remote) error {
	if r.VHost != "" {
		return errors.New("a backup is of the whole broker, so it takes no --vhost")
	}
	if c.File == "-" && isTerminal(r.stdout) {
		return errors.New("a backup is no text for a terminal; name a file, or redirect the output")
	}
	var d download
	var err error
	if c.File == "-" {
		err = d.run(r, r.stdout)
	} else {
		err = replaceFile(c.File, func(file io.Writer) error { return d.run(r, file) })
	}
	if err == nil {
		r.say("backed up %s, as of %s", humanize.IBytes(uint64(d.done)), d.label.Taken.Format(time.RFC3339))
	}
	return err
}

// A download is a backup on its way from the broker.
type download struct {
	body        io.Reader
	silence     *time.Timer // runs while the broker is waited for
	timeout     time.Duration
	progress    progress
	done, total int64
	label       backup.Label
}

func (d *download) run(r *remote, out io.Writer) error {
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	request, err := r.request(ctx, http.MethodGet, at("backup"), nil)
	if err != nil {
		return err
	}
	d.timeout = cmp.Or(r.Timeout, math.MaxInt64)
	d.silence = time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("%s has sent nothing for %v", r.base, d.timeout)) })
	defer d.silence.Stop()
	client := *r.client
	client.Timeout = 0
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no answer from %s: %w", r.base, failed.Err)
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode == http.StatusNotFound {
		return fmt.Errorf("%s has no backup to give (%s): check --url and its path prefix. RabbitMQ and older releases of Leveret have none", r.base, response.Status)
	}
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // without a reason, the status is all there is to say
		return r.refusal(at("backup"), response, text)
	}
	d.body, d.total, d.progress = response.Body, response.ContentLength, progress{session: r.session}
	defer d.progress.end()
	d.label, err = backup.Verify(io.TeeReader(d, out))
	if r.ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

func (d *download) Read(p []byte) (int, error) {
	d.silence.Reset(d.timeout)
	n, err := d.body.Read(p)
	d.silence.Stop()
	d.done += int64(n)
	d.progress.showBytes(d.done, d.total)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the download ended early, as it does if the broker stops, the leader changes or the output stalls; " +
			"see the log of the node that you asked, and take the backup again")
	}
	return n, err
}

// replaceFile gives a file new contents, durably, and whole or not at all. Only its owner can read it.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file; to write to a pipe or a device, use - and redirect the output", path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // a link goes on pointing where it did
		path = target
	}
	dir, err := vfs.OpenDiskToRead(filepath.Dir(path))
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	err = write(&steadyFile{file: draft})
	if err == nil {
		err = draft.Sync()
	}
	err = errors.Join(err, draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return dir.SyncDir(".")
}

// A steadyFile syncs as it goes. If it shares the broker's disk, gigabytes written out at once would hold up every confirm.
type steadyFile struct {
	file     *os.File
	unsynced int
}

func (f *steadyFile) Write(p []byte) (int, error) {
	const syncEvery = 1 << 20
	n, err := f.file.Write(p)
	f.unsynced += n
	if err == nil && f.unsynced >= syncEvery {
		f.unsynced, err = 0, f.file.Sync()
	}
	return n, err
}
