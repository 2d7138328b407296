package mqtt_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
)

func bytesUnder(t *testing.T, dir string) (total int64) {
	t.Helper()
	check.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}

func TestAMessageForManyAbsentSessionsIsStoredOnce(t *testing.T) {
	const sessions, size = 50, 512 << 10
	b := start(t)
	for n := range sessions {
		dial(t, b, fmt.Sprint("away", n)).Subscribes("t", 1).Leaves()
	}
	b.Stop()
	before := bytesUnder(t, b.DataDir())

	b.Restart()
	payload := strings.Repeat("m", size)
	dial(t, b, "sender").Sends(mqtttest.Message("t", payload, 1))
	b.Stop()
	// The journal and a segment may each have it.
	if grown := bytesUnder(t, b.DataDir()) - before; grown > 3*size {
		t.Errorf("%d bytes for %d sessions took %d on disk", size, sessions, grown)
	}

	b.Restart()
	check.Equal(t, string(dial(t, b, "away7").Next().Payload) == payload, true)
}
