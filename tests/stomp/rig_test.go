// Package stomp_test checks STOMP and WebSocket over real sockets. What one connection
// alone can show is in the transcripts of internal/protocol/stomp.
package stomp_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// A world is a broker, or a node of a cluster. Its users' passwords are their names.
type world struct {
	*leverettest.Broker
	t   *testing.T
	tls *tls.Config // of its clients
}

func withUsers(c *leveret.Config) { c.DefinitionsJSON = nettest.Administrators("guest", "ann", "bob") }

func start(t *testing.T, options ...func(*leveret.Config)) world {
	t.Parallel()
	return world{Broker: leverettest.Start(t, append([]func(*leveret.Config){leverettest.ServeSTOMP(t), withUsers}, options...)...), t: t}
}

func (w world) api() *nettest.Caller { return nettest.Call(w.t, "http://"+w.HTTPAddr()) }

func (w world) overAMQP() *amqptest.Client { return amqptest.Dial(w.t, w.AMQPURL()) }

// A client fails its test on any surprise.
type client struct {
	*stompclient.Conn
	t *testing.T
}

func (w world) wrap(conn net.Conn) client {
	w.t.Cleanup(func() { conn.Close() })
	check.OK(w.t, conn.SetDeadline(time.Now().Add(check.Patience)))
	return client{stompclient.New(conn), w.t}
}

func (w world) dialTCP() client {
	w.t.Helper()
	conn, err := net.Dial("tcp", w.STOMPAddr())
	check.OK(w.t, err)
	if w.tls != nil {
		conn = tls.Client(conn, w.tls)
	}
	return w.wrap(conn)
}

// upgrade asks for a WebSocket with headers such as "Origin: null". It returns nil and the answer if there is none.
func (w world) upgrade(url, subprotocols string, headers ...string) (_ *websocket.Conn, refusal string) {
	w.t.Helper()
	options := &websocket.DialOptions{
		Subprotocols: strings.Fields(subprotocols), HTTPHeader: http.Header{},
		HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: w.tls, DisableKeepAlives: true}},
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		options.HTTPHeader.Set(name, value)
	}
	options.Host = options.HTTPHeader.Get("Host")
	conn, answer, err := websocket.Dial(w.patient(), url, options) //nolint:bodyclose // the library has closed it
	if err != nil && answer != nil {
		text, _ := io.ReadAll(answer.Body)
		return nil, answer.Status + ": " + string(text)
	}
	check.OK(w.t, err)
	conn.SetReadLimit(-1)
	w.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn, ""
}

func (w world) patient() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), check.Patience)
	w.t.Cleanup(cancel)
	return ctx
}

// A webStream is a WebSocket's messages as one stream.
type webStream struct {
	*websocket.Conn
	ctx    context.Context
	unread []byte
}

func (s *webStream) Read(b []byte) (n int, err error) {
	if len(s.unread) == 0 {
		_, s.unread, err = s.Conn.Read(s.ctx)
	}
	if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
		err = io.EOF
	}
	n = copy(b, s.unread)
	s.unread = s.unread[n:]
	return n, err
}

func (s *webStream) Write(b []byte) (int, error) {
	return len(b), s.Conn.Write(s.ctx, websocket.MessageBinary, b)
}

func (s *webStream) Close() error { return s.Conn.Close(websocket.StatusGoingAway, "") }

func (w world) over(conn *websocket.Conn, refusal string) client {
	w.t.Helper()
	check.Equal(w.t, refusal, "")
	return client{stompclient.New(&webStream{Conn: conn, ctx: w.patient()}), w.t}
}

func (w world) dialWeb(headers ...string) client {
	w.t.Helper()
	return w.over(w.upgrade(w.WebSocketURL(), "v12.stomp", headers...))
}

// dialBoth returns a client of each kind, by the name that the API has for its protocol.
func (w world) dialBoth() map[string]client {
	return map[string]client{"STOMP 1.2": w.dialTCP(), "Web STOMP 1.2": w.dialWeb()}
}

func (c client) as(user string) client {
	c.t.Helper()
	check.OK(c.t, c.SignIn(user, user, "/"))
	return c
}

// says sends frames that have | for each line feed, and no NUL at their ends.
func (c client) says(frames ...string) {
	c.t.Helper()
	var text string
	for _, f := range frames {
		if !strings.Contains(f, "||") {
			f += "||"
		}
		text += strings.ReplaceAll(f, "|", "\n") + "\x00"
	}
	check.OK(c.t, check.Err(io.WriteString(c, text)))
}

// does is says for one frame, and waits for its receipt.
func (c client) does(f string) {
	c.t.Helper()
	c.says(strings.Replace(f, "|", "|receipt:done|", 1))
	c.hears(frame.Receipt)
}

func (c client) hears(command frame.Command) stompclient.Frame {
	c.t.Helper()
	f, err := c.Receive()
	check.OK(c.t, err)
	if f.Command != command {
		c.t.Fatalf("got %s %q %q, want %s", f.Command, f.Headers, f.Body, command)
	}
	return f
}

func (c client) gets(body string) stompclient.Frame {
	c.t.Helper()
	f := c.hears(frame.Message)
	if string(f.Body) != body {
		c.t.Fatalf("got the body %.50q of %d bytes, want %.50q of %d", f.Body, len(f.Body), body, len(body))
	}
	return f
}

// isRefused expects an ERROR with these texts, and then the end of the connection.
func (c client) isRefused(texts ...string) {
	c.t.Helper()
	check.Mentions(c.t, c.hears(frame.Error).Err(), texts...)
	check.Equal(c.t, check.Err(c.Receive()), io.EOF)
	c.Close()
}

func (c client) leaves() {
	c.t.Helper()
	check.OK(c.t, c.Call(frame.Disconnect))
	check.Equal(c.t, check.Err(c.Receive()), io.EOF)
	c.Close()
}
