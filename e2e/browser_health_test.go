//go:build e2e

package e2e_test

import (
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// trickle publishes 100 messages a second until the test ends, and acks so many of each 100.
func (b *browser) trickle(queue string, prefetch, acked int) {
	c := b.dial()
	c.Queue(queue, nil)
	check.OK(b.t, c.Qos(prefetch, 0, false))
	deliveries := amqptest.Consume(b.t, c.Channel, queue, queue, nil)
	var client sync.WaitGroup
	b.t.Cleanup(client.Wait)
	client.Go(func() {
		for n := 0; b.t.Context().Err() == nil && c.Publish("", queue, false, false, amqptest.Text("more")) == nil; n++ {
			if n*acked%100 < acked {
				_ = (<-deliveries).Ack(false) // the next publish has the same error
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
}

// The history takes 20 seconds to show slow growth, so the other warnings are tested meanwhile.
func TestBrowserHealthAndWarnings(t *testing.T) {
	b := signedIn(t)
	b.trickle("slow", 1, 92)
	b.trickle("piling", 0, 10)
	c := b.dial()
	c.Queue("stuck", amqp.Table{"x-consumer-timeout": 150_000})
	c.Fill("stuck", "a")
	amqptest.Consume(t, c.Channel, "stuck", "stuck", nil)
	c.Queue("dropping", amqp.Table{"x-max-length": 1})
	c.Fill("dropping", "a b")
	c.Queue("full", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	c.Fill("full", "a")

	b.warnsOfMissingExchanges(c)
	b.asksAgainBeforeALargerLoss(c)
	b.warnsOfPolicies(c)

	b.open("")
	b.sees("#concerns", "dropping dropping", "full full, refusing", "stuck stuck consumer", "piling unacked growing", "slow growing slowly")
	b.open("queues", "show", "attention", "q", "piling")
	b.followText("piling")
	b.sees("#notes", "Give the consumers a prefetch")

	const points = `JSON.parse(document.getElementById("chart-backlog").dataset.points)`
	b.follow("#range-7d")
	b.holds(`(([times, , unacked]) => times.at(-1) - times[0] > 6.9 * 86400 && unacked[0] === 0 && unacked.at(-1) > 0)(` + points + `)`)
	b.lists("figure:has(canvas) h2", "Message rates", "Backlog")

	t.Log("a queue that is made again starts its chart afresh")
	b.openQueue("dropping")
	b.holds(points + `[1].filter(ready => ready > 0).length > 1`)
	check.OK(t, check.Err(c.QueueDelete("dropping", false, false, false)))
	c.Queue("dropping", nil)
	b.holds(points + `[1].every(ready => ready === 0)`)
	b.lists("h1", "dropping")
}

func (b *browser) warnsOfMissingExchanges(c *amqptest.Client) {
	b.open("queue/new")
	b.fill("f-name", "orders", "f-x-dead-letter-exchange", "dead", "f-arguments", "x-retry-dealy=500")
	const missing, unread = "The dead-letter exchange 'dead' does not exist", "Nothing reads the argument 'x-retry-dealy', so it has no effect. Did you mean x-retry-delay?"
	b.warned(missing, unread)
	check.Equal(b.t, c.HasQueue("orders"), false)
	b.submit("Created queue")
	b.sees("#notes", missing, unread)

	b.open("exchange/new")
	b.fill("f-name", "in", "f-alternate-exchange", "dead")
	b.warned("The alternate exchange 'dead' does not exist")
	b.submit("Created exchange")
	b.sees(".facts", "Are dropped, or returned if mandatory, because dead does not exist.")
	b.open("")
	b.sees("#strays", "The exchange in has the alternate dead.")
	b.sees("#concerns", "orders dead letters go nowhere")

	c.Exchange("dead", "fanout", nil)
	c.Bound("grave", "dead", "")
	b.api("PUT", `{"pattern":"^none$","definition":{"dead-letter-exchange":"dead"}}`, "policies", "/", "bury")
	b.open("exchange/delete", "vhost", "/", "name", "dead")
	b.sees("#dependents", "would reach no queue: 'orders'.", "would be dropped: 'in'.", "name it: 'bury'.", "its messages: 'grave'.")
	c.Queue("later", amqp.Table{"x-dead-letter-exchange": "dead"})
	b.submit("4 dependents, not 3")
	b.sees("#dependents", "'later', 'orders'")

	const lastResort = "The exchange 'dead' brings the dead letters of 'later', 'orders'."
	b.open("queue/delete", "vhost", "/", "name", "grave")
	b.sees("#dependents", lastResort, "the unroutable messages of 'in'.")
	b.openQueue("grave")
	b.followText("Unbind")
	b.sees("#dependents", lastResort)
}

func (b *browser) asksAgainBeforeALargerLoss(c *amqptest.Client) {
	c.Queue("doomed", nil)
	b.open("queue/delete", "vhost", "/", "name", "doomed")
	b.lists("#submit", "Delete queue and 0 messages")
	c.Fill("doomed", "a b")
	b.submit("Nothing was done, because there is more to lose than the form showed: 2 messages, not 0.")
	b.lists("#submit", "Delete queue and 2 messages")

	b.open("queue/purge", "vhost", "/", "name", "doomed")
	c.Fill("doomed", "c")
	b.submit("3 messages, not 2")
	c.Fill("doomed", "d")
	b.click("#f-regardless")
	b.submit("Purged 4 messages.")

	b.api("PUT", "", "vhosts", "other")
	b.open("vhost/delete", "vhost", "other")
	b.api("PUT", "", "queues", "other", "doomed")
	b.submit("1 queue, not 0")
	b.open("queue/purge", "vhost", "other", "name", "doomed")
	b.sees(".facts", "Virtual host other")
	b.open("vhost/delete", "vhost", "other")
	b.submit("Deleted virtual host")
}

func (b *browser) warnsOfPolicies(c *amqptest.Client) {
	c.Fill("doomed", "a b c")
	b.open("policy/edit")
	b.fill("f-name", "p", "f-pattern", "^doomed$", "f-auto-delete-when", "drained", "f-max-length", "2", "f-dead-letter-exchange", "grim")
	b.sees("#h-auto-delete-when", "Reaches only queues that are declared from now on.")
	b.warned("'grim' does not exist", "would lose their oldest messages: 'doomed'.")
	check.Equal(b.t, c.Depth("doomed"), 3)
	b.submit("Its auto-delete-when reaches only new queues.")
	b.sees("#policies", "'grim' does not exist")

	b.api("PUT", `{"pattern":"^doomed$","priority":-1,"definition":{"max-length":1}}`, "policies", "/", "stricter")
	b.open("policy/delete", "vhost", "/", "name", "p")
	b.warned("would lose their oldest messages: 'doomed'.")
	check.Equal(b.t, c.Depth("doomed"), 2)
	b.submit("Deleted policy 'p'.")
}
