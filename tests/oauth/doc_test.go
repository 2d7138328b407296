// Package oauth_test signs in with the tokens of an issuer on loopback, through real clients.
package oauth_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type claims = issuertest.Claims

// A world is an issuer, and a broker or a cluster's follower that trusts it.
type world struct {
	*leverettest.Broker
	t       *testing.T
	issuer  *issuertest.Issuer
	log     *check.Log
	cluster *leverettest.Cluster // nil for a single node
}

type option = func(*leveret.Config)

func newWorld(t *testing.T) *world {
	return &world{t: t, issuer: issuertest.Start(t), log: new(check.Log)}
}

func (w *world) trust(c *leveret.Config) {
	c.OAuth = leveret.OAuth{Issuer: w.issuer.URL, ResourceServerID: issuertest.Audience}
	c.Logger = slog.New(slog.NewTextHandler(w.log, nil))
}

func (w *world) startNode(options ...option) *world {
	w.Broker = leverettest.Start(w.t, append([]option{w.trust, leverettest.ServeStream(w.t)}, options...)...)
	return w
}

func (w *world) startCluster(options ...option) *world {
	w.cluster = leverettest.StartCluster(w.t, 3, append([]option{w.trust, leverettest.ServeStream(w.t)}, options...)...)
	w.Broker = &w.cluster.Followers()[0].Broker
	return w
}

func start(t *testing.T, options ...option) *world {
	t.Parallel()
	return newWorld(t).startNode(options...)
}

// onNodeAndFollower runs a test on a single node, and through a follower.
func onNodeAndFollower(t *testing.T, test func(*testing.T, *world), options ...option) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"one node": func(t *testing.T) { test(t, newWorld(t).startNode(options...)) },
		"follower": func(t *testing.T) { test(t, newWorld(t).startCluster(options...)) },
	})
}

// together runs tests that mostly wait all at once, which t.Parallel would not.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// token returns one of ann's, with scopes that have no prefix yet.
func (w *world) token(scopes string) string {
	return w.issuer.Token(claims{"scope": issuertest.Scopes(scopes)})
}

func (w *world) amqpURL(user, password string) string {
	return "amqp://" + user + ":" + password + "@" + w.AMQPAddr() + "/"
}

func (w *world) dial(token string) *amqptest.Client { return amqptest.Dial(w.t, w.amqpURL("", token)) }

func (w *world) guest() *amqptest.Client { return amqptest.Dial(w.t, w.AMQPURL()) }

func (w *world) tryAMQP(token string) error {
	conn, err := amqp.Dial(w.amqpURL("", token))
	if err != nil {
		return err
	}
	return conn.Close()
}

func (w *world) tryNative(token string) error {
	conn, err := client.Dial(w.t.Context(), w.NativeAddr(), client.Config{
		Credentials: func(context.Context) (string, string, error) { return "", token, nil },
	})
	if err != nil {
		return err
	}
	return conn.Close(w.t.Context())
}

// dialStream returns a connection of the stream protocol that has yet to sign in.
func (w *world) dialStream(t *testing.T) *streamclient.Conn {
	conn, err := net.Dial("tcp", w.StreamAddr())
	check.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	check.OK(t, conn.SetDeadline(time.Now().Add(check.Patience)))
	return streamclient.New(conn)
}

// An answer is the HTTP server's.
type answer struct {
	status int
	header http.Header
	body   string
}

func send(t *testing.T, c *http.Client, request *http.Request) answer {
	t.Helper()
	request.Close = true
	response, err := c.Do(request)
	check.OK(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check.OK(t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (a answer) is(t *testing.T, status int, texts ...string) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("got %d, want %d: %s", a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			t.Fatalf("no %q in %s", text, a.body)
		}
	}
	return a
}

const asGuest = "Basic Z3Vlc3Q6Z3Vlc3Q="

func bearer(token string) string { return "Bearer " + token }

// api sends a request such as "GET whoami".
func (w *world) api(authorization, line, body string) answer {
	w.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(w.t.Context(), method, "http://"+w.HTTPAddr()+"/api/"+path, strings.NewReader(body))
	check.OK(w.t, err)
	request.Header.Set("Authorization", authorization)
	return send(w.t, http.DefaultClient, request)
}

func closeOf(conn *amqp.Connection) <-chan *amqp.Error {
	return conn.NotifyClose(make(chan *amqp.Error, 1))
}

func preferring(claim string) option {
	return func(c *leveret.Config) { c.OAuth.PreferredUsernameClaims = []string{claim} }
}
