package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var (
	ours   = sync.OnceValues(func() (*Key, error) { return NewKey("sixteen letters!") })
	theirs = sync.OnceValues(func() (*Key, error) { return NewKey("another cluster's secret") })
)

func keyOf(t *testing.T, derive func() (*Key, error)) *Key {
	t.Helper()
	key, err := derive()
	check.OK(t, err)
	return key
}

// A node is a secured listener, and what it has refused.
type node struct {
	net.Listener
	refusals chan error
}

func secure(t *testing.T, plain net.Listener) node {
	refusals := make(chan error, 4*maxHandshakes)
	l := keyOf(t, ours).Listener(plain, func(_ net.Addr, err error) { refusals <- err })
	t.Cleanup(func() { _ = l.Close() })
	return node{l, refusals}
}

func listenTCP(t *testing.T) node {
	t.Helper()
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	return secure(t, plain)
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// connect returns both ends of a member's connection.
func (n node) connect(t *testing.T, plain Dialer) (dialed, accepted net.Conn) {
	t.Helper()
	dialed, err := keyOf(t, ours).Dialer(plain)(t.Context(), n.Addr().String())
	check.OK(t, err)
	accepted, err = n.Accept()
	check.OK(t, err)
	t.Cleanup(func() { _, _ = dialed.Close(), accepted.Close() })
	return dialed, accepted
}

// Nodes of different versions must agree on it.
func TestKeyFollowsFromTheSecret(t *testing.T) {
	check.Equal(t, hex.EncodeToString(keyOf(t, ours).public), "0f27a86af7d3a4b9413559e078472ada80b2ecc591c91c70f184a60f13070cba")
}

func TestMembersTalkAndHalfClose(t *testing.T) {
	dialed, accepted := listenTCP(t).connect(t, dialTCP)
	for _, ends := range [][2]net.Conn{{dialed, accepted}, {accepted, dialed}} {
		check.OK(t, check.Err(io.WriteString(ends[0], "hello")))
		check.OK(t, ends[0].(interface{ CloseWrite() error }).CloseWrite())
		got, err := io.ReadAll(ends[1])
		check.OK(t, err)
		check.Equal(t, string(got), "hello")
	}
}

func TestBothEndsNameAWrongSecret(t *testing.T) {
	n := listenTCP(t)
	_, err := keyOf(t, theirs).Dialer(dialTCP)(t.Context(), n.Addr().String())
	check.Equal(t, errors.Is(err, ErrWrongSecret), true)
	check.Mentions(t, err, n.Addr().String())
	check.Equal(t, errors.Is(check.Receive(t, n.refusals), ErrWrongSecret), true)
}

func TestOnlyTheSecretAndTLS13GetIn(t *testing.T) {
	n, key := listenTCP(t), keyOf(t, ours)
	for cause, change := range map[string]func(*tls.Config){
		"didn't provide a certificate": func(c *tls.Config) { c.Certificates = nil },
		"invalid signature":            func(c *tls.Config) { c.Certificates[0].PrivateKey = keyOf(t, theirs).certificate.PrivateKey },
		"unsupported versions":         func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
	} {
		config := key.config()
		change(config)
		raw, err := dialTCP(t.Context(), n.Addr().String())
		check.OK(t, err)
		got, _ := io.ReadAll(tls.Client(raw, config))
		check.OK(t, raw.Close())
		check.Equal(t, len(got), 0)
		check.Mentions(t, check.Receive(t, n.refusals), cause)
	}
}

func TestErrorOfThePlainDialerShows(t *testing.T) {
	refuse := func(context.Context, string) (net.Conn, error) { return nil, &net.OpError{Err: syscall.ECONNREFUSED} }
	_, err := keyOf(t, ours).Dialer(refuse)(t.Context(), "n1:7888")
	check.Equal(t, errors.Is(err, syscall.ECONNREFUSED), true)
}

func TestSilentStrangersDoNotKeepAMemberOut(t *testing.T) {
	n := listenTCP(t)
	var strangers []net.Conn
	for range maxHandshakes {
		stranger, err := dialTCP(t.Context(), n.Addr().String())
		check.OK(t, err)
		defer stranger.Close()
		strangers = append(strangers, stranger)
	}
	n.connect(t, dialTCP)
	check.Equal(t, check.Receive(t, n.refusals), errCrowdedOut)
	check.Equal(t, check.Err(strangers[0].Read(make([]byte, 1))), io.EOF)

	check.OK(t, n.Close())
	check.Equal(t, check.Err(strangers[1].Read(make([]byte, 1))), io.EOF)
	check.Equal(t, check.Err(n.Accept()), net.ErrClosed)
	check.Equal(t, len(n.refusals), 0)
}

type countingConn struct {
	net.Conn
	writes *atomic.Int32
}

func (c countingConn) Write(b []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(b)
}

func TestLargeWriteArrivesWholeInFewCalls(t *testing.T) {
	var writes atomic.Int32
	dialed, accepted := listenTCP(t).connect(t, func(ctx context.Context, address string) (net.Conn, error) {
		raw, err := dialTCP(ctx, address)
		return countingConn{raw, &writes}, err
	})
	sent := make([]byte, 4*gatherSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	writes.Store(0)
	written := make(chan error, 1)
	go func() { written <- errors.Join(check.Err(dialed.Write(sent)), dialed.Close()) }()
	got, err := io.ReadAll(accepted)
	check.OK(t, errors.Join(err, <-written))
	check.Equal(t, bytes.Equal(got, sent), true)
	if n := writes.Load(); n > 5 {
		t.Errorf("it took %d writes", n)
	}
	check.Equal(t, check.Err(dialed.Write(sent)) != nil, true)
}
