// Package forwarded works out what an HTTP request looked like to its client, before
// it went through proxies. The node that a request reaches decides that once, and
// a cluster's leader takes its word. It calls only packages cidr and fault, and has no locks.
package forwarded

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
)

// A Client is what a request's socket does not tell about it.
type Client struct {
	// Address is zero unless a trusted proxy has named one.
	Address netip.AddrPort `json:"address,omitzero"`
	// Secure says that the client uses HTTPS, to this broker or to a proxy.
	Secure bool `json:"secure,omitzero"`
	// Prefix is what the client puts before the broker's paths, such as "/mq", or "".
	Prefix string `json:"prefix,omitzero"`
	// Relayed is the sign that the connection came through a proxy, if it did so by the PROXY protocol.
	Relayed string `json:"relayed,omitzero"`
}

type clientKey struct{}

// ClientOf returns what is known of a request's client.
func ClientOf(r *http.Request) Client {
	if c, ok := r.Context().Value(clientKey{}).(Client); ok {
		return c
	}
	return Client{Secure: r.TLS != nil}
}

// attach returns a copy of the request that is from c.
func (c Client) attach(r *http.Request) *http.Request {
	r = r.WithContext(context.WithValue(r.Context(), clientKey{}, c))
	if c.Address.IsValid() {
		r.RemoteAddr = c.Address.String()
	}
	return r
}

// clientHeader carries a [Client] from a follower to the leader. The follower always
// sets it, and the leader reads it only on a follower's stream, so no client can supply it.
const clientHeader = "Leveret-Client"

// Pass tells the leader, in the request out, about the client of the request in.
func Pass(in, out *http.Request) {
	text, _ := json.Marshal(ClientOf(in)) // none of its fields can fail
	out.Header.Set(clientHeader, url.QueryEscape(string(text)))
}

// Passed returns a request from a follower as that follower saw it.
func Passed(r *http.Request) (*http.Request, error) {
	text, err := url.QueryUnescape(r.Header.Get(clientHeader))
	if err != nil {
		return nil, err
	}
	var c Client
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return nil, err
	}
	return c.attach(r), nil
}
