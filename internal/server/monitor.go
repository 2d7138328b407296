package server

import (
	"context"
	"net/http"

	"github.com/leveret-mq/leveret/internal/management/api"
)

const (
	recovering = "this node is recovering its data"
	stopping   = "this node is stopping"
)

// startMonitor comes before recovery, so that an orchestrator does not take a long one for a hang.
// The port has sockets of its own, and so answers however crowded the others are.
func (s *Server) startMonitor(ctx context.Context) error {
	s.probes.Store(&api.Probes{
		Dead:    func() string { return "" },
		Unready: func() string { return recovering },
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, recovering, http.StatusServiceUnavailable)
		}),
	})
	if err := s.bind(func(p port) bool { return p.name == monitorPort }); err != nil {
		return err
	}
	address := s.Addr(monitorPort)
	if address == nil {
		return nil
	}
	probes := api.Probes{
		Dead:    func() string { return s.probes.Load().Dead() },
		Unready: s.Unready,
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.probes.Load().Metrics.ServeHTTP(w, r) }),
	}
	handler := probes.Before(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this port serves only /healthz, /readyz and /metrics", http.StatusNotFound)
	}))
	s.serveHTTP(ctx, s.newHTTPServer(monitorPort, handler, s.sockets.monitor, maxMonitorServed))
	s.logger.Info("answering probes", "address", address.String())
	return nil
}

// Unready returns why /readyz fails, or "".
func (s *Server) Unready() string {
	if s.stopping.Load() {
		return stopping
	}
	return s.probes.Load().Unready()
}
