package server

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/cidr"
	"github.com/leveret-mq/leveret/internal/management/forwarded"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// proxies are what stands between this node and its clients.
type proxies struct {
	preambles cidr.List // send the PROXY protocol's
	http      forwarded.Rules
}

// ownRoots cannot be a prefix, since a path is served both with it and without.
var ownRoots = []string{"/api", "/console", "/debug", "/healthz", "/metrics", "/readyz"}

func (c *Config) proxies() (p proxies, err error) {
	p.preambles, err = cidr.Parse(c.ProxyProtocol)
	if err != nil {
		return p, &SettingError{Name: "ProxyProtocol", Cause: err}
	}
	p.http.Proxies, err = cidr.Parse(c.TrustedProxies)
	if err != nil {
		return p, &SettingError{Name: "TrustedProxies", Cause: err}
	}
	p.http.Prefix, err = forwarded.ParsePrefix(c.HTTPPrefix)
	if slices.Contains(ownRoots, p.http.Prefix) {
		err = fmt.Errorf("%s is one of the broker's own paths", p.http.Prefix)
	}
	if err != nil {
		return p, &SettingError{Name: "HTTPPrefix", Cause: err}
	}
	return p, nil
}

// unwrap gives next each request as its client sent it. A follower has done so already, by its own settings.
func (p proxies) unwrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		conn := httpConnOf(r).socket
		if _, fromFollower := conn.(*socket.Forwarded); fromFollower {
			r, err = forwarded.Passed(r)
		} else {
			r, err = p.http.Apply(r, socket.Relayed(conn))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
