package amqp10

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A playback is a socket whose peer has sent all that it will, and reads everything.
type playback struct {
	net.Conn
	input io.Reader
	chunk int
	heard check.Log
}

func (p *playback) Read(b []byte) (int, error)    { return p.input.Read(b[:min(len(b), p.chunk)]) }
func (p *playback) Write(b []byte) (int, error)   { return p.heard.Write(b) }
func (*playback) RemoteAddr() net.Addr            { return &net.TCPAddr{IP: net.IPv6loopback} }
func (*playback) LocalAddr() net.Addr             { return &net.TCPAddr{IP: net.IPv6loopback} }
func (*playback) SetDeadline(time.Time) error     { return nil }
func (*playback) SetReadDeadline(time.Time) error { return nil }
func (*playback) Close() error                    { return nil }

// A rig is a broker that serves clients whose input is known.
type rig struct {
	broker *broker.Broker
	driver *driver.Driver
	log    check.Log
}

func newRig(t testing.TB, limits spec.Limits) *rig {
	disk, err := vfs.OpenDisk(t.TempDir())
	check.OK(t, err)
	r := new(rig)
	r.broker, err = broker.Open(broker.Config{FS: disk, Logger: slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelError})), Limits: limits})
	check.OK(t, err)
	r.driver = driver.New(r.broker, 10)
	t.Cleanup(func() { check.OK(t, r.broker.Close()) })
	return r
}

// play serves one client to its end, and returns what it was sent, as a transcript has it.
func (r *rig) play(ctx context.Context, t *testing.T, input io.Reader, chunk int) (lines string) {
	conn, done := &playback{input: input, chunk: chunk}, make(chan bool, 1)
	go func() {
		r.driver.ServeConn(ctx, conn, protocolOf(r.broker))
		done <- true
	}()
	check.Receive(t, done) // or it hangs
	for output := []byte(conn.heard.String()); len(output) > 0; {
		line, size := decodeLine(t, output)
		lines, output = lines+line+"\n", output[size:]
	}
	return lines
}

// sentIn returns all that the client sends in a transcript.
func sentIn(t testing.TB, path string) (b []byte) {
	text, err := os.ReadFile(path)
	check.OK(t, err)
	for line := range strings.Lines(string(text)) {
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case ">":
			b = append(b, encodeLine(t, rest)...)
		case "include":
			b = append(b, sentIn(t, "testdata/"+rest+".inc")...)
		}
	}
	return b
}

func sent(t testing.TB, lines ...string) (b []byte) {
	for _, line := range lines {
		b = append(b, encodeLine(t, line)...)
	}
	return b
}

// beyondTranscripts has what their notation lacks: requests with bodies, filters and annotations.
func beyondTranscripts(t testing.TB) []byte {
	request := func(method, target string, body field.Table) []byte {
		payload := encodePayload(t, "GET "+target)
		payload = bytes.Replace(payload[:len(payload)-1], []byte("GET"), []byte(method), 1)
		return sent(t, `transfer {"Settled":true} | hex `+hex.EncodeToString(amqp10.AppendTable(payload, amqp10.CodeString8, body)))
	}
	ofType := func(name string) field.Table {
		return field.Table(nil).Append("arguments", field.Nested(field.Table(nil).Append("x-queue-type", field.String(name))))
	}
	b, filters := amqp10.Begin(nil, amqp10.CodeMap8)
	b = amqp10.AppendSized(filters.Key(b, amqp10.CodeSymbol8, []byte("rabbitmq:stream-offset-spec")), amqp10.CodeString8, "first")
	b = amqp10.AppendSized(append(filters.Key(b, amqp10.CodeSymbol8, []byte("f")), 0, 0x80, 0, 0, 0, 0, 0, 0, 1, 0x20), amqp10.CodeString8, "h.priority < 5")
	return slices.Concat(
		sent(t, `attach {"Target":{"Address":"/management"}}`, `attach {"Handle":1,"Receiver":true,"Source":{"Address":"/management"}}`, `flow {"Handle":1,"Credit":9}`),
		request("PUT", "/queues/quorum", ofType("quorum")), request("PUT", "/queues/stream", ofType("stream")), request("PUT", "/exchanges/x", nil),
		sent(t, `transfer | DELETE /bindings/src=x;dstq=quorum;key=;args=a`, `transfer | GET /bindings?src=x&dstq=quorum&key=`),
		sent(t, `attach {"Handle":2,"Target":{"Address":"/queues/quorum"}}`, `transfer {"Handle":2} | a`,
			`attach {"Handle":3,"Receiver":true,"Source":{"Address":"/queues/quorum"}}`, `flow {"Handle":3,"Credit":9,"Echo":true}`),
		wire.Append(nil, 0, &wire.Disposition{Receiver: true, Last: 9, State: wire.State{
			Key: wire.Modified, Failed: true, Annotations: symbolMap(field.Table(nil).Append("x-a", field.Int(1))),
		}}),
		wire.Append(nil, 0, &wire.Attach{Handle: 4, Receiver: true, Source: &wire.Terminus{Address: "/queues/stream", Filter: amqp10.Of(filters.End(b))}}),
		wire.Append(nil, 0, &wire.Attach{Handle: 5, Receiver: true, SettleMode: wire.Settled, Source: &wire.Terminus{Dynamic: true, Capabilities: wire.Symbols(volatileQueue)}}),
		sent(t, `attach {"Handle":6,"Target":{"Address":"/queues/stream"}}`, `transfer {"Handle":6} | a`, `flow {"Handle":4,"Credit":9,"Drain":true}`),
	)
}

// FuzzConnection shares one broker among its inputs, for the sake of more runs. Each has a virtual host's
// leftovers from those before it, so a finding may need its corpus to repeat.
func FuzzConnection(f *testing.F) {
	begun := sentIn(f, "testdata/begin.inc")
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		if input, signedIn := bytes.CutPrefix(sentIn(f, path), begun); len(input) < 4<<10 {
			f.Add(input, signedIn, uint8(len(input)))
		}
	}
	f.Add(beyondTranscripts(f), true, uint8(0))
	r := newRig(f, spec.Limits{Connections: 1, MessageSize: 1 << 20})
	f.Fuzz(func(t *testing.T, input []byte, signedIn bool, chunk uint8) {
		patience := 20 * time.Millisecond // so as not to sit out the delay after a wrong password
		if signedIn {
			input, patience = slices.Concat(begun, input), time.Hour
		}
		ctx, cancel := context.WithTimeoutCause(t.Context(), patience, io.EOF)
		defer cancel()
		// With room for one connection, a begin also shows that the last was let go.
		if heard := r.play(ctx, t, bytes.NewReader(input), 1+int(chunk-1)*16); signedIn && !strings.Contains(heard, "\nbegin ") {
			t.Errorf("the client was told %s", heard)
		}
		check.Equal(t, r.log.String(), "")
	})
}

func TestUnfinishedMessagesAreBounded(t *testing.T) {
	r := newRig(t, spec.Limits{MessageSize: 40 << 10, FrameSize: 4 << 10})
	part := ` | hex ` + strings.Repeat("00", 4000)
	input := sentIn(t, "testdata/begin.inc")
	const links = 6
	for handle := range links {
		transfer := fmt.Sprintf(`transfer {"Handle":%d,"ID":%[1]d,"More":true}`, handle)
		input = append(input, sent(t, fmt.Sprintf(`attach {"Handle":%d,"Target":{"Address":"q"}}`, handle), transfer+" | hex 005375 b0 00009c40")...)
		input = append(input, bytes.Repeat(sent(t, transfer+part), 10)...)
	}
	input = append(input, sent(t, `transfer {"Handle":5,"ID":5}`, `transfer {"Handle":0}`, `transfer {"Handle":5,"ID":6} | 3000 bytes`)...)
	heard := r.play(t.Context(), t, bytes.NewReader(input), 1<<20)
	for _, want := range []string{"rejected First=5 Error=amqp:resource-limit-exceeded: this connection's unfinished messages", "\naccepted\n", "accepted First=6"} {
		if !strings.Contains(heard, want) {
			t.Fatalf("%q is not in %s", want, heard)
		}
	}
}
