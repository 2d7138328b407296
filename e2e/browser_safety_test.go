//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestBrowserUserOfOneVHost(t *testing.T) {
	b := startBrowser(t)
	c := b.dial()
	c.Bound("secret", "amq.topic", "secret")
	c.Fill("secret", "a b c")
	check.OK(t, check.Err(c.Consume("secret", "secret", false, false, false, false, nil)))
	b.api("PUT", `{"pattern":"secret","definition":{"max-length":9}}`, "policies", "/", "secret")
	b.api("PUT", "", "vhosts", odd)
	b.api("PUT", "", "queues", odd, "hers")
	b.api("PUT", `{"password":"密码","tags":"management"}`, "users", "ann")
	b.api("PUT", `{"configure":"","write":".*","read":".*"}`, "permissions", odd, "ann")

	b.open("queue", "vhost", odd, "name", "hers")
	b.fill("user", "ann", "password", "wrong")
	b.press(kb.Enter)
	b.sees("#outcome", "Wrong user name or password")
	b.signIn("ann", "密码")
	b.lists("h1 .name", "hers")
	b.lists(".title .buttons a[href]", "Messages", "Publish", "Move", "Purge")

	b.open("")
	b.lists(".tiles b", "0", "1", "7", "0", "0", "0")
	b.lists("figure h2", "Message rates", "Backlog")
	b.lists(".sidebar nav a", "Overview", "Queues", "Exchanges", "Topology", "Events", "Connections", "Channels", "Consumers", "Virtual hosts", "Policies")
	for path := range strings.FieldsSeq("queues exchanges topology events connections channels consumers vhosts policies") {
		b.open(path)
		if page := b.eval("document.body.innerHTML"); strings.Contains(page, "secret") || strings.Contains(page, "guest") || strings.Contains(page, "vhost=%2F\"") {
			t.Errorf("%s shows what is not hers:\n%s", path, page)
		}
	}
	b.expectErrors("status of 403")
	b.openQueue("secret")
	b.sees("main", "Not allowed", "You have no permission in this virtual host")
	b.open("users")
	b.sees("main", "This needs a user with the tag administrator")

	b.open("queues")
	b.api("PUT", `{"password":"new","tags":"management"}`, "users", "ann")
	b.sees("#why", "Your password was changed.")
	b.signIn("ann", "new")
	b.lists("#queues a.name", "hers")
	b.follow("#sign-out")
	b.open("queues")
	b.lists("h1", "Sign in to Leveret")
}

func TestBrowserOtherSitesAndScripts(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	c.Queue("kept", nil)
	check.Equal(t, b.eval("document.cookie"), "")
	check.Equal(t, b.eval(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`), "true")

	b.expectErrors("Content Security Policy")
	b.eval(`document.body.append(Object.assign(document.createElement("script"), {textContent: "window.ran = true"}))`)
	check.Equal(t, b.eval("window.ran"), "undefined")

	// Another port is the same site, so the browser does send the cookie.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/console/queue/delete?vhost=/&name=kept"><button>Win</button></form>`, b.site)
	}))
	defer other.Close()
	b.expectErrors("status of 403", "status of 404") // the refusal is plain text, for which the browser asks for an icon
	b.do(chromedp.Navigate(other.URL))
	b.follow("button")
	b.sees("body", "cross-origin request")
	check.Equal(t, c.HasQueue("kept"), true)
}
