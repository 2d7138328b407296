package api

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/broker"
)

// Probes are the routes that need no sign-in, and that each node answers for itself.
type Probes struct {
	Dead    func() string // why only a restart will help, or ""
	Unready func() string // why clients should go to another node, or ""
	Metrics http.Handler
}

// ProbesOf returns those of a single node. An alarm fails neither, or it would cut off the consumers that can clear it.
func ProbesOf(b *broker.Broker, metrics http.Handler) Probes {
	return Probes{Dead: b.Admin.DiskFailure, Unready: b.Admin.DiskFailure, Metrics: metrics}
}

// Before serves the probes and the metrics, and passes every other path to next.
func (p Probes) Before(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(p.Dead))
	mux.Handle("GET /readyz", probe(p.Unready))
	mux.Handle("GET /metrics", p.Metrics)
	mux.Handle("GET /metrics/", p.Metrics)
	// The rest stays clear of the mux, which would redirect paths of the API that hold an empty name.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; path == "/healthz" || path == "/readyz" || strings.HasPrefix(path+"/", "/metrics/") {
			mux.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func probe(failure func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if reason := failure(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
