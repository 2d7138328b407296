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
	"github.com/leveret-mq/leveret/leverettest"
)

var otherAMQP10 = flag.String("amqp10", "", "the HOST:PORT of another broker's AMQP, for TestAMQP10Clients")

// TestAMQP10Clients needs Debian's python3-qpid-proton, and rhea in Node's path or where .ci/run installs it.
// The two programs do the same, and print the same.
func TestAMQP10Clients(t *testing.T) {
	t.Parallel()
	addresses := []string{*otherAMQP10}
	if *otherAMQP10 == "" {
		addresses = []string{leverettest.Start(t).AMQPAddr(), leverettest.StartCluster(t, 3).Followers()[0].AMQPAddr()}
	}
	cache, err := os.UserCacheDir()
	check.OK(t, err)
	want, err := os.ReadFile("testdata/amqp10_features.txt")
	check.OK(t, err)
	for _, address := range addresses {
		for interpreter, program := range map[string]string{"node": "amqp10_features.js", "/usr/bin/python3": "amqp10_features.py"} {
			t.Run(program, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), check.Patience)
				defer cancel()
				cmd := exec.CommandContext(ctx, interpreter, "testdata/"+program, address)
				cmd.Env = append(os.Environ(), "NODE_PATH="+cmp.Or(os.Getenv("NODE_PATH"), filepath.Join(cache, "leveret/stream-js/node_modules")))
				cmd.Stderr = t.Output()
				got, err := cmd.Output()
				check.Equal(t, string(got), string(want))
				check.OK(t, err)
			})
		}
	}
}
