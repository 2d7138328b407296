package bridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

const (
	// readSize and readAhead are small, since there may be thousands of bridges.
	readSize  = 32 << 10
	readAhead = 64
	maxPEM    = 4 << 20
)

// An end is the source or the target of a bridge.
type end struct {
	uris  []bridges.URI
	vhost string // for a URI that names none
	next  int    // the URI to try first: the last that worked
}

// A connection is to one of an end's URIs.
type connection struct {
	*amqpclient.Conn
	uri   string // without credentials
	site  route.Site
	local bool // it is to this broker
}

func (c *connection) isLeveret() bool { return c.Can(amqpclient.UncountedRequeue) }

// dial tries each URI once. The connection is dropped when the bridge is aborted.
func (b *bridge) dial(ctx context.Context, e *end, admit func(size int) bool) (*connection, error) {
	var failures []string
	for range e.uris {
		uri := e.uris[e.next]
		vhost := cmp.Or(uri.VHost, e.vhost)
		c, err := b.open(ctx, uri, vhost, admit)
		if err == nil {
			cluster, _ := c.ServerProperties().Text("cluster_name")
			return &connection{c, uri.String(), route.Site{Cluster: cluster, VHost: vhost}, uri.Local()}, nil
		}
		failures = append(failures, err.Error())
		e.next = (e.next + 1) % len(e.uris)
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func (b *bridge) open(ctx context.Context, uri bridges.URI, vhost string, admit func(size int) bool) (c *amqpclient.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, uri.Timeout)
	defer cancel()
	address := amqpclient.Address{HostPort: uri.HostPort, VHost: vhost, User: uri.User, Password: uri.Password, External: uri.External}
	config := amqpclient.Config{
		Backlog: readAhead, Capabilities: []string{amqpclient.UncountedRequeue}, Name: b.title(),
		FrameMax: uri.FrameMax, ReadSize: readSize, Admit: admit,
	}
	var socket net.Conn
	if uri.Local() {
		address.HostPort = "this broker"
		socket, err = b.supervisor.connectLocally(uri, b.parameter.Owner)
	} else {
		config.Heartbeat = uri.Heartbeat
		if uri.User == "" && !uri.HasPassword { // as in any AMQP URI
			address.User, address.Password = auth.Guest, auth.Guest
		}
		if address.TLS, err = tlsConfig(uri.TLS); err == nil {
			socket, err = address.Dial(ctx)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return amqpclient.Open(ctx, abortable{socket, context.AfterFunc(b.aborted, func() { socket.Close() })}, address, config)
}

// An abortable is a socket that is closed when its bridge is aborted.
type abortable struct {
	net.Conn
	unwatch func() bool
}

func (a abortable) Close() error {
	a.unwatch()
	return a.Conn.Close()
}

// tlsConfig reads the files for each connection, so a renewed certificate needs no restart.
func tlsConfig(options *bridges.TLS) (*tls.Config, error) {
	if options == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: options.ServerName, InsecureSkipVerify: options.Unverified}
	if options.Authorities != "" {
		text, err := readPEM(options.Authorities)
		config.RootCAs = x509.NewCertPool()
		if err == nil && !config.RootCAs.AppendCertsFromPEM(text) {
			err = fmt.Errorf("%s holds no certificate", options.Authorities)
		}
		if err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
	}
	if options.Certificate != "" {
		certificate, certificateErr := readPEM(options.Certificate)
		key, keyErr := readPEM(options.Key)
		pair, err := tls.X509KeyPair(certificate, key)
		if err := cmp.Or(certificateErr, keyErr, err); err != nil {
			return nil, fmt.Errorf("certfile and keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readPEM(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // to open a pipe could take for ever
		return nil, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	return io.ReadAll(io.LimitReader(file, maxPEM))
}

// connectLocally returns a client's end of a connection to this broker.
func (s *Supervisor) connectLocally(uri bridges.URI, owner bridges.Owner) (net.Conn, error) {
	user, err := s.localUser(uri, owner)
	if err != nil {
		return nil, err
	}
	client, server := net.Pipe()
	ctx, hangUp := context.WithCancelCause(context.Background())
	n := s.pipes.Add(1)
	peer := &net.TCPAddr{IP: net.IPv4(0, byte(n>>32), byte(n>>24), byte(n>>16)), Port: int(uint16(n))}
	s.working.Go(func() { s.driver.ServeAs(ctx, brokersEnd{server, peer}, user, s.protocol) })
	return clientsEnd{client, hangUp}, nil
}

// localUser returns nil for a URI whose password the broker is to check.
func (s *Supervisor) localUser(uri bridges.URI, owner bridges.Owner) (*auth.User, error) {
	switch name := cmp.Or(uri.User, owner.User); {
	case uri.HasPassword:
		return nil, nil
	case name != "":
		if user := s.broker.Admin.FindUser(name); user != nil {
			return user, nil
		}
		return nil, fmt.Errorf("there is no user %s", fault.Quote(name))
	case owner.Broker:
		return auth.OwnUser(), nil
	}
	return nil, errors.New("the user who owned it has been deleted; whoever sets its parameter again becomes its owner")
}

// A brokersEnd has an address in 0.0.0.0/8, where no real client is. That gives the connection a
// name of its own. It is not loopback, or any policymaker could sign in as guest.
type brokersEnd struct {
	net.Conn
	peer net.Addr
}

func (e brokersEnd) RemoteAddr() net.Addr { return e.peer }
func (brokersEnd) LocalAddr() net.Addr    { return &net.TCPAddr{IP: net.IPv4zero} }

// A clientsEnd tells the driver of a hang-up, which it would not see while an alarm keeps it from reading.
type clientsEnd struct {
	net.Conn
	hangUp context.CancelCauseFunc
}

func (e clientsEnd) Close() error {
	e.hangUp(shutdown.ErrStopping) // which is not logged
	return e.Conn.Close()
}
