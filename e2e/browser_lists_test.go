//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// update has the page fetched again now, and returns once it has changed.
func (b *browser) update() {
	b.t.Helper()
	b.eval(`new Promise(done => {
		document.addEventListener("leveret:updated", () => requestAnimationFrame(() => requestAnimationFrame(done)), {once: true});
		document.dispatchEvent(new Event("leveret:refresh"));
	})`)
}

func TestBrowserListsAndGraph(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	b.api("PUT", "", "vhosts", "second")
	b.api("PUT", `{"configure":".*","write":".*","read":".*"}`, "permissions", "second", "guest")
	b.explainsATrace(c)
	b.keepsItsPlace(c)
	b.searchesWhatIsShown(c)
	b.saysWhatTheGraphLeavesOut(c)
	b.keepsEdgesInSight()

	b.do(chromedp.EmulateViewport(360, 700))
	check.OK(t, c.QueueBind("job.00", strings.Repeat("a-long-key.", 5), "by-region", false, amqp.Table{"region": "the-far-north"}))
	for _, page := range [][]string{{"vhosts"}, {"policies"}, {"user", "user", "guest"}, {"exchange", "vhost", "/", "name", "by-region"}} {
		b.open(page[0], page[1:]...)
		b.holds(`(links => links.length > 0 && links.every(a => a.getBoundingClientRect().right <= innerWidth))([...document.querySelectorAll(".actions a")])`)
		b.holds(`[...document.querySelectorAll(".blocks")].every(table => table.scrollWidth <= table.parentElement.clientWidth)`)
	}
}

func (b *browser) keepsItsPlace(c *amqptest.Client) {
	t := b.t
	for i := range 52 {
		name := fmt.Sprintf("job.%02d", i)
		check.OK(t, check.Err(c.QueueDeclare(name, false, false, false, false, nil)))
	}
	b.open("queues", "q", "job", "sort", "-ready")
	b.eval(`[...document.querySelectorAll("#queues a.name")].find(a => a.textContent === "job.40").focus(), scrollTo(0, 1200)`)
	const place = `scrollY + " " + (document.activeElement.id || document.activeElement.textContent)`
	for i := range 30 { // the rows in sight go to the top, in the reverse order
		c.Fill(fmt.Sprintf("job.%02d", 15+i), strings.TrimSpace(strings.Repeat("m ", 1+i)))
	}
	b.update()
	b.sees("#queues tbody tr:first-child", "job.44")
	check.Equal(t, b.eval(place), "1200 job.40")

	check.OK(t, check.Err(c.QueueDelete("job.40", false, false, false)))
	b.update()
	b.update()
	check.Equal(t, b.eval(place), "1200 queues")
}

func (b *browser) searchesWhatIsShown(c *amqptest.Client) {
	t := b.t
	check.OK(t, check.Err(c.QueueDeclare("mine", true, false, true, false, nil)))
	check.OK(t, c.Qos(7, 0, true))
	check.OK(t, check.Err(c.Consume("mine", "worker", false, false, false, false, nil)))
	b.api("PUT", "{}", "queues", "second", "elsewhere")
	b.api("PUT", `{"pattern":"^nothing$","definition":{"max-length":20}}`, "policies", "/", "cap")
	b.api("PUT", `{"tags":["staging"]}`, "vhosts", "second")
	for _, list := range []struct{ page, search, row, none string }{
		{"queues", "exclusive", "mine", "No queue matches."},
		{"queues", "second", "elsewhere", "No queue matches."},
		{"exchanges", "headers region", "by-region", "No exchange matches."},
		{"connections", "amqp", "guest", "No connection matches."},
		{"channels", "prefetch", "global prefetch 7", "No channel matches."},
		{"consumers", "manual", "7 global, for the channel", "No consumer matches."},
		{"users", "second", "guest", "No user matches."},
		{"vhosts", "staging", "second", "No virtual host matches."},
		{"policies", "max-length", "cap", "No policy matches."},
		{"events", "deleted queue guest", "job.40", "No event matches."},
	} {
		b.open(list.page, "q", list.search)
		b.sees("tbody", list.row)
		b.holds(`document.querySelectorAll("tbody tr").length === 1`)
		b.fill("search", "nothing has this")
		b.press(kb.Enter)
		b.sees(".empty", list.none)
	}
	b.open("consumers", "vhost", "second")
	b.lists(".empty", "No consumers in virtual host 'second'.")
}

func (b *browser) explainsATrace(c *amqptest.Client) {
	t := b.t
	c.Exchange("unmatched", "fanout", nil)
	c.Exchange("by-region", "headers", amqp.Table{"alternate-exchange": "unmatched"})
	c.Bound("rest", "unmatched", "")
	c.Queue("europe", amqp.Table{"x-dead-letter-exchange": "unmatched"})
	check.OK(t, c.QueueBind("europe", "", "by-region", false, amqp.Table{"region": "eu", "tier": 1}))
	b.open("topology", "vhost", "/", "exchange", "by-region", "key", "", "headers", `tier="1"`)
	b.sees("#verdict", "It would reach 1 queue")
	b.lists("#why li", "At by-region, none of its bindings (1) matches these headers, so it goes to the alternate exchange 'unmatched'.",
		"At by-region, the binding to queue 'europe' does not match: header 'region' is missing; header 'tier' is the text '1', not the integer 1.")

	b.leaving(func() {
		b.eval(`(select => { select.value = "second"; select.dispatchEvent(new Event("input", {bubbles: true})) })(document.querySelector("#find select"))`)
	})
	b.sees("#publish", "in virtual host second")
	b.leaving(func() { b.eval("history.back()") })
	b.sees("#publish", "in virtual host /")
	check.Equal(t, b.eval(`document.querySelector("#find select").value`), "/")
}

// An edge that passes behind a node seems to come from it.
const noEdgeBehindANode = `[...document.querySelectorAll(".edge path")].every(path => Array.from({length: 49}, (_, i) => path.getPointAtLength(path.getTotalLength() * (i + 1) / 50)).
	every(point => ![...document.querySelectorAll(".node rect")].some(node => node.isPointInFill(point))))`

func (b *browser) keepsEdgesInSight() {
	const wide = "x.but.with.a.much.wider.name"
	sources := strings.Fields("a b c d e f")
	for _, exchange := range append(sources, "x", wide) {
		b.api("PUT", `{"type":"fanout"}`, "exchanges", "second", exchange)
	}
	for _, source := range sources {
		b.api("POST", "{}", "bindings", "second", "e", source, "e", "x")
	}
	b.api("POST", "{}", "bindings", "second", "e", "c", "e", wide)
	b.open("topology", "vhost", "second")
	b.holds(`document.querySelectorAll(".edge").length === 7`)
	check.Equal(b.t, b.eval(noEdgeBehindANode), "true")
}

func (b *browser) saysWhatTheGraphLeavesOut(c *amqptest.Client) {
	long := func(middle string) string {
		return "company.department.billing.invoices." + middle + ".processing.retry.waiting-room.version-2"
	}
	c.Bound(long("eu"), "unmatched", "")
	c.Bound(long("us"), "unmatched", "")
	b.open("topology", "vhost", "/", "around", "unmatched")
	b.sees(".node text:not(.detail)", long("eu"), long("us"), "europe", "by-region")
	b.sees(".edge text", "dead letters", "alternate")
	b.sees("#left-out", "Not drawn: 52 queues", "no bindings: job.00 queue", "and 40 more")

	b.fill("search", "invoices")
	b.lists("#names a", long("eu"), long("us"))
	b.leaving(func() { b.press(kb.Enter) })
	b.followText(long("us"))
	b.sees("#showing", "Around queue "+long("us"))
}
