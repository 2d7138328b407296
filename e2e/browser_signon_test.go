//go:build e2e

package e2e_test

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	embedded "github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/leverettest"
)

// The console is at localhost and the issuer at 127.0.0.1, so the browser takes them for two sites.
func TestBrowserSingleSignOnThroughAProxyAndAFollower(t *testing.T) {
	b := startBrowser(t)
	issuer, proxy := issuertest.Start(t), httptest.NewUnstartedServer(nil)
	b.site = "http://" + strings.Replace(proxy.Listener.Addr().String(), "127.0.0.1", "localhost", 1) + "/mq"
	cluster := leverettest.StartCluster(t, 3, func(c *embedded.Config) {
		c.HTTPPrefix = "/mq"
		c.OAuth = embedded.OAuth{
			Issuer: issuer.URL, ResourceServerID: issuertest.Audience, PreferredUsernameClaims: []string{"name"},
			ClientID: issuertest.ClientID, ClientSecret: issuertest.ClientSecret, ConsoleURL: b.site,
		}
	})
	proxy.Config.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: cluster.Followers()[0].HTTPAddr()})
	proxy.Start()
	t.Cleanup(proxy.Close)
	t.Cleanup(func() { b.do(chromedp.Navigate("about:blank")) }) // or an open page would report that the proxy has gone
	person := issuertest.Claims{"name": odd, "scope": issuertest.Scopes(issuertest.Everything), "exp": 3 * time.Second}
	issuer.SignsIn(person)

	b.open("queue/new", "vhost", "/")
	b.follow("#sso")
	b.sees(".account .name", "oauth:"+odd)
	b.holds(`location.pathname === "/mq/console/queue/new" && document.cookie === ""`)
	b.fill("f-name", "made-by-token")
	b.submit("made-by-token")

	t.Log("the open page leaves once the issuer gives no more tokens")
	issuer.SignsIn(nil)
	b.holds(`location.pathname === "/mq/console/sign-in"`)
	b.expectErrors("403")
	b.follow("#sso")
	b.sees("main", "the issuer refused: 'access_denied'")

	issuer.SignsIn(person)
	b.open("queues")
	b.follow("#sso")
	b.sees("main", "made-by-token")
	b.follow("#sign-out")
	b.open("queues")
	b.sees("#sso", "single sign-on")
}
