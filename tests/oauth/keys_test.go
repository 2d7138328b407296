package oauth_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

func TestKeysRotate(t *testing.T) {
	w := start(t)
	old := w.token(issuertest.Everything)
	open := w.dial(old)

	w.issuer.Rotate()
	check.OK(t, w.tryAMQP(w.token(issuertest.Everything)))
	w.api(bearer(old), "GET whoami", "").is(t, http.StatusUnauthorized)
	open.Queue("still-open", nil)
}

func TestBrokerStartsWithTheIssuerDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.issuer.Down.Store(true)
	w.startNode()
	w.guest().Queue("local", nil)
	w.log.Await(t, "cannot fetch the issuer's keys")

	t.Log("a token that cannot be checked is not refused, so that its client tries again")
	token := w.token(issuertest.Everything)
	together(t, map[string]func(*testing.T){
		"HTTP": func(t *testing.T) {
			w.api(bearer(token), "GET whoami", "").is(t, http.StatusServiceUnavailable, "issuer cannot be reached")
		},
		"native": func(t *testing.T) {
			err := w.tryNative(token)
			check.Mentions(t, err, "issuer cannot be reached")
			check.Equal(t, errors.Is(err, client.ErrAccessRefused), false)
		},
	})

	w.issuer.Down.Store(false)
	check.OK(t, w.tryNative(token))
}

func TestNewLeaderHasTheKeysThoughTheIssuerIsDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t).startCluster()
	check.Eventually(t, "each node has the keys", func() bool { return strings.Count(w.log.String(), "fetched the issuer's keys") == 3 })
	w.issuer.Down.Store(true)
	w.cluster.Leader().Stop()
	w.cluster.Leader().AwaitReady()
	w.dial(w.token(issuertest.Everything)).Queue("after", nil)
}

func TestIssuerWithoutDiscovery(t *testing.T) {
	const name = "https://tokens.invalid" // never called
	w := start(t, func(c *leveret.Config) { c.OAuth.Issuer, c.OAuth.JWKSURI = name, c.OAuth.Issuer+"/keys" })
	check.OK(t, w.tryNative(w.issuer.Token(claims{"iss": name})))
}
