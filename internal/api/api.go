// Package api is the broker's HTTP side. It calls broker, and has no locks.
package api

import (
	"io"
	"net/http"

	"github.com/leveret-mq/leveret/internal/broker"
)

// Handler serves the routes of one broker.
func Handler(b *broker.Broker) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { ok(w) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := b.Unready(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		ok(w)
	})
	return mux
}

func ok(w http.ResponseWriter) {
	_, _ = io.WriteString(w, "ok\n") // the client may have gone
}
