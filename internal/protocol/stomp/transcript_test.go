package stomp

import (
	"strconv"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/transcript"
)

// TestTranscripts reads a frame as its bytes, with | for each line feed and no NUL at its end.
// SESSION stands for the connection's, "beat" is a heartbeat, and anything else is a Go string.
func TestTranscripts(t *testing.T) {
	var n notation
	protocol := func(b *broker.Broker) driver.Protocol { return Protocol(b, false) }
	transcript.Run(t, transcript.Notation{Protocol: protocol, Encode: n.encode, Decode: n.decode})
}

type notation struct{ session string }

func (n *notation) encode(_ *testing.T, line string) []byte {
	if text, err := strconv.Unquote(line); err == nil {
		return []byte(text)
	}
	if line == "beat" {
		return heartbeat
	}
	if !strings.Contains(line, "||") {
		line += "||"
	}
	return []byte(strings.NewReplacer("|", "\n", "SESSION", n.session).Replace(line) + "\x00")
}

func (n *notation) decode(t *testing.T, output []byte) (string, int) {
	if output[0] == '\n' {
		return "beat", 1
	}
	p := frame.Parser{MaxHead: len(output), MaxHeaders: maxHeaders}
	h, size, err := p.Head(output)
	check.OK(t, err)
	if h.Command == frame.Connected {
		n.session = h.Text("session")
	}
	if h.Command.HasBody() {
		size += h.Length + 1
	}
	check.Equal(t, string(output[size-1:size+1]), "\x00\n")
	line := strings.ReplaceAll(string(output[:size-1]), "\n", "|")
	if n.session != "" {
		line = strings.ReplaceAll(line, n.session, "SESSION")
	}
	return strings.TrimSuffix(line, "||"), size + 1
}

func TestEveryKindOfFaultHasASummary(t *testing.T) {
	for kind, summary := range summaries {
		if summary == "" {
			t.Errorf("kind %d of %d has none", kind, fault.Kinds)
		}
	}
}

// RabbitMQ 4.2.5 gave this name to the subscription d1 to /topic/t1.
func TestADurableSubscriptionHasRabbitMQsQueue(t *testing.T) {
	check.Equal(t, durableQueueName("t1", "d1"), "stomp-subscription-oBIjpcO7RjR6bIvgQ7eP-w")
}
