// Package binary_test checks the real `leveret serve` process: how it starts, stops and survives SIGKILL.
package binary_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/amqptest"
	"github.com/leveret-mq/leveret/internal/binarytest"
	"github.com/leveret-mq/leveret/internal/check"
)

var leveret binarytest.Binary

func TestMain(m *testing.M) { os.Exit(leveret.Main(m)) }

func TestSignalStopsCleanly(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			server := leveret.Serve(t, dir)
			c := server.Dial()
			c.Queue("q", nil)
			c.Fill("q", "a b c d")
			c.Hold(c.Channel, "q")
			check.OK(t, c.Hold(c.Channel, "q").Ack(false))
			check.OK(t, amqptest.RoundTrip(c.Channel))
			closed := c.Conn.NotifyClose(make(chan *amqp.Error, 1))

			server.Stop(signal)
			check.Equal(t, check.Receive(t, closed).Code, amqp.ConnectionForced)
			leveret.Serve(t, dir).Dial().Holds("q", "a* c d")
		})
	}
}

func TestFailureToStartIsOneLineThatNamesTheCause(t *testing.T) {
	t.Parallel()
	busyDir := t.TempDir()
	running := leveret.Serve(t, busyDir)
	file := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(file, nil, 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), check.Patience) // in case one does start
	defer cancel()
	for name, start := range map[string]struct {
		dir      string
		flags    []string
		mentions []string
	}{
		"busy AMQP port":     {t.TempDir(), []string{"--amqp", running.Addr}, []string{running.Addr, "in use"}},
		"busy native port":   {t.TempDir(), []string{"--native", running.Addr}, []string{running.Addr, "in use"}},
		"busy HTTP port":     {t.TempDir(), []string{"--http", running.Addr}, []string{running.Addr, "in use"}},
		"unusable directory": {filepath.Join(file, "data"), nil, []string{file, "not a directory"}},
		"locked directory":   {busyDir, nil, []string{busyDir, "another"}},
	} {
		cmd := leveret.Command(ctx, start.dir, start.flags...)
		out, _ := cmd.CombinedOutput() // the exit code says it
		if code := cmd.ProcessState.ExitCode(); code <= 0 || strings.Count(string(out), "\n") != 1 {
			t.Errorf("%s: exit code %d and output %q", name, code, out)
		}
		for _, word := range start.mentions {
			if !strings.Contains(string(out), word) {
				t.Errorf("%s: %q does not mention %q", name, out, word)
			}
		}
	}
	running.Dial().Queue("still serving", nil)
}
