//go:build e2e

// Package e2e_test holds the tests that need other programs or much time:
//
//	apt-get install amqp-tools python3-pika python3-protobuf protobuf-compiler chromium fonts-wqy-microhei iproute2 prometheus
//	apt-get install mosquitto-clients python3-paho-mqtt
//	go test -tags e2e ./e2e
package e2e_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var leveret binarytest.Binary

func TestMain(m *testing.M) { os.Exit(leveret.Main(m)) }

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return string(out)
}

func TestAMQPTools(t *testing.T) {
	server := leveret.Serve(t, t.TempDir())
	url := "--url=amqp://guest:guest@" + server.Addr // to these tools a final slash is an empty virtual host
	check.Equal(t, run(t, "amqp-declare-queue", url, "--queue=q", "--durable"), "q\n")
	for _, body := range []string{"one", "two", "three", "four"} {
		run(t, "amqp-publish", url, "--routing-key=q", "--persistent", "--body="+body)
	}
	check.Equal(t, run(t, "amqp-get", url, "--queue=q"), "one")
	check.Equal(t, run(t, "amqp-consume", url, "--queue=q", "--count=2", "cat"), "twothree")
	check.Equal(t, run(t, "amqp-delete-queue", url, "--queue=q"), "1\n")
}

func TestPika(t *testing.T) {
	server := leveret.Serve(t, t.TempDir())
	// Debian's python3-pika is installed for Debian's interpreter, whichever comes first in PATH.
	check.Equal(t, run(t, "/usr/bin/python3", "testdata/orders.py", server.URL), "returned invoice.new\norder.new 0 first\norder.paid 1 second\ndelayed -20 fourth\n")
	server.Dial().Holds("orders", "")
}
