package amqp10_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// drain accepts and returns the bodies of all that a new link can be sent, up to its credit. It
// uses bare frames, since go-amqp takes its credit back when it drains. A stream is read from its first message.
func (w *world) drain(queue string, credit uint32, properties field.Table) string {
	w.t.Helper()
	socket, err := net.Dial("tcp", w.amqp)
	check.OK(w.t, err)
	defer socket.Close()
	check.OK(w.t, socket.SetDeadline(time.Now().Add(check.Patience)))
	send := func(b []byte, all ...wire.Performative) {
		for _, p := range all {
			b = wire.Append(b, 0, p)
		}
		check.OK(w.t, check.Err(socket.Write(b)))
	}
	symbols := func(table field.Table) amqp10.Value {
		return amqp10.Of(amqp10.AppendTable(nil, amqp10.CodeSymbol8, table))
	}
	source := &wire.Terminus{Address: "/queues/" + queue}
	if queue == "stream" {
		source.Filter = symbols(field.Table(nil).Append("rabbitmq:stream-offset-spec", field.String("first")))
	}
	send([]byte(wire.HeaderSASL), &wire.Init{Mechanism: "PLAIN", Response: []byte("\x00guest\x00guest")})
	send([]byte(wire.HeaderAMQP), &wire.Open{Hostname: "vhost:" + w.VHostName, MaxFrameSize: 1 << 20}, &wire.Begin{IncomingWindow: 1 << 20},
		&wire.Attach{Receiver: true, Source: source, Properties: symbols(properties)},
		&wire.Flow{IncomingWindow: 1 << 20, HasHandle: true, Credit: credit, HasCredit: true, Drain: true})

	var bodies []string
	for {
		p, payload := w.readFrame(socket)
		switch m := p.(type) {
		case *wire.Transfer:
			var message amqp.Message
			check.OK(w.t, message.UnmarshalBinary(payload))
			bodies = append(bodies, string(message.GetData()))
		case *wire.Flow:
			check.Equal(w.t, []any{m.Drain, m.Count, m.Credit}, []any{true, credit, uint32(0)})
			send(nil, &wire.Disposition{Receiver: true, Last: credit, Settled: true, State: wire.State{Key: wire.Accepted}}, &wire.Detach{Closed: true})
		case *wire.Detach:
			check.Equal(w.t, m.Error, nil)
			return strings.Join(bodies, " ")
		}
	}
}

// readFrame returns nil for a protocol header.
func (w *world) readFrame(from io.Reader) (wire.Performative, []byte) {
	b := make([]byte, wire.HeadSize)
	check.OK(w.t, check.Err(io.ReadFull(from, b)))
	if bytes.HasPrefix(b, []byte("AMQP")) {
		return nil, nil
	}
	b = append(b, make([]byte, binary.BigEndian.Uint32(b)-wire.HeadSize)...)
	check.OK(w.t, check.Err(io.ReadFull(from, b[wire.HeadSize:])))
	var f wire.Frame
	check.OK(w.t, check.Err(f.Parse(b, len(b))))
	p, err := f.Decode()
	check.OK(w.t, err)
	return p, f.Payload
}

func drain(w *world) {
	for name, arguments := range map[string]amqp091.Table{"classic": nil, "quorum": quorum} {
		w.old.Queue(name, arguments)
		check.Equal(w.t, w.drain(name, 5, nil), "")
		w.fill(name, "a b c")
		check.Equal(w.t, w.drain(name, 2, nil), "a b")
		check.Equal(w.t, w.drain(name, 5, nil), "c")
	}
}

func TestADrainOfOneThatWaitsItsTurn(t *testing.T) {
	w, _ := startOwn(t)
	w.old.Queue("single", amqp091.Table{"x-single-active-consumer": true})
	w.old.Queue("stream", stream)
	options, named := manual(from("first")), field.Table(nil).Append("x-stream-consumer-name", field.String("c"))
	options.Properties = map[string]any{"x-stream-consumer-name": "c"}
	single, reader := w.receiver("/queues/single", manual()), w.receiver("/queues/stream", options)
	w.fill("single", "a b")
	w.fill("stream", "a b")
	check.Equal(t, w.drain("single", 5, nil)+w.drain("stream", 5, named), "")

	check.OK(t, single.Close(w.ctx))
	check.OK(t, reader.Close(w.ctx))
	check.Equal(t, w.drain("single", 5, nil), "a b")
	check.Equal(t, w.drain("stream", 1, named), "a")
	check.Equal(t, w.drain("stream", 5, named), "b")
}

// After a restart the messages are on disk, and they are more than the socket's output takes at once.
func TestADrainDeliversAllThatIsStored(t *testing.T) {
	w, b := startOwn(t)
	for name, arguments := range map[string]amqp091.Table{"quorum": quorum, "stream": stream} {
		w.old.Queue(name, arguments)
		check.OK(t, w.old.QueueBind(name, "", "amq.fanout", false, nil))
	}
	const count = 300
	m, s := rich(), w.sender("/exchanges/amq.fanout")
	m.Data = [][]byte{bytes.Repeat([]byte("x"), 10_000)}
	for range count - 1 {
		check.OK(t, s.Send(w.ctx, m, &amqp.SendOptions{Settled: true}))
	}
	check.Equal(t, w.offer(s, m), "accepted")
	r := w.receiver("/queues/quorum", manual())
	check.OK(t, r.IssueCredit(1))
	check.OK(t, r.ModifyMessage(w.ctx, r.next(), &amqp.ModifyMessageOptions{Annotations: amqp.Annotations{"x-seen": true}}))
	check.OK(t, r.Close(w.ctx))

	b.Restart()
	w.failsWith(s.Send(w.ctx, m, nil), amqp.ErrCondConnectionForced)
	r = w.connect().receiver("/queues/quorum", manual())
	check.OK(t, r.IssueCredit(1))
	got := r.next()
	check.Equal(t, []any{w.bare(got), got.Annotations["x-seen"]}, []any{w.bare(m), true})
	check.Equal(t, len(strings.Fields(w.drain("quorum", 1000, nil))), count-1)
	check.Equal(t, len(strings.Fields(w.drain("stream", 1000, nil))), count)
}
