package api

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/management/forwarded"
)

// Credentials returns a name and a password with the way that their request came.
func Credentials(r *http.Request, user, password string) session.Credentials {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address is not loopback
	c := session.Credentials{User: user, Password: password, From: from.Addr(), Relayed: relaySign(r)}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		c.To = local.AddrPort().Addr().Unmap()
	}
	return c
}

// proxyMarks are parts of the names of headers that proxies and tunnels add, such as
// X-Forwarded-For, X-Real-Ip and Cf-Connecting-Ip. Case is as package http leaves it.
var proxyMarks = []string{"Forwarded", "Real-Ip", "Client-Ip", "Connecting-Ip", "X-Original-", "X-Envoy-", "Tailscale-"}

// relaySign returns what shows that a request started somewhere other than its socket's peer, or "".
func relaySign(r *http.Request) string {
	if sign := forwarded.ClientOf(r).Relayed; sign != "" {
		return sign
	}
	for name := range r.Header {
		if name == "Via" || slices.ContainsFunc(proxyMarks, func(mark string) bool { return strings.Contains(name, mark) }) {
			return "the request came through a proxy: it has the header " + fault.Quote(name)
		}
	}
	// A site can point its own name at 127.0.0.1, and so act through a visitor's browser.
	if !namesLoopback(r.Host) {
		return "the request is for the host " + fault.Quote(r.Host)
	}
	// A bare proxy_pass of nginx adds no header and rewrites Host. Older versions leave this mark.
	if !r.ProtoAtLeast(1, 1) {
		return "the request is in HTTP/1.0, as a proxy's is"
	}
	return ""
}

func namesLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, _ := netip.ParseAddr(host) // the zero address is not loopback
	return address.IsLoopback() || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
