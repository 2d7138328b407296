package console

import (
	"errors"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/management/forwarded"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// underPrefix returns a visitor, not yet signed in, of a console at /mq.
func underPrefix(t *testing.T) *visitor {
	r := newRig(t)
	console := r.handler
	r.handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		request, err := forwarded.Rules{Prefix: "/mq"}.Apply(request, "")
		check.OK(t, err)
		console.ServeHTTP(w, request)
	})
	return r.visitor(loopback)
}

func TestRedirectsAndTheCookieHaveThePrefix(t *testing.T) {
	v := underPrefix(t)
	for from, want := range map[string]string{
		"/mq": "/mq/console/", "/": "/mq/console/", "/mq/console": "/mq/console/", "/mq/console//users": "/mq/console/users",
		"/mq/console/users": "/mq/console/sign-in?next=%2Fconsole%2Fusers",
	} {
		check.Equal(t, v.send(http.MethodGet, from, "").Header().Get("Location"), want)
	}
	v.header.Set("HX-Request", "true")
	v.header.Set("Referer", v.site+"/mq/console/queues?q=a")
	check.Equal(t, v.get("alarms").Header().Get("HX-Redirect"), "/mq/console/sign-in?next=%2Fconsole%2Fqueues%3Fq%3Da")
	signIn := v.post("sign-in", "user", "guest", "password", "guest", "next", "/console/queues?q=a")
	check.Equal(t, signIn.Header().Get("HX-Redirect"), "/mq/console/queues?q=a")
	check.Equal(t, v.cookie.Path, "/mq/console/")
}

func TestEveryLinkOfEveryPageHasThePrefix(t *testing.T) {
	v := underPrefix(t)
	v.signIn("guest")
	const name = `href="/console/`
	v.post("queue/new", "vhost", "/", "name", name)
	v.post("binding/new", "vhost", "/", "source", "amq.direct", "kind", "queue", "destination", name)

	address := regexp.MustCompile(`([a-z-]+)="(/[^"]*console/[^"]*)"`)
	seen, pages := map[string]bool{}, []string{"/mq/console/"}
	for ; len(pages) > 0; pages = pages[1:] {
		page := v.send(http.MethodGet, pages[0], "")
		if to := page.Header().Get("Location"); to != "" {
			check.Equal(t, strings.HasPrefix(to, "/mq/console/"), true)
			page = v.send(http.MethodGet, to, "")
		}
		if !strings.HasPrefix(page.Header().Get("Content-Type"), "text/html") {
			continue
		}
		for _, found := range address.FindAllStringSubmatch(page.Body.String(), -1) {
			attribute, to := found[1], html.UnescapeString(found[2])
			if !strings.HasPrefix(to, "/mq/console/") && attribute != "value" { // a field's comes back to the console
				t.Errorf("%s has %s", pages[0], found[0])
			}
			path, _, _ := strings.Cut(to, "?")
			if attribute == "href" && !seen[path] {
				seen[path], pages = true, append(pages, to)
			}
		}
	}
	check.Equal(t, seen["/mq/console/queue/purge"] && seen["/mq/console/binding/delete"], true)
	check.Mentions(t, errors.New(v.get("queues").Body.String()), "href=&#34;/console/")
}
