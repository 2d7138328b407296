package peer

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
)

// A Dialer opens a connection to a host and port.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// Dialer returns one that yields a connection only once the other end has proved the
// secret. It returns plain's errors as they are. The connections have CloseWrite.
func (k *Key) Dialer(plain Dialer) Dialer {
	config := k.config()
	return func(ctx context.Context, address string) (net.Conn, error) {
		raw, err := plain(ctx, address)
		if err != nil {
			return nil, err
		}
		secured, err := k.handshake(ctx, tls.Client(&gatherer{Conn: raw}, config))
		if err != nil {
			return nil, fmt.Errorf("no secure connection to %s: %w", address, err)
		}
		return secured, nil
	}
}

// handshake closes the connection if it fails.
//
// Each end compares the keys itself, after the handshake and before any data. So both can
// name the cause, which TLS's alert does not, and a client need not wait for the server's verdict.
func (k *Key) handshake(ctx context.Context, secured *tls.Conn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err := secured.HandshakeContext(ctx)
	if err == nil {
		err = k.verify(secured.ConnectionState())
	}
	if err != nil {
		_ = secured.NetConn().Close()
		return nil, err
	}
	return conn{secured, secured.NetConn().(*gatherer)}, nil
}

// A conn ends as its socket does. TLS would first send an alert, and wait up to 5 s
// for room if the other end is frozen or cut off. Go reads the end as io.EOF without it.
type conn struct {
	*tls.Conn
	records *gatherer
}

// NetConn returns the socket.
func (c conn) NetConn() net.Conn { return c.records.Conn }

func (c conn) Write(b []byte) (int, error) {
	if len(b) <= recordSize {
		return c.Conn.Write(b)
	}
	c.records.begin()
	n, err := c.Conn.Write(b)
	if endErr := c.records.end(); endErr != nil {
		return 0, endErr
	}
	return n, err
}

// Close does not block.
func (c conn) Close() error { return c.NetConn().Close() }

// CloseWrite has the other end read io.EOF after all that was written.
func (c conn) CloseWrite() error {
	if raw, ok := c.NetConn().(interface{ CloseWrite() error }); ok {
		return raw.CloseWrite()
	}
	return c.Conn.CloseWrite()
}
