// Package api is the broker's HTTP side: RabbitMQ's management API, and routes
// for probes. It only translates; the rules are the broker's, but for which
// user tag may see what (access.go). It calls broker, members, budget and forwarded, and has no locks.
package api

import (
	"crypto/tls"
	"net/http"
	"strings"
	"sync"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/management/budget"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// Config is what the API tells about the node, beside the broker's own state.
type Config struct {
	Listeners []schema.Listener // with no node
	TLS       *tls.Config
	Metrics   http.Handler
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
	mux.HandleFunc("GET /debug/pprof/{name}", s.guard(administrator, serveProfile))
	rest := ProbesOf(b, config.Metrics).Before(mux)
	return &API{server: s, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path, ok := strings.CutPrefix(escapedPath(r), "/api/"); ok {
			s.dispatch(w, r, path)
		} else {
			rest.ServeHTTP(w, r)
		}
	})}
}

// Budget is what the answers to GET requests share. The console's pages share it too.
func (a *API) Budget() *budget.Budget { return a.server.budget }
