package server

import (
	"context"
	"net"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/management/api"
)

func (s *Server) startSingle(ctx context.Context) (err error) {
	s.Broker, err = broker.Open(s.config.Broker)
	if err != nil {
		return err
	}
	// Before any port opens, so no client sees the broker without them.
	if s.config.Definitions.given() {
		file, err := s.config.Definitions.read()
		if err != nil {
			return err
		}
		if err := s.importDefinitions(s.Broker, file); err != nil {
			return err
		}
	}
	if err := s.bindForClients(); err != nil {
		return err
	}
	service := s.newService(s.Broker)
	s.single = &service
	s.probes.Store(new(api.ProbesOf(s.Broker, service.metrics)))
	s.admit(ctx, s.sockets.clientGate(s.logger, s.limits.Handshakes), func(p port, conn net.Conn, signedIn func()) {
		service.driver.Serve(ctx, conn, service.protocols[p.name], signedIn)
	})
	if s.HTTP != nil {
		s.serveHTTP(ctx, s.newManagementServer(service.management))
	}
	s.warnAboutUsers(s.Broker)
	return nil
}
