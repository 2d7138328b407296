package oauth_test

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

// site is the console's public address. A visitor's requests for it go to the world's node, as by a load balancer.
const site = "http://mq.invalid"

func signOn(c *leveret.Config) {
	c.OAuth.ClientID, c.OAuth.ClientSecret, c.OAuth.ConsoleURL = issuertest.ClientID, issuertest.ClientSecret, site
	c.OAuth.AuthorizationParams = url.Values{"audience": {issuertest.Audience}}
}

func person(scopes string) claims { return claims{"scope": issuertest.Scopes(scopes)} }

// A visitor is a browser that follows no redirect by itself.
type visitor struct {
	t      *testing.T
	w      *world
	client *http.Client
}

func (w *world) visitor(t *testing.T) *visitor {
	jar, err := cookiejar.New(nil)
	check.OK(t, err)
	v := &visitor{t: t, w: w}
	v.client = &http.Client{Jar: jar, Transport: v, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return v
}

func (v *visitor) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasPrefix(r.URL.String(), site) {
		r = r.Clone(r.Context())
		r.URL.Host = v.w.HTTPAddr()
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (v *visitor) get(address string) answer {
	v.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = site + address
	}
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, address, nil)
	check.OK(v.t, err)
	return send(v.t, v.client, request)
}

func (v *visitor) redirectOf(address string) string {
	v.t.Helper()
	a := v.get(address)
	if a.header.Get("Location") == "" {
		v.t.Fatalf("%s: got %d, want a redirect: %s", address, a.status, a.body)
	}
	return a.header.Get("Location")
}

var ssoLink = regexp.MustCompile(`id="sso"[^>]* href="([^"]*)"`)

// visitIssuer asks for the page of queues, and returns the address that the issuer sends it back to.
func (v *visitor) visitIssuer() (callback string) {
	v.t.Helper()
	page := v.get(v.redirectOf("/console/queues?q=a")).is(v.t, http.StatusOK, `id="sso"`)
	return v.redirectOf(v.redirectOf(html.UnescapeString(ssoLink.FindStringSubmatch(page.body)[1])))
}

func (v *visitor) isIn() bool { return v.get("/console/queues").status == http.StatusOK }

func TestSingleSignOn(t *testing.T) {
	onNodeAndFollower(t, func(t *testing.T, w *world) {
		w.issuer.SignsIn(person("tag:monitoring"))
		v := w.visitor(t)
		asked, err := url.Parse(v.redirectOf("/console/sso"))
		check.OK(t, err)
		for name, want := range map[string]string{"scope": "openid profile", "audience": "rabbitmq", "redirect_uri": site + "/console/sso/callback"} {
			check.Equal(t, asked.Query().Get(name), want)
		}

		callback := v.visitIssuer()
		if w.cluster != nil {
			t.Log("another leader can finish it")
			w.cluster.Leader().Stop()
			check.Eventually(t, "a leader serves", func() bool { return v.get("/console/sign-in").status == http.StatusOK })
		}
		check.Equal(t, v.redirectOf(callback), "/console/queues?q=a")
		v.get("/console/queues").is(t, http.StatusOK, "oauth:ann")
		v.get("/console/users").is(t, http.StatusForbidden)
		v.get(callback).is(t, http.StatusForbidden, "did not begin this sign-in")
	}, signOn)
}

func TestSingleSignOnIsRefused(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for cause, answerTo := range map[string]func(*visitor) answer{
		"did not begin this sign-in": func(v *visitor) answer { // a link with someone else's code
			v.visitIssuer()
			return v.get(v.w.visitor(v.t).visitIssuer())
		},
		"invalid_grant": func(v *visitor) answer { // someone else's code under its own state
			stolen, _, _ := strings.Cut(v.w.visitor(v.t).visitIssuer(), "&state=")
			_, state, _ := strings.Cut(v.visitIssuer(), "&state=")
			return v.get(stolen + "&state=" + state)
		},
		"its nonce is wrong": func(v *visitor) answer {
			v.w.issuer.EditsIDTokens(claims{"nonce": "another"})
			return v.get(v.visitIssuer())
		},
		"the ID token: the token&#39;s audience": func(v *visitor) answer {
			v.w.issuer.EditsIDTokens(claims{"aud": "another"})
			return v.get(v.visitIssuer())
		},
		"access_denied": func(v *visitor) answer {
			v.w.issuer.SignsIn(nil)
			return v.get(v.visitIssuer())
		},
		"does not accept its access token": func(v *visitor) answer {
			v.w.issuer.SignsIn(claims{"aud": "another", "scope": issuertest.Scopes("tag:management")})
			return v.get(v.visitIssuer())
		},
		"needs one of the tags": func(v *visitor) answer {
			v.w.issuer.SignsIn(person("read:*/*"))
			return v.get(v.visitIssuer())
		},
	} {
		tests[cause] = func(t *testing.T) {
			w := newWorld(t).startNode(signOn)
			w.issuer.SignsIn(person("tag:management"))
			v := w.visitor(t)
			answerTo(v).is(t, http.StatusForbidden, cause)
			check.Equal(t, v.isIn(), false)
		}
	}
	together(t, tests)
}

func TestSessionFollowsItsToken(t *testing.T) {
	w := start(t, signOn)
	w.issuer.SignsIn(claims{"scope": issuertest.Scopes("tag:administrator"), "exp": brief})
	v := w.visitor(t)
	v.redirectOf(v.visitIssuer())

	t.Log("it is refreshed, and has the new token's rights")
	w.issuer.SignsIn(claims{"scope": issuertest.Scopes("tag:management"), "exp": brief})
	check.Eventually(t, "the tag is gone", func() bool { return v.get("/console/users").status == http.StatusForbidden })
	check.Equal(t, v.isIn(), true)

	t.Log("it ends once the issuer refuses")
	w.issuer.SignsIn(nil)
	check.Eventually(t, "the session ends", func() bool { return !v.isIn() })
	check.Equal(t, v.redirectOf("/console/"), "/console/sign-in")
}

func TestSignInPageWithTheIssuerDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.issuer.Down.Store(true)
	v := w.startNode(signOn).visitor(t)
	v.get("/console/sign-in").is(t, http.StatusOK, `id="password"`)
	v.get("/console/sso").is(t, http.StatusServiceUnavailable, "local users can still sign in")
}
