//go:build e2e

package e2e_test

import (
	"cmp"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var otherStream = flag.String("stream", "", "the HOST:PORT of another broker's stream protocol, for TestJavaScriptStreamClient")

// TestJavaScriptStreamClient needs the client in Node's path, or where .ci/run installs it:
//
//	npm install --prefix ~/.cache/leveret/stream-js rabbitmq-stream-js-client@1.0.0
func TestJavaScriptStreamClient(t *testing.T) {
	t.Parallel()
	address := *otherStream
	if address == "" {
		address = leveret.Serve(t, t.TempDir(), "--stream", "127.0.0.1:0").AwaitStream()
	}
	cache, err := os.UserCacheDir()
	check.OK(t, err)
	want, err := os.ReadFile("testdata/stream_features.txt")
	check.OK(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), check.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "node", "testdata/stream_features.js", address)
	cmd.Env = append(os.Environ(), "NODE_PATH="+cmp.Or(os.Getenv("NODE_PATH"), filepath.Join(cache, "leveret/stream-js/node_modules")))
	cmd.Stderr = t.Output()
	got, err := cmd.Output()
	check.Equal(t, string(got), string(want))
	check.OK(t, err)
}
