package amqp10_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"time"

	"github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var created = time.UnixMilli(1_700_000_000_123).UTC()

// rich returns a message that AMQP 0-9-1 could not carry.
func rich() *amqp.Message {
	return &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 7},
		Annotations: amqp.Annotations{"x-uuid": amqp.UUID{1}},
		Properties: &amqp.MessageProperties{
			MessageID: amqp.UUID{2}, CorrelationID: []byte{0, 1}, UserID: []byte("guest"), To: new("anywhere"), Subject: new("二"),
			CreationTime: &created, GroupSequence: new(uint32(9)), ReplyToGroupID: new("g"),
		},
		ApplicationProperties: map[string]any{"large": uint64(1 << 63)},
		Data:                  [][]byte{[]byte("one"), {}, []byte("two")},
		Footer:                amqp.Annotations{"x-sum": int8(-1)},
	}
}

// bare returns the encoding of all that a broker must leave alone.
func (w *world) bare(m *amqp.Message) []byte {
	b, err := (&amqp.Message{Properties: m.Properties, ApplicationProperties: m.ApplicationProperties, Data: m.Data, Value: m.Value, Sequence: m.Sequence, Footer: m.Footer}).MarshalBinary()
	check.OK(w.t, err)
	return b
}

func bareMessage(w *world) {
	sent := []*amqp.Message{rich(), {Value: []any{int32(1), "二", nil}}, {Sequence: [][]any{{true}, {"b"}}}, amqp.NewMessage(nil)}
	for name, arguments := range map[string]amqp091.Table{"classic": nil, "quorum": quorum, "stream": stream} {
		w.old.Queue(name, arguments)
		r := w.receiver("/queues/"+name, &amqp.ReceiverOptions{Credit: 10})
		for i, m := range sent {
			w.send("/queues/"+name, m)
			got := r.next()
			check.Equal(w.t, w.bare(got), w.bare(m))
			check.Equal(w.t, []any{got.Annotations["x-exchange"], got.Annotations["x-routing-key"]}, []any{"", name})
			if i == 0 {
				check.Equal(w.t, *got.Header, amqp.MessageHeader{Durable: true, Priority: 7, FirstAcquirer: true})
				check.Equal[any](w.t, got.Annotations["x-uuid"], amqp.UUID{1})
			}
		}
	}
}

func conversion(w *world) {
	w.old.Queue("q", nil)
	m := rich()
	m.Header.TTL, m.Properties.ReplyTo, m.Properties.GroupID = time.Minute, new("/queues/a%20b"), new("app")
	m.Annotations, m.ApplicationProperties = amqp.Annotations{"x-note": "n", "x-basic-type": "order"}, map[string]any{"n": int32(7)}
	w.send("/queues/q", m, &amqp.Message{Value: "v"})
	d := w.old.Await("q")
	check.Equal(w.t, fmt.Sprintln(string(d.Body), d.DeliveryMode, d.Priority, d.Expiration, d.MessageId, d.ReplyTo, d.UserId, d.AppId, d.Type, d.Timestamp.Unix()),
		"onetwo 2 7 60000 urn:uuid:02000000-0000-0000-0000-000000000000 a b guest app order 1700000000\n")
	check.Equal(w.t, d.Headers, amqp091.Table{"n": int32(7), "x-note": "n", "x-correlation-id": []byte{0, 1}})
	d = w.old.Await("q")
	check.Equal(w.t, fmt.Sprintf("%s %d %x", d.Type, d.DeliveryMode, d.Body), "amqp-1.0 0 005377a10176")

	w.old.Send("", "q", amqp091.Publishing{Body: d.Body, Type: d.Type})
	w.old.Send("", "q", amqp091.Publishing{
		Body: []byte("body"), DeliveryMode: amqp091.Persistent, Expiration: "60000", MessageId: "m", ReplyTo: "a b", ContentType: "text/plain",
		Headers: amqp091.Table{"s": "二", "lost": amqp091.Table{}, "x-list": []any{"a"}},
	})
	r := w.receiver("/queues/q", &amqp.ReceiverOptions{Credit: 2})
	check.Equal[any](w.t, r.next().Value, "v")
	got := r.next()
	check.Equal(w.t, fmt.Sprintln(string(got.GetData()), got.Header.Durable, got.Header.TTL, got.Properties.MessageID, *got.Properties.ReplyTo, *got.Properties.ContentType),
		"body true 1m0s m /queues/a%20b text/plain\n")
	check.Equal(w.t, []any{got.ApplicationProperties, got.Annotations["x-list"]}, []any{map[string]any{"s": "二"}, []any{"a"}})
}

func streamProtocol(w *world) {
	w.old.Queue("s", stream)
	socket, err := net.Dial("tcp", w.stream)
	check.OK(w.t, err)
	defer socket.Close()
	check.OK(w.t, socket.SetDeadline(time.Now().Add(check.Patience)))
	c := streamclient.New(socket)
	check.OK(w.t, c.SignIn("guest", "guest", w.VHostName))

	w.send("/queues/s", rich())
	check.OK(w.t, c.Call(&wire.DeclarePublisher{Stream: "s"}))
	check.OK(w.t, c.Call(&wire.Subscribe{Stream: "s", Start: wire.Start{Kind: wire.First}, Credit: 1}))
	f, err := c.ReadFrame()
	check.OK(w.t, err)
	_, entries, err := wire.ParseDeliver(f)
	check.OK(w.t, err)
	if !bytes.HasSuffix(entries, w.bare(rich())) {
		w.t.Fatalf("the stream's consumer got %x", entries)
	}

	r := w.receiver("/queues/s", nil)
	encoded, err := rich().MarshalBinary()
	check.OK(w.t, err)
	var frame wire.PublishBuilder
	check.OK(w.t, check.Err(c.Write(frame.End(frame.Add(frame.Begin(nil, 0), &wire.Entry{ID: 1, Data: encoded})))))
	got := r.next()
	check.Equal(w.t, w.bare(got), w.bare(rich()))
	check.Equal(w.t, got.Annotations, amqp.Annotations{"x-uuid": amqp.UUID{1}, "x-stream-offset": int64(1), "x-exchange": "", "x-routing-key": "s"})
}

func largeMessages(w *world) {
	w.old.Queue("q", nil)
	body := make([]byte, 700_000)
	rand.Read(body)
	m := &amqp.Message{Data: [][]byte{body}, Footer: amqp.Annotations{"x-end": true}}
	w.send("/queues/q", m, m)
	for _, frameSize := range []uint32{1024, 1 << 20} {
		conn, err := w.dial(amqp.ConnOptions{SASLType: amqp.SASLTypePlain("guest", "guest"), MaxFrameSize: frameSize})
		check.OK(w.t, err)
		w.session, err = conn.NewSession(w.ctx, nil)
		check.OK(w.t, err)
		r := w.receiver("/queues/q", manual())
		check.OK(w.t, r.IssueCredit(1))
		check.Equal(w.t, bytes.Equal(w.bare(r.next()), w.bare(m)), true)
	}
}

func outcomes(w *world) {
	w.old.Queue("q", quorum)
	w.fill("q", "a b")
	r := w.receiver("/queues/q", manual())
	next := func(body string, first bool, failures uint32) *amqp.Message {
		w.t.Helper()
		check.OK(w.t, r.IssueCredit(1))
		m := r.next()
		check.Equal(w.t, fmt.Sprintln(string(m.GetData()), m.Header.FirstAcquirer, m.Header.DeliveryCount), fmt.Sprintln(body, first, failures))
		return m
	}
	check.OK(w.t, r.ReleaseMessage(w.ctx, next("a", true, 0)))
	check.OK(w.t, r.ModifyMessage(w.ctx, next("a", false, 0), &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	check.OK(w.t, r.ModifyMessage(w.ctx, next("a", false, 1), nil))
	check.OK(w.t, r.RejectMessage(w.ctx, next("a", false, 1), nil))
	check.OK(w.t, r.AcceptMessage(w.ctx, next("b", true, 0)))
	check.OK(w.t, r.Close(w.ctx))
	check.Equal(w.t, w.drain("q", 5, nil), "")
}

func modified(w *world) {
	w.old.Queue("dead", nil)
	w.old.Queue("q", amqp091.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	m := rich()
	m.Header.Priority = 4
	w.send("/queues/q", m, durable("behind"))
	r := w.receiver("/queues/q", manual())
	for i, options := range []amqp.ModifyMessageOptions{
		{Annotations: amqp.Annotations{"x-try": "first", "x-kept": true}},
		{Annotations: amqp.Annotations{"x-try": "second"}, DeliveryFailed: true},
		{Annotations: amqp.Annotations{"x-why": "hopeless"}, UndeliverableHere: true},
	} {
		check.OK(w.t, r.IssueCredit(1))
		got := r.next()
		check.Equal(w.t, []any{got.Annotations["x-try"], got.Header.DeliveryCount}, [][]any{{nil, uint32(0)}, {"first", uint32(0)}, {"second", uint32(1)}}[i])
		check.OK(w.t, r.ModifyMessage(w.ctx, got, &options))
	}
	dead := w.receiver("/queues/dead", nil).next()
	check.Equal(w.t, w.bare(dead), w.bare(m))
	check.Equal(w.t, []any{dead.Annotations["x-try"], dead.Annotations["x-kept"], dead.Annotations["x-why"]}, []any{"second", true, "hopeless"})
}

func deadLetters(w *world) {
	w.old.Queue("dead", nil)
	w.old.Queue("q", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	m := rich()
	m.Header.TTL = time.Millisecond
	w.send("/queues/q", m)
	got := w.receiver("/queues/dead", nil).next()
	check.Equal(w.t, w.bare(got), w.bare(m))
	check.Equal(w.t, []any{got.Header.TTL, got.Header.FirstAcquirer, got.Annotations["x-first-death-reason"], got.Annotations["x-routing-key"]},
		[]any{time.Duration(0), false, "expired", "dead"})
	w.shows(fmt.Sprint(got.Annotations["x-opt-deaths"]), "count:1", "queue:q", "reason:expired", "routing-keys:[q]", "ttl:1")
}

func deadTwice(w *world) {
	w.old.Queue("first", amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "second"})
	w.old.Queue("second", amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "amq.direct"})
	for queue, key := range map[string]string{"last": "second", "other": "cc"} {
		w.old.Queue(queue, nil)
		check.OK(w.t, w.old.QueueBind(queue, key, "amq.direct", false, nil))
	}
	m := durable("dead")
	m.Annotations = amqp.Annotations{"x-cc": []any{"cc"}}
	w.send("/queues/first", m)
	w.shows(fmt.Sprint(w.receiver("/queues/last", nil).next().Annotations["x-opt-deaths"]), "routing-keys:[second]", "routing-keys:[first cc]")
	w.fill("other", "only") // the first dead-letter routing key has replaced x-cc for good
	w.receiver("/queues/other", nil).gets("only")
}

func fullQueue(w *world) {
	w.old.Queue("q", amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	s := w.sender("/queues/q")
	check.Equal(w.t, w.offer(s, durable("a"))+" "+w.offer(s, durable("b")), "accepted rejected")
}
