package forwarded

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/cidr"
	"github.com/leveret-mq/leveret/internal/base/fault"
)

// Rules say how one node is reached.
type Rules struct {
	Proxies cidr.List // whose X-Forwarded headers count
	Prefix  string    // from [ParsePrefix]
}

// Apply returns the request with its client's address and host, and without the prefix in its
// path. The headers stay, since they bar guest. relayed is for [Client.Relayed].
func (rules Rules) Apply(r *http.Request, relayed string) (*http.Request, error) {
	c, host := Client{Secure: r.TLS != nil, Prefix: rules.Prefix, Relayed: relayed}, r.Host
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address is in no network
	if rules.Proxies.Contains(peer.Addr()) {
		c.Address = rules.clientAddress(r.Header)
		var protoErr, hostErr, prefixErr error
		c.Secure, protoErr = read(r, "X-Forwarded-Proto", c.Secure, parseProto)
		host, hostErr = read(r, "X-Forwarded-Host", host, parseHost)
		c.Prefix, prefixErr = read(r, "X-Forwarded-Prefix", c.Prefix, ParsePrefix)
		if err := cmp.Or(protoErr, hostErr, prefixErr); err != nil {
			return nil, err
		}
	}
	r = c.attach(r)
	r.Host = host
	cutPrefix(r, rules.Prefix)
	return r, nil
}

// clientAddress walks X-Forwarded-For from the right, for as long as it names trusted proxies.
// What is to the left of any other entry is only the word of a stranger.
func (rules Rules) clientAddress(header http.Header) (client netip.AddrPort) {
	entries := strings.Split(strings.Join(header.Values("X-Forwarded-For"), ","), ",")
	for _, entry := range slices.Backward(entries) {
		hop, ok := parseHop(strings.TrimSpace(entry))
		if !ok { // such as "unknown", so the last proxy stands for its client
			break
		}
		client = hop
		if !rules.Proxies.Contains(hop.Addr()) {
			break
		}
	}
	return client
}

// parseHop takes an address with or without a port, since some balancers add one.
func parseHop(text string) (hop netip.AddrPort, ok bool) {
	hop, err := netip.ParseAddrPort(text)
	address := hop.Addr()
	if err != nil {
		address, err = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return netip.AddrPortFrom(address.Unmap().WithZone(""), hop.Port()), err == nil
}

// read parses a header's first entry, which is that of the proxy nearest to the client.
func read[T any](r *http.Request, header string, otherwise T, parse func(string) (T, error)) (T, error) {
	first, _, _ := strings.Cut(r.Header.Get(header), ",")
	first = strings.TrimSpace(first)
	if first == "" {
		return otherwise, nil
	}
	value, err := parse(first)
	if err != nil {
		return otherwise, fmt.Errorf("%s: %w", header, err)
	}
	return value, nil
}

func parseProto(text string) (secure bool, err error) {
	switch strings.ToLower(text) {
	case "https", "wss":
		return true, nil
	case "http", "ws":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither http nor https", fault.Quote(text))
}

func parseHost(text string) (string, error) {
	u, err := url.Parse("//" + text)
	if err != nil || u.Host != text || strings.ContainsAny(text, `"<>`) {
		return "", fmt.Errorf("%s is not HOST or HOST:PORT", fault.Quote(text))
	}
	return text, nil
}
