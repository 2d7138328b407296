package oauth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	// timeout bounds a call to the issuer. It is under the default time for a handshake.
	timeout = 5 * time.Second
	// maxAnswer bounds what the issuer can make the broker hold.
	maxAnswer = 1 << 20
)

// CheckURL refuses an address at which the network could forge the issuer's keys or read its tokens.
func CheckURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return fmt.Errorf("%s is not a URL such as https://login.example.com/realms/main", quote(text))
	}
	address, _ := netip.ParseAddr(u.Hostname()) // the zero address is not loopback
	if u.Scheme == "http" && !address.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return fmt.Errorf("%s must use https; plain http is only for loopback", quote(u.Redacted()))
	}
	return nil
}

func newClient(roots *x509.CertPool) *http.Client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute,
	}
	return &http.Client{Transport: guarded{transport}, Timeout: timeout}
}

// A guarded transport holds each request to [CheckURL], also after discovery or a redirect, and bounds each answer.
type guarded struct{ *http.Transport }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := CheckURL(r.URL.String()); err != nil {
		return nil, err
	}
	response, err := g.Transport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}
