// Package amqp10_test checks AMQP 1.0, through go-amqp and RabbitMQ's own Go client.
//
// Most tests run on one node and through a cluster's follower, and can run against any broker
// whose user is an administrator. Each makes a virtual host, and deletes it:
//
//	go test ./tests/amqp10 -amqp 127.0.0.1:5672 -http 127.0.0.1:15672 -stream 127.0.0.1:5552
package amqp10_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

var (
	otherAMQP   = flag.String("amqp", "", "the HOST:PORT of another broker's AMQP, to test that broker")
	otherHTTP   = flag.String("http", "", "the same broker's management API")
	otherStream = flag.String("stream", "", "the same broker's stream protocol")
)

// A place is where a broker listens.
type place struct{ amqp, http, stream string }

func placeOf(b *leverettest.Broker) place { return place{b.AMQPAddr(), b.HTTPAddr(), b.StreamAddr()} }

// shared are the scenarios that hold for any broker.
var shared = map[string]func(*world){
	"the bare message": bareMessage, "conversion": conversion, "the stream protocol": streamProtocol, "large messages": largeMessages,
	"addresses": addresses, "the anonymous sender": anonymousSender, "refused links": refusedLinks, "dynamic queues": dynamicQueues,
	"outcomes": outcomes, "modified": modified, "dead letters": deadLetters, "a full queue": fullQueue, "drain": drain, "priority": priority,
	"offsets": offsets, "filters": filters, "permissions": permissions, "sessions": sessions,
	"management": management, "bindings": bindings, "RabbitMQ's client": rabbitClient, "direct reply-to": directReplyTo,
	"a dead letter that dies again": deadTwice,
}

func runShared(t *testing.T, at place) {
	for name, scenario := range shared {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(enter(t, at))
		})
	}
}

func TestOneNode(t *testing.T) {
	t.Parallel()
	if *otherAMQP != "" {
		runShared(t, place{*otherAMQP, *otherHTTP, *otherStream})
		return
	}
	runShared(t, placeOf(leverettest.Start(t, leverettest.ServeStream(t))))
}

func TestThroughAFollower(t *testing.T) {
	onlyLeveret(t)
	runShared(t, placeOf(&leverettest.StartCluster(t, 3, leverettest.ServeStream(t)).Followers()[0].Broker))
}

func onlyLeveret(t *testing.T) {
	if *otherAMQP != "" {
		t.Skip("it needs a broker of its own")
	}
	t.Parallel()
}

// startOwn is for a test of what only Leveret does, or that needs its settings.
func startOwn(t *testing.T, options ...func(*leveret.Config)) (*world, *leverettest.Broker) {
	onlyLeveret(t)
	b := leverettest.Start(t, options...)
	return (&world{t: t, place: placeOf(b), VHost: nettest.InVHost(t, b.HTTPAddr(), "/")}).connect(), b
}

// A world is one test's virtual host, and guest's connections to it.
type world struct {
	place
	nettest.VHost
	t       *testing.T
	ctx     context.Context // which bounds every wait
	session *amqp.Session
	old     *amqptest.Client // of AMQP 0-9-1
}

func enter(t *testing.T, at place) *world {
	return (&world{t: t, place: at, VHost: nettest.NewVHost(t, at.http)}).connect()
}

func (w *world) connect() *world {
	var cancel func()
	w.ctx, cancel = context.WithTimeout(context.Background(), check.Patience)
	w.t.Cleanup(cancel)
	w.session = w.signIn("guest", "guest")
	w.old = amqptest.Dial(w.t, "amqp://guest:guest@"+w.amqp+"/"+url.PathEscape(w.VHostName))
	return w
}

func (w *world) dial(options amqp.ConnOptions) (*amqp.Conn, error) {
	options.HostName, options.ContainerID = "vhost:"+w.VHostName, "box"
	conn, err := amqp.Dial(w.ctx, "amqp://"+w.amqp, &options)
	if err == nil {
		w.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

func (w *world) signIn(user, password string) *amqp.Session {
	w.t.Helper()
	conn, err := w.dial(amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, password)})
	check.OK(w.t, err)
	session, err := conn.NewSession(w.ctx, nil)
	check.OK(w.t, err)
	return session
}

func (w *world) shows(answer string, texts ...string) {
	w.t.Helper()
	if i := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(answer, text) }); i >= 0 {
		w.t.Fatalf("%s is not in %s", texts[i], answer)
	}
}

var (
	quorum = amqp091.Table{"x-queue-type": "quorum"}
	stream = amqp091.Table{"x-queue-type": "stream"}
)

func (w *world) sender(address string) *amqp.Sender {
	w.t.Helper()
	s, err := w.session.NewSender(w.ctx, address, nil)
	check.OK(w.t, err)
	return s
}

func durable(body string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{[]byte(body)}}
}

// offer returns the name of the message's outcome.
func (w *world) offer(s *amqp.Sender, m *amqp.Message) string {
	w.t.Helper()
	receipt, err := s.SendWithReceipt(w.ctx, m, nil)
	check.OK(w.t, err)
	state, err := receipt.Wait(w.ctx)
	check.OK(w.t, err)
	_, name, _ := strings.Cut(fmt.Sprintf("%T", state), "State")
	return strings.ToLower(name)
}

// send has each message accepted.
func (w *world) send(address string, messages ...*amqp.Message) {
	w.t.Helper()
	s := w.sender(address)
	for _, m := range messages {
		check.Equal(w.t, w.offer(s, m), "accepted")
	}
	check.OK(w.t, s.Close(w.ctx))
}

// fill sends a message for each word.
func (w *world) fill(queue, words string) {
	w.t.Helper()
	var messages []*amqp.Message
	for word := range strings.FieldsSeq(words) {
		messages = append(messages, durable(word))
	}
	w.send("/queues/"+queue, messages...)
}

type receiver struct {
	*amqp.Receiver
	w *world
}

func (w *world) receiver(address string, options *amqp.ReceiverOptions) receiver {
	w.t.Helper()
	r, err := w.session.NewReceiver(w.ctx, address, options)
	check.OK(w.t, err)
	return receiver{r, w}
}

func (r receiver) next() *amqp.Message {
	r.w.t.Helper()
	m, err := r.Receive(r.w.ctx, nil)
	check.OK(r.w.t, err)
	return m
}

// gets accepts so many messages as want has words.
func (r receiver) gets(want string) {
	r.w.t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		m := r.next()
		check.OK(r.w.t, r.AcceptMessage(r.w.ctx, m))
		got = append(got, string(m.GetData()))
	}
	check.Equal(r.w.t, strings.Join(got, " "), want)
}

// manual is the options of a receiver that is given its credit by the test.
func manual(filters ...amqp.LinkFilter) *amqp.ReceiverOptions {
	return &amqp.ReceiverOptions{Credit: -1, Filters: filters}
}

func (w *world) failsWith(err error, condition amqp.ErrCond) {
	w.t.Helper()
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Condition != condition {
		w.t.Fatalf("got %v, want %s", err, condition)
	}
}
