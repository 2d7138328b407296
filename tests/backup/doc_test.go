// Package backup_test takes backups of running brokers and clusters, and starts brokers on what they restore.
package backup_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func get(t *testing.T, userAndPassword, address string) *http.Response {
	t.Helper()
	response, err := http.Get("http://" + userAndPassword + "@" + address + "/api/backup")
	check.OK(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func download(t *testing.T, address string) []byte {
	t.Helper()
	response := get(t, "guest:guest", address) //nolint:bodyclose // get does
	file, err := io.ReadAll(response.Body)
	check.OK(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", response.Status, file)
	}
	return file
}

// restored is an option that gives a new broker, or the node n1 of a new cluster, a backup's data.
func restored(t *testing.T, file []byte) func(*leveret.Config) {
	return func(c *leveret.Config) {
		if c.Node == "" || c.Node == "n1" {
			check.OK(t, leveret.Restore(c.DataDir, bytes.NewReader(file)))
		}
	}
}

func start(t *testing.T, file []byte) *leverettest.Broker {
	return leverettest.Start(t, restored(t, file))
}
