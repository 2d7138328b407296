package api

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/forwarded"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// frontHeader carries a follower's front to the leader. A client that
// sent one itself could change nothing but the answer that it gets.
const frontHeader = "Leveret-Front"

// A front is what a node shows its clients, which in a cluster only that node knows.
type front struct {
	Listeners    []schema.Listener           `json:"listeners"`
	Certificates []schema.ExpiredCertificate `json:"certificates,omitempty"` // all of them, expired or not
	Failure      string                      `json:"failure,omitempty"`      // why the certificates cannot be told
}

// Describe adds what only this node knows to a request that it passes on to its leader as out: who the
// client is, and if the answer depends on them, its listeners and certificates. in is the client's request.
func (c Config) Describe(node string, in, out *http.Request) {
	forwarded.Pass(in, out)
	out.Header.Del(frontHeader)
	if !strings.HasPrefix(in.URL.Path, "/api/overview") && !strings.HasPrefix(in.URL.Path, "/api/health/") {
		return
	}
	certificates, err := c.certificates(in.TLS)
	f := front{Listeners: c.listeners(node), Certificates: certificates}
	if err != nil {
		f.Failure = err.Error()
	}
	text, _ := json.Marshal(f) // a certificate's year has four digits, so it encodes
	out.Header.Set(frontHeader, url.QueryEscape(string(text)))
}

// followersFront returns that of the follower that passed the request on, or nil if there was none.
func (s *server) followersFront(r *request) (f *front) {
	text, err := url.QueryUnescape(r.Header.Get(frontHeader))
	if err != nil || s.reached(r) == s.node() || json.Unmarshal([]byte(text), &f) != nil {
		return nil
	}
	return f
}

// listeners returns those of the node that was asked.
func (s *server) listeners(r *request) []schema.Listener {
	if f := s.followersFront(r); f != nil {
		return f.Listeners
	}
	return s.config.listeners(s.node())
}

// certificates returns those of the node that was asked.
func (s *server) certificates(r *request) ([]schema.ExpiredCertificate, error) {
	f := s.followersFront(r)
	switch {
	case f == nil:
		return s.config.certificates(r.TLS)
	case f.Failure != "":
		return nil, errors.New(f.Failure)
	}
	return f.Certificates, nil
}

func (c Config) listeners(node string) []schema.Listener {
	all := slices.Clone(c.Listeners)
	for i := range all {
		all[i].Node = node
	}
	return all
}

// certificates describes those that a client would be shown now. One that asks on a plain port has named no server.
func (c Config) certificates(client *tls.ConnectionState) (all []schema.ExpiredCertificate, err error) {
	if c.TLS == nil {
		return nil, nil
	}
	hello := new(tls.ClientHelloInfo)
	if client != nil {
		hello.ServerName = client.ServerName
	}
	chains, err := chooseChains(c.TLS, hello)
	if err != nil {
		return nil, err
	}
	for _, der := range gather(chains, func(c tls.Certificate) [][]byte { return c.Certificate }) {
		parsed, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		all = append(all, schema.ExpiredCertificate{Subject: parsed.Subject.String(), ExpiresOn: parsed.NotAfter})
	}
	return all, nil
}

func chooseChains(config *tls.Config, hello *tls.ClientHelloInfo) ([]tls.Certificate, error) {
	if config.GetConfigForClient != nil {
		if chosen, err := config.GetConfigForClient(hello); err != nil {
			return nil, err
		} else if chosen != nil {
			config = chosen
		}
	}
	if config.GetCertificate != nil {
		if chosen, err := config.GetCertificate(hello); err != nil {
			return nil, err
		} else if chosen != nil {
			return []tls.Certificate{*chosen}, nil
		}
	}
	return config.Certificates, nil
}
