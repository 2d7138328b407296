// Package server puts a running node together: the locked data directory, the listeners,
// and behind them a broker or a cluster's member. It calls driver, socket, the protocols,
// management, cluster and broker. Its locks guard one HTTP connection or counter each,
// and only package http is called under them.
//
//	server.go, listen.go, http.go   what every node has
//	ports.go                        the protocols, and the addresses of each
//	advertise.go                    the address that stream clients are told of
//	idle.go                         settings that would do nothing
//	proxies.go                      the PROXY protocol's senders, and forwarded headers
//	websocket.go, origins.go        protocols on the HTTP port, and the pages that may use them
//	monitor.go                      the port for probes and metrics
//	service.go                      what serves one broker
//	single.go                       a single node
//	member.go, member_http.go       a member, which finds the leader for each client
//	term.go                         a member's service while it leads
//	proxy.go                        a follower's HTTP requests
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/metrics"
)

// Config is what a server is started with.
type Config struct {
	// DataDir is locked and used, unless Broker.FS is set.
	DataDir string
	Broker  broker.Config
	// These are as in leveret.Config.
	AMQP, Native, HTTP, Monitor               string
	Stream, StreamAdvertise                   string
	MQTT, STOMP                               string
	ProxyProtocol, TrustedProxies, HTTPPrefix string
	WebSocketOrigins                          string
	TLS                                       *tls.Config
	OwnName                                   bool
	MetricsPerQueue                           bool
	SingleSignOn                              bool // the console has a client at an OAuth 2 issuer
	Definitions                               Definitions
	// Cluster is nil for a single node.
	Cluster *ClusterConfig
}

// A Server is a running node.
type Server struct {
	Broker             *broker.Broker // nil on a member
	Member             *Member        // nil on a single node
	AMQP, Native, HTTP net.Addr       // the first of each; nil if not served

	config    Config
	logger    *slog.Logger
	limits    spec.Limits
	sockets   socketBounds
	directory *Directory
	journal   *metrics.Journal
	endpoints []*endpoint
	proxies   proxies
	origins   origins
	clients   admission
	probes    atomic.Pointer[api.Probes] // a start's, and then the broker's or the member's
	single    *service                   // nil on a member
	stopping  atomic.Bool

	stop    context.CancelCauseFunc
	serving sync.WaitGroup
	close   func() error
	done    chan struct{}
}

// Start recovers a single node's data directory, and then listens. A member listens
// at once, and joins its cluster in the background.
func Start(config Config) (*Server, error) {
	if config.Broker.Logger == nil {
		config.Broker.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Server{
		config: config, logger: config.Broker.Logger, limits: config.Broker.Limits.WithDefaults(),
		journal: metrics.NewJournal(), done: make(chan struct{}),
	}
	s.config.Broker.FirstUser.ImportFollows = config.Definitions.given()
	s.config.Broker.Store.OnSync = s.journal.Synced
	s.close = sync.OnceValue(s.shutDown)
	var ctx context.Context
	ctx, s.stop = context.WithCancelCause(context.Background())
	if err := s.start(ctx); err != nil {
		_ = s.Close() // the first error is the cause
		return nil, err
	}
	if s.directory != nil {
		s.directory.makePrivate(s.logger)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	s.endpoints, err = s.config.endpoints()
	if err != nil {
		return err
	}
	s.proxies, err = s.config.proxies()
	if err != nil {
		return err
	}
	s.origins, err = s.config.origins()
	if err != nil {
		return err
	}
	if err := s.config.checkIdleSettings(s.endpoints); err != nil {
		return err
	}
	s.sockets = boundSockets(s.config.Cluster != nil, s.config.Monitor != "")
	if s.config.Broker.FS == nil {
		s.directory, err = LockDirectory(s.config.DataDir)
		if err != nil {
			return err
		}
		s.config.Broker.FS = s.directory
	}
	if err := s.startMonitor(ctx); err != nil {
		return err
	}
	if s.config.Cluster != nil {
		return s.startMember(ctx)
	}
	return s.startSingle(ctx)
}

// warnAboutUsers is for a broker that is about to serve its first client.
func (s *Server) warnAboutUsers(b *broker.Broker) {
	if admin := s.config.Broker.FirstUser.Name; admin != "" && !b.Admin.HasUser(admin) {
		s.logger.Warn("the first administrator was not made, because the data directory is not new; its own users hold")
	}
	if !b.Admin.HasAdministrator() {
		s.logger.Warn("no user can manage this broker; to make one, stop it and run 'leveret reset-password NAME --administrator'")
	}
}

// Close closes the connections with 320, and stops with nothing lost. Again, it returns the same.
// After a member has stopped by itself, it returns why.
func (s *Server) Close() error { return s.close() }

// Done is closed once the server has stopped.
func (s *Server) Done() <-chan struct{} { return s.done }

func (s *Server) shutDown() (err error) {
	defer close(s.done)
	s.stopping.Store(true)
	if s.Broker != nil {
		s.Broker.Stop()
	}
	if s.single != nil {
		s.single.stopBridges(shutdown.ErrStopping)
	}
	if s.Member != nil {
		err = s.Member.leave()
	}
	s.stop(shutdown.ErrStopping)
	s.serving.Wait()
	for _, e := range s.endpoints {
		if e.listener != nil {
			_ = e.listener.Close() // still open if the start failed
		}
	}
	if s.Broker != nil {
		err = s.Broker.Close()
	}
	if s.directory != nil {
		err = errors.Join(err, s.directory.Unlock())
	}
	return err
}
