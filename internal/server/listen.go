package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// A Listener is an address that a node serves.
type Listener struct {
	Port    string // the name of its setting, such as "amqp"
	Address net.Addr
	TLS     bool
}

// Listeners returns all of them, in the order of the ports and then of their settings.
func (s *Server) Listeners() (all []Listener) {
	for _, e := range s.endpoints {
		if e.listener != nil {
			all = append(all, Listener{e.name, e.listener.Addr(), e.tls})
		}
	}
	return all
}

// first returns a port's first listener, which has no address if the port is not served.
func (s *Server) first(port string) Listener {
	for _, l := range s.Listeners() {
		if l.Port == port {
			return l
		}
	}
	return Listener{}
}

// Addr returns the first address of a port, or nil.
func (s *Server) Addr(port string) net.Addr { return s.first(port).Address }

// describeListeners returns them as the API shows them, but for the node's name.
func (s *Server) describeListeners() (all []schema.Listener) {
	for _, e := range s.endpoints {
		at := e.listener.Addr().(*net.TCPAddr).AddrPort()
		l := schema.Listener{Protocol: e.plain, IPAddress: at.Addr().Unmap().String(), Port: at.Port(), TLS: e.tls}
		if e.tls {
			l.Protocol = e.secure
		}
		all = append(all, l)
		if e.name == httpPort {
			for _, p := range s.webSocketPorts() {
				web := l
				web.Protocol += "/" + p.webSocket.listener
				all = append(all, web)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b schema.Listener) int { return strings.Compare(a.Protocol, b.Protocol) })
	return all
}

// bindForClients opens every port but the monitor's, which is open by now.
func (s *Server) bindForClients() error {
	err := s.bind(func(p port) bool { return p.name != monitorPort })
	s.AMQP, s.Native, s.HTTP = s.Addr("amqp"), s.Addr("native"), s.Addr(httpPort)
	return err
}

// bind opens the listeners of some ports. They stay open until the server closes.
func (s *Server) bind(wanted func(port) bool) error {
	for _, e := range s.endpoints {
		if !wanted(e.port) {
			continue
		}
		l, err := new(net.ListenConfig).Listen(context.Background(), s.networkOf(e), net.JoinHostPort(e.host, e.number))
		if err != nil {
			return fmt.Errorf("cannot serve %s: %w", e.title, err)
		}
		e.listener = &socket.Listener{TCPListener: l.(*net.TCPListener), Logger: s.logger, Timeout: s.limits.HandshakeTimeout}
		if e.tls {
			e.listener.TLS = s.config.TLS
		}
		if e.name != monitorPort { // where an orchestrator must get in from any address
			e.listener.Proxies = s.proxies.preambles
		}
		if e.name == httpPort {
			e.listener.Excused = s.proxies.http.Proxies
		}
	}
	return nil
}

// networkOf keeps 0.0.0.0 and [::] to their own family if they share a port's number. Alone, each takes both.
func (s *Server) networkOf(e *endpoint) string {
	address, err := netip.ParseAddr(e.host)
	shared := e.number != "0" && slices.ContainsFunc(s.endpoints, func(other *endpoint) bool { return other != e && other.number == e.number })
	switch {
	case err != nil || !shared:
		return "tcp"
	case address.Unmap().Is4():
		return "tcp4"
	}
	return "tcp6"
}

// An admission is the way in for the clients of every protocol, whichever port they come through.
type admission struct {
	ctx   context.Context
	gate  *socket.Gate
	serve func(p port, conn net.Conn, signedIn func())
}

// admit gives the clients of each protocol to serve, until ctx ends. It comes before the HTTP port is served.
func (s *Server) admit(ctx context.Context, gate *socket.Gate, serve func(p port, conn net.Conn, signedIn func())) {
	s.clients = admission{ctx, gate, serve}
	for _, e := range s.endpoints {
		if e.protocols != nil {
			s.serving.Go(func() {
				gate.Admit(ctx, e.listener, func(conn net.Conn, signedIn func()) { serve(e.port, conn, signedIn) })
			})
		}
	}
}

const (
	// reservedFiles is how many file descriptors are kept from sockets.
	reservedFiles = 64
	// peerFiles is how many more a member keeps, for other nodes and for strangers on their port.
	peerFiles = 320
)

// socketBounds are how many connections the process may have open.
type socketBounds struct{ clients, http, monitor int }

// boundSockets shares out the process's descriptors. Sockets never take those that the
// store needs, nor clients those of a health check.
func boundSockets(member, monitored bool) socketBounds {
	files, reserved, each := openFileLimit(), reservedFiles, 1
	if member {
		reserved, each = reserved+peerFiles, 2 // the second is the stream to the leader
	}
	sockets := (files - min(reserved, files/2)) / each
	httpSockets := max(1, min(sockets/8, maxHTTPSockets))
	monitorSockets := 0
	if monitored {
		monitorSockets = max(2, min(sockets/16, maxMonitorSockets))
	}
	return socketBounds{clients: sockets - httpSockets - monitorSockets, http: httpSockets, monitor: monitorSockets}
}

func (b socketBounds) clientGate(logger *slog.Logger, handshakes int) *socket.Gate {
	// Handshakes get no more places than there are sockets, or one address's half could be all of those.
	return socket.NewGate(logger, b.clients, min(handshakes, b.clients))
}
