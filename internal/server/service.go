package server

import (
	"net/http"

	"github.com/leveret-mq/leveret/internal/bridge"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/console"
	"github.com/leveret-mq/leveret/internal/management/metrics"
	"github.com/leveret-mq/leveret/internal/protocol/amqp"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A service is all that serves one broker. A single node has one, and a member one for each term that it leads.
type service struct {
	driver     *driver.Driver
	bridges    *bridge.Supervisor
	protocols  map[string][]driver.Protocol // by port
	metrics    http.Handler
	management http.Handler // everything on the HTTP port
}

// newService follows bindForClients, since the API reports the ports' addresses.
func (s *Server) newService(b *broker.Broker) service {
	v := service{
		driver: driver.New(b, s.sockets.clients), protocols: map[string][]driver.Protocol{},
		metrics: metrics.Handler(b, s.journal, s.config.MetricsPerQueue),
	}
	for _, p := range s.config.ports() {
		if p.protocols != nil {
			v.protocols[p.name] = p.protocols(b)
		}
	}
	v.bridges = bridge.Start(b, v.driver, amqp.Protocol(b, s.config.OwnName))
	config := s.apiConfig()
	config.Metrics = v.metrics
	routes := api.Handler(b, config)
	amqp := s.first("amqp")
	v.management = console.Handler(b, routes, console.Config{AMQP: amqp.Address, AMQPOverTLS: amqp.TLS, SyncLatency: s.journal.Latency})
	return v
}

func (s *Server) apiConfig() api.Config {
	return api.Config{Listeners: s.describeListeners(), TLS: s.config.TLS}
}
