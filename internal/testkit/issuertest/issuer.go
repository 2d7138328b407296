// Package issuertest is an OpenID provider on loopback. It signs whatever claims a
// test gives it, rotates its key, goes down, and signs a browser in without asking.
// Its lock is taken after any other.
package issuertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// Audience is the resource server id that tokens are for, unless their claims say otherwise.
const Audience = "rabbitmq"

// Claims are a token's. A nil value leaves out one that would have a default.
type Claims map[string]any

// Scopes returns a "scope" claim, with RabbitMQ's prefix before each of the words.
func Scopes(words string) string {
	return Audience + "." + strings.Join(strings.Fields(words), " "+Audience+".")
}

// Everything is the scopes of every permission and of an administrator.
const Everything = "configure:*/* write:*/*/* read:*/*/* tag:administrator"

// In returns an "exp" or "nbf" claim.
func In(d time.Duration) float64 { return float64(time.Now().Add(d).UnixMilli()) / 1000 }

// An Issuer runs until its test ends.
type Issuer struct {
	URL string
	// Down makes it answer 503, and Frozen makes it answer nothing.
	Down, Frozen atomic.Bool
	// KeyFetches counts the requests for its keys.
	KeyFetches atomic.Int64

	t   testing.TB
	mux http.ServeMux

	mu     sync.Mutex
	key    jose.JSONWebKey
	person Claims             // of the access tokens that a browser gets; nil refuses it
	idEdit Claims             // replaces claims of ID tokens
	grants map[string]request // by code or refresh token, each good once
}

// Start returns an issuer with one ECDSA key.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t, grants: map[string]request{}}
	i.Rotate()
	i.mux.HandleFunc("GET /.well-known/openid-configuration", i.describe)
	i.mux.HandleFunc("GET /keys", i.listKeys)
	i.mux.HandleFunc("GET /authorize", i.authorize)
	i.mux.HandleFunc("POST /token", i.grant)
	server := httptest.NewUnstartedServer(i)
	i.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return i
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case i.Frozen.Load():
		<-r.Context().Done()
	case i.Down.Load():
		http.Error(w, "down", http.StatusServiceUnavailable)
	default:
		i.mux.ServeHTTP(w, r)
	}
}

// RoundTrip serves a request without a socket, for a test on simulated time.
func (i *Issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	i.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// NewKey returns a private key that no issuer has.
func NewKey(t testing.TB) jose.JSONWebKey {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check.OK(t, err)
	return jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

// Rotate withdraws the key, and signs with a new one from now on.
func (i *Issuer) Rotate() { i.UseKey(NewKey(i.t)) }

// UseKey is Rotate with a given key.
func (i *Issuer) UseKey(key jose.JSONWebKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = key
}

// Key returns the private key.
func (i *Issuer) Key() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.key
}

// Payload returns claims as JSON. By default they are for [Audience], of the user "ann", and last an hour.
// An "exp" that is a [time.Duration] counts from now.
func (i *Issuer) Payload(claims Claims) []byte {
	all := Claims{"iss": i.URL, "aud": Audience, "sub": "ann", "exp": time.Hour, "jti": rand.Text()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	if life, ok := all["exp"].(time.Duration); ok {
		all["exp"] = In(life)
	}
	payload, err := json.Marshal(all)
	check.OK(i.t, err)
	return payload
}

// Token returns a signed token.
func (i *Issuer) Token(claims Claims) string { return i.TokenBy(i.Key(), claims) }

// TokenBy is Token under any key.
func (i *Issuer) TokenBy(key jose.JSONWebKey, claims Claims) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	check.OK(i.t, err)
	signed, err := signer.Sign(i.Payload(claims))
	check.OK(i.t, err)
	token, err := signed.CompactSerialize()
	check.OK(i.t, err)
	return token
}

func answer(w http.ResponseWriter, status int, body Claims) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func (i *Issuer) describe(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, Claims{
		"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
	})
}

// listKeys has a key of an unknown kind too, as real issuers' lists do.
func (i *Issuer) listKeys(w http.ResponseWriter, _ *http.Request) {
	i.KeyFetches.Add(1)
	key := i.Key()
	answer(w, http.StatusOK, Claims{"keys": []any{Claims{"kty": "unheard-of", "kid": "odd"}, key.Public()}})
}
