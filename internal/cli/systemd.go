package cli

import (
	"log/slog"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/leveret-mq/leveret"
)

// statusEvery is how often systemd's line about the broker is brought up to date.
const statusEvery = 500 * time.Millisecond

// A supervisor is the systemd that started this process. Without one, nothing is sent.
type supervisor struct{ logger *slog.Logger }

// tell sends states, with the line that "systemctl status" shows. It reports whether systemd is there to hear.
func (s supervisor) tell(status string, states ...string) (heard bool) {
	states = append(states, "STATUS="+strings.Join(strings.Fields(status), " "))
	heard, err := daemon.SdNotify(false, strings.Join(states, "\n"))
	if err != nil {
		s.logger.Warn("cannot tell systemd how the broker is doing", "error", err)
	}
	return heard
}

// attend reports a broker whose ports are open, and returns when it has stopped or is to stop.
//
// A member counts as started while it waits for its peers. Otherwise the start
// of a cluster's first node would hang, and whoever waits for it would not start the second.
func (s supervisor) attend(broker *leveret.Broker, stop <-chan struct{}) {
	status := statusOf(broker)
	var ticks <-chan time.Time
	if s.tell(status, daemon.SdNotifyReady) {
		ticks = time.Tick(statusEvery)
	}
	defer s.tell("stopping", daemon.SdNotifyStopping)
	for {
		select {
		case <-stop:
			s.logger.Info("stopping")
			return
		case <-broker.Done(): // a member that could not go on
			return
		case <-ticks:
		}
		if now := statusOf(broker); now != status {
			status = now
			s.tell(status)
		}
	}
}

func statusOf(broker *leveret.Broker) string {
	if err := broker.Ready(); err != nil {
		return "not ready: " + err.Error()
	}
	return "ready"
}
