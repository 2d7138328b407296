//go:build e2e

package e2e_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestBrowserQueueList(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	for i := range 60 {
		check.OK(t, check.Err(c.QueueDeclare(fmt.Sprintf("job.%02d", i), false, false, false, false, nil)))
	}
	c.Fill("job.57", "a b")
	names := []string{odd, ".", "..", "/", "%", " a  b "}
	for _, name := range names {
		c.Queue(name, nil)
	}
	for _, name := range names {
		b.open("queues")
		b.followText(name)
		check.Equal(t, b.eval(`document.querySelector("h1 .name").textContent`), name)
		b.sees("#life", "After a restart")
	}

	b.open("queues")
	b.sees(".pager", "1–50 of 66")
	b.follow("[rel=next]")
	b.sees(".pager", "51–66 of 66")
	b.follow("#sort-ready")
	b.sees("#queues tbody tr:first-child", "job.57 no consumer transient 2")

	b.search("JOB 7")
	b.lists("#queues .name", "job.57", "job.07", "job.17", "job.27", "job.37", "job.47")
	b.leaving(func() { b.eval("location.reload()") })
	b.lists("#total", "6")
	b.fill("search", "订单")
	b.lists("#queues .name", odd)
}

func TestBrowserQueuePage(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	b.api("PUT", `{"pattern":"","definition":{"message-ttl":600000,"max-length":50}}`, "policies", "/", "usual")
	b.api("PUT", `{"pattern":"","definition":{"max-length":20}}`, "operator-policies", "/", "cap")
	check.OK(t, check.Err(c.QueueDeclare(odd, true, true, false, false, amqp.Table{"x-auto-delete-when": "drained", "x-retry-delay": 600000})))
	check.OK(t, c.QueueBind(odd, "<b>键</b>", "amq.topic", false, nil))
	c.Fill(odd, "retried held")
	check.OK(t, c.Hold(c.Channel, odd).Nack(false, true))
	c.Hold(c.Channel, odd)
	for _, kind := range []string{"push", "pull", "pull"} {
		c.Send("", odd, amqp.Publishing{Headers: amqp.Table{"x-delivery": kind}})
	}
	b.openQueue(odd)
	b.lists(".tiles [id] b", "3", "1", "2", "1", "1") // ready, push only, pull only, delayed, unacked
	b.lists("figure:has(canvas) h2", "Message rates", "Backlog")
	b.sees("#life", "Kept alive by Its bindings and messages.")
	b.sees("#bindings", "amq.topic <b>键</b> "+odd)
	b.sees("#settings", "x-max-length 20 operator policy cap over 50 from usual", "x-message-ttl 10 min policy usual",
		"x-retry-delay 10 min argument", "x-overflow drop-head default")
	check.OK(t, check.Err(c.Consume(odd, "<i>消费者</i>", false, false, false, false, nil)))
	b.sees("#consumers", "<i>消费者</i>")
	b.sees("#life", "Its bindings and consumers and messages.")

	owner := b.dial()
	check.OK(t, check.Err(owner.QueueDeclare("mine", true, false, true, false, amqp.Table{"x-on-owner-exit": "park", "x-owner-token": "open sesame"})))
	b.openQueue("mine")
	b.sees("#life", "Owner "+owner.Conn.LocalAddr().String(), "It is parked with", "Owner token Set.")
	b.holds(`!document.documentElement.outerHTML.includes("sesame")`)
	check.OK(t, owner.Conn.Close())
	b.sees("h1", "parked")

	b.broker.Restart()
	b.site = "http://" + b.broker.HTTPAddr()
	b.expectErrors("ERR_CONNECTION", "htmx:sendError", "htmx:afterRequest") // a poll of the old address
	b.openQueue("mine")
	b.signIn("guest", "guest")
	b.sees("#life", "Unclaimed")
}

func TestBrowserMessages(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	c.Queue(odd, nil)
	c.Queue("other/队列", nil)
	c.Send("", odd, amqp.Publishing{MessageId: "<u>一</u>", Headers: amqp.Table{"<h1>": odd}, Body: []byte(`{"茶":["</pre><script>x()</script>",2]}`)})
	c.Send("", odd, amqptest.Text(odd))
	c.Send("", odd, amqptest.Text("\xff\x00<b>"))
	const more = 4500 // several requests of a move
	for i := range more - 1 {
		check.OK(t, c.Publish("", odd, false, false, amqp.Publishing{Body: fmt.Append(nil, "m", i)}))
	}
	c.Fill(odd, "last")

	b.openQueue(odd)
	b.follow("#peek")
	b.lists(".body.json", `{ "茶": [ "</pre><script>x()</script>", 2 ] }`)
	b.sees("article:first-of-type", "message_id <u>一</u>", "<h1> "+odd)
	b.sees(".body.text", odd)
	b.lists(".body.binary", "00000000 ff 00 3c 62 3e |..<b>|")
	b.follow("[rel=next]")
	b.lists("article:first-of-type :is(h2, .body)", "21", "m17")
	check.Equal(t, c.Depth(odd), more+3)

	b.openQueue(odd)
	b.follow("#move")
	b.sees("#form", "4,503 messages")
	b.fill("f-to", "nowhere", "f-count", "4500")
	b.click("#submit")
	b.sees("#outcome", "No queue 'nowhere'")
	b.fill("f-to", "other/队列")
	b.submit("Moved 4,500 messages.")
	check.Equal(t, c.Depth("other/队列"), more)
	first, _, err := c.Get("other/队列", true)
	check.OK(t, err)
	check.Equal(t, fmt.Sprint(first.MessageId, first.Redelivered), fmt.Sprint("<u>一</u>", false))

	b.follow("#move")
	b.click("#f-origin")
	b.click("#submit")
	b.sees("#outcome", "Moved 0 messages. 3 could not be moved:", "not a dead letter")

	b.openQueue(odd)
	b.follow("#purge")
	b.lists("#submit", "Purge 3 messages")
	check.Equal(t, c.Depth(odd), 3)
	b.submit("Purged 3 messages.")
	check.Equal(t, c.Depth(odd), 0)

	b.openQueue("other/队列")
	b.follow("#delete")
	b.lists("#submit", "Delete queue and 4,499 messages")
	b.submit("Deleted queue 'other/队列'.")
	check.Equal(t, c.HasQueue("other/队列"), false)
}

func TestBrowserEvents(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	c.Queue("stays", nil)
	check.OK(t, check.Err(c.QueueDeclare(odd, false, false, true, false, nil)))
	c.Fill(odd, "a b")
	b.openQueue(odd)
	b.lists("#ready b", "2")
	check.OK(t, c.Conn.Close())
	b.sees("#why", "with 2 messages", "its owner's connection closed")

	b.open("events")
	b.sees("#events", "created stays")
	b.fill("search", "订单")
	b.lists("#events .badge", "deleted", "created")
	b.sees("#events", "guest "+c.Conn.LocalAddr().String())
	b.followText(odd)
	b.sees("h1", odd+" deleted")

	b.dial().Queue(odd, nil)
	b.lists("figure:has(canvas) h2", "Message rates", "Backlog")
}
