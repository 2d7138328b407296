// Package nettest has what tests of listeners and proxies share: users who sign in
// quickly, certificates, free ports, an HTTP client, and a virtual host in the API. It has no locks.
package nettest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// Administrators returns definitions with users whose passwords are their names.
func Administrators(names ...string) []byte {
	var users, permissions []string
	for _, name := range names {
		users = append(users, fmt.Sprintf(`{"name":%q,%s,"tags":["administrator"]}`, name, quickPassword(name)))
		permissions = append(permissions, fmt.Sprintf(`{"user":%q,"vhost":"/","configure":".*","write":".*","read":".*"}`, name))
	}
	return fmt.Appendf(nil, `{"vhosts":[{"name":"/"}],"users":[%s],"permissions":[%s]}`, strings.Join(users, ","), strings.Join(permissions, ","))
}

// quickPassword returns the members of a user's JSON for a password. The hash is RabbitMQ's, which is quick.
func quickPassword(password string) string {
	const salt = "salt"
	sum := sha256.Sum256([]byte(salt + password))
	hash := base64.StdEncoding.EncodeToString(append([]byte(salt), sum[:]...))
	return fmt.Sprintf(`"password_hash":%q,"hashing_algorithm":"rabbit_password_hashing_sha256"`, hash)
}

// TLS returns the two sides' settings for a certificate of 127.0.0.1 that expires in 2084.
func TLS() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{Certificates: lender.TLS.Certificates}, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

// MutualTLS is TLS for a client that must show a certificate, which has the user as its common name.
func MutualTLS(t testing.TB, user string) (server, client *tls.Config) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check.OK(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: user}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check.OK(t, err)
	certificate, err := x509.ParseCertificate(der)
	check.OK(t, err)
	server, client = TLS()
	server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	server.ClientCAs.AddCert(certificate)
	client.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
	return server, client
}

// SecureAddress returns where a broker serves a protocol over TLS.
func SecureAddress(b *leverettest.Broker, protocol string) string {
	for _, l := range b.Listeners() {
		if l.Protocol == protocol && l.TLS {
			return l.Addr
		}
	}
	return ""
}

// FreeAddresses returns three on loopback that are the test's until it ends: those that a stopped broker keeps.
func FreeAddresses(t testing.TB) []string {
	b := leverettest.Start(t)
	b.Stop()
	return []string{b.AMQPAddr(), b.NativeAddr(), b.HTTPAddr()}
}

// A Caller makes HTTP requests of one site, as a user whose password is its name. It follows no redirect.
type Caller struct {
	T          testing.TB
	Site, User string
	Transport  *http.Transport
}

// Call returns a caller that signs in as ann, and keeps no connection open.
func Call(t testing.TB, site string) *Caller {
	_, trusting := TLS()
	return &Caller{t, site, "ann", &http.Transport{TLSClientConfig: trusting, DisableKeepAlives: true}}
}

// An Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Try sends a request such as "GET /api/overview". Each header is "Name: value".
func (c *Caller) Try(request, body string, headers ...string) (Answer, error) {
	method, path, _ := strings.Cut(request, " ")
	ctx := context.WithoutCancel(c.T.Context()) // a cleanup may make requests too
	r, err := http.NewRequestWithContext(ctx, method, c.Site+path, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	r.SetBasicAuth(c.User, c.User)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := (&http.Client{Transport: c.Transport, Timeout: check.Patience, CheckRedirect: stay}).Do(r)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	text, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, string(text)}, err
}

// Gets is Try, and ends the test unless the answer has this status.
func (c *Caller) Gets(status int, request, body string, headers ...string) Answer {
	c.T.Helper()
	answer, err := c.Try(request, body, headers...)
	check.OK(c.T, err)
	if answer.Status != status {
		c.T.Fatalf("%s: got %d, want %d: %s", request, answer.Status, status, answer.Body)
	}
	return answer
}

// Reads ends the test unless a path's answer has this status and each of these texts.
func (c *Caller) Reads(status int, path string, texts ...string) {
	c.T.Helper()
	body := c.Gets(status, "GET "+path, "").Body
	for _, text := range texts {
		if !strings.Contains(body, text) {
			c.T.Fatalf("%s: got %s, want %s in it", path, body, text)
		}
	}
}

// Awaits polls a path until its answer has this status and text.
func (c *Caller) Awaits(status int, path, text string) {
	c.T.Helper()
	check.Eventually(c.T, fmt.Sprintf("%s answers %d with %q", path, status, text), func() bool {
		answer, err := c.Try("GET "+path, "")
		return err == nil && answer.Status == status && strings.Contains(answer.Body, text)
	})
}
