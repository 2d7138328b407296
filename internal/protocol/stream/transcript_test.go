package stream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/transcript"
)

// TestTranscripts reads a command as its name, and its fields in JSON. "Publish 0 1 2" has a
// publisher and publishing ids, which are the messages too. A correlation id may follow the name, as #1.
func TestTranscripts(t *testing.T) {
	protocol := func(b *broker.Broker) driver.Protocol { return Protocol(b, Config{}) }
	transcript.Run(t, transcript.Notation{Protocol: protocol, Encode: encodeLine, Decode: decodeLine})
}

func encodeLine(t *testing.T, line string) []byte {
	if words := strings.Fields(line); words[0] == "Publish" {
		return encodePublish(t, words[1:])
	}
	head, fields, _ := strings.Cut(line, " {")
	name, number, _ := strings.Cut(head, " #")
	correlation, _ := strconv.Atoi(number)
	for key := range wire.KeyDeleteSuperStream + 1 {
		for _, key := range []wire.Key{key, key.Response()} {
			if key.String() == name {
				command, _, err := wire.Decode(wire.Frame{Key: key, Version: 1, Payload: make([]byte, 32)})
				check.OK(t, err)
				check.OK(t, json.Unmarshal([]byte("{"+cmp.Or(fields, "}")), command))
				return wire.Append(nil, uint32(correlation), command)
			}
		}
	}
	t.Fatalf("there is no command %s", name)
	return nil
}

func encodePublish(t *testing.T, words []string) []byte {
	var frame wire.PublishBuilder
	var b []byte
	for i, word := range words {
		n, err := strconv.ParseUint(word, 10, 8)
		check.OK(t, err)
		if i == 0 {
			b = frame.Begin(nil, uint8(n))
		} else {
			b = frame.Add(b, &wire.Entry{ID: n, Data: []byte(word)})
		}
	}
	return frame.End(b)
}

func decodeLine(t *testing.T, output []byte) (string, int) {
	f, size, err := wire.ParseFrame(output, len(output))
	check.OK(t, err)
	if f.Key == wire.KeyDeliver {
		d, _, err := wire.ParseDeliver(f)
		check.OK(t, err)
		return fmt.Sprintf("Deliver %d messages from %d to subscription %d", d.Count, d.Offset, d.Subscription), size
	}
	command, correlation, err := wire.Decode(f)
	check.OK(t, err)
	switch m := command.(type) {
	case *wire.Response:
		return fmt.Sprintf("%s: %s", f.Key, m.Code), size
	case *wire.ConsumerUpdate:
		return fmt.Sprintf("%s #%d %+v", f.Key, correlation, *m), size
	}
	return f.Key.String() + " " + fmt.Sprintf("%+v", command)[1:], size
}

func TestEveryKindOfFaultHasACode(t *testing.T) {
	for kind, code := range codes {
		if code == 0 || code == wire.OK {
			t.Errorf("kind %d of %d has none", kind, fault.Kinds)
		}
	}
}
