// Package network_test checks listeners, proxies and probes, on one node and through a
// cluster's follower. The tests play the proxy themselves; e2e has real ones.
package network_test

import (
	"log/slog"
	"net"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

const anyPort = "127.0.0.1:0"

var certificate, trusting = nettest.TLS()

// A site is the node that a test's clients reach.
type site struct {
	*leverettest.Broker
	t        *testing.T
	log      *check.Log // of all nodes
	failOver func()     // has another leader take over; on a single node it does nothing
}

// onEach runs a test on a single node and on a follower, with the users ann and guest.
func onEach(t *testing.T, configure func(*leveret.Config), test func(*testing.T, site)) {
	t.Parallel()
	options := func(log *check.Log) func(*leveret.Config) {
		return func(c *leveret.Config) {
			c.DefinitionsJSON, c.Logger = nettest.Administrators("ann", "guest"), slog.New(slog.NewTextHandler(log, nil))
			configure(c)
		}
	}
	t.Run("single", func(t *testing.T) {
		t.Parallel()
		log := new(check.Log)
		test(t, site{leverettest.Start(t, options(log)), t, log, func() {}})
	})
	t.Run("follower", func(t *testing.T) {
		t.Parallel()
		log := new(check.Log)
		cluster := leverettest.StartCluster(t, 3, options(log))
		follower := cluster.Followers()[0]
		test(t, site{&follower.Broker, t, log, func() {
			cluster.Leader().Stop()
			cluster.Leader()
			follower.AwaitReady()
		}})
	})
}

// address returns that of the site's first listener of a kind.
func (s site) address(protocol string, secure bool) string {
	s.t.Helper()
	for _, l := range s.Listeners() {
		if l.Protocol == protocol && l.TLS == secure {
			return l.Addr
		}
	}
	s.t.Fatalf("no %s listener among %v", protocol, s.Listeners())
	return ""
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// bothWays gives each protocol a plain listener and one with TLS, and adds the monitor port.
func bothWays(c *leveret.Config) {
	const both = "plain://" + anyPort + ",tls://" + anyPort
	c.AMQP, c.Native, c.HTTP, c.Monitor, c.TLS = both, both, both, anyPort, certificate
}
