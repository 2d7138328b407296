package cli

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/leveret-mq/leveret/internal/server"
)

type restoreBackup struct {
	File    string `arg:"" help:"The backup, or - for standard input."`
	DataDir string `default:"./leveret-data" placeholder:"DIR" help:"The data directory to make. If it exists, it must be empty (${default})."`
}

// Help is called by kong.
func (*restoreBackup) Help() string {
	return `Makes a data directory of a file from 'leveret backup', and reads every message back.
Start a single node on it, or one node of a new cluster whose other nodes are empty.
Shovels and federation links that reach other brokers stay stopped until you start them.

Examples:
  leveret restore monday.tar --data-dir restored
  gunzip < monday.tar.gz | leveret restore - --data-dir restored`
}

func (c *restoreBackup) Run(s *session) error {
	in := &watchedInput{ctx: s.ctx, progress: progress{session: s}}
	if c.File == "-" {
		in.from = s.stdin()
	} else {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // it was only read
		info, err := file.Stat()
		if err != nil {
			return err
		}
		in.from, in.total = file, info.Size()
	}
	restored, err := server.Restore(c.DataDir, in)
	in.progress.end()
	if err != nil {
		return err
	}
	s.say("restored %s with %s, as of %s", counted(restored.Queues, "queue"), counted(restored.Messages, "message"), restored.Taken.Format(time.RFC3339))
	stopped := func(count int, noun, command string) {
		if count > 0 {
			s.say("stopped %s with another broker's address; once the original is gone, run 'leveret %s start --all'", counted(count, noun), command)
		}
	}
	stopped(restored.Shovels, "shovel", "shovel")
	stopped(restored.Upstreams, "upstream", "federation upstream")
	return nil
}

// A watchedInput shows how far it has been read, and ends at a signal.
type watchedInput struct {
	ctx         context.Context
	from        io.Reader
	progress    progress
	done, total int64
}

func (in *watchedInput) Read(p []byte) (int, error) {
	if in.ctx.Err() != nil {
		return 0, errInterrupted
	}
	n, err := in.from.Read(p)
	in.done += int64(n)
	in.progress.showBytes(in.done, in.total)
	return n, err
}
