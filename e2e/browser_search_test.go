//go:build e2e

package e2e_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func (b *browser) openMessages(queue string, conditions ...string) {
	b.t.Helper()
	b.open("queue/messages", append([]string{"vhost", "/", "name", queue}, conditions...)...)
}

// downloaded returns an expression for the text that a link leads to.
func downloaded(selector string) string {
	return script(`fetch(document.querySelector(%s).href).then(answer => answer.text())`, selector)
}

func TestBrowserSearchAndAct(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	c.Queue(odd, amqp.Table{"x-retry-delay": 600000})
	c.Queue("other", nil)
	for i := range 30 {
		c.Send("", odd, amqp.Publishing{MessageId: fmt.Sprint("id-", i), Headers: amqp.Table{"tenant": i % 3}, Body: fmt.Append(nil, "order ", 4700+i)})
	}
	check.OK(t, c.Hold(c.Channel, odd).Nack(false, true))
	c.Hold(c.Channel, odd)

	b.openQueue(odd)
	b.follow("#peek")
	b.sees("#depths", "28 ready, 1 unacked, 1 delayed")
	b.fill("search", "order 470")
	b.follow("#submit")
	b.sees("#summary", "Found 10 messages among 30.")
	b.lists("article:nth-of-type(-n+3) .state", "delayed", "unacked", "ready")
	b.fill("f-header", "tenant = 1", "f-since", "2020-01-01T00:00")
	b.follow("#submit")
	b.lists(".body", "order 4701", "order 4704", "order 4707")
	check.Equal(t, b.eval(downloaded("article .download")), "order 4701")
	check.Equal(t, b.eval(downloaded("#download-all")+`.then(zip => zip.match(/order \d+/g))`), "order 4701,order 4701,order 4704,order 4704,order 4707,order 4707")

	b.follow("#republish-all")
	b.fill("f-key", "other")
	b.submit("Republished 3 messages.")
	c.Holds("other", "order 4701 order 4704 order 4707")
	b.follow("#move-all")
	b.fill("f-to", "other")
	b.click("#submit")
	b.sees("#outcome", "Moved 2 messages. 1 could not be moved:", "with a consumer")

	b.openMessages(odd, "message_id", " id-11 ")
	b.follow("article .delete")
	b.sees("#form", "id-11", "order 4711")
	b.submit("Deleted 1 message.")
	b.sees("#summary", "Found 0 messages among 27.")

	b.openMessages(odd, "body", "order 472")
	b.follow("#delete-all")
	c.Send("", odd, amqptest.Text("order 472 that came later"))
	b.lists("#submit", "Delete 10 messages")
	b.submit("Deleted 10 messages.")
	b.lists(".body", "order 472 that came later")

	check.OK(t, c.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"}))
	check.OK(t, c.QueueBind("other", "k", "later", false, nil))
	c.Send("later", "k", amqp.Publishing{Headers: amqp.Table{"x-delay": 3600000}, Body: []byte("reminder")})
	b.open("exchange", "vhost", "/", "name", "later")
	b.follow("#peek")
	b.sees("article", "reminder", "delayed", "from now")
	b.follow("article .delete")
	b.submit("Deleted 1 message.")

	b.readsLargeAndEncodedMessages(c)
	b.stopsLongWork(c)
}

func (b *browser) readsLargeAndEncodedMessages(c *amqptest.Client) {
	t := b.t
	c.Queue("dead", nil)
	c.Queue("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	large := `{"cities":[` + strings.Repeat(`"Z\u00fcrich",`, 3500) + `"the end"]}`
	c.Send("", "work", amqp.Publishing{Body: []byte(large), Headers: amqp.Table{
		"price": amqp.Decimal{Scale: 2, Value: -1990}, "paid": amqp.Table{"at": time.Date(2026, 3, 1, 14, 30, 0, 0, time.UTC)},
	}})
	check.OK(t, c.Hold(c.Channel, "work").Reject(false))
	check.Eventually(t, "the dead letter", func() bool { return c.Depth("dead") == 1 })
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	check.OK(t, check.Err(w.Write([]byte("Gr\xfc\xdfe"))))
	check.OK(t, w.Close())
	c.Send("", "dead", amqp.Publishing{ContentType: "text/plain; charset=iso-8859-1", ContentEncoding: "gzip", Body: zipped.Bytes()})
	c.Send("", "dead", amqp.Publishing{ContentEncoding: "gzip", Body: []byte("not so")})

	b.openMessages("dead")
	b.sees(".body.json", `{ "cities": [ "Zürich", "Zürich",`)
	b.sees(".deaths", "Rejected by a consumer of work", " UTC")
	b.sees("article", "price -19.90", `paid {"at": 2026-03-01 14:30:00 UTC}`, "Grüße", "cannot be unpacked")
	b.followText("Read on")
	b.sees(".body.json", `"Zürich", "the end" ] }`)
	check.Equal(t, b.eval(downloaded("#download")), large)
	b.followText("Back to the messages")
	b.follow("article:nth-of-type(2) .open")
	check.Equal(t, b.eval(downloaded("#download-decoded")), "Grüße")

	check.OK(t, check.Err(c.QueueDelete("work", false, false, false)))
	b.open("queue/move", "vhost", "/", "name", "dead")
	b.click("#f-origin")
	b.click("#submit")
	b.sees("#outcome li", "1 message: no queue 'work'", "2 messages: a message is not a dead letter")
}

func (b *browser) stopsLongWork(c *amqptest.Client) {
	t := b.t
	// Each later step of some work waits until the test lets it go.
	const holdSteps = `document.addEventListener("htmx:confirm", (event) => {
		if (!event.target.matches("[data-step]")) return;
		event.preventDefault();
		window.step = () => { delete window.step; event.detail.issueRequest(true); };
	})`
	check.OK(t, check.Err(chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: holdSteps})))
	step := func() {
		t.Helper()
		b.holds("!!window.step")
		b.eval("window.step()")
	}
	c.Queue("long", nil)
	c.Queue("target", nil)
	for i := range 7999 {
		check.OK(t, c.Publish("", "long", false, false, amqp.Publishing{Body: fmt.Append(nil, "m", i)}))
	}
	c.Send("", "long", amqp.Publishing{Body: []byte("m7999")})

	b.openMessages("long", "text", "m")
	b.sees("#steps", "Found 3,020 messages so far. Looked at 3,020 of 8,000.")
	b.click("#stop")
	step()
	b.sees("#summary", "Stopped. Found 3,020 messages so far.")
	b.lists("progress, #delete-all")
	b.click("#go-on")
	b.sees("#steps", "Looked at 7,020")
	step()
	b.sees("#summary", "Found 8,000 messages among 8,000.")
	b.holds(`document.querySelectorAll("article").length === 20`)

	b.follow("#delete-all")
	b.click("#submit")
	step()
	b.sees("#steps", "Deleted 2,000 of 8,000 messages.")
	b.click("#stop")
	b.leaving(step)
	b.sees("#notice", "Stopped. Deleted 2,000 of 8,000 messages.")
	check.Equal(t, c.Depth("long"), 6000)
	b.follow("[rel=next]")
	b.lists("article:first-of-type :is(h2, .body)", "21", "m2020")

	// A match that only a later step comes to is added to the page.
	c.Queue("heavy", nil)
	heavy := amqp.Publishing{ContentEncoding: "utf-16", Body: []byte("x\x00")} // costly to search, for it has to be decoded
	for range 1500 {
		check.OK(t, c.Publish("", "heavy", false, false, heavy))
	}
	c.Send("", "heavy", amqp.Publishing{Body: []byte("needle")})
	b.openMessages("heavy", "body", "needle")
	b.sees("#steps", "Found 0 messages so far.")
	step()
	b.lists("#found .body", "needle")

	b.open("queue/move", "vhost", "/", "name", "long")
	b.fill("f-to", "target")
	b.click("#submit")
	b.sees("#steps", "Moved 2,000 of 6,000 messages.")
	b.expectErrors("net::ERR_", "htmx:sendError", "htmx:afterRequest")
	b.broker.Stop()
	step()
	b.sees("#outcome", "It was cut off, and has stopped. Moved 2,000 of 6,000 messages")
	b.lists("progress")
	b.sees("#submit", "Move")
}
