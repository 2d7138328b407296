package server

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/definitions"
)

// Definitions are what a node is told to import before it serves: a file, or Text. A follower sends them to the leader as JSON.
type Definitions struct {
	Path        string `json:"path"`
	Text        []byte `json:"text"`
	SkipRefused bool   `json:"skip_refused"`
}

func (d Definitions) given() bool { return d.Path != "" || d.Text != nil }

// read returns a copy that has the text.
func (d Definitions) read() (*Definitions, error) {
	in := io.Reader(bytes.NewReader(d.Text))
	if d.Path != "" {
		file, err := os.Open(d.Path)
		if err != nil {
			return nil, &SettingError{Name: "Definitions", Cause: err}
		}
		defer file.Close() //nolint:errcheck // it was only read
		in = file
	}
	text, err := definitions.Read(in)
	if err != nil {
		return nil, d.blame(err)
	}
	return &Definitions{d.Path, text, d.SkipRefused}, nil
}

func (d Definitions) blame(err error) error {
	if d.Path == "" {
		return &SettingError{Name: "DefinitionsJSON", Cause: err}
	}
	return &SettingError{Name: "Definitions", Cause: fmt.Errorf("%s: %w", d.Path, err)}
}

func (s *Server) importDefinitions(b *broker.Broker, file *Definitions) error {
	report, err := definitions.Import(b, bytes.NewReader(file.Text), definitions.Options{SkipRefused: file.SkipRefused, By: spec.Actor{Via: spec.ViaStart}})
	if err != nil {
		return file.blame(err)
	}
	for _, r := range report.Refused {
		s.logger.Warn("skipped a definition", "what", r.What, "reason", r.Reason)
	}
	s.logger.Info("imported definitions", "file", file.Path)
	hadUsers := slices.ContainsFunc(report.Found, func(c definitions.Count) bool { return c.Kind == "users" && c.Count > 0 })
	return b.Admin.FinishImport(hadUsers)
}
