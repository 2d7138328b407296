package stream_test

import (
	"bytes"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	amqp10 "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"

	conversion "github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var created = time.Unix(1_700_000_000, 0)

func TestAStreamMessageReachesAnAMQPConsumer(t *testing.T) {
	w := start(t)
	m := amqp10.NewMessage([]byte("body"))
	m.Properties = &amqp10.MessageProperties{
		MessageID: uint64(7), CorrelationID: "c", UserID: []byte("u"), ReplyTo: "/queues/a%20b", Subject: "lost",
		ContentType: "text/plain", ContentEncoding: "utf-8", CreationTime: created, GroupID: "app",
	}
	m.Annotations = amqp10.Annotations{"x-note": "n", "x-basic-type": "order"}
	m.ApplicationProperties = map[string]any{
		"s": "二", "int": int32(-3), "long": int64(1 << 40), "byte": uint8(200), "yes": true, "real": 1.5, "time": created, "bytes": []byte("b"),
	}
	w.producer(nil).sendMessages(m)

	ch := w.overAMQP().Open()
	check.OK(t, ch.Qos(1, 0, false))
	d := check.Receive(t, amqptest.Consume(t, ch, "s", "c", amqp.Table{"x-stream-offset": "first"}))
	d.Acknowledger = nil
	check.Equal(t, d, amqp.Delivery{
		ConsumerTag: "c", DeliveryTag: 1, RoutingKey: "s", Body: []byte("body"),
		MessageId: "7", CorrelationId: "c", UserId: "u", ReplyTo: "a b", Type: "order",
		ContentType: "text/plain", ContentEncoding: "utf-8", Timestamp: created, AppId: "app",
		Headers: amqp.Table{
			"x-stream-offset": int64(0), "x-note": "n",
			"s": "二", "int": int32(-3), "long": int64(1 << 40), "byte": uint8(200), "yes": true, "real": 1.5, "time": created, "bytes": "b",
		},
	})
}

func TestAnAMQPMessageReachesAStreamConsumer(t *testing.T) {
	w := start(t)
	c := w.overAMQP()
	check.OK(t, c.Open().QueueBind("s", "k", "amq.direct", false, nil))
	c.Send("amq.direct", "k", amqp.Publishing{
		Body: []byte("body"), DeliveryMode: amqp.Persistent, Priority: 3, Expiration: "60000", Type: "order",
		MessageId: "m", CorrelationId: "c", UserId: "guest", ReplyTo: "a b",
		ContentType: "text/plain", ContentEncoding: "utf-8", Timestamp: created, AppId: "app",
		Headers: amqp.Table{"s": "二", "long": int64(1 << 40), "yes": true, "lost": amqp.Table{}, "x-list": []any{"a", int32(1)}},
	})

	m := check.Receive(t, w.consumer(from(offset.First())).arrivals)
	check.Equal(t, string(m.GetData()), "body")
	check.Equal(t, *m.Header, amqp10.MessageHeader{Durable: true, Priority: 3, TTL: time.Minute, FirstAcquirer: true})
	check.Equal(t, *m.Properties, amqp10.MessageProperties{
		MessageID: "m", CorrelationID: "c", UserID: []byte("guest"), ReplyTo: "/queues/a%20b",
		ContentType: "text/plain", ContentEncoding: "utf-8", CreationTime: created.UTC(), GroupID: "app",
	})
	check.Equal(t, m.Annotations, amqp10.Annotations{
		"x-exchange": "amq.direct", "x-routing-key": "k", "x-basic-type": "order", "x-list": []any{"a", int32(1)},
	})
	check.Equal(t, m.ApplicationProperties, map[string]any{"s": "二", "long": int64(1 << 40), "yes": true})
}

func TestADeadLetterSaysWhereItDied(t *testing.T) {
	w := start(t)
	c := w.overAMQP()
	c.Queue("q", amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "s"})
	c.Send("", "q", amqptest.Text("dead"))

	// RabbitMQ's Go client cannot decode the array of maps that lists the deaths.
	reader := w.signIn("guest")
	reader.answers(wire.OK, &wire.Subscribe{Stream: "s", Start: first, Credit: 1})
	_, entries := reader.chunk()
	encoded, _, _ := wire.CutMessage(entries)
	check.Equal(t, bytes.Contains(encoded, []byte("x-opt-deaths")), true)
	m := conversion.Convert(message.New(&message.Envelope{Encoded: true, Properties: message.NoProperties}, 0).AppendBody(encoded, 0), "")
	header, _ := m.Properties().Headers.Get("x-death")
	deaths, _ := header.AsArray()
	var got []string
	for death := range deaths {
		table, _ := death.AsTable()
		for _, name := range []string{"queue", "reason", "count"} {
			value, _ := table.Get(name)
			got = append(got, value.String())
		}
	}
	check.Equal(t, got, []string{"q", "expired", "1"})
}
