// Package cli is the command line, with a file for each command. It calls
// package leveret and what is below it.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve serve `cmd:"" help:"Run the broker."`
}

// A session is what a command runs with.
type session struct {
	ctx            context.Context // ends at SIGINT or SIGTERM
	stdout, stderr io.Writer
}

const (
	exitFailed = 1
	exitUsage  = 2
)

// Run runs the command that args name, and returns the exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	return run(&session{ctx, stdout, stderr}, args)
}

func run(s *session, args []string) int {
	helped := false
	parser := kong.Must(&commands{},
		kong.Name("leveret"), kong.Description("A message broker that speaks AMQP 0-9-1."),
		kong.Writers(s.stdout, s.stderr), kong.Exit(func(int) { helped = true }),
		kong.DefaultEnvars("LEVERET"))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	status := exitUsage
	if err == nil {
		if status, err = exitFailed, command.Run(s); err == nil {
			return 0
		}
	}
	_, _ = fmt.Fprintln(s.stderr, "leveret:", strings.ReplaceAll(err.Error(), "\n", "; ")) // nowhere else to say it
	return status
}
