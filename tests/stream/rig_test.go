// Package stream_test checks RabbitMQ's stream protocol, through RabbitMQ's own Go client and with bare frames.
//
// Most tests can run against any broker whose user is an administrator. Each makes a virtual host, and deletes it:
//
//	go test ./tests/stream -stream 127.0.0.1:5552 -amqp 127.0.0.1:5672 -http 127.0.0.1:15672
package stream_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

var (
	otherStream = flag.String("stream", "", "the HOST:PORT of another broker's stream protocol, to test that broker")
	otherAMQP   = flag.String("amqp", "", "the same broker's AMQP")
	otherHTTP   = flag.String("http", "", "the same broker's management API")
)

// A world is one test's virtual host, with the stream "s" in it.
type world struct {
	nettest.VHost
	t                  *testing.T
	stream, amqp, http string              // addresses
	env                *stream.Environment // of guest
}

// start is for a test that holds for any broker.
func start(t *testing.T) *world {
	t.Parallel()
	if *otherStream != "" {
		return (&world{t: t, stream: *otherStream, amqp: *otherAMQP, http: *otherHTTP, VHost: nettest.NewVHost(t, *otherHTTP)}).setUp()
	}
	return at(t, leverettest.Start(t, leverettest.ServeStream(t))).setUp()
}

func onlyLeveret(t *testing.T) {
	if *otherStream != "" {
		t.Skip("it needs a broker of its own")
	}
	t.Parallel()
}

// startOwn is for a test of what only Leveret does, or that needs its settings.
func startOwn(t *testing.T, options ...func(*leveret.Config)) (*world, *leverettest.Broker) {
	onlyLeveret(t)
	b := leverettest.Start(t, append([]func(*leveret.Config){leverettest.ServeStream(t)}, options...)...)
	return at(t, b).setUp(), b
}

func at(t *testing.T, b *leverettest.Broker) *world {
	return &world{t: t, stream: b.StreamAddr(), amqp: b.AMQPAddr(), http: b.HTTPAddr(), VHost: nettest.InVHost(t, b.HTTPAddr(), "/")}
}

func (w *world) setUp() *world {
	w.env = w.connect(w.options("guest", "guest"))
	check.OK(w.t, w.env.DeclareStream("s", nil))
	return w
}

func (w *world) options(user, password string) *stream.EnvironmentOptions {
	at := netip.MustParseAddrPort(w.stream)
	return stream.NewEnvironmentOptions().SetHost(at.Addr().String()).SetPort(int(at.Port())).
		SetUser(user).SetPassword(password).SetVHost(w.VHostName).SetRPCTimeout(check.Patience).
		SetReadBuffer(1 << 20) // the default is less than a packet on loopback, which makes TCP pause
}

func (w *world) connect(options *stream.EnvironmentOptions) *stream.Environment {
	w.t.Helper()
	env, err := stream.NewEnvironment(options)
	check.OK(w.t, err)
	w.t.Cleanup(func() { _ = env.Close() })
	return env
}

func (w *world) overAMQP() *amqptest.Client {
	return amqptest.Dial(w.t, "amqp://guest:guest@"+w.amqp+"/"+url.PathEscape(w.VHostName))
}

// A producer waits for the confirm of all that it sends.
type producer struct {
	*stream.Producer
	t        *testing.T
	confirms stream.ChannelPublishConfirm
}

func (w *world) producer(options *stream.ProducerOptions) *producer {
	w.t.Helper()
	p, err := w.env.NewProducer("s", options)
	check.OK(w.t, err)
	return &producer{p, w.t, p.NotifyPublishConfirmation()}
}

// send publishes a message for each word.
func (p *producer) send(words string) {
	p.t.Helper()
	var batch []message.StreamMessage
	for word := range strings.FieldsSeq(words) {
		batch = append(batch, amqp10.NewMessage([]byte(word)))
	}
	p.sendMessages(batch...)
}

func (p *producer) sendMessages(batch ...message.StreamMessage) {
	p.t.Helper()
	check.OK(p.t, p.BatchSend(batch))
	for confirmed := 0; confirmed < len(batch); {
		for _, status := range check.Receive(p.t, p.confirms) {
			check.Equal(p.t, status.IsConfirmed(), true)
			confirmed++
		}
	}
}

// numbered returns messages with the publishing ids from first on, which are their bodies too.
func numbered(first, count int) (batch []message.StreamMessage) {
	for id := first; id < first+count; id++ {
		m := amqp10.NewMessage(fmt.Append(nil, id))
		m.SetPublishingId(int64(id))
		batch = append(batch, m)
	}
	return batch
}

// An inbox collects what consumers are handed.
type inbox struct {
	t        *testing.T
	arrivals chan arrival
}

type arrival struct {
	*amqp10.Message
	stream string
	offset int64
}

func newInbox(t *testing.T) inbox { return inbox{t, make(chan arrival, 10_000)} }

func (in inbox) handle(c stream.ConsumerContext, m *amqp10.Message) {
	in.arrivals <- arrival{m, c.Consumer.GetStreamName(), c.Consumer.GetOffset()}
}

// gets waits for so many messages as want has, each written as offset:body.
func (in inbox) gets(want string) {
	in.t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		a := check.Receive(in.t, in.arrivals)
		got = append(got, fmt.Sprintf("%d:%s", a.offset, a.GetData()))
	}
	check.Equal(in.t, strings.Join(got, " "), want)
}

type consumer struct {
	*stream.Consumer
	inbox
}

var offset stream.OffsetSpecification

func from(start stream.OffsetSpecification) *stream.ConsumerOptions {
	return stream.NewConsumerOptions().SetOffset(start).SetCRCCheck(true)
}

func (w *world) consumer(options *stream.ConsumerOptions) consumer {
	w.t.Helper()
	in := newInbox(w.t)
	c, err := w.env.NewConsumer("s", in.handle, options)
	check.OK(w.t, err)
	return consumer{c, in}
}

// A bare is a connection that sends what RabbitMQ's client would not.
type bare struct {
	*streamclient.Conn
	t *testing.T
}

func (w *world) dial() bare {
	w.t.Helper()
	conn, err := net.Dial("tcp", w.stream)
	check.OK(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	check.OK(w.t, conn.SetDeadline(time.Now().Add(check.Patience)))
	return bare{streamclient.New(conn), w.t}
}

// signIn takes a user whose password is its name.
func (w *world) signIn(user string) bare {
	w.t.Helper()
	c := w.dial()
	check.OK(w.t, c.SignIn(user, user, w.VHostName))
	return c
}

func codeOf(t *testing.T, err error) wire.Code {
	t.Helper()
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal.Code
	}
	check.OK(t, err)
	return wire.OK
}

func (c bare) answers(want wire.Code, request wire.Command) {
	c.t.Helper()
	if got := codeOf(c.t, c.Call(request)); got != want {
		c.t.Errorf("%s %+v: got %q, want %q", request.Key(), request, got, want)
	}
}

// receives sends any commands, and then compares the next one from the broker.
func (c bare) receives(want wire.Command, sent ...wire.Command) {
	c.t.Helper()
	for _, command := range sent {
		check.OK(c.t, c.Send(command))
	}
	got, _, err := c.Receive()
	check.OK(c.t, err)
	check.Equal(c.t, got, want)
}

func (c bare) chunk() (wire.Deliver, []byte) {
	c.t.Helper()
	f, err := c.ReadFrame()
	check.OK(c.t, err)
	check.Equal(c.t, f.Key, wire.KeyDeliver)
	d, entries, err := wire.ParseDeliver(f)
	check.OK(c.t, err)
	return d, entries
}

func (c bare) publish(publisher uint8, entries ...wire.Entry) {
	c.t.Helper()
	var frame wire.PublishBuilder
	b := frame.Begin(nil, publisher)
	for _, e := range entries {
		b = frame.Add(b, &e)
	}
	check.OK(c.t, check.Err(c.Write(frame.End(b))))
}

// entry returns a message of fewer than 256 bytes.
func entry(id uint64, body string) wire.Entry {
	return wire.Entry{ID: id, Data: append([]byte{0, 0x53, 0x75, 0xa0, byte(len(body))}, body...)}
}

func (c bare) isHungUpOn() {
	c.t.Helper()
	if f, err := c.ReadFrame(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %s and %v, want the end", f.Key, err)
	}
}
