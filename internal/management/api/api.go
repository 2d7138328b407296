// Package api is the broker's HTTP side: RabbitMQ's management API, and routes
// for probes. It only translates; the rules are the broker's, but for which
// user tag may see what (access.go). It calls broker, members and budget, and has no locks.
package api

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/management/budget"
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
	node    func() string // names the node that runs the broker
	origins http.CrossOriginProtection
	routes  []route
	large   chan struct{}
	budget  *budget.Budget
}

// An API serves the routes of one broker, over HTTP and to a [Caller].
type API struct {
	http.Handler
	server *server
}

// Handler returns the API of a broker.
func Handler(b *broker.Broker, config Config) *API {
	s := &server{broker: b, config: config, large: make(chan struct{}, maxLarge)}
	s.node = sync.OnceValue(func() string { return nodeName(b) }) // not now, while the cluster is still starting this broker
	s.budget = budget.New(b.Limits().Memory, readsPerSource)
	s.addRoutes()
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", config.Metrics)
	mux.HandleFunc("GET /debug/pprof/{name}", s.guard(administrator, serveProfile))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { ok(w) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := b.Admin.Unready(); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		ok(w)
	})
	return &API{server: s, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, ok := strings.CutPrefix(escapedPath(r), "/api/"); ok {
			s.dispatch(w, r, path)
		} else {
			mux.ServeHTTP(w, r)
		}
	})}
}

// Budget is what the answers to GET requests share. The console's pages share it too.
func (a *API) Budget() *budget.Budget { return a.server.budget }

func ok(w http.ResponseWriter) {
	_, _ = io.WriteString(w, "ok\n") // the client may have gone
}
