package amqpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// An Address is a broker, and how to sign in there.
type Address struct {
	HostPort, VHost string
	User, Password  string
	TLS             *tls.Config // nil for none
	External        bool        // the certificate in TLS signs in
}

// String leaves the password out.
func (a Address) String() string { return a.HostPort }

// Dial opens a socket to the broker.
func (a Address) Dial(ctx context.Context) (net.Conn, error) {
	if a.TLS != nil {
		return (&tls.Dialer{Config: a.TLS}).DialContext(ctx, "tcp", a.HostPort)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", a.HostPort)
}

// ParseURL parses a URL that may hold a password, which no error repeats.
func ParseURL(text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(text)
	// An @ after the host means that a character of the password ended the host early.
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URL is malformed; in a name or password, write / ? # @ % as %2F %3F %23 %40 %25")
	}
	for _, scheme := range schemes {
		if u.Scheme == scheme && u.Hostname() != "" && u.RawQuery == "" && u.Fragment == "" {
			return u, nil
		}
	}
	return nil, fmt.Errorf("the URL must start with %s://, name a host, and have no ? or # part", strings.Join(schemes, ":// or "))
}

// At returns the address that an amqp or amqps URL names. What the URL leaves
// out is as in a. The TLS configuration is used for amqps only.
func (a Address) At(text string, secure *tls.Config) (Address, error) {
	u, err := ParseURL(text, "amqp", "amqps")
	if err != nil {
		return a, err
	}
	port := "5672"
	a.TLS = nil
	if u.Scheme == "amqps" {
		port, a.TLS = "5671", secure
	}
	a.HostPort = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	a.VHost = cmp.Or(strings.TrimPrefix(u.Path, "/"), a.VHost)
	a.User = cmp.Or(u.User.Username(), a.User)
	if password, ok := u.User.Password(); ok {
		a.Password = password
	}
	return a, nil
}
