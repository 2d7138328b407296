// Package binarytest builds the leveret binary and runs it as a child process, for tests of what
// only a process can show: signals, exit codes and crashes. It has no locks.
package binarytest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"

	// Makes the test cache depend on the code that goes into the binary.
	_ "github.com/leveret-mq/leveret/internal/cli"
)

// Binary is the path of a built leveret.
type Binary string

// Main is the body of a TestMain: it builds the binary, runs the tests and returns the exit code.
func (b *Binary) Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "leveret-binary")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }() // only tidying up
	*b = Binary(filepath.Join(dir, "leveret"))
	if out, err := exec.Command("go", "build", "-o", string(*b), "github.com/leveret-mq/leveret/cmd/leveret").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building leveret: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// Command prepares `leveret serve` on free ports, unless flags say otherwise.
// The process is killed when ctx ends.
func (b Binary) Command(ctx context.Context, dataDir string, flags ...string) *exec.Cmd {
	args := []string{"serve", "--data-dir", dataDir}
	for _, port := range []string{"--amqp", "--native", "--http"} {
		if !slices.Contains(flags, port) {
			args = append(args, port, "127.0.0.1:0")
		}
	}
	return exec.CommandContext(ctx, string(b), append(args, flags...)...)
}

// Server is a running `leveret serve`.
type Server struct {
	// Addr is the AMQP listener's host and port, and URL signs in there as guest.
	Addr, URL string

	t     testing.TB
	cmd   *exec.Cmd
	addrs map[string]chan string // of the first listener of each protocol
}

// Serve starts the broker and returns once it listens. Its log goes to the test's.
func (b Binary) Serve(t testing.TB, dataDir string, flags ...string) *Server {
	t.Helper()
	return Start(t, b.Command(t.Context(), dataDir, flags...))
}

// Start is Serve for a command that the test has prepared.
func Start(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	if cmd.Stderr == nil {
		cmd.Stderr = t.Output()
	}
	stdout, err := cmd.StdoutPipe()
	check.OK(t, err)
	check.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed by now, or already waited for
	addrs := watchForAddrs(stdout)
	addr := check.Receive(t, addrs["amqp"])
	return &Server{Addr: addr, URL: "amqp://guest:guest@" + addr + "/", t: t, cmd: cmd, addrs: addrs}
}

func watchForAddrs(stdout io.Reader) map[string]chan string {
	addrs := map[string]chan string{}
	for _, protocol := range []string{"amqp", "native", "stream", "http"} {
		addrs[protocol] = make(chan string, 1)
	}
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			protocol, addr, _ := strings.Cut(lines.Text(), " listening on ")
			select {
			case addrs[protocol] <- addr:
			default:
			}
		}
		for _, c := range addrs {
			close(c)
		}
	}()
	return addrs
}

// AwaitNative returns the native listener's host and port, once.
func (s *Server) AwaitNative() string {
	s.t.Helper()
	return check.Receive(s.t, s.addrs["native"])
}

// AwaitStream is AwaitNative for the stream protocol, which needs its flag.
func (s *Server) AwaitStream() string {
	s.t.Helper()
	return check.Receive(s.t, s.addrs["stream"])
}

// AwaitHTTP is AwaitNative for HTTP.
func (s *Server) AwaitHTTP() string {
	s.t.Helper()
	return check.Receive(s.t, s.addrs["http"])
}

// Dial connects a client.
func (s *Server) Dial() *amqptest.Client {
	s.t.Helper()
	return amqptest.Dial(s.t, s.URL)
}

// PID returns the process's id.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Kill sends SIGKILL and waits for the process to be gone.
func (s *Server) Kill() {
	s.t.Helper()
	check.OK(s.t, s.cmd.Process.Kill())
	_ = s.cmd.Wait() // reports the kill
}

// Stop sends a signal and requires a clean exit.
func (s *Server) Stop(signal syscall.Signal) {
	s.t.Helper()
	check.OK(s.t, s.cmd.Process.Signal(signal))
	check.OK(s.t, s.cmd.Wait())
}
