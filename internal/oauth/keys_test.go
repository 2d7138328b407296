package oauth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

// keeping returns an issuer that keeps its keys until the test ends. A transport replaces the network.
func keeping(t *testing.T, config Config, transport http.RoundTripper) *Issuer {
	config.Logger, config.Server.ID = slog.New(slog.DiscardHandler), issuertest.Audience
	i := New(config)
	if transport != nil {
		i.client.Transport = transport
	}
	var keeper sync.WaitGroup
	keeper.Go(func() { i.KeepKeys(t.Context().Done()) })
	t.Cleanup(keeper.Wait)
	return i
}

func TestTimeAndKeys(t *testing.T) {
	source := issuertest.Start(t)
	run := func(name string, test func(*testing.T, *Issuer)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source.Frozen.Store(false)
				source.KeyFetches.Store(0)
				i := keeping(t, Config{URL: source.URL}, source)
				synctest.Wait()
				test(t, i)
			})
		})
	}

	run("unknown keys cause one fetch a second", func(t *testing.T, i *Issuer) {
		unknown := source.TokenBy(issuertest.NewKey(t), nil)
		var flood sync.WaitGroup
		for range 300 {
			flood.Go(func() { check.Mentions(t, check.Err(i.Verify(unknown, nil)), "the issuer has no key") })
			time.Sleep(10 * time.Millisecond)
		}
		flood.Wait()
		if n := source.KeyFetches.Load(); n > 5 {
			t.Errorf("%d fetches in 3 s", n)
		}
	})

	run("a frozen issuer holds up only tokens with unknown keys", func(t *testing.T, i *Issuer) {
		source.Frozen.Store(true)
		waiting := make(chan error)
		go func() { waiting <- check.Err(i.Verify(source.TokenBy(issuertest.NewKey(t), nil), nil)) }()
		time.Sleep(2 * leastPause)
		began := time.Now()
		check.OK(t, check.Err(i.Verify(source.Token(nil), nil)))
		check.Equal(t, time.Since(began), 0)
		check.Equal(t, errors.Is(<-waiting, auth.ErrIssuerUnreachable), true)

		time.Sleep(2 * periodicPause)
		check.OK(t, check.Err(i.Verify(source.Token(nil), nil)))
	})

	run("a withdrawn key is dropped though no token has the new one", func(t *testing.T, i *Issuer) {
		old := source.Token(nil)
		source.Rotate()
		check.OK(t, check.Err(i.Verify(old, nil)))
		time.Sleep(periodicPause + time.Second)
		check.Mentions(t, check.Err(i.Verify(old, nil)), "the issuer has no key")
	})
}

func TestEachKindOfKey(t *testing.T) {
	t.Parallel()
	byRSA, err := rsa.GenerateKey(rand.Reader, 2048)
	check.OK(t, err)
	_, byEd25519, err := ed25519.GenerateKey(nil)
	check.OK(t, err)
	for _, key := range []jose.JSONWebKey{{Key: byRSA, Algorithm: "RS256", KeyID: "a"}, {Key: byRSA, Algorithm: "PS512"}, {Key: byEd25519, Algorithm: "EdDSA"}} {
		source := issuertest.Start(t)
		source.UseKey(key)
		check.OK(t, check.Err(keeping(t, Config{URL: source.URL}, nil).Verify(source.Token(nil), nil)))
	}
}

func TestWhatAnIssuerMayAnswer(t *testing.T) {
	t.Parallel()
	source := issuertest.Start(t)
	var keysURI atomic.Pointer[string]
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := source.Key(); r.URL.Path {
		case "/keys":
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
		case "/endless":
			fmt.Fprint(w, strings.Repeat(" ", maxAnswer+1))
		case "/other":
			fmt.Fprint(w, "{}")
		default:
			fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": %q}`, r.Host, *keysURI.Load())
		}
	}))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	verify := func(uri string, roots *x509.CertPool) error {
		keysURI.Store(&uri)
		i := New(Config{URL: server.URL, RootCAs: roots})
		defer i.client.CloseIdleConnections()
		return i.fetch(t.Context(), new(knowledge), true).failure
	}
	check.OK(t, verify(server.URL+"/keys", roots))
	check.Mentions(t, verify(server.URL+"/keys", x509.NewCertPool()), "unknown authority")
	check.Mentions(t, verify(server.URL+"/endless", roots), "too large")
	check.Mentions(t, verify(server.URL+"/other", roots), "is not a set of keys")
	check.Mentions(t, verify("", roots), "no jwks_uri")
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for address, allowed := range map[string]bool{
		"https://login.invalid": true, "http://localhost:1": true, "http://127.0.0.2": true, "http://[::1]:1/a": true,
		"http://login.invalid": false, "http://localhost.invalid": false, "http://127.0.0.1@login.invalid": false, "ftp://localhost": false,
	} {
		check.Equal(t, CheckURL(address) == nil, allowed)
	}
	// It has no transport, so it could send nothing.
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://login.invalid/keys", nil)
	check.Mentions(t, check.Err(guarded{}.RoundTrip(request)), "must use https") //nolint:bodyclose // there is none
}
