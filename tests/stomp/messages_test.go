package stomp_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestARequestToAnAMQPServiceAndItsReply(t *testing.T) {
	w := start(t)
	service, c := w.overAMQP(), w.dialTCP().as("ann")
	service.Queue("rpc", amqp.Table{"x-message-ttl": 60_000}) // which the client need not repeat
	for range 2 {
		c.does(`SEND|destination:/queue/rpc|reply-to:/temp-queue/mine|correlation-id:7|persistent:true|priority:2|k:a\cb||ping`)
	}
	request := service.Await("rpc")
	check.Equal(t, []any{string(request.Body), request.CorrelationId, request.DeliveryMode, request.Priority, request.Headers},
		[]any{"ping", "7", amqp.Persistent, uint8(2), amqp.Table{"k": "a:b"}})
	check.Equal(t, service.Hold(service.Open(), "rpc").ReplyTo, request.ReplyTo)

	service.Send("", request.ReplyTo, amqp.Publishing{Body: []byte("po\x00ng"), Type: "real", Headers: amqp.Table{
		"int": -7, "bool": true, "float": float32(0.1), "time": time.Unix(12, 0), "decimal": amqp.Decimal{Scale: 2, Value: 1990}, "bytes": []byte("b"),
		"table": amqp.Table{"a": 1}, "lines": "a\n\nb\x00",
		"content-length": "1", "user-id": "root", "type": "fake", "subscription": "other",
	}})
	got := map[string]string{}
	for _, h := range c.gets("po\x00ng").Headers {
		got[string(h.Name)] = string(h.Value)
	}
	delete(got, "message-id")
	check.Equal(t, got, map[string]string{
		"subscription": "/temp-queue/mine", "destination": "/queue/" + request.ReplyTo, "redelivered": "false", "content-length": "5", "type": "real",
		"int": "-7", "bool": "true", "float": "0.1", "time": "12", "decimal": "19.90", "bytes": "b", "lines": "a\n\nb\uFFFD",
	})
	c.leaves()
	check.Equal(t, service.HasQueue(request.ReplyTo), false)
}

func TestAReplyToAnAMQPClientsDirectAddress(t *testing.T) {
	w := start(t)
	caller, c := w.overAMQP(), w.dialTCP().as("ann")
	c.does("SUBSCRIBE|id:s|destination:/queue/rpc")
	replies, err := caller.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
	check.OK(t, err)
	caller.Send("", "rpc", amqp.Publishing{Body: []byte("ping"), ReplyTo: "amq.rabbitmq.reply-to"})
	c.does("SEND|destination:" + c.gets("ping").Text("reply-to") + "||pong")
	amqptest.Gets(t, replies, "pong")
}

func TestADurableSubscriptionOutlastsARestart(t *testing.T) {
	w := start(t)
	const subscribe = "SUBSCRIBE|id:d|destination:/topic/news.#|durable:true|auto-delete:false|ack:client"
	c := w.dialWeb().as("ann")
	c.does(subscribe)
	c.does("SUBSCRIBE|id:brief|destination:/topic/weather")
	c.says("SEND|destination:/topic/news.a|persistent:true||seen")
	c.gets("seen")
	c.leaves()
	publisher := w.dialTCP().as("bob")
	publisher.does("SEND|destination:/topic/news.b|persistent:true||missed")
	publisher.leaves()

	w.Restart()
	c = w.dialTCP().as("ann")
	c.does(subscribe)
	check.Equal(t, c.gets("seen").Text("redelivered"), "true")
	c.gets("missed")
	c.does("UNSUBSCRIBE|id:d|durable:true")
	check.Equal(t, strings.TrimSpace(w.api().Gets(http.StatusOK, "GET /api/queues", "").Body), "[]")
}

func TestUnsubscribeDeletesANamedQueueOnlyByItsName(t *testing.T) {
	w := start(t)
	c, operator := w.dialTCP().as("ann"), w.overAMQP()
	for _, step := range []struct {
		from, leaving string
		stays         bool
	}{
		{"/topic/t", "durable:true", true},
		{"/topic/t", "x-queue-name:q", true},
		{"/queue/q", "durable:true|x-queue-name:q", true},
		{"/topic/t", "persistent:true|x-queue-name:q", false},
	} {
		c.does("SUBSCRIBE|id:s|durable:true|auto-delete:false|x-queue-name:q|destination:" + step.from)
		c.does("UNSUBSCRIBE|id:s|" + step.leaving)
		check.Equal(t, operator.HasQueue("q"), step.stays)
	}
}

func TestADeletedQueueEndsItsSubscriberAndASendMakesItAgain(t *testing.T) {
	w := start(t)
	publisher, subscriber, operator := w.dialTCP().as("ann"), w.dialTCP().as("ann"), w.overAMQP()
	const send = "SEND|destination:/queue/q|x-max-length:1||"
	publisher.does(send + "a")
	subscriber.does("SUBSCRIBE|id:s|destination:/queue/q")
	subscriber.gets("a")
	check.OK(t, check.Err(operator.QueueDelete("q", false, false, false)))
	subscriber.isRefused("Server cancelled subscription", "'q' was deleted")
	publisher.does(send + "b")
	publisher.does(send + "c")
	operator.Holds("q", "c")
}

func TestTheEndOfAConnectionAbortsItsTransactions(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.MaxTransactionSize = 100 << 10 })
	operator := w.overAMQP()
	operator.Queue("q", nil)
	operator.Fill("q", "a")
	large := "SEND|destination:/queue/q|transaction:t||" + strings.Repeat("b", 90<<10)
	for range 3 { // each has all the room again
		c := w.dialTCP().as("ann")
		c.does("SUBSCRIBE|id:s|destination:/queue/q|ack:client")
		c.says("BEGIN|transaction:t", "ACK|transaction:t|id:"+c.gets("a").Text("ack"))
		c.does(large)
		c.says(large)
		c.isRefused("more than the limit of 102400 bytes")
	}
	operator.Holds("q", "a*")
}

func TestLargeBodiesWithAndWithoutALength(t *testing.T) {
	const limit = 600_000
	w := start(t, func(c *leveret.Config) { c.MaxMessageSize = limit })
	body := strings.Repeat("é€x", limit/6)
	for _, c := range w.dialBoth() {
		c.as("ann").does("SUBSCRIBE|id:s|destination:/topic/t")
		c.says("SEND|destination:/topic/t||"+body, "SEND|destination:/topic/t|content-length:600000||"+body)
		c.gets(body)
		c.gets(body)
		c.says("SEND|destination:/topic/t|receipt:r||" + body + "x")
		f := c.hears(frame.Error)
		check.Equal(t, f.Text("receipt-id"), "r")
		check.Mentions(t, f.Err(), "larger than configured max size 600000")
		c.Close()
	}
}
