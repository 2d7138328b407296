package socket

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"

	"github.com/coder/websocket"
)

// This file is a WebSocket's handshake, which has two halves. The node that a client reaches
// reads its request and decides on it. Whichever node then serves the client answers it. So
// a WebSocket waits at a gate and passes through a follower as any other connection does.

// An Upgrade is a request for a WebSocket that has been agreed to, and not answered yet.
type Upgrade struct {
	Key         string `json:"key"`
	Version     string `json:"version"`
	Subprotocol string `json:"subprotocol,omitzero"`
	// Text says that a message is sent as text if it is valid UTF-8. Otherwise only binary ones pass, either way.
	Text bool `json:"text,omitzero"`
	// Relayed is the sign, if there is one, that the client may not count as a local one.
	Relayed string `json:"relayed,omitzero"`
}

// An upgrading is a connection that an HTTP server has given up, whose next output is the answer to an [Upgrade].
type upgrading struct {
	net.Conn
	origin Origin
}

// Upgrading returns conn as that of a WebSocket's client at an address. Unless certified is set, its TLS certificate does not count.
func Upgrading(conn net.Conn, client netip.AddrPort, certified bool, upgrade Upgrade) net.Conn {
	origin := OriginOf(conn, "", "")
	origin.Remote, origin.WebSocket = client, &upgrade
	if !certified {
		origin.CertifiedName = ""
	}
	return &upgrading{conn, origin}
}

func (u *upgrading) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(u.origin.Remote) }

// CloseWrite ends the output.
func (u *upgrading) CloseWrite() error { return closeWrite(u.Conn) }

// NetConn returns the HTTP server's connection.
func (u *upgrading) NetConn() net.Conn { return u.Conn }

// Upgrade returns the client's request for a WebSocket, or nil if it made none.
func (s *Socket) Upgrade() *Upgrade {
	if origin := toldOrigin(s.conn); origin != nil {
		return origin.WebSocket
	}
	return nil
}

// AnswerUpgrade comes before any other input or output, which is then that of the WebSocket's
// messages. It does nothing for a client that asked for none. After an error the client has been told.
func (s *Socket) AnswerUpgrade() error {
	upgrade := s.Upgrade()
	if upgrade == nil {
		return nil
	}
	request := &http.Request{Method: http.MethodGet, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
		"Sec-Websocket-Key": {upgrade.Key}, "Sec-Websocket-Version": {upgrade.Version}, "Sec-Websocket-Protocol": {upgrade.Subprotocol},
	}}
	answer := &upgradeAnswer{wire: &wire{Conn: s.conn}, header: http.Header{}}
	conn, err := websocket.Accept(answer, request, &websocket.AcceptOptions{Subprotocols: []string{upgrade.Subprotocol}})
	if err != nil {
		answer.header.Set("Connection", "close")
		answer.header.Set("Content-Length", strconv.Itoa(answer.body.Len()))
		return errors.Join(err, answer.send())
	}
	s.web = newWebSocket(conn, answer.wire, upgrade.Text)
	return nil
}

// An upgradeAnswer is the [http.ResponseWriter] of a connection that no HTTP server has any more.
type upgradeAnswer struct {
	wire   *wire
	header http.Header
	status int
	body   bytes.Buffer
}

func (a *upgradeAnswer) Header() http.Header { return a.header }

func (a *upgradeAnswer) WriteHeader(status int) { a.status = status }

func (a *upgradeAnswer) Write(b []byte) (int, error) { return a.body.Write(b) }

// Hijack follows the status of an answer that agrees. Output needs little buffer here, since the wire gathers it.
func (a *upgradeAnswer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return a.wire, bufio.NewReadWriter(bufio.NewReader(a.wire), bufio.NewWriterSize(a.wire, 256)), a.send()
}

func (a *upgradeAnswer) send() error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "HTTP/1.1 %d %s\r\n", a.status, http.StatusText(a.status))
	_ = a.header.Write(&text) // a buffer takes all
	fmt.Fprintf(&text, "\r\n%s", &a.body)
	_, err := text.WriteTo(a.wire)
	return err
}
