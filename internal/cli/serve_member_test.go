package cli

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const soleNode = "n0=127.0.0.1:7888"

func TestClusterSettingsAreNamedAsTheyWereGiven(t *testing.T) {
	member := func(secret string) []string {
		return []string{"--node", "n0", "--peers", soleNode, "--cluster-secret-file", saved(t, secret)}
	}
	check.Mentions(t, failedStart(t, "--peers", soleNode), "--node: it is not set")
	check.Mentions(t, failedStart(t, "--node", "n0", "--peers", soleNode), "--cluster-secret-file: it is not set")
	check.Mentions(t, failedStart(t, member("\n")...), "--cluster-secret-file: ", "is empty")
	check.Mentions(t, failedStart(t, member("short")...), "--cluster-secret-file: ", "at least 16")
	t.Setenv("LEVERET_PEERS", "no address")
	check.Mentions(t, failedStart(t, "--node", "n0", "--cluster-secret-file", saved(t, "x")), "LEVERET_PEERS: ")
}

func TestAMemberExitsWithWhatStoppedIt(t *testing.T) {
	flags := []string{"--node", "n0", "--peers", soleNode, "--cluster-listen", anyPort, "--cluster-secret-file", saved(t, "a secret that is long enough")}
	refused := saved(t, `{"queues":[{"name":"q","vhost":"missing","durable":true}]}`)
	dir, output := t.TempDir(), new(check.Log)
	check.Equal(t, run(&session{ctx: t.Context(), stdout: output, stderr: output}, serveArgs(dir, append(flags, "--definitions", refused))), 1)
	output.Await(t, "leveret: --definitions: ")

	amqptest.Dial(t, "amqp://"+startServing(t, dir, flags...).amqp).Queue("q", nil)
}
