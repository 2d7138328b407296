package stream_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	amqp10 "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// identified returns a message for each word, which is its id too. Their publishing ids count from first.
func identified(first int64, words string) (batch []message.StreamMessage) {
	for i, word := range strings.Fields(words) {
		m := amqp10.NewMessage([]byte(word))
		m.Properties = &amqp10.MessageProperties{MessageID: word}
		m.SetPublishingId(first + int64(i))
		batch = append(batch, m)
	}
	return batch
}

func TestAWindowForDeduplicationHoldsInEveryProtocol(t *testing.T) {
	onlyLeveret(t)
	node := leverettest.StartCluster(t, 1, leverettest.ServeStream(t)).Nodes[0]
	w, named := at(t, &node.Broker).setUp(), stream.NewProducerOptions().SetProducerName("p")
	w.API("PUT policies/V/once", `{"pattern":"s","definition":{"deduplication-window":600000}}`)
	w.overAMQP().Send("", "s", amqp.Publishing{MessageId: "a", Body: []byte("a")})
	w.producer(nil).sendMessages(identified(0, "a b b")...)
	p := w.producer(named)
	p.sendMessages(identified(1, "b c")...)
	p.sendMessages(identified(3, "c")...)
	last, err := w.env.QuerySequence("p", "s")
	check.OK(t, err)
	check.Equal(t, last, 3)
	w.reads("GET queues/V/s", `"messages_deduplicated":4`)
	check.OK(t, w.env.Close())

	node.Crash()
	node.Restart()
	node.AwaitReady()
	w.env = w.connect(w.options("guest", "guest"))
	w.overAMQP().Send("", "s", amqp.Publishing{MessageId: "c", Body: []byte("c")})
	p = w.producer(named)
	p.sendMessages(identified(3, "dropped b d")...)
	p.sendMessages(numbered(6, 2)...)
	w.consumer(from(offset.First())).gets("0:a 1:b 2:c 3:d 4:6 5:7")
}
