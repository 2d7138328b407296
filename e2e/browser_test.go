//go:build e2e

package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	embedded "github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// odd is a name that would load an image, end an attribute or change a path if it did not stay text.
const odd = `<img src=x onerror=alert(1)>"'订单/../%2F?a&b#c`

// A browser is Chromium, from PATH, at the console of a broker of its own.
// Its test fails on any error in the browser's console that it did not expect.
type browser struct {
	t      *testing.T
	ctx    context.Context
	broker *leverettest.Broker
	site   string

	mu       sync.Mutex
	expected []string
}

func startBrowser(t *testing.T, options ...func(*embedded.Config)) *browser {
	t.Helper()
	t.Parallel()
	b := &browser{t: t, broker: leverettest.Start(t, options...)}
	b.site = "http://" + b.broker.HTTPAddr()
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1280, 900),
		// These cost much processor time, at each start and for each page.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,RenderDocument,BackForwardCache"))...)
	b.ctx, _ = chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		check.OK(t, chromedp.Cancel(b.ctx))
		stop()
		listening.Wait()
	})
	check.OK(t, chromedp.Do(b.ctx, chromedp.Navigate("about:blank")))
	messages := chromedp.Console(b.ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleError || m.IsException()) && !b.expects(m.Text) {
				t.Errorf("in the browser's console: %v (%s)", m, m.URL)
			}
		}
	})
	return b
}

func signedIn(t *testing.T, options ...func(*embedded.Config)) *browser {
	t.Helper()
	b := startBrowser(t, options...)
	b.open("")
	b.signIn("guest", "guest")
	return b
}

// expectErrors lets pass, from now on, the errors that have one of these texts.
func (b *browser) expectErrors(texts ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = append(b.expected, texts...)
}

func (b *browser) expects(message string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.expected, func(text string) bool { return strings.Contains(message, text) })
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, check.Patience)
	defer cancel()
	check.OK(b.t, chromedp.Do(ctx, steps...))
}

// open loads a page of the console, with names and values for its query.
func (b *browser) open(path string, pairs ...string) {
	b.t.Helper()
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	b.do(chromedp.Navigate(strings.TrimSuffix(b.site+"/console/"+path+"?"+query.Encode(), "?")))
}

func (b *browser) openQueue(name string) {
	b.t.Helper()
	b.open("queue", "vhost", "/", "name", name)
}

// script puts each value into the format as a JavaScript string.
func script(format string, values ...string) string {
	quoted := make([]any, len(values))
	for i, value := range values {
		quoted[i], _ = json.Marshal(value)
	}
	return fmt.Sprintf(format, quoted...)
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	check.OK(b.t, err)
	return result
}

// await polls an expression, across changes of page, until accept takes its value.
func (b *browser) await(expression, want string, accept func(got string) bool) {
	b.t.Helper()
	for deadline := time.Now().Add(check.Patience); ; time.Sleep(25 * time.Millisecond) {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.readyState === 'complete' ? String("+expression+") : null.loading"))
		if err == nil && accept(got) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s\ngot  %q (%v)\nwant %q\non   %s", expression, got, err, want, b.eval("location + '\\n' + document.body.innerText"))
		}
	}
}

func (b *browser) holds(condition string) {
	b.t.Helper()
	b.await(condition, "true", func(got string) bool { return got == "true" })
}

func textsOf(selector string) string {
	return script(`[...document.querySelectorAll(%s)].map(e => (e.innerText ?? e.textContent).replace(/\s+/g, " ").trim()).join("|")`, selector)
}

// sees waits until what the selector matches has each of the texts.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(textsOf(selector), text, func(got string) bool { return strings.Contains(got, text) })
	}
}

// lists waits until the selector matches exactly these texts, in order.
func (b *browser) lists(selector string, texts ...string) {
	b.t.Helper()
	want := strings.Join(texts, "|")
	b.await(textsOf(selector), want, func(got string) bool { return got == want })
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.holds(script(`!document.querySelector(%s)?.closest("[data-busy]")`, selector)) // or it would count as a double click
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// leaving returns once what act does has led to another page.
func (b *browser) leaving(act func()) {
	b.t.Helper()
	b.eval("window.left = true")
	act()
	b.holds("!window.left")
}

func (b *browser) follow(selector string) {
	b.t.Helper()
	b.leaving(func() { b.click(selector) })
}

// followText follows the first link of the page's main part that has this text.
func (b *browser) followText(text string) {
	b.t.Helper()
	link := script(`[...document.querySelectorAll("main a[href]")].find(a => a.textContent === %s)`, text)
	b.holds("!!" + link)
	b.leaving(func() { b.do(chromedp.Click(chromedp.JSPath(link))) })
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search goes to the search field by its key, and types. The slash is only a
// key going down, since press would add the character whatever the page says.
func (b *browser) search(text string) {
	b.t.Helper()
	slash := input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}
	check.OK(b.t, check.Err(chromedp.Call(b.ctx, input.DispatchKeyEvent, slash)))
	b.press(text)
}

// fill sets fields by their ids, as a paste or a choice would.
func (b *browser) fill(pairs ...string) {
	b.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		got := b.eval(script(`((field, value) => {
			const folded = field.closest("details");
			if (folded) folded.open = true;
			field.focus();
			field.value = value;
			field.dispatchEvent(new Event("input", {bubbles: true}));
			return field.value;
		})(document.getElementById(%s), %s)`, pair[0], pair[1]))
		check.Equal(b.t, got, pair[1])
	}
}

// submit sends the page's form, and requires the next page to say so.
func (b *browser) submit(notice string) {
	b.t.Helper()
	b.follow("#submit")
	b.sees("#notice", notice)
}

// warned sends the page's form, and requires it to come back with these warnings. It then ticks "Go ahead anyway".
func (b *browser) warned(texts ...string) {
	b.t.Helper()
	b.click("#submit")
	b.sees("#outcome .warn", texts...)
	b.click("#heed")
}

// refused sends the page's form, and requires it to come back with this reason.
func (b *browser) refused(texts ...string) {
	b.t.Helper()
	b.click("#submit")
	b.sees("#outcome .bad", texts...)
}

func (b *browser) signIn(user, password string) {
	b.t.Helper()
	b.fill("user", user, "password", password)
	b.leaving(func() { b.press(kb.Enter) })
}

func (b *browser) dial() *amqptest.Client { return amqptest.Dial(b.t, b.broker.AMQPURL()) }

// api sends a request as guest, and returns the answer's body.
func (b *browser) api(method, body string, segments ...string) string {
	b.t.Helper()
	address := b.site + "/api"
	for _, segment := range segments {
		address += "/" + url.PathEscape(segment)
	}
	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(body))
	check.OK(b.t, err)
	request.SetBasicAuth("guest", "guest")
	request.Close = true // or one just after a restart may take a dead connection
	response, err := http.DefaultClient.Do(request)
	check.OK(b.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check.OK(b.t, err)
	if response.StatusCode >= http.StatusBadRequest {
		b.t.Fatalf("%s %s: %s", method, address, text)
	}
	return string(text)
}

// keepPublishing sends to a queue until the test ends.
func (b *browser) keepPublishing(queue string) {
	c := b.dial()
	var publisher sync.WaitGroup
	b.t.Cleanup(publisher.Wait)
	publisher.Go(func() {
		for b.t.Context().Err() == nil && c.Publish("", queue, false, false, amqptest.Text("more")) == nil {
			time.Sleep(20 * time.Millisecond)
		}
	})
}
