//go:build !race

// Under the race detector, pools drop what they are given at random.

package client

import (
	"context"
	"encoding/binary"
	"net"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const burst, bursts = 200, 20

// A puppet is the socket of a broker that agrees to everything. It counts, and allocates nothing for a message.
type puppet struct {
	net.Conn
	input  chan []byte // for the client to read
	unread []byte
	closed chan struct{}
	hold   chan struct{} // unless nil, a write waits for it to close

	writes, publishes, acks atomic.Int64
}

func (p *puppet) Read(b []byte) (int, error) {
	if len(p.unread) == 0 {
		select {
		case p.unread = <-p.input:
		case <-p.closed:
			return 0, net.ErrClosed
		}
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *puppet) Write(b []byte) (int, error) {
	if p.hold != nil {
		<-p.hold
	}
	p.writes.Add(1)
	var answers []byte
	for rest := b; len(rest) > 0; {
		end := frame.PrefixSize + int(binary.BigEndian.Uint32(rest))
		answers, rest = p.answer(answers, rest[frame.PrefixSize:end], len(rest)), rest[end:]
	}
	if answers != nil {
		p.input <- answers
	}
	return len(b), nil
}

// answer makes room for the confirms of all the requests that are left, which are no larger than they.
func (p *puppet) answer(b, envelope []byte, left int) []byte {
	var f frame.Fields
	if f.Open(envelope, frame.Ack) {
		p.acks.Add(1)
		return b
	}
	if !f.Open(envelope, frame.Publish) {
		return append(b, agreeTo(envelope)...)
	}
	p.publishes.Add(1)
	id := f.Text(1)
	if id == nil {
		return b
	}
	if b == nil {
		b = make([]byte, 0, left)
	}
	b, start := frame.BeginEnvelope(b, frame.Response)
	b, result := frame.BeginMessage(frame.AppendBool(frame.AppendBytes(b, 1, id), 3, true), 6)
	b = frame.AppendString(frame.AppendString(b, 2, "an id"), 3, "confirmed")
	return frame.EndEnvelope(frame.EndMessage(b, result, 0), start, 0)
}

func agreeTo(envelope []byte) []byte {
	var e pb.ClientEnvelope
	if proto.Unmarshal(envelope, &e) != nil || e.GetGrant() != nil || e.GetRelease() != nil {
		return nil
	}
	m := e.ProtoReflect()
	request := m.Get(m.WhichOneof(m.Descriptor().Oneofs().Get(0))).Message().Interface()
	r := &pb.Response{ReqId: request.(interface{ GetReqId() string }).GetReqId(), Ok: true}
	r.Result = &pb.Response_Consume{Consume: &pb.ConsumeResult{ConsumerTag: "k"}}
	if e.GetOpenConnection() != nil {
		r.Result = &pb.Response_Connection{Connection: &pb.ConnectionResult{Version: protocolVersion, MaxBodySize: 1 << 20, MaxOverheadSize: 1 << 10}}
	}
	return framed(&pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Response{Response: r}})
}

func framed(e *pb.BrokerEnvelope) []byte {
	b, _ := proto.MarshalOptions{}.MarshalAppend(frame.Begin(nil), e)
	frame.End(b)
	return b
}

func (*puppet) SetReadDeadline(time.Time) error { return nil }
func (*puppet) Close() error                    { return nil }

func withPuppet(t *testing.T, test func(*testing.T, *puppet, *Channel)) {
	synctest.Test(t, func(t *testing.T) {
		p := &puppet{input: make(chan []byte, 1), closed: make(chan struct{})}
		conn, err := Dial(t.Context(), "127.0.0.1:1", Config{Dial: func(context.Context, string, string) (net.Conn, error) { return p, nil }, NoReconnect: true})
		check.OK(t, err)
		defer func() { close(p.closed); <-conn.stopped }()
		ch, err := conn.Channel(t.Context(), "")
		check.OK(t, err)
		test(t, p, ch)
	})
}

// allocates runs a round of one burst: a few times to warm up, and then counting.
func allocates(t *testing.T, want float64, round func()) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that a burst is not cut up by chance
	var before, after runtime.MemStats
	for n := range 2 * bursts {
		if n == bursts {
			runtime.ReadMemStats(&before)
		}
		round()
		synctest.Wait()
	}
	runtime.ReadMemStats(&after)
	if each := float64(after.Mallocs-before.Mallocs) / (bursts * burst); each > want+0.2 {
		t.Errorf("%.2f allocations for each message, want %v and a little for each burst", each, want)
	}
}

var typical = Message{Exchange: "orders", RoutingKey: "eu.new", ContentType: "text/plain", Persistent: true, Body: make([]byte, 256)}

func TestAnUnconfirmedPublishAllocatesNothing(t *testing.T) {
	withPuppet(t, func(t *testing.T, p *puppet, ch *Channel) {
		allocates(t, 0, func() {
			for range burst {
				check.OK(t, ch.PublishUnconfirmed(t.Context(), typical))
			}
		})
		check.Equal(t, p.publishes.Load(), 2*bursts*burst)
	})
}

func TestAConfirmedPublishAllocatesOnlyItsID(t *testing.T) {
	withPuppet(t, func(t *testing.T, _ *puppet, ch *Channel) {
		confirmed := 0
		producer := ch.Producer(ProducerOptions{OnConfirm: func(_ context.Context, c Confirm) {
			if c.OK && c.Message.ID == "an id" {
				confirmed++
			}
		}})
		allocates(t, 1, func() {
			for range burst {
				check.OK(t, producer.Publish(t.Context(), typical))
			}
			check.OK(t, producer.Flush(t.Context()))
		})
		check.Equal(t, confirmed, 2*bursts*burst)

		const thePuppets = 1 // for each write
		allocates(t, 1+thePuppets, func() {
			for range burst {
				check.OK(t, check.Err(ch.Publish(t.Context(), typical)))
			}
		})
	})
}

// deliver has a burst arrive for the consumer.
func deliver(p *puppet, ch *Channel) func() {
	var b []byte
	for n := range burst {
		b = append(b, framed(&pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Delivery{Delivery: &pb.Delivery{
			ChannelId: ch.id, ConsumerTag: "k", DeliveryTag: uint64(n + 1), ExchangeName: []byte("orders"), RoutingKey: []byte("eu.new"), Body: typical.Body,
			Properties: &pb.Properties{ContentType: []byte("text/plain"), MessageId: []byte("id-" + strconv.Itoa(n)), DeliveryMode: new(uint32(2))},
		}}})...)
	}
	return func() { p.input <- b }
}

func ackBurst(t *testing.T, c *Consumer) {
	for range burst {
		d, err := c.Next(t.Context())
		check.OK(t, err)
		check.OK(t, d.Ack())
	}
}

func TestADeliveryAndItsAckAllocateOnlyItsBodyAndID(t *testing.T) {
	withPuppet(t, func(t *testing.T, p *puppet, ch *Channel) {
		c, err := ch.Consume(t.Context(), "q", ConsumeOptions{})
		check.OK(t, err)
		arrive := deliver(p, ch)
		allocates(t, 2, func() { arrive(); ackBurst(t, c) })
		check.Equal(t, p.acks.Load(), 2*bursts*burst)
	})
}

func TestAllThatIsSentDuringAWriteSharesTheNext(t *testing.T) {
	withPuppet(t, func(t *testing.T, p *puppet, ch *Channel) {
		c, err := ch.Consume(t.Context(), "q", ConsumeOptions{})
		check.OK(t, err)
		deliver(p, ch)()
		synctest.Wait()
		p.writes.Store(0)
		p.hold = make(chan struct{})
		producer := ch.Producer(ProducerOptions{})
		for range burst {
			check.OK(t, ch.PublishUnconfirmed(t.Context(), typical))
			check.OK(t, producer.Publish(t.Context(), typical))
			synctest.Wait()
		}
		ackBurst(t, c)
		close(p.hold)
		check.OK(t, producer.Flush(t.Context()))
		synctest.Wait()
		check.Equal(t, []int64{p.publishes.Load(), p.acks.Load()}, []int64{2 * burst, burst})
		if writes := p.writes.Load(); writes != 2 {
			t.Errorf("%d writes, want the first and one for the rest", writes)
		}
	})
}
