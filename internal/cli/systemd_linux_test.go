package cli

import (
	"crypto/rand"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// poseAsSystemd returns what gives the next notification.
func poseAsSystemd(t *testing.T) (next func() string) {
	name := "@leveret-test-" + rand.Text()
	socket, err := net.ListenPacket("unixgram", name)
	check.OK(t, err)
	t.Cleanup(func() { socket.Close() })
	t.Setenv("NOTIFY_SOCKET", name)
	return func() string {
		text := make([]byte, 4096)
		check.OK(t, socket.SetReadDeadline(time.Now().Add(check.Patience)))
		n, _, err := socket.ReadFrom(text)
		check.OK(t, err)
		return string(text[:n])
	}
}

func TestSystemdHearsOfTheStartAndTheStop(t *testing.T) {
	next := poseAsSystemd(t)
	_ = failedStart(t, "--amqp", "5672")
	startServing(t, t.TempDir()).stop()
	const recovering = "STATUS=recovering the data directory"
	for _, want := range []string{recovering, recovering, "READY=1\nSTATUS=ready", "STOPPING=1\nSTATUS=stopping"} {
		check.Equal(t, next(), want)
	}
}

func TestAMemberThatWaitsForItsPeersHasStartedAndSaysWhy(t *testing.T) {
	next := poseAsSystemd(t)
	absent, err := net.Listen("tcp", anyPort) // which never answers
	check.OK(t, err)
	defer absent.Close()
	startServing(t, t.TempDir(), "--node", "n0", "--cluster-listen", anyPort, "--peers", "n0=localhost:1,n1="+absent.Addr().String(),
		"--cluster-secret-file", saved(t, rand.Text()))
	next()
	if got := next(); !strings.HasPrefix(got, "READY=1\nSTATUS=not ready: ") {
		t.Errorf("systemd was told %q", got)
	}
}
