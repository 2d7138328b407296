package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"
)

// BackupType is the content type of a backup, the one answer that may take longer than the server's time limits.
const BackupType = "application/x-tar"

// DownloadPatience is how long the reader of a backup may stall.
const DownloadPatience = 30 * time.Second

func (s *server) backup(r *request) error {
	header := r.w.Header()
	header.Set("Content-Type", BackupType)
	header.Set("Cache-Control", "no-store")
	if r.Method == http.MethodHead {
		return nil
	}
	begun := false
	err := s.adminFor(r).Backup(r.Context(), func(size int64, taken time.Time) io.Writer {
		begun = true
		header.Set("Content-Length", strconv.FormatInt(size, 10))
		header.Set("Content-Disposition", `attachment; filename="leveret-`+taken.Format("20060102T150405Z")+`.tar"`)
		header.Set("X-Accel-Buffering", "no") // or nginx would copy it to its own disk
		return Download{r.Context(), r.w}
	})
	if err != nil && begun {
		_ = http.NewResponseController(r.w).Flush() // the file's last entry says why
		panic(http.ErrAbortHandler)
	}
	return err
}

// A Download writes an answer that has no time limit but [DownloadPatience] for each write.
type Download struct {
	Context context.Context
	To      http.ResponseWriter
}

func (d Download) Write(p []byte) (int, error) {
	// The deadline comes first. Whoever cuts a request short ends its context and then its deadline, and must win.
	_ = http.NewResponseController(d.To).SetWriteDeadline(time.Now().Add(DownloadPatience)) // fails only if the socket is closed
	if err := context.Cause(d.Context); err != nil {
		return 0, err
	}
	n, err := d.To.Write(p)
	switch {
	case err == nil:
		return n, nil
	case d.Context.Err() == nil && errors.Is(err, os.ErrDeadlineExceeded):
		return n, fmt.Errorf("its reader took nothing for %v: %w", DownloadPatience, err)
	}
	return n, fmt.Errorf("its download was cut off: %w", err)
}
