//go:build e2e

package e2e_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"

	embedded "github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// A webApp is a browser at another site than the broker's, which may open WebSockets. The broker has the users ann and guest.
type webApp struct {
	*browser
	// page is where it is. With localhost in place of its address, that is a site which the broker does not list.
	page string
}

// startWebApp opens a page with a client from npm, and a script from testdata. It needs the
// client in Node's path, or where .ci/run installs it.
func startWebApp(t *testing.T, client, script string, options ...func(*embedded.Config)) webApp {
	cache, err := os.UserCacheDir()
	check.OK(t, err)
	client = filepath.Join(cmp.Or(os.Getenv("NODE_PATH"), filepath.Join(cache, "leveret/stream-js/node_modules")), client)
	check.OK(t, check.Err(os.Stat(client)))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/client.js":
			http.ServeFile(w, r, client)
		case "/script.js":
			http.ServeFile(w, r, filepath.Join("testdata", script))
		default:
			fmt.Fprint(w, `<!doctype html><meta charset="utf-8"><script src="/client.js"></script><script src="/script.js"></script>`)
		}
	}))
	t.Cleanup(site.Close)
	b := startBrowser(t, append(options, func(c *embedded.Config) {
		c.WebSocketOrigins, c.DefinitionsJSON = site.URL, nettest.Administrators("ann", "guest")
	})...)
	b.do(chromedp.Navigate(site.URL))
	return webApp{b, site.URL}
}

// call returns what a function of the script gives for the broker's URL and these values.
func (a webApp) call(function string, values ...string) string {
	a.t.Helper()
	arguments := script(strings.Repeat("%s,", 1+len(values)), append([]string{a.broker.WebSocketURL()}, values...)...)
	a.eval(fmt.Sprintf("void (window.result = undefined, %s(%s).catch(String).then(result => window.result = result))", function, arguments))
	a.holds("window.result !== undefined")
	return a.eval("window.result")
}

func TestSTOMPInABrowser(t *testing.T) {
	app := startWebApp(t, "@stomp/stompjs/bundles/stomp.umd.min.js", "stomp_features.js", leverettest.ServeSTOMP(t))
	check.Equal(t, strings.Split(app.call("features"), "\n"), []string{
		"version 1.2",
		"text 订单 with the header a:b\\d",
		"bytes 255,0,1",
		"a large body is the same: true",
		"redelivered true",
		"committed",
		"pong",
		"not_found: NOT_FOUND - no exchange 'none' in vhost '/'",
		"closed with 1000",
	})
	app.dial().Holds("browser", "")

	check.Equal(t, app.call("signIn", "ann"), "connected")
	check.Equal(t, app.call("signIn", "guest"), "Bad CONNECT")
	app.expectErrors("Unexpected response code: 403")
	app.do(chromedp.Navigate(strings.Replace(app.page, "127.0.0.1", "localhost", 1)))
	check.Equal(t, app.call("signIn", "ann"), "no WebSocket")
}

func TestNginxPassesAWebSocket(t *testing.T) {
	t.Parallel()
	broker := leverettest.Start(t, forNginx, leverettest.ServeSTOMP(t))
	site, _ := startNginx(t, broker.HTTPAddr())
	api := nettest.Call(t, site)
	api.Transport.DialContext = clientOfProxy.DialContext
	conn, _, err := websocket.Dial(t.Context(), site+"/ws", &websocket.DialOptions{ //nolint:bodyclose // the library has closed it
		HTTPClient: &http.Client{Transport: api.Transport}, HTTPHeader: http.Header{"Origin": {strings.TrimSuffix(site, "/mq")}},
	})
	check.OK(t, err)
	c := stompclient.New(websocket.NetConn(t.Context(), conn, websocket.MessageText))
	defer c.Close()
	check.OK(t, c.SignIn("ann", "ann", "/"))
	api.Reads(http.StatusOK, "/api/connections", `"peer_host":"127.0.0.7"`, `"protocol":"Web STOMP 1.2"`)
}
