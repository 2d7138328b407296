package client_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/leverettest"
)

// A source gives the token that a test has last set, or fails if that is "".
type source struct {
	issuer *issuertest.Issuer
	token  atomic.Pointer[string]
}

var errNoToken = errors.New("the vault is sealed")

func newSource(t *testing.T) *source { return &source{issuer: issuertest.Start(t)} }

func (s *source) give(user, scopes string, life time.Duration) {
	s.token.Store(new(s.issuer.Token(issuertest.Claims{"sub": user, "scope": issuertest.Scopes(scopes), "exp": life})))
}

func (s *source) trust(c *leveret.Config) {
	c.OAuth = leveret.OAuth{Issuer: s.issuer.URL, ResourceServerID: issuertest.Audience}
}

// startWithToken signs in with a token that allows everything for three seconds.
func startWithToken(t *testing.T) (*fixture, *source) {
	s := newSource(t)
	return start(t, client.Config{Credentials: func(context.Context) (string, string, error) {
		if s.token.Load() == nil {
			s.give("ann", issuertest.Everything, 3*time.Second)
		}
		if token := *s.token.Load(); token != "" {
			return "", token, nil
		}
		return "", "", errNoToken
	}}, s.trust), s
}

// awaitCause passes over events until one of a kind has the cause.
func (f *fixture) awaitCause(kind client.EventKind, cause error) error {
	f.t.Helper()
	for {
		if e := check.Receive(f.t, f.events); e.Kind == kind && errors.Is(e.Err, cause) {
			return e.Err
		}
	}
}

func TestTokenIsRenewedOnTheOpenConnection(t *testing.T) {
	f, s := startWithToken(t)
	first := *s.token.Load()
	s.give("ann", "read:*/q write:*/*", time.Hour)
	witness, _ := f.dial(f.broker.NativeAddr(), client.Config{User: "ignored", Password: first, NoReconnect: true})
	f.ok(failure(f.other().DeclareQueue(f.ctx, client.Queue{Name: "q"})))
	consumer := f.consume("q", client.ConsumeOptions{})

	t.Log("the witness keeps the first token, and so shows when that has expired")
	<-witness.Done()
	check.Mentions(t, witness.Err(), "credential expired")

	f.publish("q", "a")
	f.next(consumer, "a")
	f.is(failure(f.ch.DeclareQueue(f.ctx, client.Queue{Name: "new"})), client.ErrAccessRefused)
	check.Equal(t, len(f.events), 0)
}

func TestClientOutlastsItsToken(t *testing.T) {
	f, s := startWithToken(t)
	first := s.token.Load()
	s.give("bob", issuertest.Everything, time.Hour)
	consumer := f.consume(f.declare(client.Queue{Name: "q", Durable: true}), client.ConsumeOptions{})
	check.Mentions(t, f.awaitCause(client.Failed, client.ErrAccessRefused), "renewing the token", "another user's")

	s.token.Store(new(""))
	check.Mentions(t, f.awaitCause(client.Disconnected, client.ErrDisconnected), "credential expired")
	check.Mentions(t, f.awaitCause(client.Disconnected, errNoToken), "getting credentials")
	s.token.Store(first)
	check.Mentions(t, f.awaitCause(client.Disconnected, client.ErrAccessRefused), "signing in")

	s.give("ann", issuertest.Everything, time.Hour)
	f.publish("q", "a")
	f.next(consumer, "a")
}

func TestDialFailsWithItsCredentials(t *testing.T) {
	t.Parallel()
	_, err := client.Dial(t.Context(), leverettest.Start(t).NativeAddr(), client.Config{
		Credentials: func(context.Context) (string, string, error) { return "", "", errNoToken },
	})
	check.Equal(t, errors.Is(err, errNoToken), true)
}

func TestOwnDialerAndPasswordForEachConnection(t *testing.T) {
	f := start(t, client.Config{})
	var asked atomic.Int64
	dialled := make(chan string, 100)
	_, ch := f.dial("leveret://ann:wrong@broker.invalid", client.Config{
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialled <- network + " " + address
			return new(net.Dialer).DialContext(ctx, network, f.proxy.listener.Addr().String())
		},
		Credentials: func(context.Context) (string, string, error) {
			asked.Add(1)
			return "guest", "guest", nil
		},
	})
	check.Equal(t, <-dialled, "tcp broker.invalid:8888")
	f.proxy.cut()
	check.Equal(t, <-dialled, "tcp broker.invalid:8888")
	f.ok(failure(ch.DeclareQueue(f.ctx, client.Queue{Name: "q"})))
	check.Equal(t, asked.Load(), 2)
}

func TestTimeoutWhileDisconnectedNamesTheCause(t *testing.T) {
	var down atomic.Bool
	errTunnel := errors.New("the tunnel is down")
	f := start(t, client.Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if down.Load() {
			return nil, errTunnel
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	consumer := f.consume(f.declare(client.Queue{Name: "q"}), client.ConsumeOptions{})
	check.Equal(t, failure(consumer.Next(briefly(t))), context.DeadlineExceeded)

	down.Store(true)
	f.proxy.cut()
	f.is(f.awaitCause(client.Disconnected, errTunnel), errTunnel)
	for _, err := range []error{
		failure(f.ch.Publish(briefly(t), to("q", "a"))),
		f.ch.Producer(client.ProducerOptions{}).Publish(briefly(t), to("q", "a")),
		failure(f.conn.Channel(briefly(t), "/")),
		failure(consumer.Next(briefly(t))),
	} {
		f.is(err, context.DeadlineExceeded, client.ErrNotConnected)
		check.Mentions(t, err, "connection lost", "the tunnel is down")
		check.Equal(t, errors.Is(err, client.ErrUnknownFate) || errors.Is(err, client.ErrDisconnected), false)
	}
}
