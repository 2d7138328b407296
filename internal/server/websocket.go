package server

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/forwarded"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

const webSocketPath = "/ws"

// A webSocket says how a port's protocol is served on the HTTP port too.
type webSocket struct {
	subprotocols []string // the most preferred first
	unnamed      bool     // it also gets the clients that name no subprotocol
	text         bool     // see [socket.Upgrade]
	listener     string   // what the API calls it, after "http/" or "https/"
}

// webSocketPorts returns those that this node serves over WebSocket.
func (s *Server) webSocketPorts() []port {
	return slices.DeleteFunc(s.config.ports(), func(p port) bool { return p.webSocket == nil || s.Addr(p.name) == nil })
}

// withWebSockets takes the requests for a WebSocket on the node that they reach, so they are never passed to a leader.
func (s *Server) withWebSockets(next http.Handler) http.Handler {
	ports := s.webSocketPorts()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != webSocketPath {
			next.ServeHTTP(w, r)
		} else if status, reason := s.upgrade(w, r, ports); reason != "" {
			http.Error(w, reason, status)
		}
	})
}

// upgrade hands a request's connection to the clients' gate, or else returns why not.
func (s *Server) upgrade(w http.ResponseWriter, r *http.Request, ports []port) (status int, reason string) {
	switch {
	case len(ports) == 0:
		return http.StatusNotFound, "no protocol is served over WebSocket, because none that can be has its own port turned on"
	case r.Method != http.MethodGet || r.ProtoMajor != 1 || r.ProtoMinor == 0 || !asksForWebSocket(r):
		w.Header().Set("Upgrade", "websocket")
		return http.StatusUpgradeRequired, "this path takes only a WebSocket's handshake, in HTTP/1.1; a proxy must pass on the headers Upgrade and Connection"
	}
	page := s.origins.judge(r)
	if page == strangePage {
		return http.StatusForbidden, fmt.Sprintf("a page from %s may not connect; the setting websocket-origins lists those that may", fault.Quote(r.Header.Get("Origin")))
	}
	p, subprotocol, found := chooseSubprotocol(ports, tokens(r, "Sec-WebSocket-Protocol"))
	if !found {
		return http.StatusBadRequest, "the client must offer one of the subprotocols " + strings.Join(subprotocolsOf(ports), ", ")
	}
	upgrade := socket.Upgrade{
		Key: r.Header.Get("Sec-WebSocket-Key"), Version: r.Header.Get("Sec-WebSocket-Version"),
		Subprotocol: subprotocol, Text: p.webSocket.text, Relayed: api.Credentials(r, "", "").Relayed,
	}
	if page != ownPage {
		upgrade.Relayed = "the client is a page from " + fault.Quote(r.Header.Get("Origin"))
	}
	// A browser presents its certificate for any page, and a proxy its own for any client.
	certified := page != anyPage && !forwarded.ClientOf(r).Address.IsValid()

	take := func() net.Conn { return takeConn(w, r, certified, upgrade) }
	room := s.clients.gate.AdmitIfRoom(s.clients.ctx, take, &s.serving, func(conn net.Conn, signedIn func()) { s.clients.serve(p, conn, signedIn) })
	if !room {
		w.Header().Set("Retry-After", "1")
		return http.StatusServiceUnavailable, "the broker has as many sockets open as it may; try again"
	}
	return http.StatusSwitchingProtocols, ""
}

func asksForWebSocket(r *http.Request) bool {
	has := func(header, token string) bool {
		return slices.ContainsFunc(tokens(r, header), func(t string) bool { return strings.EqualFold(t, token) })
	}
	return has("Connection", "upgrade") && has("Upgrade", "websocket")
}

// tokens returns the entries of a header that is a list.
func tokens(r *http.Request, header string) []string {
	return strings.FieldsFunc(strings.Join(r.Header.Values(header), ","), func(c rune) bool { return c == ',' || c == ' ' || c == '\t' })
}

func chooseSubprotocol(ports []port, offered []string) (_ port, subprotocol string, found bool) {
	for _, p := range ports {
		for _, name := range p.webSocket.subprotocols {
			if slices.Contains(offered, name) {
				return p, name, true
			}
		}
		if len(offered) == 0 && p.webSocket.unnamed {
			return p, "", true
		}
	}
	return port{}, "", false
}

func subprotocolsOf(ports []port) (all []string) {
	for _, p := range ports {
		all = append(all, p.webSocket.subprotocols...)
	}
	return all
}

// takeConn takes a request's connection from the HTTP server. It returns nil if it cannot.
func takeConn(w http.ResponseWriter, r *http.Request, certified bool, upgrade socket.Upgrade) net.Conn {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return nil
	}
	if buffered.Reader.Buffered() > 0 { // a client must wait for the answer
		_ = conn.Close()
		return nil
	}
	// A proxy may name a client with no port. It gets the proxy's, since connections are told apart by their addresses.
	client, _ := netip.ParseAddrPort(r.RemoteAddr)
	peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return socket.Upgrading(conn, netip.AddrPortFrom(client.Addr(), cmp.Or(client.Port(), peer.Port())), certified, upgrade)
}
