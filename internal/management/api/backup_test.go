package api

import (
	"net/http"
	"os"
	"syscall"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

type failingAnswer struct {
	http.ResponseWriter
	cause error
}

func (a failingAnswer) Write([]byte) (int, error) { return 0, a.cause }

func TestFailedDownloadTellsAStallFromAHangUp(t *testing.T) {
	t.Parallel()
	for cause, says := range map[error]string{os.ErrDeadlineExceeded: "took nothing for 30s", syscall.EPIPE: "was cut off"} {
		_, err := Download{t.Context(), failingAnswer{cause: cause}}.Write([]byte("x"))
		check.Mentions(t, err, says, cause.Error())
	}
}
