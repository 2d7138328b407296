package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

const (
	maxHTTPServed  = 1024
	maxHTTPSockets = 8 * maxHTTPServed // with those that wait their turn
	// maxMonitorServed leaves an address room for probes beside all the scrapes that it may have under way.
	maxMonitorServed  = 256
	maxMonitorSockets = 4 * maxMonitorServed
	maxHTTPHeader     = 32 << 10
	httpTimeout       = time.Minute
	// httpGrace is how long requests get to finish when the node stops.
	httpGrace = time.Second
)

// An httpServer serves the sockets that its gate admits.
type httpServer struct {
	port     string
	server   *http.Server
	gate     *socket.Gate
	admitted *handover
	keep     keepAlives
}

// newManagementServer returns the server of the HTTP port.
func (s *Server) newManagementServer(handler http.Handler) *httpServer {
	return s.newHTTPServer(httpPort, s.proxies.unwrap(s.withWebSockets(handler)), s.sockets.http, maxHTTPServed)
}

// newHTTPServer returns one that keeps so many sockets open, and serves so many of them at once.
func (s *Server) newHTTPServer(port string, handler http.Handler, sockets, served int) *httpServer {
	places := min(served, sockets)
	admitted := newHandover(s.Addr(port))
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: s.limits.HandshakeTimeout,
		ReadTimeout:       httpTimeout,
		WriteTimeout:      httpTimeout,
		IdleTimeout:       httpTimeout,
		MaxHeaderBytes:    maxHTTPHeader,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
		ConnState:         admitted.track,
		ConnContext:       admitted.context,
	}
	return &httpServer{
		port: port, server: server, gate: socket.NewGate(s.logger, sockets, places), admitted: admitted,
		keep: keepAlives{server: server, crowded: places/2 - places/32}, // a little under what one address can take
	}
}

// serve returns once the socket is closed. Each request signs in for itself, so a socket keeps its place until then.
func (h *httpServer) serve(c *httpConn) {
	h.keep.count(1)
	defer h.keep.count(-1)
	h.admitted.serve(c)
}

// serveHTTP runs a server until ctx ends, on the listeners of its port if there are any.
func (s *Server) serveHTTP(ctx context.Context, h *httpServer) {
	for _, e := range s.endpoints {
		if e.name == h.port {
			s.serving.Go(func() {
				h.gate.Admit(ctx, e.listener, func(conn net.Conn, _ func()) { h.serve(newHTTPConn(conn)) })
			})
		}
	}
	s.serving.Go(func() {
		if err := h.server.Serve(h.admitted); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("stopped serving HTTP", "error", err)
		}
	})
	s.serving.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpGrace)
		defer cancel()
		if h.server.Shutdown(grace) != nil {
			_ = h.server.Close() // those that are left
		}
	})
}

// keepAlives turns them off while many connections are served, which closes the
// idle ones. Otherwise those would keep their address's health checks waiting.
type keepAlives struct {
	server  *http.Server
	crowded int
	mu      sync.Mutex
	served  int
}

func (k *keepAlives) count(change int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.served += change
	k.server.SetKeepAlivesEnabled(k.served < k.crowded)
}
