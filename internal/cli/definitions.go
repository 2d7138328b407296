package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/definitions"
)

type definitionsCommands struct {
	Remote remote            `embed:"" group:"Broker"`
	Export definitionsExport `cmd:"" help:"Write a definitions file, which RabbitMQ can load too."`
	Import definitionsImport `cmd:"" help:"Load a definitions file of Leveret, or of RabbitMQ 3 or 4."`
}

type definitionsExport struct {
	File          string `arg:"" optional:"" default:"-" help:"Where to write it. Without it, or with -, standard output."`
	WithPasswords bool   `help:"Include the passwords in the URIs of shovels and upstreams, which another broker needs."`
}

func (*definitionsExport) Help() string {
	return `Exports the whole broker, or with --vhost one virtual host. The file holds password hashes, and no messages.

Examples:
  leveret definitions export definitions.json
  leveret definitions export --vhost shop > shop.json`
}

func (c *definitionsExport) Run(r *remote) error {
	var document json.RawMessage
	if err := r.get(r.across("definitions").when(c.WithPasswords, "passwords"), &document); err != nil {
		return err
	}
	var known definitions.Document
	var text bytes.Buffer
	err := cmp.Or(pick(document, &known, &known.Own.Notes), writeJSON(&text, document, "  "))
	switch {
	case err != nil:
	case c.File == "-":
		_, err = text.WriteTo(r.stdout)
	default:
		err = os.WriteFile(c.File, text.Bytes(), 0o600)
	}
	for _, note := range known.Own.Notes {
		r.say("note: %s", note)
	}
	return err
}

type definitionsImport struct {
	File        string `arg:"" help:"The file, or - for standard input."`
	DryRun      bool   `help:"Say what would happen, and change nothing."`
	SkipRefused bool   `help:"Import the rest even if some things cannot be carried over."`
}

func (*definitionsImport) Help() string {
	return `Takes all of the file or none of it, and names each thing that cannot be carried over. It deletes nothing.
It warns of what it ignores, and of queues to drain first.
With --vhost, a file for one virtual host goes into that one.

Examples:
  leveret definitions import definitions.json --dry-run
  leveret definitions import definitions.json --skip-refused
  leveret definitions import shop.json --vhost shop`
}

func (c *definitionsImport) Run(r *remote) error {
	if err := r.findPassword(); err != nil { // before anything else reads the terminal
		return err
	}
	name, text, err := c.read(r)
	if err != nil {
		return err
	}
	target, skipped, imported := r.across("definitions"), "skipped", "imported"
	if c.DryRun {
		target, skipped, imported = r.across("definitions-dry-run"), "would skip", "would import"
	}
	var report definitions.Report
	err = r.call(http.MethodPost, target.when(c.SkipRefused, "skip_refused").when(true, "report"), text, &report)
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case err == nil:
	case refused != nil && c.DryRun && refused.status == http.StatusMethodNotAllowed:
		return errors.New("this broker has no dry run, so nothing was tried")
	case refused == nil || refused.status != http.StatusBadRequest:
		return err
	case json.Unmarshal(refused.body, &report) != nil || len(report.Refused) == 0:
		return fmt.Errorf("%s: %w", name, err)
	default:
		skipped = "cannot carry over"
		err = fmt.Errorf("%s: nothing was imported; change the file, or leave these %d out with --skip-refused", name, len(report.Refused))
	}
	if r.JSON {
		return cmp.Or(writeJSON(r.stdout, report, "  "), err)
	}
	for _, refusal := range report.Refused {
		r.say("%s %s", skipped, refusal)
	}
	for _, warning := range report.Warnings {
		r.say("warning: %s", warning)
	}
	if err != nil {
		return err
	}
	return r.result(report, "%s %s%s", imported, name, summary(report))
}

func (c *definitionsImport) read(r *remote) (name string, text []byte, err error) {
	var input io.Reader
	name = c.File
	if name == "-" {
		name, input = "standard input", r.stdin()
	} else {
		file, err := os.Open(name)
		if err != nil {
			return name, nil, err
		}
		defer file.Close() //nolint:errcheck // it was only read
		input = file
	}
	text, err = definitions.Read(input)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return name, text, err
}

func summary(report definitions.Report) string {
	var counts []string
	for _, c := range report.Found {
		if c.Count > 0 {
			counts = append(counts, fmt.Sprint(c.Kind, " ", c.Count))
		}
	}
	if counts == nil {
		return ""
	}
	return " (in the file: " + strings.Join(counts, ", ") + ")"
}
