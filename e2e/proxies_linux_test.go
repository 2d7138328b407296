//go:build e2e

package e2e_test

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	embedded "github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// clientOfProxy connects from an address that no proxy has.
var clientOfProxy = &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 7)}}

// proxyConfigInManual returns the manual's configuration for a proxy, with each pair's first text replaced by its second.
func proxyConfigInManual(t *testing.T, proxy string, pairs ...string) string {
	page, err := os.ReadFile("../docs/guides/networking.md")
	check.OK(t, err)
	config := string(regexp.MustCompile("(?s)```" + proxy + "\n(.*?)```").FindSubmatch(page)[1])
	for i := 0; i < len(pairs); i += 2 {
		check.Mentions(t, errors.New(config), pairs[i])
	}
	return strings.NewReplacer(pairs...).Replace(config)
}

func saveForProxy(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// startProxy runs a program until the test ends, and returns once it listens at address.
func startProxy(t *testing.T, address, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	check.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed by now
	check.Eventually(t, program+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// A balanced is brokers behind the manual's HAProxy, which connects from 127.0.0.2.
type balanced struct {
	t             *testing.T
	plain, secure string
	api           *nettest.Caller // of the first broker
}

func forHAProxy(log *check.Log) func(*embedded.Config) {
	return func(c *embedded.Config) {
		c.TLS, _ = nettest.TLS()
		c.AMQP, c.Monitor, c.ProxyProtocol = "plain://"+c.AMQP+",tls://127.0.0.1:0", "127.0.0.1:0", "127.0.0.2"
		c.DefinitionsJSON, c.Logger = nettest.Administrators("ann", "guest"), slog.New(slog.NewTextHandler(log, nil))
	}
}

// startHAProxy puts these options in the place of the manual's, where MONITOR stands for that port.
func startHAProxy(t *testing.T, options string, brokers ...*leverettest.Broker) balanced {
	free := nettest.FreeAddresses(t)
	pairs := []string{"bind :5672", "bind " + free[0], "bind :5671", "bind " + free[1], "mode tcp", "mode tcp\nsource 127.0.0.2\nmaxconn 20"}
	if !strings.Contains(options, "MONITOR") { // then it checks the AMQP ports, with a preamble that names no client
		pairs = append(pairs, "option httpchk GET /readyz", "")
	}
	for i := range 3 {
		for j, port := range []int{5672, 5671} {
			line := ""
			if i < len(brokers) {
				listeners := brokers[i].Listeners()
				_, monitor, _ := net.SplitHostPort(listeners[len(listeners)-1].Addr)
				line = fmt.Sprintf("server n%d %s %s", i, listeners[j].Addr, strings.Replace(options, "MONITOR", monitor, 1))
			}
			pairs = append(pairs, fmt.Sprintf("server n%d 10.0.0.%d:%d send-proxy-v2 check port 15692", i, i+1, port), line)
		}
	}
	startProxy(t, free[1], "haproxy", "-db", "-n", "100", "-f", saveForProxy(t, proxyConfigInManual(t, "haproxy", pairs...)))
	return balanced{t, free[0], free[1], nettest.Call(t, "https://"+brokers[0].HTTPAddr())}
}

func (b balanced) dial(url string) (*amqp.Connection, error) {
	_, trusting := nettest.TLS()
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: clientOfProxy.Dial, TLSClientConfig: trusting})
	if err == nil {
		b.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

// carries sends a message each way, plain and under TLS, and wants the API to show the client's own address.
func (b balanced) carries() {
	t := b.t
	for _, url := range []string{"amqp://ann:ann@" + b.plain, "amqps://ann:ann@" + b.secure} {
		conn, err := b.dial(url)
		check.OK(t, err)
		ch, err := conn.Channel()
		check.OK(t, err)
		q, err := ch.QueueDeclare("", false, true, true, false, nil)
		check.OK(t, err)
		check.OK(t, ch.Publish("", q.Name, false, false, amqptest.Text("through")))
		amqptest.Gets(t, amqptest.Consume(t, ch, q.Name, "", nil), "through")
		b.api.Reads(http.StatusOK, "/api/connections?columns=name,ssl",
			fmt.Sprintf(`{"name":"%s -\u003e %s","ssl":%t}`, conn.LocalAddr(), conn.RemoteAddr(), strings.HasPrefix(url, "amqps")))
	}
}

func TestHAProxyNamesItsClients(t *testing.T) {
	t.Parallel()
	log := new(check.Log)
	single, nodes := leverettest.Start(t, forHAProxy(log)), leverettest.StartCluster(t, 3, forHAProxy(log))
	for _, broker := range []*leverettest.Broker{single, &nodes.Followers()[0].Broker} {
		for _, options := range []string{"send-proxy check inter 20ms fall 1000", "send-proxy-v2 check inter 20ms fall 1000"} {
			b := startHAProxy(t, options, broker)
			b.carries()
			check.Mentions(t, check.Err(b.dial("amqp://guest:guest@"+b.plain)), "403")
		}
	}
	check.Equal(t, strings.Count(log.String(), "the connection came through the proxy at 127.0.0.2"), 4)
	if strings.Contains(log.String(), "refused a connection") {
		t.Errorf("a health check was refused:\n%s", log)
	}
}

func TestHAProxyBalancesAClusterAcrossAFailover(t *testing.T) {
	t.Parallel()
	nodes := leverettest.StartCluster(t, 3, forHAProxy(new(check.Log)))
	leader, followers := nodes.Leader(), nodes.Followers()
	b := startHAProxy(t, "send-proxy-v2 check port MONITOR", &followers[0].Broker, &followers[1].Broker, &leader.Broker)
	for range 3 {
		b.carries()
	}
	b.api.Reads(http.StatusOK, "/api/connections?columns=node", `"n0"`, `"n1"`, `"n2"`)
	leader.Stop()
	nodes.Leader()
	for _, url := range []string{"amqp://ann:ann@" + b.plain, "amqps://ann:ann@" + b.secure} {
		// Three in a row get in only once the balancer leaves the stopped node out.
		check.Eventually(t, "clients get in again", func() bool {
			for range 3 {
				if check.Err(b.dial(url)) != nil {
					return false
				}
			}
			return true
		})
	}
	b.api.Reads(http.StatusOK, "/api/connections?columns=peer_host", `"127.0.0.7"`)
}

func forNginx(c *embedded.Config) {
	c.TrustedProxies, c.HTTPPrefix, c.DefinitionsJSON = "127.0.0.1", "/mq", nettest.Administrators("ann", "guest")
}

// startNginx returns the address of the broker's paths behind the manual's nginx, and the file of its certificate.
func startNginx(t *testing.T, upstream string) (site, certFile string) {
	secure, _ := nettest.TLS()
	key, err := x509.MarshalPKCS8PrivateKey(secure.Certificates[0].PrivateKey)
	check.OK(t, err)
	certFile = saveForProxy(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificates[0].Certificate[0]})))
	keyFile := saveForProxy(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	address := nettest.FreeAddresses(t)[0]
	config := "daemon off; master_process off; pid pid; error_log stderr warn; events {} http { access_log off;"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += fmt.Sprintf("%[1]s_temp_path %[1]s;", kind)
	}
	config += proxyConfigInManual(t, "nginx", "listen 443", "listen "+address, "127.0.0.1:15672", upstream,
		"/etc/nginx/cert.pem", certFile, "/etc/nginx/key.pem", keyFile) + "}"
	startProxy(t, address, "nginx", "-e", "stderr", "-p", t.TempDir(), "-c", saveForProxy(t, config))
	return "https://" + address + "/mq", certFile
}

func TestNginxServesAFollowersAPIUnderAPrefix(t *testing.T) {
	t.Parallel()
	log := new(check.Log)
	nodes := leverettest.StartCluster(t, 3, forNginx, func(c *embedded.Config) { c.Logger = slog.New(slog.NewTextHandler(log, nil)) })
	site, certFile := startNginx(t, nodes.Followers()[0].HTTPAddr())
	command := func(words ...string) string {
		return run(t, string(leveret), append(words, "--url", site, "--ca", certFile, "--user", "ann", "--password", "ann")...)
	}
	command("status")
	command("queue", "declare", "a/b c")
	check.Mentions(t, errors.New(command("queue", "list")), "a/b c")

	api := nettest.Call(t, site)
	api.Transport.DialContext = clientOfProxy.DialContext
	const bindings = "/api/bindings/%2F/e/amq.direct/q/"
	location := api.Gets(http.StatusCreated, "POST "+bindings+"a%2Fb%20c", `{"routing_key":"k"}`).Header.Get("Location")
	api.Reads(http.StatusOK, bindings+location, `"destination":"a/b c"`)
	api.Reads(http.StatusNotFound, "/metrics")
	api.User = "guest"
	api.Gets(http.StatusUnauthorized, "GET /api/whoami", "", "X-Forwarded-For: 127.0.0.1")
	log.Await(t, "user=guest from=127.0.0.7")
}

func TestNginxMayStripThePrefix(t *testing.T) {
	t.Parallel()
	broker := leverettest.Start(t, forNginx, func(c *embedded.Config) { c.HTTPPrefix = "" })
	site, _ := startNginx(t, broker.HTTPAddr()+"/")
	web := nettest.Call(t, site)
	check.Equal(t, web.Gets(http.StatusFound, "GET /", "").Header.Get("Location"), "/mq/console/")
	web.Reads(http.StatusOK, "/console/sign-in", `action="/mq/console/sign-in"`)
}

func TestBrowserBehindNginx(t *testing.T) {
	b := startBrowser(t, forNginx)
	b.site, _ = startNginx(t, b.broker.HTTPAddr())
	check.OK(t, check.Err(chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})))
	c := b.dial()
	c.Bound("first", "amq.direct", "k")

	b.open("queues")
	b.signIn("ann", "ann")
	b.holds(`location.pathname === "/mq/console/queues"`)
	c.Queue("second", nil)
	b.sees("main", "first", "second") // so it polls

	b.open("queue/new")
	b.holds(`performance.getEntriesByType("resource").some(r => r.name.endsWith("/mq/console/alarms") && r.responseStatus === 200)`)
	b.fill("f-name", odd)
	b.submit(odd)
	check.Equal(t, c.HasQueue(odd), true)

	b.follow(`nav a[href$="topology"]`)
	b.follow(".node.queue")
	b.holds(`location.pathname.startsWith("/mq/console/")`)
	b.sees("main", "first")

	cookies, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	check.OK(t, err)
	check.Equal(t, len(cookies.Cookies), 1)
	check.Equal(t, []any{cookies.Cookies[0].Path, cookies.Cookies[0].Secure}, []any{"/mq/console/", true})
	b.follow("#sign-out")
	b.holds(`location.pathname === "/mq/console/sign-in"`)
}
