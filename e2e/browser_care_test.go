//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestBrowserLiveUpdates(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	for i := range 45 {
		check.OK(t, check.Err(c.QueueDeclare(fmt.Sprintf("q%02d", i), false, false, false, false, nil)))
	}
	b.open("queues", "sort", "-ready")
	b.eval(`window.link = n => [...document.querySelectorAll("#queues a")].find(a => a.textContent === n)`)
	b.eval(`[link("q20").focus(), getSelection().selectAllChildren(link("q21")), scrollTo(0, 500)]`)
	const state = `[document.activeElement.textContent, getSelection(), scrollY]`
	before := b.eval(state)
	check.Equal(t, strings.HasPrefix(before, "q20,q21,"), true)
	c.Fill("q44", "a") // which so moves to the top
	b.sees("#queues tbody tr:first-child", "q44")
	check.Equal(t, b.eval(state), before)

	b.search("q1")
	b.lists("#total", "10")
	b.press(kb.ArrowLeft)
	c.Queue("q100", nil)
	b.lists("#total", "11")
	check.Equal(t, b.eval(`(e => [e.id, e.value, e.selectionStart])(document.activeElement)`), "search,q1,1")

	b.expectErrors("net::ERR_", "htmx:sendError", "htmx:afterRequest")
	const unreachable = "#offline:not([hidden]) strong"
	b.block(&network.BlockPattern{URLPattern: b.site + "/*", Block: true})
	b.lists(unreachable, "The broker is unreachable.")
	b.block()
	b.lists(unreachable)

	b.open("queue/new") // a page that is not live notices too
	b.broker.Stop()
	b.lists(unreachable, "The broker is unreachable.")
}

func TestBrowserKeyboardThemeAndPhone(t *testing.T) {
	b := signedIn(t)
	long := odd + strings.Repeat("长x", 40)
	c := b.dial()
	c.Bound(long, "amq.topic", long)
	c.Fill(long, strings.Repeat("word", 200))

	b.press(kb.Tab)
	b.lists(":focus", "Skip to the content")
	b.press(kb.Tab + kb.Tab + kb.Tab)
	b.leaving(func() { b.press(kb.Enter) })
	b.press(kb.Tab + kb.Enter + kb.Tab)
	b.lists(":focus", "New queue")
	b.leaving(func() { b.press(kb.Enter) })
	b.press(kb.Tab + kb.Enter + kb.Tab + "typed")
	b.leaving(func() { b.press(kb.Enter) })
	b.lists("h1 .name", "typed")

	const isDark = `getComputedStyle(document.body).color.match(/\d+/)[0] > 128`
	b.holds("!(" + isDark + ")")
	check.OK(t, check.Err(chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})))
	b.holds(isDark)
	b.click("#theme")
	b.open("")
	b.holds("!(" + isDark + ")")

	b.do(chromedp.EmulateViewport(360, 740))
	for path := range strings.FieldsSeq(`. queues queue queue/messages queue/new queue/move queue/purge queue/delete exchanges exchange/new binding/new
		topology events connections channels consumers vhosts vhost/edit policies users user user/edit permission/edit definitions`) {
		b.open(path, "vhost", "/", "name", long, "user", "guest")
		if wide := b.eval(`document.documentElement.scrollWidth > innerWidth`); wide != "false" {
			t.Errorf("%s is wider than a phone", path)
		}
		if broken := b.eval(`[...document.querySelectorAll(".badge")].filter(e => e.offsetHeight > 36).map(e => e.textContent)`); broken != "" {
			t.Errorf("%s breaks these badges into lines: %s", path, broken)
		}
		if nameless := b.eval(`[...document.querySelectorAll("input:not([type=hidden]), select, textarea, button")].
			filter(e => !e.labels.length && !e.ariaLabel && !(e.tagName === "BUTTON" && e.textContent.trim())).map(e => e.outerHTML)`); nameless != "" {
			t.Errorf("%s has controls with no label: %s", path, nameless)
		}
	}
}
