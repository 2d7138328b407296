package forwarded

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/cidr"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const proxy, stranger = "10.0.0.1:7", "192.0.2.99:7"

// apply judges a request by rules that trust 10.0.0.0/8 and have the prefix /mq. Each header is "Name: value".
func apply(t *testing.T, from, path string, headers ...string) (*http.Request, error) {
	proxies, err := cidr.Parse("10.0.0.0/8")
	check.OK(t, err)
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	r.RemoteAddr, r.Host = from, "broker.test"
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return Rules{Proxies: proxies, Prefix: "/mq"}.Apply(r, "")
}

func TestTheClientIsTheRightmostStranger(t *testing.T) {
	for lines, want := range map[string]string{
		"192.0.2.1":                      "192.0.2.1:0",
		"127.0.0.1, 192.0.2.1, 10.0.0.2": "192.0.2.1:0",
		"127.0.0.1\n192.0.2.1\n10.0.0.2": "192.0.2.1:0",
		"10.0.0.3,10.0.0.2":              "10.0.0.3:0",
		"192.0.2.1:80":                   "192.0.2.1:80",
		"[2001:db8::1]:80":               "[2001:db8::1]:80",
		"[2001:db8::1]":                  "[2001:db8::1]:0",
		"fe80::1%<b>":                    "[fe80::1]:0",
		"::ffff:192.0.2.1":               "192.0.2.1:0",
		"127.0.0.1, unknown, 10.0.0.2":   "10.0.0.2:0",
		"unknown":                        proxy,
		"":                               proxy,
	} {
		var headers []string
		for line := range strings.SplitSeq(lines, "\n") {
			headers = append(headers, "X-Forwarded-For: "+line)
		}
		r, err := apply(t, proxy, "/", headers...)
		check.OK(t, err)
		check.Equal(t, r.RemoteAddr, want)
	}
}

func TestOnlyAProxysHeadersCount(t *testing.T) {
	headers := []string{"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: HTTPS, http", "X-Forwarded-Host: shop.test:8443", "X-Forwarded-Prefix: /a/b/"}
	for from, want := range map[string][]any{
		proxy:    {"192.0.2.1:0", true, "shop.test:8443", "/a/b"},
		stranger: {stranger, false, "broker.test", "/mq"},
	} {
		r, err := apply(t, from, "/", headers...)
		check.OK(t, err)
		check.Equal(t, []any{r.RemoteAddr, ClientOf(r).Secure, r.Host, ClientOf(r).Prefix}, want)
	}
}

func TestABadHeaderIsNamed(t *testing.T) {
	for _, header := range []string{
		"X-Forwarded-Proto: ftp", "X-Forwarded-Host: a.test/b", "X-Forwarded-Host: ann@a.test", "X-Forwarded-Host: a.test:b",
		"X-Forwarded-Prefix: //other.test", `X-Forwarded-Prefix: /\other.test`, "X-Forwarded-Prefix: /a/..", `X-Forwarded-Prefix: /"><b>`,
		"X-Forwarded-Prefix: /a;Domain=test", "X-Forwarded-Prefix: /" + strings.Repeat("a", maxPrefix),
	} {
		name, _, _ := strings.Cut(header, ":")
		check.Mentions(t, check.Err(apply(t, proxy, "/", header)), name)
		check.OK(t, check.Err(apply(t, stranger, "/", header)))
	}
}

func TestThePrefixIsCutAndTheRestStaysAsSent(t *testing.T) {
	for sent, want := range map[string][3]string{
		"/mq":                    {"/", "", "/"},
		"/mq/console/?a=%2F":     {"/console/", "", "/console/?a=%2F"},
		"/mq/api/queues/%2F/q":   {"/api/queues///q", "/api/queues/%2F/q", "/api/queues/%2F/q"},
		"/mq/api/queues/%2F/a>b": {"/api/queues///a>b", "/api/queues/%2F/a>b", "/api/queues///a%3Eb"},
		"/mq/mq/healthz":         {"/mq/healthz", "", "/mq/healthz"},
		"/mqtt":                  {"/mqtt", "", "/mqtt"},
		"/mq%2Fhealthz":          {"/mq/healthz", "/mq%2Fhealthz", "/mq%2Fhealthz"},
		"/healthz":               {"/healthz", "", "/healthz"},
	} {
		r, err := apply(t, stranger, sent)
		check.OK(t, err)
		check.Equal(t, [3]string{r.URL.Path, r.URL.RawPath, r.RequestURI}, want)
	}
}
