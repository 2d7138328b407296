// Package api is the broker's HTTP side: RabbitMQ's management API, and routes
// for probes. It only translates; the rules are the broker's, but for which
// user tag may see what (access.go). It calls broker, and has no locks.
package api

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
)

// Config is what the API tells about the node, beside the broker's own state.
type Config struct {
	AMQP, Native, HTTP net.Addr // nil if not served
	TLS                *tls.Config
	Metrics            http.Handler
}

type server struct {
	broker  *broker.Broker
	config  Config
	node    string // this broker's name among RabbitMQ's nodes
	origins http.CrossOriginProtection
	routes  []route
	large   chan struct{}
}

// Handler serves the routes of one broker.
func Handler(b *broker.Broker, config Config) http.Handler {
	host, _ := os.Hostname() // empty if it cannot be told
	s := &server{broker: b, config: config, node: "leveret@" + cmp.Or(host, "localhost"), large: make(chan struct{}, maxLarge)}
	s.addRoutes()
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", config.Metrics)
	mux.HandleFunc("GET /debug/pprof/{name}", s.guard(administrator, serveProfile))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { ok(w) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := b.Unready(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		ok(w)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, ok := strings.CutPrefix(escapedPath(r), "/api/"); ok {
			s.dispatch(w, r, path)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

func ok(w http.ResponseWriter) {
	_, _ = io.WriteString(w, "ok\n") // the client may have gone
}
