package monitoring_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestStreamsShowTheirOffsetsAndLags(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, func(c *leveret.Config) { c.MetricsPerQueue = true })
	c := amqptest.Dial(t, b.AMQPURL())
	c.Queue("s", amqp.Table{"x-queue-type": "stream"})
	c.Fill("s", "a b c")
	read := func(name string, start any) *amqp.Channel {
		ch := c.Open()
		check.OK(t, ch.Qos(1, 0, false))
		amqptest.Consume(t, ch, "s", "", amqp.Table{"x-stream-consumer-name": name, "x-stream-offset": start})
		return ch
	}
	check.OK(t, read("gone\xff", 1).Close())
	for i := range 100 {
		check.OK(t, read(fmt.Sprint("idle-", i), "next").Close())
	}
	read("slow", "first")

	const ofS, lag = `queue="s",vhost="/"}`, "rabbitmq_stream_consumer_max_offset_lag"
	check.Eventually(t, "the slow consumer has its one message", func() bool { return scrape(t, b, "/metrics/aggregated")[lag] == 2 })
	each := scrape(t, b, "/metrics")
	each.has(t, scraped{
		lag + "{" + ofS: 2, "leveret_stream_first_offset{" + ofS: 0, "leveret_stream_next_offset{" + ofS: 3, "rabbitmq_queue_messages_bytes{" + ofS: 3,
		`leveret_stream_consumer_offset_lag{consumer="slow",` + ofS:          3,
		`leveret_stream_consumer_offset_lag{consumer="\"gone\\xff\"",` + ofS: 2,
	})
	check.Equal(t, len(each.with("leveret_stream_consumer_offset_lag")), 100)
	scrape(t, b, "/metrics/detailed?family=stream_consumer_metrics").has(t, scraped{"rabbitmq_detailed_stream_consumer_max_offset_lag{" + ofS: 2})
	sums := scrape(t, b, "/metrics/aggregated")
	sums.has(t, scraped{"leveret_queue_oldest_message_age_seconds": 0})
	check.Equal(t, len(sums.with("leveret_stream_")), 0)
}

func TestDuplicatesAreCountedBeyondTheirQueuesLife(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, func(c *leveret.Config) { c.MetricsPerQueue = true })
	c := amqptest.Dial(t, b.AMQPURL())
	c.Queue("plain", nil)
	c.Queue("once", amqp.Table{"x-deduplication-window": 600_000})
	for range 3 {
		c.Send("", "once", amqp.Publishing{MessageId: "1"})
	}
	const ofOnce = `leveret_queue_messages_deduplicated_total{queue="once",vhost="/"}`
	each := scrape(t, b, "/metrics")
	each.has(t, scraped{ofOnce: 2})
	check.Equal(t, each.with("queue_messages_deduplicated"), []string{ofOnce})
	check.OK(t, check.Err(c.QueueDelete("once", false, false, false)))
	scrape(t, b, "/metrics").has(t, scraped{"leveret_messages_deduplicated_total": 2})
}
