package server

import (
	"encoding/json"
	"net/http"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/metrics"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

var errLeaderChanged = fault.New(fault.ConnectionForced, "the cluster's leader is changing; try again")

func (m *Member) probes() api.Probes {
	return api.Probes{Dead: m.dead, Unready: m.Unready, Metrics: metrics.MemberHandler(m.server.limits, m.server.config.MetricsPerQueue, m.Status, m.termMetrics)}
}

// handler answers probes and scrapes itself, since they are about this node. All else is the leader's.
func (m *Member) handler(probes api.Probes) http.Handler {
	own := probes.Before(http.HandlerFunc(m.serveByLeader))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, forwarded := httpConnOf(r).socket.(*socket.Forwarded); forwarded {
			serveIn(m.term.Load(), w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	})
}

// serveIn serves a request in a term, which may be over or nil.
func serveIn(t *term, w http.ResponseWriter, r *http.Request) {
	served := t != nil && t.serveManagement(w, r)
	if !served {
		unavailable(w, errLeaderChanged)
	}
}

// termMetrics returns nil unless this node leads.
func (m *Member) termMetrics() http.Handler {
	t := m.term.Load()
	if t == nil {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served := t.serveHTTP(w, r, t.metrics)
		if !served {
			metrics.MemberHandler(m.server.limits, m.server.config.MetricsPerQueue, m.Status, func() http.Handler { return nil }).ServeHTTP(w, r)
		}
	})
}

// unavailable answers as the API does when its broker is stopping.
func unavailable(w http.ResponseWriter, cause error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusServiceUnavailable)
	_ = json.NewEncoder(w).Encode(schema.Error{Kind: "service_unavailable", Reason: cause.Error()}) // the client may have gone
}
