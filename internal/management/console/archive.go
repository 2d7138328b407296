package console

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

const (
	// maxArchived bounds an archive, whose directory stays in memory until its end.
	maxArchived = 10_000
	// What a download holds: a step's messages with their JSON, and two entries of the directory for each match.
	archiveStep, archiveEntries = 8 << 20, 600
)

// downloadMatches streams a zip archive with the files that the command line would save.
func (v *visit) downloadMatches() error {
	h, err := v.findHolder()
	if err != nil {
		return err
	}
	all, err := h.matches()
	if err != nil {
		return err
	} else if all.counted > maxArchived {
		return invalid("a download has at most %s; narrow the search, or use 'leveret %s find --save'", plural(maxArchived, "message"), h.Kind)
	}
	found, err := all.next(topology.MaxPage) // while a refusal can still be shown
	if err == nil {
		err = budget.Hold(v.w, archiveStep+all.counted*archiveEntries)
	}
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/zip")
	v.w.Header().Set("Content-Disposition", `attachment; filename="messages.zip"`)
	if all.archive(zip.NewWriter(v.w), found) != nil {
		panic(http.ErrAbortHandler) // the status has been sent, so only a cut connection can tell
	}
	return nil
}

// archive writes those that have been found already, and then the rest.
func (m *matches) archive(w *zip.Writer, found []queue.Match) (err error) {
	for err == nil {
		for _, match := range found {
			if err := m.addToArchive(w, match); err != nil {
				return err
			}
		}
		if m.finished {
			return w.Close()
		}
		found, err = m.next(topology.MaxPage)
	}
	return err
}

func (h *holder) addToArchive(w *zip.Writer, m queue.Match) error {
	add := func(extension string, content []byte) error {
		file, err := w.CreateHeader(&zip.FileHeader{Name: api.FormatHandle(m.Handle) + extension, Modified: time.UnixMilli(m.Message.Arrival()).UTC()})
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	}
	described, err := json.MarshalIndent(api.DescribeMatch(h.queue, m), "", "  ")
	if err != nil {
		return err
	}
	return cmp.Or(add(".body", m.Message.Body()), add(".json", described))
}
