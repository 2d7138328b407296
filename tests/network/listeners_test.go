package network_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestEachProtocolServesTLSBesidePlain(t *testing.T) {
	onEach(t, bothWays, func(t *testing.T, s site) {
		check.Equal(t, s.AMQPAddr(), s.address("amqp", false))
		amqptest.Dial(t, s.AMQPURL()).Queue("q", nil)
		secure, err := amqp.DialTLS("amqps://"+s.address("amqp", true), trusting)
		check.OK(t, err)
		defer secure.Close()
		for _, secure := range []*tls.Config{nil, trusting} {
			conn, err := client.Dial(t.Context(), s.address("native", secure != nil), client.Config{TLS: secure})
			check.OK(t, err)
			check.OK(t, conn.Close(t.Context()))
		}

		var listed []string
		for _, l := range []struct {
			name, protocol string
			secure         bool
		}{
			{"amqp", "amqp", false}, {"amqp/ssl", "amqp", true}, {"http", "http", false}, {"http/prometheus", "monitor", false},
			{"https", "http", true}, {"leveret", "native", false}, {"leveret/ssl", "native", true},
		} {
			listed = append(listed, fmt.Sprintf(`{"port":%s,"protocol":%q}`, portOf(s.address(l.protocol, l.secure)), l.name))
		}
		for _, site := range []string{"http://" + s.address("http", false), "https://" + s.address("http", true)} {
			api := nettest.Call(t, site)
			api.Reads(200, "/api/overview?columns=listeners.port,listeners.protocol", strings.Join(listed, ","))
			api.Reads(200, "/api/connections?columns=ssl", `{"ssl":true}`, `{"ssl":false}`)
			api.Reads(200, "/api/health/checks/port-listener/"+portOf(s.address("amqp", true)))
			api.Reads(200, "/api/health/checks/protocol-listener/amqp,amqps,management,https")
			api.Reads(503, "/api/health/checks/certificate-expiration/100/years", "2084")
			api.Reads(200, "/api/healthchecks/node", `{"status":"ok"}`)
			api.Reads(404, "/api/healthchecks/node/other")
		}

		monitor := nettest.Call(t, "http://"+s.address("monitor", false))
		monitor.Reads(200, "/healthz", "ok")
		monitor.Reads(200, "/readyz", "ok")
		monitor.Reads(200, "/metrics", "go_goroutines")
		for _, path := range []string{"/", "/api/overview", "/console/", "/debug/pprof/heap"} {
			monitor.Reads(404, path, "this port serves only")
		}
	})
}

func TestEachFamilyHasItsOwnListenerOnOnePort(t *testing.T) {
	t.Parallel()
	trial, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6")
	}
	trial.Close()
	b := leverettest.Start(t, func(c *leveret.Config) { c.AMQP = "0.0.0.0:" + portOf(c.AMQP) + ",[::]:" + portOf(c.AMQP) })
	for _, host := range []string{"127.0.0.1", "::1"} {
		amqptest.Dial(t, "amqp://"+net.JoinHostPort(host, portOf(b.AMQPAddr())))
	}
}

func TestACertificateThatNothingUsesIsRefused(t *testing.T) {
	_, err := leveret.Start(leveret.Config{DataDir: t.TempDir(), AMQP: "plain://" + anyPort, Monitor: anyPort, TLS: certificate})
	check.Mentions(t, err, "every address is plain://")
}

func TestANodeWithNoListenerForClientsIsNotReadyToServeThem(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, func(c *leveret.Config) { c.AMQP, c.Native, c.DefinitionsJSON = "", "", nettest.Administrators("ann") })
	nettest.Call(t, "http://"+b.HTTPAddr()).Reads(503, "/api/health/checks/ready-to-serve-clients", "no active listeners")
}
