package network_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// A preamble is a proxy that begins each connection with it.
type preamble string

const (
	fromAfar     preamble = "PROXY TCP4 192.0.2.7 192.0.2.1 4000 5672\r\n"
	fromLoopback preamble = "PROXY TCP4 127.0.0.1 127.0.0.1 4000 5672\r\n"
)

func (p preamble) dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(conn, string(p))
	return conn, err
}

func (p preamble) amqp(t *testing.T, url string) error {
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: p.dial, TLSClientConfig: trusting.Clone()})
	if err == nil {
		t.Cleanup(func() { conn.Close() })
	}
	return err
}

func (p preamble) call(t *testing.T, site string) *nettest.Caller {
	c := nettest.Call(t, site)
	c.Transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) { return p.dial(network, address) }
	return c
}

func TestAPreambleNamesTheClientAndBarsGuest(t *testing.T) {
	onEach(t, func(c *leveret.Config) { bothWays(c); c.ProxyProtocol = "127.0.0.1" }, func(t *testing.T, s site) {
		api := fromAfar.call(t, "https://"+s.address("http", true))
		keepsItsAddress := func() {
			check.OK(t, fromAfar.amqp(t, "amqp://ann:ann@"+s.address("amqp", false)))
			check.OK(t, fromAfar.amqp(t, "amqps://ann:ann@"+s.address("amqp", true)))
			const client = `{"host":"192.0.2.1","peer_host":"192.0.2.7","peer_port":4000,"ssl":`
			api.Reads(200, "/api/connections?columns=host,peer_host,peer_port,ssl", client+"true}", client+"false}")
		}
		keepsItsAddress()
		s.barsGuest()
		s.failOver()
		keepsItsAddress()

		check.Equal(t, check.Err(amqp.Dial("amqp://ann:ann@"+s.address("amqp", false))) != nil, true)
		s.log.Await(t, "it sent no PROXY preamble")
		nettest.Call(t, "http://"+s.address("monitor", false)).Reads(200, "/healthz")
	})
}

func (s site) barsGuest() {
	check.Mentions(s.t, fromLoopback.amqp(s.t, "amqps://guest:guest@"+s.address("amqp", true)), "403")
	guest := preamble("PROXY UNKNOWN\r\n").call(s.t, "http://"+s.address("http", false))
	guest.User = "guest"
	guest.Gets(401, "GET /api/whoami", "", "Leveret-Client: %7B%7D", "Connection: Leveret-Client")
	check.Equal(s.t, strings.Count(s.log.String(), "the connection came through the proxy at 127.0.0.1"), 2)
}

func TestAPreambleFromAStrangerIsRefusedOnEveryPort(t *testing.T) {
	onEach(t, bothWays, func(t *testing.T, s site) {
		for i, l := range s.Listeners() {
			conn, err := fromAfar.dial("tcp", l.Addr)
			check.OK(t, err)
			_, _ = io.Copy(io.Discard, conn) // until the broker hangs up
			conn.Close()
			check.Equal(t, strings.Count(s.log.String(), "it sent a PROXY preamble"), i+1)
		}
	})
}

var viaProxy = []string{"X-Forwarded-For: 127.0.0.1, 192.0.2.7", "X-Forwarded-Proto: https", "X-Forwarded-Host: shop.test:8443"}

// signIn posts the console's form, as a browser on a page of origin does where it sends no Sec-Fetch-Site.
func signIn(c *nettest.Caller, status int, origin string, headers ...string) nettest.Answer {
	c.T.Helper()
	return c.Gets(status, "POST /console/sign-in", "user=ann&password=ann",
		append([]string{"Content-Type: application/x-www-form-urlencoded", "Origin: " + origin}, headers...)...)
}

func cookieOf(t *testing.T, answer nettest.Answer) []any {
	cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
	check.OK(t, err)
	return []any{cookie.Path, cookie.Secure}
}

func TestATrustedProxyServesTheConsoleAndTheAPIUnderAPrefix(t *testing.T) {
	onEach(t, func(c *leveret.Config) {
		c.TrustedProxies, c.ProxyProtocol = "127.0.0.1", "127.0.0.1" // as with nginx beside HAProxy
		c.HTTPPrefix = "mq/"
	}, func(t *testing.T, s site) {
		web := nettest.Call(t, "http://"+s.HTTPAddr()+"/mq")
		answer := signIn(web, 303, "https://shop.test:8443", viaProxy...)
		check.Equal(t, answer.Header.Get("Location"), "/mq/console/")
		check.Equal(t, cookieOf(t, answer), []any{"/mq/console/", true})
		signIn(web, 403, "https://other.test", viaProxy...)
		web.Gets(201, "PUT /api/queues/%2F/a%2Fb", "{}", append([]string{"Origin: https://shop.test:8443"}, viaProxy...)...)
		web.Reads(200, "/api/queues/%2F/a%2Fb", `"name":"a/b"`)
		web.Reads(200, "/readyz")
		check.Mentions(t, errors.New(web.Gets(400, "GET /console/", "", "X-Forwarded-Prefix: //other.test").Body), "X-Forwarded-Prefix")

		stripped := nettest.Call(t, "http://"+s.HTTPAddr())
		check.Equal(t, cookieOf(t, signIn(stripped, 303, stripped.Site, "X-Forwarded-Prefix: /ops")), []any{"/ops/console/", false})
		// The peer is now the client that HAProxy names, whose headers do not count.
		check.Equal(t, cookieOf(t, signIn(fromAfar.call(t, web.Site), 303, stripped.Site, viaProxy...)), []any{"/mq/console/", false})

		stripped.User = "guest"
		stripped.Reads(200, "/api/whoami")
		stripped.Gets(401, "GET /api/whoami", "", "X-Forwarded-For: 127.0.0.1")
		stripped.Gets(401, "GET /api/whoami", "", viaProxy...)
		s.log.Await(t, "user=guest from=192.0.2.7")
	})
}

func TestForwardedHeadersAreJudgedByTheNodeThatTheyReach(t *testing.T) {
	t.Parallel()
	cluster := leverettest.StartCluster(t, 3, func(c *leveret.Config) {
		c.DefinitionsJSON = nettest.Administrators("ann")
		if c.Node != "n0" {
			c.TrustedProxies = "127.0.0.1"
		}
	})
	const forged = "Leveret-Client: %7B%22secure%22%3Atrue%2C%22prefix%22%3A%22%2Fforged%22%7D"
	for _, leader := range cluster.Nodes[:2] {
		if cluster.Leader() != leader {
			nettest.Call(t, "http://"+leader.HTTPAddr()).Gets(202, "POST /api/cluster/transfer", `{"name":"`+leader.Name()+`"}`)
			check.Eventually(t, "the lead has passed", func() bool { return cluster.Leader() == leader })
		}
		for _, n := range cluster.Nodes {
			web := nettest.Call(t, "http://"+n.HTTPAddr())
			web.Awaits(200, "/api/whoami", "ann")
			check.Equal(t, cookieOf(t, signIn(web, 303, web.Site, "X-Forwarded-Proto: https", forged)), []any{"/console/", n.Name() != "n0"})
		}
	}
}
