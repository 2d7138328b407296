package amqp_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func asStream(args amqp.Table) amqp.Table {
	all := amqp.Table{"x-queue-type": "stream"}
	maps.Copy(all, args)
	return all
}

func from(start any) amqp.Table { return amqp.Table{"x-stream-offset": start} }

func offsetOf(d amqp.Delivery) int64 { return d.Headers["x-stream-offset"].(int64) }

func TestStreamIsReadFromWhereItsConsumerAsks(t *testing.T) {
	c, restart := restartable(t)
	c.Queue("s", asStream(nil))
	c.Fill("s", "a b")
	c.Send("", "s", amqp.Publishing{Body: []byte("c")}) // transient, and kept all the same
	c = restart()
	starts := []struct {
		args amqp.Table
		want string
	}{
		{nil, "d e"}, {from("next"), "d e"}, {from("first"), "a b c d e"}, {from("last"), "c d e"},
		{from(1), "b c d e"}, {from(4), "e"}, {from(-1), "a b c d e"}, {from("1h"), "a b c d e"},
		{from(time.Now().Add(-time.Hour)), "a b c d e"}, {from(time.Now().Add(time.Hour)), "d e"},
	}
	var consumers []<-chan amqp.Delivery
	for _, s := range starts {
		_, deliveries := limited(t, c, "s", 10, s.args)
		consumers = append(consumers, deliveries)
	}
	c.Fill("s", "d e")
	for i, s := range starts {
		for _, d := range amqptest.Gets(t, consumers[i], s.want) {
			check.Equal(t, offsetOf(d), int64(d.Body[0]-'a'))
		}
	}
	check.Equal(t, c.Depth("s"), 5)
}

func TestAnySettlementOnlyGivesAStreamsConsumerCredit(t *testing.T) {
	c := start(t)
	c.Queue("s", asStream(nil))
	c.Fill("s", "a b c d")
	_, deliveries := limited(t, c, "s", 1, from("first"))
	check.OK(t, amqptest.Gets(t, deliveries, "a")[0].Ack(false))
	check.OK(t, amqptest.Gets(t, deliveries, "b")[0].Reject(true))
	check.OK(t, amqptest.Gets(t, deliveries, "c")[0].Reject(false))
	amqptest.Gets(t, deliveries, "d")
}

func TestStreamRefusesWhatItCannotDo(t *testing.T) {
	c := start(t)
	c.Queue("s", asStream(nil))
	c.Queue("q", nil)
	with := func(global, autoAck bool, queue string, args amqp.Table) action {
		return func(ch *amqp.Channel) error {
			check.OK(t, ch.Qos(1, 0, false))
			if global {
				check.OK(t, ch.Qos(1, 0, true))
			}
			return check.Err(ch.Consume(queue, "", autoAck, false, false, false, args))
		}
	}
	const notImplemented = "540 NOT_IMPLEMENTED - "
	c.Answers(precondition+"consumer prefetch count is not set for stream queue 's'", consume("s", false, nil))
	c.Answers(notImplemented+"automatic acknowledgement not supported by stream queue 's'", with(false, true, "s", nil))
	c.Answers(notImplemented+"global qos", with(true, false, "s", nil))
	c.Answers(notImplemented+"basic.get not supported by stream", get("s"))
	c.Answers(notImplemented+"queue.purge not supported by stream", func(ch *amqp.Channel) error { return check.Err(ch.QueuePurge("s", false)) })
	for name, value := range map[string]any{"x-stream-offset": "frist", "x-stream-filter": 7, "x-stream-consumer-name": "", "x-stream-match-unfiltered": "yes"} {
		c.Answers(precondition+"invalid arg '"+name+"'", with(false, false, "s", amqp.Table{name: value}))
	}
	c.Answers(precondition+"invalid arg 'x-stream-offset'", with(false, false, "s", from("-1")))
	c.Answers(precondition+"invalid arg 'x-stream-consumer-name'", with(false, false, "q", amqp.Table{"x-stream-consumer-name": "n"}))
	for name, value := range map[string]any{"x-message-ttl": 1, "x-max-length": 1, "x-dead-letter-exchange": "", "x-max-age": "7d", "x-stream-filter-size-bytes": 1} {
		c.Answers(precondition+"invalid arg '"+name+"'", declare("new", asStream(amqp.Table{name: value})))
	}
	c.Answers(precondition+"invalid arg 'x-max-age'", declare("new", amqp.Table{"x-max-age": "7D"}))
	c.Answers(inequivalent+"'x-max-age'", declare("s", asStream(amqp.Table{"x-max-age": "7D"})))
	c.Answers(precondition+"invalid property 'non-durable'", func(ch *amqp.Channel) error {
		return check.Err(ch.QueueDeclare("new", false, false, false, false, asStream(nil)))
	})
}

func TestStreamsConsumerGetsOnlyTheFilterValuesThatItLists(t *testing.T) {
	c := start(t)
	c.Queue("s", asStream(nil))
	for body := range strings.FieldsSeq("red none blue green red") {
		headers := amqp.Table{"x-stream-filter-value": body}
		if body == "none" {
			headers = nil
		}
		c.Send("", "s", withHeaders(body, headers))
	}
	for want, args := range map[string]amqp.Table{
		"red red":       {"x-stream-filter": "red"},
		"red green red": {"x-stream-filter": []any{"green", "red"}},
		"red none red":  {"x-stream-filter": "red", "x-stream-match-unfiltered": true},
	} {
		args["x-stream-offset"] = "first"
		_, deliveries := limited(t, c, "s", 10, args)
		amqptest.Gets(t, deliveries, want)
	}
}

// awaitDepth has nothing to be told by, since retention runs by itself.
func awaitDepth(t *testing.T, c *amqptest.Client, queue string, atMost int) {
	t.Helper()
	check.Eventually(t, "retention", func() bool { return c.Depth(queue) <= atMost })
}

func TestRetentionRemovesTheOldestAndNoOffsetIsUsedAgain(t *testing.T) {
	c, restart := restartable(t)
	c.Queue("sized", asStream(amqp.Table{"x-max-length-bytes": 1_000_000, "x-stream-max-segment-size-bytes": 200_000}))
	c.Queue("aged", asStream(amqp.Table{"x-max-age": "1s"}))
	c.Fill("aged", "a b c")
	for n := range 100 {
		c.Send("", "sized", text(fmt.Sprintf("%-50000d", n)))
	}
	awaitDepth(t, c, "sized", 26)
	check.Equal(t, c.Depth("sized") >= 20, true)
	awaitDepth(t, c, "aged", 1)

	c = restart()
	_, deliveries := limited(t, c, "aged", 10, from(0))
	check.Equal(t, offsetOf(amqptest.Gets(t, deliveries, "c")[0]), 2)
	c.Fill("aged", "d")
	check.Equal(t, offsetOf(amqptest.Gets(t, deliveries, "d")[0]), 3)
	_, deliveries = limited(t, c, "sized", 1, from("first"))
	first := check.Receive(t, deliveries)
	check.Equal(t, strings.TrimSpace(string(first.Body)), fmt.Sprint(offsetOf(first)))
}

func TestDeletingAStreamCancelsItsConsumers(t *testing.T) {
	c := start(t)
	c.Queue("s", asStream(nil))
	c.Fill("s", "a")
	ch, deliveries := limited(t, c, "s", 1, named("n", "first"))
	cancels := ch.NotifyCancel(make(chan string, 1))
	held := amqptest.Gets(t, deliveries, "a")
	check.OK(t, check.Err(c.QueueDelete("s", false, false, false)))
	check.Receive(t, cancels)
	check.OK(t, held[0].Ack(false))
	check.OK(t, amqptest.RoundTrip(ch))

	c.Queue("s", asStream(nil))
	c.Fill("s", "b")
	_, deliveries = limited(t, c, "s", 1, named("n", "first"))
	check.Equal(t, offsetOf(amqptest.Gets(t, deliveries, "b")[0]), 0)
}

// RabbitMQ has no named consumers.

func named(name, start string) amqp.Table {
	return amqp.Table{"x-stream-consumer-name": name, "x-stream-offset": start}
}

func TestNamedConsumerResumesAtTheFirstThatItIsNotDoneWith(t *testing.T) {
	c, restart := restartable(t)
	c.Queue("s", asStream(nil))
	c.Fill("s", "a b c d")
	ch, deliveries := limited(t, c, "s", 10, named("n", "first"))
	held := amqptest.Gets(t, deliveries, "a b c d")
	check.OK(t, held[0].Ack(false))
	check.OK(t, held[1].Reject(false))
	check.OK(t, held[3].Ack(false))
	check.OK(t, held[2].Reject(true))
	amqptest.Gets(t, deliveries, "c*")
	check.OK(t, ch.Close())
	idle, _ := limited(t, c, "s", 10, named("idle", "next"))
	check.OK(t, idle.Close())
	c.Fill("s", "e")

	c = restart()
	_, deliveries = limited(t, c, "s", 10, named("n", "first"))
	amqptest.Gets(t, deliveries, "c d e")
	_, deliveries = limited(t, c, "s", 10, named("idle", "next"))
	amqptest.Gets(t, deliveries, "e")
}

func TestConsumersOfOneNameTakeTurns(t *testing.T) {
	c := start(t)
	c.Queue("s", asStream(nil))
	c.Fill("s", "a b c")
	first, toFirst := limited(t, c, "s", 2, named("n", "first"))
	_, toSecond := limited(t, c, "s", 10, named("n", "first"))
	check.OK(t, amqptest.Gets(t, toFirst, "a b")[0].Ack(false))
	amqptest.Gets(t, toFirst, "c")
	check.OK(t, first.Close())
	amqptest.Gets(t, toSecond, "b c")
}

func TestNoMessageOvertakesOneThatANamedConsumerRequeues(t *testing.T) {
	c := start(t)
	c.Queue("s", asStream(nil))
	c.Fill("s", "a b")
	_, deliveries := limited(t, c, "s", 1, named("n", "first"))
	held := amqptest.Gets(t, deliveries, "a")
	for range 1500 { // now and then the refusal comes while the reader is still at work
		check.OK(t, held[0].Reject(true))
		held = amqptest.Gets(t, deliveries, "a*")
	}
	check.OK(t, held[0].Ack(false))
	amqptest.Gets(t, deliveries, "b")
}
