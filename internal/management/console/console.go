// Package console is the web console: pages rendered here, which htmx keeps up
// to date. It grants nothing. Each page names the route of the API that
// it mirrors, and a change is a call of that route through an [api.Caller].
//
// Names travel in the query, never in the path, where a browser would rewrite
// "." and "..". It calls api, budget, forwarded and broker. It starts no goroutine:
// the broker is sampled when a page asks. Of its locks, the sampler's is held
// over calls to the broker, and the others over nothing.
package console

import (
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/forwarded"
)

// root is the path of the overview, and the start of every other.
const root = "/console/"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config is what the console shows beside the broker's own state.
type Config struct {
	AMQP        net.Addr // nil if not served
	AMQPOverTLS bool
	// SyncLatency describes the journal's syncs since it was last called.
	SyncLatency func() (mean, slowest time.Duration)
}

type console struct {
	broker *broker.Broker
	api    *api.API
	config Config
	mux    *http.ServeMux
	assets func() *assets // read at the first visit, which most brokers never get

	sessions sessions
	sampler  sampler
	pace     pace
}

// Handler serves the console, and passes every other path to the API.
func Handler(b *broker.Broker, a *api.API, config Config) http.Handler {
	c := &console{broker: b, api: a, config: config, mux: http.NewServeMux(), assets: sync.OnceValue(readAssets)}
	c.addRoutes()
	c.addDisconnectRoutes()
	c.addLinkRoutes()
	c.addMQTTRoutes()
	pages := http.NewCrossOriginProtection().Handler(c.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && !strings.HasPrefix(r.URL.Path+"/", root) {
			a.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if prefix := forwarded.ClientOf(r).Prefix; prefix != "" {
			w = prefixedRedirects{w, prefix}
		}
		pages.ServeHTTP(w, r)
	})
}
