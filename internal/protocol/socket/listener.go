package socket

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/leveret-mq/leveret/internal/base/cidr"
)

// A Listener is a TCP port with what comes before a client's protocol: a proxy's
// PROXY preamble, and then TLS. Only a [Gate] can serve its connections.
type Listener struct {
	*net.TCPListener
	TLS    *tls.Config // nil on a plain port
	Logger *slog.Logger

	// Proxies must send a preamble within Timeout, and no other address may send one.
	Proxies cidr.List
	Timeout time.Duration
	// Excused are those of Proxies that may leave it out, since they can name any client without it.
	Excused cidr.List
}

// Accept reads nothing, so a slow peer does not hold up the next.
func (l *Listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &accepted{TCPConn: tcp, listener: l, remote: addressOf(tcp.RemoteAddr()), local: addressOf(tcp.LocalAddr())}
	if l.Proxies.Contains(c.remote.Addr()) {
		return unintroduced{c}, nil
	}
	return c.secured(), nil
}

// An accepted is a connection of a [Listener]. Its addresses are the client's. It buffers
// nothing past its first read, so from then on its descriptor can be used directly.
type accepted struct {
	*net.TCPConn
	listener      *Listener
	remote, local netip.AddrPort
	proxy         netip.Addr // that sent a preamble; zero if none did

	// The reader's.
	screened bool   // its first bytes have been looked at
	unread   []byte // those bytes, if an excused proxy sent them in place of a preamble
}

func (c *accepted) secured() net.Conn {
	if c.listener.TLS == nil {
		return c
	}
	return tls.Server(c, c.listener.TLS)
}

// Read ends a connection that begins with a preamble. Its protocol would refuse that too, but could not say why.
func (c *accepted) Read(b []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(b, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	n, err := c.TCPConn.Read(b)
	if !c.screened && n > 0 {
		c.screened = true
		if beginsPreamble(b[:n]) {
			c.logRefusal("it sent a PROXY preamble, and its address is not among those of the setting proxy-protocol")
			return 0, io.EOF
		}
	}
	return n, err
}

func (c *accepted) logRefusal(reason string) {
	c.listener.Logger.Warn("refused a connection", "from", c.remote.String(), "to", c.local.String(), "reason", reason)
}

func (c *accepted) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *accepted) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.local) }

// NetConn returns the socket.
func (c *accepted) NetConn() net.Conn { return c.TCPConn }

// Relayed returns the sign that a connection came through a proxy, or "". Whatever
// address the proxy has named, such a client may not count as a local one.
func Relayed(conn net.Conn) string {
	if origin := toldOrigin(conn); origin != nil && origin.WebSocket != nil && origin.WebSocket.Relayed != "" {
		return origin.WebSocket.Relayed
	}
	if proxy := proxyOf(conn); proxy.IsValid() {
		return "the connection came through the proxy at " + proxy.String()
	}
	return ""
}

// Relayed is [Relayed] for the socket's connection.
func (s *Socket) Relayed() string { return Relayed(s.conn) }

func proxyOf(conn net.Conn) netip.Addr {
	if origin := toldOrigin(conn); origin != nil {
		return origin.Proxy
	}
	switch conn := conn.(type) {
	case *tls.Conn:
		return proxyOf(conn.NetConn())
	case *accepted:
		return conn.proxy
	}
	return netip.Addr{}
}
