package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leveret-mq/leveret/internal/inspect"
	"github.com/leveret-mq/leveret/internal/node"
	"github.com/leveret-mq/leveret/internal/vfs"
)

type checkData struct {
	DataDir string `default:"./leveret-data" placeholder:"DIR" help:"The data directory (${default})."`
	Repair  bool   `env:"-" help:"Set damaged files aside, and keep every message that can be read."`
}

// Help is called by kong.
func (*checkData) Help() string {
	return "Stop the broker first. This reads all the definitions and every message, and says what is damaged and what a " +
		"repair would lose. Without --repair it changes nothing. The exit status is 0 if the directory is sound or was repaired."
}

var errDamaged = errors.New("the data directory is damaged: restore a backup, or run this again with --repair to keep what can be read")

func (c *checkData) Run(s *session) error {
	done := make(chan error, 1)
	go func() { done <- c.locked(func(disk vfs.FS) error { return c.check(s, disk) }) }()
	select {
	case err := <-done:
		return err
	case <-s.ctx.Done(): // a repair can stop at any point
		return errors.New("interrupted; run the same command again")
	}
}

// locked runs f with the directory's lock, and makes neither the directory nor the lock's file.
func (c *checkData) locked(f func(vfs.FS) error) error {
	if _, err := os.Stat(c.DataDir); err != nil {
		return fmt.Errorf("cannot use the data directory: %w", err)
	}
	if _, err := os.Stat(filepath.Join(c.DataDir, "lock")); errors.Is(err, fs.ErrNotExist) { // a copy, which no broker has used
		disk, err := vfs.OpenDisk(c.DataDir)
		if err != nil {
			return err
		}
		return f(disk)
	}
	directory, err := node.LockDirectory(c.DataDir)
	if err != nil {
		return err
	}
	return errors.Join(f(directory), directory.Unlock())
}

func (c *checkData) check(s *session, disk vfs.FS) error {
	report, err := inspect.Check(disk)
	if err != nil {
		return fmt.Errorf("cannot check %s: %w", disk.Path("."), err)
	}
	fmt.Fprint(s.stdout, report)
	switch {
	case len(report.Damage) == 0:
		return nil
	case !c.Repair:
		return errDamaged
	}
	aside, err := report.Repair()
	if err == nil {
		if report, err = inspect.Check(disk); err == nil {
			err = errors.Join(report.Damage...)
		}
	}
	if err != nil {
		return fmt.Errorf("the repair did not finish: %w", err)
	}
	fmt.Fprintln(s.stdout, "repaired: the damaged files and this report are in", aside)
	return nil
}
