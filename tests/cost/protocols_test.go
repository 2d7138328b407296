//go:build !race

package cost_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	one "github.com/leveret-mq/leveret/internal/protocol/amqp10"
	onewire "github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
	"github.com/leveret-mq/leveret/internal/protocol/stomp"
	"github.com/leveret-mq/leveret/internal/protocol/stream"
	streamwire "github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	smallBatch = 100
	marker     = "<a body that is counted>"
)

// A dialogue is persistent, confirmed messages on their way through "q" in one protocol. Its answer allocates nothing.
type dialogue struct {
	protocol            func(*broker.Broker) driver.Protocol
	queueType           string
	publisher, consumer []byte // all that each says at first
	publish             func(b []byte, n int) []byte
	answer              func(b, delivered []byte, before int) []byte
	allocations         float64 // for each message, at most
}

// A recorder is a client that keeps what it is sent.
type recorder struct {
	*client
	output []byte
}

func (c *recorder) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes, c.output = c.writes+1, append(c.output, b...)
	return len(b), nil
}

func (r *rig) record(protocol driver.Protocol, greeting []byte) *recorder {
	c, done := &recorder{client: &client{input: make(chan []byte)}}, make(chan struct{})
	go func() {
		defer close(done)
		r.driver.ServeConn(r.t.Context(), c, protocol)
	}()
	r.t.Cleanup(func() { close(c.input); <-done })
	c.send(greeting)
	return c
}

func TestOneReadIsOneSyncAndOneWriteInEachProtocol(t *testing.T) {
	for name, d := range map[string]dialogue{"mqtt": mqttDialogue(), "stomp": stompDialogue(), "amqp10": amqp10Dialogue(), "stream": streamDialogue()} {
		t.Run(name, func(t *testing.T) { withRig(t, d.run) })
	}
}

func (d dialogue) run(t *testing.T, r *rig) {
	r.connect(&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: field.Table(nil).Append("x-queue-type", field.String(d.queueType))})
	protocol := d.protocol(r.broker)
	consumer, publisher := r.record(protocol, d.consumer), r.record(protocol, d.publisher)
	inputs, answer := make([][]byte, 2*batches), []byte(nil)
	for n := range len(inputs) * smallBatch {
		inputs[n/smallBatch] = d.publish(inputs[n/smallBatch], n)
	}
	var before, after runtime.MemStats
	for round, input := range inputs {
		if round == batches {
			runtime.ReadMemStats(&before)
			consumer.take()
			publisher.take()
			r.disk.take()
		}
		consumer.output, publisher.output = consumer.output[:0], publisher.output[:0]
		publisher.send(input)
		if delivered := bytes.Count(consumer.output, []byte(marker)); delivered != smallBatch {
			t.Fatalf("%d messages of round %d were delivered: %q, %q", delivered, round, publisher.output, consumer.output)
		}
		answer = d.answer(answer[:0], consumer.output, round*smallBatch)
		consumer.send(answer)
	}
	synctest.Wait()
	runtime.ReadMemStats(&after)
	check.Equal(t, r.disk.take().Syncs, batches)
	if writes := consumer.take().Writes; writes > batches*5/4 { // a stream's read ends with its page
		t.Errorf("%d writes to the consumer for %d reads", writes, batches)
	}
	if writes := publisher.take().Writes; writes < batches || writes > 2*batches { // credit does not wait for the sync
		t.Errorf("%d writes to the publisher for %d reads", writes, batches)
	}
	if each := float64(after.Mallocs-before.Mallocs) / (batches * smallBatch); each > d.allocations {
		t.Errorf("%.2f allocations for each message, want at most %.2f", each, d.allocations)
	}
}

func mqttDialogue() dialogue {
	connect := func(client string) []byte {
		body := append(packet.AppendSized(nil, "MQTT"), byte(packet.V311), 0xc0, 0, 0)
		body = packet.AppendSized(packet.AppendSized(packet.AppendSized(body, client), "guest"), "guest")
		return append(packet.AppendHead(nil, packet.TypeConnect, len(body)), body...)
	}
	return dialogue{
		protocol: mqtt.Protocol, queueType: "classic", allocations: 1.3,
		publisher: connect("p"), consumer: append(packet.AppendHead(connect("c"), packet.TypeSubscribe, 6), 0, 1, 0, 1, 'q', 1),
		publish: func(b []byte, n int) []byte {
			m := packet.Publish{Topic: []byte("q"), QoS: 1, PacketID: uint16(n + 1), Payload: []byte(marker)}
			return append(m.AppendHead(b, packet.V311), marker...)
		},
		answer: func(b, delivered []byte, _ int) []byte {
			for len(delivered) > 0 {
				p, size, _ := packet.Cut(delivered)
				b = packet.AppendAck(b, packet.V311, packet.TypePuback, binary.BigEndian.Uint16(p.Body[3:]), packet.Success, nil)
				delivered = delivered[size:]
			}
			return b
		},
	}
}

func stompDialogue() dialogue {
	const connect = "CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\x00"
	return dialogue{
		protocol: func(b *broker.Broker) driver.Protocol { return stomp.Protocol(b, false) }, queueType: "classic", allocations: 1.3,
		publisher: []byte(connect), consumer: []byte(connect + "SUBSCRIBE\nid:1\ndestination:/amq/queue/q\nack:client-individual\n\n\x00"),
		publish: func(b []byte, _ int) []byte {
			return append(b, "SEND\ndestination:/amq/queue/q\npersistent:true\nreceipt:r\n\n"+marker+"\x00"...)
		},
		answer: func(b, delivered []byte, _ int) []byte {
			for line := range bytes.Lines(delivered) {
				if id, ok := bytes.CutPrefix(line, []byte("ack:")); ok {
					b = append(append(append(b, "ACK\nid:"...), id...), "\n\x00"...)
				}
			}
			return b
		},
	}
}

func amqp10Dialogue() dialogue {
	greeting := func(more ...onewire.Performative) []byte {
		b := onewire.Append([]byte(onewire.HeaderSASL), 0, &onewire.Init{Mechanism: "PLAIN", Response: []byte("\x00guest\x00guest")})
		b = onewire.Append(append(b, onewire.HeaderAMQP...), 0, &onewire.Open{Container: "c", MaxFrameSize: frameMax})
		b = onewire.Append(b, 0, &onewire.Begin{IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32})
		for _, p := range more {
			b = onewire.Append(b, 0, p)
		}
		return b
	}
	q := &onewire.Terminus{Address: amqp10.QueueAddress("q")}
	durable := amqp10.AppendBool(append(amqp10.Describe(nil, amqp10.SectionHeader), amqp10.CodeList8, 2, 1), true)
	message := amqp10.AppendSized(amqp10.Describe(durable, amqp10.SectionData), amqp10.CodeBinary8, marker)
	return dialogue{
		protocol: func(b *broker.Broker) driver.Protocol { return one.Protocol(b, false) }, queueType: "classic", allocations: 1.3,
		publisher: greeting(&onewire.Attach{Name: "p", Source: new(onewire.Terminus), Target: q}),
		consumer: greeting(&onewire.Attach{Name: "c", Receiver: true, Source: q, Target: new(onewire.Terminus)},
			&onewire.Flow{IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32, HasHandle: true, Credit: 1 << 20, HasCredit: true}),
		publish: func(b []byte, n int) []byte {
			start := len(b)
			b = append((&onewire.Transfer{ID: uint32(n), HasID: true, Tag: []byte{1}}).Append(b, 0), message...)
			onewire.AddPayload(b[start:], len(message))
			return b
		},
		answer: func(b, _ []byte, before int) []byte {
			for id := uint32(before); id < uint32(before+smallBatch); id++ {
				b = (&onewire.Disposition{Receiver: true, First: id, Last: id, Settled: true, State: onewire.State{Key: onewire.Accepted}}).Append(b, 0)
			}
			return b
		},
	}
}

// streamGreeting is a handshake, and one more command.
func streamGreeting(last streamwire.Command) []byte {
	return streamGreetingWith(streamwire.Tune{FrameMax: 1 << 20}, last)
}

func streamGreetingWith(tune streamwire.Tune, last streamwire.Command) (b []byte) {
	for _, command := range []streamwire.Command{
		&streamwire.PeerProperties{}, &streamwire.SASLHandshake{}, &streamwire.SASLAuthenticate{Mechanism: "PLAIN", Data: "\x00guest\x00guest"},
		&tune, &streamwire.Open{VHost: "/"}, last,
	} {
		b = streamwire.Append(b, 1, command)
	}
	return b
}

func streamDialogue() dialogue {
	message, credit := amqp10.AppendSized(amqp10.Describe(nil, amqp10.SectionData), amqp10.CodeBinary8, marker), streamwire.Append(nil, 0, &streamwire.Credit{Credit: 1})
	var frame streamwire.PublishBuilder
	return dialogue{
		protocol: func(b *broker.Broker) driver.Protocol { return stream.Protocol(b, stream.Config{}) }, queueType: "stream", allocations: 1.3,
		publisher: streamGreeting(&streamwire.DeclarePublisher{Stream: "q"}),
		consumer:  streamGreeting(&streamwire.Subscribe{Stream: "q", Start: streamwire.Start{Kind: streamwire.First}, Credit: 100}),
		publish: func(b []byte, n int) []byte {
			if n%smallBatch == 0 {
				b = frame.Begin(b, 0)
			}
			b = frame.Add(b, &streamwire.Entry{ID: uint64(n), Data: message})
			if n%smallBatch == smallBatch-1 {
				b = frame.End(b)
			}
			return b
		},
		answer: func(b, _ []byte, _ int) []byte { return append(b, credit...) },
	}
}
