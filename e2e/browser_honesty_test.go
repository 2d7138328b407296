//go:build e2e

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// The parts share a browser, whose start costs more than any of them.
func TestBrowserFormsDoWhatTheyShow(t *testing.T) {
	b := signedIn(t)
	b.keepsNarrowPermissions()
	b.bringsNothingBack()
	b.sendsOnceAndSaysWhenItFails()
	b.refusesInWordsAndTrims()
	b.offersToCloseConnections()
	b.importsDefinitions()
	b.keepsAFormWhenSignedOut()
	b.offersOnlyWhatIsAllowed()
}

func (b *browser) keepsNarrowPermissions() {
	b.api("PUT", `{"password":"a","tags":"management"}`, "users", "ann")
	b.api("PUT", `{"configure":"^$","write":"","read":"^hers"}`, "permissions", "/", "ann")
	b.api("PUT", `{"exchange":"amq.topic","write":"^w","read":"^r"}`, "topic-permissions", "/", "ann")
	b.open("permission/edit", "user", "ann")
	b.warned("exists already, with configure '^$', write '', read '^hers'. Saving replaces that.")
	b.open("permission/topic", "user", "ann")
	b.fill("f-exchange", "amq.topic")
	b.warned("exists already, with write '^w', read '^r'.")
	b.open("permission/topic", "user", "ann", "vhost", "/", "exchange", "amq.topic")
	b.api("PUT", `{"exchange":"amq.topic","write":"","read":""}`, "topic-permissions", "/", "ann")
	b.warned("has been changed since this form was opened")
	b.submit("Saved the topic permission")
	b.sees("main", "^$ nothing ^hers", "amq.topic ^w ^r")

	b.open("user/edit", "user", "guest")
	b.click("#f-tag-administrator")
	b.warned("This is you.")
}

func (b *browser) bringsNothingBack() {
	for _, object := range []struct{ path, body, form string }{
		{"users old", `{"password":"a","tags":"administrator"}`, "user/edit user old"},
		{"policies / old", `{"pattern":"old","definition":{"max-length":1}}`, "policy/edit vhost / name old"},
		{"vhosts old", "", "vhost/edit vhost old"},
	} {
		path, form := strings.Fields(object.path), strings.Fields(object.form)
		b.api("PUT", object.body, path...)
		b.open(form[0], form[1:]...)
		b.api("DELETE", "", path...)
		b.refused("'old' has been deleted since this form was opened")
		check.Equal(b.t, strings.Contains(b.api("GET", "", path[0]), `"old"`), false)
	}
}

func (b *browser) sendsOnceAndSaysWhenItFails() {
	c := b.dial()
	c.Queue("hers", nil)
	b.open("topology", "vhost", "/", "exchange", "", "key", "hers")
	b.eval(`[window.sent = 0, document.addEventListener("htmx:beforeSend", ({detail}) => sent += detail.requestConfig.verb === "post")]`)
	b.click("#submit")
	b.sees("#outcome", "Published and confirmed.")
	// The second click of a double click, which a quick answer comes before.
	b.holds(`!document.querySelector("[data-busy]")`)
	centre, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](`(r => [r.x + r.width / 2, r.y + r.height / 2])(document.getElementById("submit").getBoundingClientRect())`))
	check.OK(b.t, err)
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		click := input.DispatchMouseEventParams{Type: kind, X: centre[0], Y: centre[1], Button: "left", ClickCount: 2}
		check.OK(b.t, check.Err(chromedp.Call(b.ctx, input.DispatchMouseEvent, click)))
	}
	check.Equal(b.t, b.eval("sent"), "1")
	// Two taps, which a phone does not count as one double click.
	b.eval(`new Promise(done => {
		const button = document.getElementById("submit");
		document.addEventListener("htmx:beforeSend", ({detail}) => detail.xhr.addEventListener("loadend", () => queueMicrotask(() => done(button.click()))), {once: true});
		button.click();
	})`)
	check.Equal(b.t, b.eval("sent"), "2")
	check.Equal(b.t, c.Depth("hers"), 2)

	b.expectErrors("net::ERR_", "htmx:sendError", "htmx:afterRequest")
	b.block(&network.BlockPattern{URLPattern: b.site + "/console/publish*", Block: true})
	b.click("#submit")
	b.lists("#outcome", "The broker did not answer. This may or may not have been done, so check before you send it again.")
	b.block()
}

func (b *browser) block(patterns ...*network.BlockPattern) {
	b.t.Helper()
	check.OK(b.t, check.Err(chromedp.Call(b.ctx, network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: patterns})))
}

func (b *browser) refusesInWordsAndTrims() {
	b.open("queue/new")
	b.fill("f-name", " spaced ", "f-x-dead-letter-routing-key", "k")
	b.refused("A dead-letter routing key needs a dead-letter exchange")
	b.fill("f-x-dead-letter-routing-key", "", "f-x-queue-type", "quorum")
	b.click("#f-auto_delete")
	b.refused("A quorum queue cannot be auto-delete")
	b.fill("f-x-queue-type", "")
	b.submit("Created queue 'spaced'.")

	b.dial().Queue("spaced ", nil)
	b.open("binding/new", "vhost", "/", "destination", "spaced ", "back", "/console/queues")
	b.fill("f-source", "amq.fanout ")
	b.submit("Bound 'spaced ' to 'amq.fanout'.")
	b.sees("#queues", "spaced stray space")
}

func (b *browser) offersToCloseConnections() {
	conn, err := amqp.Dial("amqp://ann:a@" + b.broker.AMQPAddr())
	check.OK(b.t, err)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	b.open("user/edit", "user", "ann")
	b.fill("f-password", "密码")
	b.submit("The connections that were opened with the old password stay open.")
	b.lists("#form .buttons > *", "Close 1 connection", "Leave them open")
	b.submit("Closed 1 connection.")
	check.Equal(b.t, check.Receive(b.t, closed).Code, amqp.ConnectionForced)
}

func (b *browser) importsDefinitions() {
	file := filepath.Join(b.t.TempDir(), "definitions.json")
	write := func(text string) { check.OK(b.t, os.WriteFile(file, []byte(text), 0o600)) }
	choose := func() { b.do(chromedp.SetUploadFiles(chromedp.ID("f-file"), []string{file})) }
	b.open("definitions")
	b.fill("f-mode", "all")
	write(`{"original_vhost_name":"shop",}`)
	choose()
	b.refused("Line 1")
	write(`{"original_vhost_name":"shop","queues":[{"name":"q"}]}`)
	b.refused("The file has changed since you chose it")
	b.lists("#offline:not([hidden])")
	choose()
	b.click("#submit")
	b.sees("#outcome", "Imported.")
	b.api("DELETE", "", "queues", "shop", "q") // which needs a permission there

	b.open("definitions")
	b.fill("f-mode", "all")
	write(`{"users":[{"name":"guest","password":"guest","tags":"administrator"}]}`) // with a new salt
	choose()
	b.click("#submit")
	b.sees("#outcome", "Imported. Your own password is now the one in the file")
	check.Equal(b.t, b.eval(`fetch("users").then(r => r.redirected)`), "false")
}

func (b *browser) keepsAFormWhenSignedOut() {
	b.open("queue/new", "vhost", "/")
	b.fill("f-name", "typed")
	b.api("PUT", `{"password":"guest","tags":"administrator"}`, "users", "guest")
	b.refused("Nothing was done, because you are signed out. Your password was changed.")
	b.sees("#signed-out:not([hidden])", "Your password was changed. Sign in again in a new tab")
	b.eval(`fetch("../sign-in", {method: "POST", body: new URLSearchParams({user: "guest", password: "guest"})})`) // as that tab would
	b.submit("Created queue 'typed'.")
}

func (b *browser) offersOnlyWhatIsAllowed() {
	b.follow("#sign-out")
	b.signIn("ann", "密码")
	b.dial().Bound("hers", "amq.direct", "k")
	const offered = `[...document.querySelectorAll("main :is(.button, .actions a, #bind, button)")].filter(e => e.offsetParent).map(e => e.textContent)`
	for page, want := range map[string]string{
		"queues": "", "exchanges": "", "policies": "", "vhosts": "", "topology vhost /": "",
		"queue vhost / name hers": "Messages,Purge", "queue vhost / name typed": "", "exchange vhost / name amq.direct": "Trace",
	} {
		words := strings.Fields(page)
		b.open(words[0], words[1:]...)
		check.Equal(b.t, page+": "+b.eval(offered), page+": "+want)
	}
	b.expectErrors("status of 403")
	b.open("queue/delete", "vhost", "/", "name", "hers")
	b.sees("main", "You have no configure permission for 'hers'")

	b.t.Log("the first message of a user whose password the page cannot know")
	b.api("DELETE", "", "permissions", "/", "ann")
	b.open("queues")
	b.sees(".empty", "No queues in the virtual hosts where you have a permission.")
	b.api("PUT", `{"configure":".*","write":".*","read":".*"}`, "permissions", "shop", "ann")
	b.open("")
	b.holds(`!!document.querySelector("#first pre")`)
	b.pasteFirstMessage("密码\n")
	check.Equal(b.t, strings.Contains(b.api("GET", "", "queues", "shop", "hello"), `"messages":1,`), true)

	b.t.Log("a restart takes a transient queue, whose name was once deleted")
	b.api("DELETE", "", "queues", "shop", "hello")
	b.api("PUT", `{"durable":false}`, "queues", "shop", "hello")
	b.do(chromedp.Navigate("about:blank"))
	b.broker.Restart()
	b.site = "http://" + b.broker.HTTPAddr()
	b.open("queue", "vhost", "shop", "name", "hello")
	b.signIn("ann", "密码")
	b.sees("#why", "the log holds no deletion since. A restart or a failover removes what is not durable.")
}
