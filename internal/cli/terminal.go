package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

var errInterrupted = errors.New("interrupted")

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// stdin is standard input, except that a signal ends a read which is waiting.
func (s *session) stdin() io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(s.ctx, func() { in.CloseWithError(errInterrupted) })
	go func() {
		_, err := io.Copy(in, os.Stdin)
		in.CloseWithError(err)
	}()
	return out
}

// ask reads a password from the terminal, without showing it.
func (s *session) ask(prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, before) //nolint:errcheck // nothing else could restore it
	password, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, s.stderr}, "").ReadPassword(printable(prompt) + ": ")
	if err != nil {
		fmt.Fprint(s.stderr, "\r\n")
		return "", errInterrupted
	}
	return password, nil
}
