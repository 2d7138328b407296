package amqp_test

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// deaths sums up x-death as "queue reason count", the latest first.
func deaths(d amqp.Delivery) []string {
	var summary []string
	history, _ := d.Headers["x-death"].([]any)
	for _, entry := range history {
		death, _ := entry.(amqp.Table)
		summary = append(summary, fmt.Sprint(death["queue"], " ", death["reason"], " ", death["count"]))
	}
	return summary
}

func TestDeadLetterHeaders(t *testing.T) {
	c := start(t)
	c.Exchange("dlx", "direct", nil)
	for _, key := range []string{"to", "cc", "bcc", "rekeyed"} {
		c.Bound(key, "dlx", key)
	}
	for queue, step := range map[string]struct {
		args    amqp.Table
		reached []string
	}{
		"same keys": {amqp.Table{"x-dead-letter-exchange": "dlx"}, []string{"to", "cc", "bcc"}},
		"new key":   {amqp.Table{"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "rekeyed"}, []string{"rekeyed"}},
	} {
		c.Exchange(queue, "fanout", nil)
		c.Queue(queue, step.args)
		check.OK(t, c.QueueBind(queue, "", queue, false, nil))
		m := withHeaders("m", amqp.Table{"mine": "kept", "CC": []any{"cc"}, "BCC": []any{"bcc"}})
		m.Expiration, m.MessageId = "600000", "id"
		before := time.Now().Truncate(time.Second)
		c.Send(queue, "to", m)
		check.OK(t, c.Hold(c.Channel, queue).Reject(false))
		for _, q := range step.reached {
			d := c.Await(q)
			check.Equal(t, []any{d.Exchange, d.RoutingKey, d.Expiration, d.MessageId, d.DeliveryMode, d.Redelivered},
				[]any{"dlx", step.reached[0], "", "id", amqp.Persistent, false})
			when := d.Headers["x-death"].([]any)[0].(amqp.Table)["time"].(time.Time)
			if when.Before(before) || when.After(time.Now()) {
				t.Errorf("died at %v, sent at %v", when, before)
			}
			check.Equal(t, d.Headers, amqp.Table{
				"mine": "kept", "CC": []any{"cc"},
				"x-death": []any{amqp.Table{
					"count": int64(1), "reason": "rejected", "queue": queue, "time": when, "exchange": queue,
					"routing-keys": []any{"to", "cc"}, "original-expiration": "600000",
				}},
				"x-first-death-exchange": queue, "x-first-death-queue": queue, "x-first-death-reason": "rejected",
				"x-last-death-exchange": queue, "x-last-death-queue": queue, "x-last-death-reason": "rejected",
			})
		}
		check.Equal(t, c.Depth("to")+c.Depth("cc")+c.Depth("bcc")+c.Depth("rekeyed"), 0)
	}
}

func TestADeadLetterKeyReplacesCCEvenIfItIsTheMessagesOwn(t *testing.T) {
	c := start(t)
	for _, name := range []string{"in", "between", "out"} {
		c.Exchange(name, "direct", nil)
	}
	c.Queue("first", amqp.Table{"x-dead-letter-exchange": "between", "x-dead-letter-routing-key": "k"})
	c.Queue("second", amqp.Table{"x-dead-letter-exchange": "out"})
	check.OK(t, c.QueueBind("first", "k", "in", false, nil))
	check.OK(t, c.QueueBind("second", "k", "between", false, nil))
	c.Bound("last", "out", "k")
	c.Bound("other", "out", "cc", "bcc")
	c.Send("in", "k", withHeaders("m", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
	check.OK(t, c.Await("first").Reject(false))
	check.OK(t, c.Await("second").Reject(false))
	history := c.Await("last").Headers["x-death"].([]any)
	check.Equal(t, []any{history[0].(amqp.Table)["routing-keys"], history[1].(amqp.Table)["routing-keys"]}, []any{[]any{"k"}, []any{"k", "cc"}})
	c.Send("out", "cc", amqptest.Text("only"))
	c.Holds("other", "only")
}

func TestRetryLoopCountsDeaths(t *testing.T) {
	c := start(t)
	c.Queue("work", dyingInto("wait", nil))
	c.Queue("wait", dyingInto("work", amqp.Table{"x-message-ttl": 1}))
	c.Fill("work", "m")
	for range 3 {
		check.OK(t, c.Await("work").Nack(false, false))
	}
	d := c.Await("work")
	check.Equal(t, deaths(d), []string{"wait expired 3", "work rejected 3"})
	check.Equal(t, []any{d.Headers["x-first-death-queue"], d.Headers["x-last-death-queue"]}, []any{"work", "wait"})
}

func TestRepublishedHistoryStartsAgain(t *testing.T) {
	c := start(t)
	c.Queue("dead", nil)
	c.Queue("q", dyingInto("dead", amqp.Table{"x-message-ttl": 0}))
	c.Send("", "q", withHeaders("m", amqp.Table{
		"x-death": []any{
			amqp.Table{"queue": "q", "reason": "expired", "count": int64(4)},
			amqp.Table{"queue": "dead", "reason": "expired", "count": int64(1)},
		},
		"x-first-death-queue": "elsewhere",
	}))
	d := c.Await("dead")
	check.Equal(t, deaths(d), []string{"q expired 1"})
	check.Equal(t, d.Headers["x-first-death-queue"], "q")
}

func TestLoopsWithoutAClientAreCut(t *testing.T) {
	c := start(t)
	for _, cause := range []string{"x-message-ttl", "x-max-length"} {
		// entry -> first -> second -> first, and a witness sees what leaves second.
		entry, first, second, witness := cause+".entry", cause+".first", cause+".second", cause+".witness"
		c.Exchange(cause, "fanout", nil)
		c.Queue(entry, dyingInto(first, nil))
		c.Queue(first, dyingInto(second, amqp.Table{cause: 0}))
		c.Queue(second, amqp.Table{cause: 0, "x-dead-letter-exchange": cause})
		check.OK(t, c.QueueBind(first, "", cause, false, nil))
		c.Bound(witness, cause, "")
		seen := amqptest.Consume(t, c.Channel, witness, "", nil)
		for _, body := range []string{"a", "b", "c"} {
			c.Fill(entry, body)
			check.OK(t, c.Hold(c.Channel, entry).Reject(false)) // a reject before the loop does not keep it going
			check.Equal(t, len(deaths(amqptest.Gets(t, seen, body)[0])), 3)
		}
	}
}

func TestWhatIsNotDeadLettered(t *testing.T) {
	c := start(t)
	c.Queue("dead", nil)
	c.Queue("q", dyingInto("dead", nil))
	c.Fill("q", "acked purged")
	check.OK(t, c.Hold(c.Channel, "q").Ack(false))
	check.OK(t, check.Err(c.QueuePurge("q", false)))
	c.Fill("q", "rejected deleted")
	check.OK(t, c.Hold(c.Channel, "q").Reject(false))
	check.Equal(t, string(c.Await("dead").Body), "rejected")
	check.OK(t, check.Err(c.QueueDelete("q", false, false, false)))
	c.Holds("dead", "")
}

func TestDeadLetterExchangeIsLookedUpAtEachDeath(t *testing.T) {
	c := start(t)
	c.Queue("q", amqp.Table{"x-dead-letter-exchange": "dlx"})
	c.Fill("q", "dropped kept")
	check.OK(t, c.Hold(c.Channel, "q").Reject(false))
	held := c.Hold(c.Channel, "q")
	check.OK(t, c.ExchangeDeclare("dlx", "direct", true, false, true, false, amqp.Table{"alternate-exchange": "amq.fanout"}))
	c.Bound("dead", "amq.fanout", "")
	check.OK(t, held.Reject(false))
	check.Equal(t, string(c.Await("dead").Body), "kept")
}

func TestQuorumQueueGivesUpAtItsDeliveryLimit(t *testing.T) {
	c := start(t)
	c.Queue("dead", nil)
	c.Queue("q", dyingInto("dead", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2}))
	c.Fill("q", "m")
	for _, count := range []any{nil, int64(1), int64(2)} {
		d := c.Await("q")
		check.Equal(t, d.Headers["x-delivery-count"], count)
		check.OK(t, d.Reject(true))
	}
	check.Equal(t, deaths(c.Await("dead")), []string{"q delivery_limit 1"})
}
