package oauth_test

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/leverettest"
)

// badTokens returns tokens that would allow everything, by the cause that the log must give.
func (w *world) badTokens() map[string]string {
	i, encode := w.issuer, base64.RawURLEncoding.EncodeToString
	with := func(name string, value any) claims {
		return claims{"scope": issuertest.Scopes(issuertest.Everything), name: value}
	}
	good, key := with("sub", "ann"), i.Key()
	public, err := x509.MarshalPKIXPublicKey(key.Public().Key)
	check.OK(w.t, err)
	stranger := issuertest.NewKey(w.t)
	forged := stranger
	forged.KeyID = key.KeyID
	return map[string]string{
		"the token expired at":                  i.Token(with("exp", -time.Second)),
		"the token has no expiry":               i.Token(with("exp", nil)),
		"the token is not valid before":         i.Token(with("nbf", issuertest.In(10*time.Minute))),
		"the token's issuer is 'https://other'": i.Token(with("iss", "https://other")),
		"the token's issuer is ''":              i.Token(with("iss", nil)),
		"the token's audience is 'mail crm'":    i.Token(with("aud", []string{"mail", "crm"})),
		"the token's audience is ''":            i.Token(with("aud", nil)),
		"the token names no user":               i.Token(with("sub", nil)),
		"on one line":                           i.Token(with("sub", "ann\nlevel=ERROR")),
		"the token's algorithm is 'none'":       encode([]byte(`{"alg":"none"}`)) + "." + encode(i.Payload(good)) + ".",
		"the token's algorithm is 'HS256'":      i.TokenBy(jose.JSONWebKey{Key: public, KeyID: key.KeyID, Algorithm: "HS256"}, good),
		"the token's signature is wrong":        i.TokenBy(forged, good),
		"the issuer has no key":                 i.TokenBy(stranger, good),
		"the token is not a well-formed JWT":    encode([]byte(`{"alg":`)) + ".e30.e30",
	}
}

func TestBadTokensAreRefusedOnEveryProtocol(t *testing.T) {
	onNodeAndFollower(t, func(t *testing.T, w *world) {
		good := w.token(issuertest.Everything)
		check.OK(t, w.tryAMQP(good))
		check.OK(t, w.tryNative(good))
		check.OK(t, w.dialStream(t).SignIn("", good, "/"))
		w.api(bearer(good), "GET whoami", "").is(t, http.StatusOK)

		bad, tests := w.badTokens(), map[string]func(*testing.T){}
		for cause, token := range bad {
			tests["AMQP: "+cause] = func(t *testing.T) { check.Equal(t, errors.Is(w.tryAMQP(token), amqp.ErrCredentials), true) }
			tests["native: "+cause] = func(t *testing.T) { check.Equal(t, errors.Is(w.tryNative(token), client.ErrAccessRefused), true) }
			tests["stream: "+cause] = func(t *testing.T) {
				c := w.dialStream(t)
				var refusal *wire.Error
				check.Equal(t, errors.As(c.SignIn("", token, "/"), &refusal), true)
				check.Equal(t, refusal.Code, wire.AuthenticationFailure)
				check.Equal(t, check.Err(c.ReadFrame()), io.EOF)
			}
			tests["HTTP: "+cause] = func(t *testing.T) {
				refusal := w.api(bearer(token), "GET whoami", "").is(t, http.StatusUnauthorized)
				check.Equal(t, strings.HasPrefix(refusal.header.Get("WWW-Authenticate"), "Bearer "), true)
			}
		}
		together(t, tests)

		log := w.log.String()
		for cause, token := range bad {
			if n := strings.Count(log, cause); n != 4 {
				t.Errorf("the log has %q %d times, and not once for each protocol:\n%s", cause, n, log)
			}
			for part := range strings.SplitSeq(token, ".") {
				if len(part) > 10 && strings.Contains(log, part) {
					t.Errorf("the log has a part of the token of %q", cause)
				}
			}
		}
	})
}

func TestTokenWithoutAnIssuer(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.OAuth = leveret.OAuth{} })
	w.api(bearer(w.token(issuertest.Everything)), "GET whoami", "").is(t, http.StatusUnauthorized)
	w.log.Await(t, "no issuer of tokens is set")
}

func TestBearerIsNeverAPassword(t *testing.T) {
	w := start(t)
	w.api(bearer("guest"), "GET whoami", "").is(t, http.StatusUnauthorized)
	w.log.Await(t, "the token is not a signed JWT")
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	const local, id = "http://127.0.0.1:1", issuertest.Audience
	for want, settings := range map[string]leveret.OAuth{
		"OAuthIssuer: 'http://login.invalid' must use https":  {Issuer: "http://login.invalid", ResourceServerID: id},
		"OAuthIssuer: 'login.invalid' is not a URL":           {Issuer: "login.invalid", ResourceServerID: id},
		"OAuthIssuer: it is not set":                          {ResourceServerID: id},
		"OAuthJWKSURI: 'http://login.invalid' must use https": {Issuer: local, JWKSURI: "http://login.invalid", ResourceServerID: id},
		"OAuthResourceServerID: it is not set":                {Issuer: local},
		`OAuthScopeAliases: "read:*/*", for the alias "a"`:    {Issuer: local, ResourceServerID: id, ScopeAliases: map[string][]string{"a": {"read:*/*"}}},
		"OAuthClientID: it is not set":                        {Issuer: local, ResourceServerID: id, ConsoleURL: local},
		"OAuthConsoleURL: single sign-on needs":               {Issuer: local, ResourceServerID: id, ClientID: "c"},
		"OAuthAuthorizationParams: the broker sets state": {
			Issuer: local, ResourceServerID: id, ClientID: "c", ConsoleURL: local, AuthorizationParams: map[string][]string{"state": {"1"}},
		},
	} {
		check.Mentions(t, check.Err(leveret.Start(leveret.Config{DataDir: t.TempDir(), OAuth: settings})), want)
	}
}

func TestLocalPasswordMayLookLikeAToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	password := w.issuer.Token(claims{"iss": "https://other"})
	w.issuer.Frozen.Store(true)
	b := leverettest.Start(t, w.trust, func(c *leveret.Config) { c.AdminUser, c.AdminPassword = "root", password })
	conn, err := amqp.Dial(b.AMQPURL())
	check.OK(t, err)
	check.OK(t, conn.Close())
}
