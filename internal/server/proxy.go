package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// serveByLeader has a request of this node's own client served, here or on another node.
func (m *Member) serveByLeader(w http.ResponseWriter, r *http.Request) {
	t := m.term.Load()
	served := t != nil && t.serveManagement(w, r)
	if served {
		return
	}
	err := m.proxy(w, r)
	_, explained := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
	case errors.Is(err, cluster.ErrLeadsHere):
		serveIn(m.term.Load(), w, r)
	case explained:
		unavailable(w, fault.Of(err))
	default:
		unavailable(w, fmt.Errorf("the cluster's leader gave no answer, so the request may or may not have been carried out: %w", err))
	}
}

// proxy passes a request to another node. If it fails, nothing has been written.
// If that is for lack of a stream, nothing has been read either.
func (m *Member) proxy(w http.ResponseWriter, r *http.Request) (err error) {
	entered := m.forwarding.Enter()
	if !entered {
		return shutdown.ErrStopping
	}
	defer m.forwarding.Leave()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	answer := &proxiedAnswer{ResponseWriter: w, ctx: ctx, timeout: time.AfterFunc(httpTimeout, cancel), logger: m.server.logger}
	defer answer.timeout.Stop()
	c := httpConnOf(r)
	defer context.AfterFunc(m.present, func() {
		time.AfterFunc(httpGrace, func() {
			cancel()
			_ = c.socket.SetDeadline(time.Now())
		})
	})()

	r = r.WithContext(ctx)
	r.Body = io.NopCloser(r.Body) // a transport closes it even if it has sent nothing
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			keepAsSent(p)
			m.server.apiConfig().Describe(m.name, p.In, p.Out)
		},
		Transport: c.transport(m.dialLeader), FlushInterval: 10 * time.Millisecond,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
		ErrorLog:     slog.NewLogLogger(m.server.logger.Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(answer, r)
	return err
}

// A proxiedAnswer lets a backup go on for as long as it makes progress.
type proxiedAnswer struct {
	http.ResponseWriter
	ctx     context.Context
	timeout *time.Timer
	logger  *slog.Logger
}

func (a *proxiedAnswer) Write(p []byte) (int, error) {
	if a.Header().Get("Content-Type") != api.BackupType {
		return a.ResponseWriter.Write(p)
	}
	a.timeout.Reset(httpTimeout)
	n, err := api.Download{Context: a.ctx, To: a.ResponseWriter}.Write(p)
	if err != nil { // the leader only sees this node hang up, so its record cannot say why
		a.logger.Warn("gave up passing on a backup", "error", err)
	}
	return n, err
}

// Unwrap is for [http.ResponseController].
func (a *proxiedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

// dialLeader opens a stream that stands for one client's connection. The client's details
// go ahead of the HTTP on it, where nothing that the client sends can reach.
func (m *Member) dialLeader(client net.Conn) (net.Conn, error) {
	own, stream, err := m.findLeader()
	switch {
	case err != nil:
		return nil, err
	case own != nil:
		return nil, cluster.ErrLeadsHere
	}
	conn, err := socket.OriginOf(client, m.name, httpPort).Introduce(stream)
	if err != nil {
		_ = stream.Close()
	}
	return conn, err
}

// transport returns the one that carries this connection's requests, on one stream that ends with it.
func (c *httpConn) transport(dial func(client net.Conn) (net.Conn, error)) *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.toLeader == nil {
		c.toLeader = &http.Transport{
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return dial(c.socket) },
			MaxConnsPerHost: 1, DisableCompression: true,
			IdleConnTimeout: httpTimeout / 2, // or the leader might close it just as a request sets out
		}
	}
	return c.toLeader
}

// keepAsSent undoes what a proxy does to a request, since the leader must judge it as the client sent it.
func keepAsSent(p *httputil.ProxyRequest) {
	in, out := p.In, p.Out
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "http", "leader", in.URL.RawQuery
	// Package url would write %2F as a slash if the client left another character unescaped.
	if !strings.HasPrefix(in.URL.RawPath, "//") {
		out.URL.Opaque = in.URL.RawPath
	}
	out.Header.Del("Expect") // this node's server answers it
	for name, values := range in.Header {
		if strings.Contains(name, "Forwarded") {
			out.Header[name] = values
		}
	}
	// Some signs of a client's own proxy, such as HTTP/1.0, do not outlast this hop. They must still bar guest.
	out.ProtoMajor, out.ProtoMinor = 1, 1
	if api.Credentials(in, "", "").Relayed != "" && api.Credentials(out, "", "").Relayed == "" {
		out.Header.Set("Via", strings.TrimPrefix(in.Proto, "HTTP/")+" leveret")
	}
}
