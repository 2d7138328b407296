package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/forwarded"
)

// origins are the other sites whose pages may open a WebSocket. A browser lets any page try.
type origins struct {
	any    bool
	listed []origin
}

// An origin is where a page is from. It is in lower case, and its host lacks the port that its scheme implies.
type origin struct{ scheme, host string }

// A page says what opens a WebSocket.
type page uint8

const (
	ownPage     page = iota // a page of this origin, or a client that is no browser
	listedPage              // one of an origin that the setting names
	anyPage                 // one that only "*" lets in
	strangePage             // one that may not connect
)

func (c *Config) origins() (o origins, err error) {
	for text := range strings.SplitSeq(c.WebSocketOrigins, ",") {
		text = strings.TrimSpace(text)
		listed, ok := parseOrigin(strings.TrimSuffix(text, "/"))
		switch {
		case text == "":
		case text == "*":
			o.any = true
		case ok && !strings.Contains(strings.TrimPrefix(listed.host, "*."), "*"):
			o.listed = append(o.listed, listed)
		default:
			cause := fmt.Errorf("%q is not an origin such as https://app.example.com, https://*.example.com or *", text)
			return o, &SettingError{Name: "WebSocketOrigins", Cause: cause}
		}
	}
	return o, nil
}

var impliedPorts = map[string]string{"http": ":80", "https": ":443"}

func parseOrigin(text string) (o origin, ok bool) {
	text = strings.ToLower(text)
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host {
		return o, false
	}
	return origin{u.Scheme, strings.TrimSuffix(u.Host, impliedPorts[u.Scheme])}, true
}

func (o origins) judge(r *http.Request) page {
	text := r.Header.Get("Origin")
	from, ok := parseOrigin(text)
	switch {
	case text == "", ok && from.isOwn(r):
		return ownPage
	case ok && slices.ContainsFunc(o.listed, from.matches):
		return listedPage
	case o.any:
		return anyPage
	}
	return strangePage
}

// isOwn lets a page with HTTPS reach a plain port of its host's name, as it does through a proxy that ends TLS.
func (o origin) isOwn(r *http.Request) bool {
	reached, _ := parseOrigin(o.scheme + "://" + r.Host)
	return o == reached && (o.scheme == "https" || o.scheme == "http" && !forwarded.ClientOf(r).Secure)
}

func (o origin) matches(listed origin) bool {
	if domain, wild := strings.CutPrefix(listed.host, "*"); wild {
		return o.scheme == listed.scheme && strings.HasSuffix(o.host, domain)
	}
	return o == listed
}
