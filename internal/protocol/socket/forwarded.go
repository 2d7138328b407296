package socket

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/leveret-mq/leveret/internal/core/shutdown"
)

// maxOrigin has room for the longest names that TLS can carry, even if JSON escapes every byte.
const maxOrigin = 2 << 20

// An Origin is what a follower tells the leader about a client, ahead of the client's bytes.
// It travels as JSON after its length, so that a later release can add to it.
type Origin struct {
	Node          string         `json:"node"` // that the client connected to
	Port          string         `json:"port"` // that node's name for the listener
	Remote        netip.AddrPort `json:"remote"`
	Local         netip.AddrPort `json:"local"`
	Proxy         netip.Addr     `json:"proxy,omitzero"` // that named those two in a preamble
	Encrypted     bool           `json:"encrypted,omitzero"`
	ServerName    string         `json:"server_name,omitzero"`    // that the client asked TLS for
	CertifiedName string         `json:"certified_name,omitzero"` // see [Socket.CertifiedName]
	WebSocket     *Upgrade       `json:"websocket,omitzero"`      // that the client waits for
}

// toldOrigin returns nil for a connection whose own socket tells all about its client.
func toldOrigin(conn net.Conn) *Origin {
	switch conn := conn.(type) {
	case *Forwarded:
		return &conn.Origin
	case *upgrading:
		return &conn.origin
	}
	return nil
}

// OriginOf describes a client whose TLS handshake, if it has one, is over.
func OriginOf(client net.Conn, node, port string) Origin {
	if told := toldOrigin(client); told != nil {
		o := *told
		o.Node, o.Port = node, port
		return o
	}
	o := Origin{Node: node, Port: port, Remote: addressOf(client.RemoteAddr()), Local: addressOf(client.LocalAddr()), Proxy: proxyOf(client)}
	if secure, ok := client.(*tls.Conn); ok {
		o.Encrypted, o.ServerName, o.CertifiedName = true, secure.ConnectionState().ServerName, certifiedName(client)
	}
	return o
}

// Introduce sends the origin on a new stream to the leader. It returns a connection
// that reaches the leader as the client's own would.
func (o Origin) Introduce(stream net.Conn) (net.Conn, error) {
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	if _, err := stream.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)); err != nil {
		return nil, err
	}
	return &link{Conn: stream}, nil
}

// A Forwarded is the leader's end of a client's connection to another node. Its addresses are the client's.
type Forwarded struct {
	link
	Origin
}

// Receive reads the origin from a stream that a member of the cluster has opened. It gives up when ctx ends.
func Receive(ctx context.Context, stream net.Conn) (*Forwarded, error) {
	stop := context.AfterFunc(ctx, func() { _ = stream.SetReadDeadline(longAgo) })
	origin, err := readOrigin(stream)
	inTime := stop()
	if !inTime {
		return nil, context.Cause(ctx)
	}
	return &Forwarded{link{Conn: stream}, origin}, err
}

func readOrigin(stream io.Reader) (o Origin, err error) {
	var size uint32
	if err := binary.Read(stream, binary.BigEndian, &size); err != nil {
		return o, err
	}
	if size > maxOrigin {
		return o, fmt.Errorf("a client's details take %d bytes, which is over the limit of %d", size, maxOrigin)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(stream, text); err != nil {
		return o, err
	}
	err = json.Unmarshal(text, &o)
	return o, err
}

// Read fails once with [shutdown.ErrStopping] when the client's node is stopping.
// It can then go on, for the client's answer.
func (f *Forwarded) Read(b []byte) (int, error) {
	n, err := f.link.Read(b)
	if errors.Is(err, errSignal) {
		err = shutdown.ErrStopping
	}
	return n, err
}

// Write fails if the client has stopped reading and its time is up. Close then resets the stream.
// A close in good order would wait behind that output for minutes, and the client's node with it.
func (f *Forwarded) Write(b []byte) (int, error) {
	n, err := f.link.Write(b)
	if err == nil {
		return n, nil
	}
	if tcp := tcpOf(f.Conn); tcp != nil {
		_ = tcp.SetLinger(0)
	}
	return n, err
}

// SignedIn lets the client's node give its place for a handshake to another.
func (f *Forwarded) SignedIn() { f.signal() }

// RemoteAddr returns the client's address.
func (f *Forwarded) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(f.Remote) }

// LocalAddr returns the address that the client connected to.
func (f *Forwarded) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(f.Local) }
