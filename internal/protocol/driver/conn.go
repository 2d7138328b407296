package driver

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// A Conn is a connection as its codec sees it. It is a struct and not an interface,
// so that the functions which are passed to Append stay on the stack.
//
//	shaking hands  session == nil
//	open           session != nil and cleared == nil
//	blocked        cleared != nil: a publish waits for an alarm to clear, and nothing is read
//	leaving        the client hung up while blocked, and the rest of its input is served
type Conn struct {
	driver   *Driver
	socket   *socket.Socket
	protocol *Protocol
	codec    Codec
	name     string
	given    *auth.User // see [Driver.ServeAs]

	session *session.Connection
	cleared <-chan struct{}
	leaving bool
}

// Append adds to the output what build appends to its argument. It never waits for the client.
// On a WebSocket that is one message, so it should be one whole frame if clients rely on that.
func (c *Conn) Append(build func([]byte) []byte) { c.socket.Append(build) }

// AppendDelivery is Append for [session.Output.Deliver]: it refuses if there is no
// room for a message of this size, and resumes the session's consumers once there is.
func (c *Conn) AppendDelivery(size int, build func([]byte) []byte) bool {
	return c.socket.AppendDelivery(size, build)
}

// AppendBody is append, inside Append or AppendDelivery, for bytes that never change.
// A large body is not copied.
func (c *Conn) AppendBody(b, body []byte) []byte { return c.socket.AppendBody(b, body) }

// Backlogged reports whether the client asks for replies faster than it takes them.
// Serve then returns, and is called again when it has caught up.
func (c *Conn) Backlogged() bool { return c.socket.Backlogged() }

// MustWait reports whether an alarm blocks publishing. Serve then returns without
// having used the publish, and is called again when that may go on.
func (c *Conn) MustWait() bool {
	if c.leaving {
		return false
	}
	_, c.cleared = c.session.Blocked()
	return c.cleared != nil
}

// Reserve waits until the broker has memory for about so many bytes, which a small request is about
// to take. It is called inside Serve, after [session.Connection.Apply]. done gives the memory back.
func (c *Conn) Reserve(size int) (done func(), err error) { return c.socket.Reserve(size) }

// Reached returns the address that the client connected to, and whether it did so over TLS.
// Behind a PROXY preamble that is the proxy's address, and in a cluster the forwarding node's.
func (c *Conn) Reached() (address netip.AddrPort, encrypted bool) {
	return c.socket.Local(), c.socket.Encrypted()
}

// OverWebSocket reports whether the client came through the HTTP port.
func (c *Conn) OverWebSocket() bool { return c.socket.Upgrade() != nil }

// Interrupt has the connection closed as [Refused], with a cause that holds a [fault.Error]. Any goroutine
// may call it. The first cause stays.
func (c *Conn) Interrupt(cause error) { c.socket.Interrupt(cause) }

// Cause returns why the connection is about to be closed, or nil.
func (c *Conn) Cause() error { return c.socket.Cause() }

// KeepAlive sends beat whenever half an interval passes with no other output, and
// ends the connection as [Silent] after two intervals with no input.
func (c *Conn) KeepAlive(interval time.Duration, beat []byte) { c.socket.KeepAlive(interval, beat) }

// ExpectInput is one half of KeepAlive: it ends the connection as [Silent] after so long with no
// input, or up to a quarter longer. Time in which the driver does not read is not counted. 0 means never.
func (c *Conn) ExpectInput(within time.Duration) { c.socket.ExpectInput(within) }

// SendBeats is the other half: no two outputs are more than an interval apart.
func (c *Conn) SendBeats(interval time.Duration, beat []byte) { c.socket.SendBeats(interval, beat) }

// SetName gives the log the name that the client has for itself.
func (c *Conn) SetName(name string) { c.name = name }

// Certificate returns the credentials in the client's TLS certificate, or an error if it has none.
func (c *Conn) Certificate() (session.Credentials, error) {
	name := c.socket.CertifiedName()
	if name == "" {
		return session.Credentials{}, errNoCertificate
	}
	return session.Credentials{User: name, Certified: true}, nil
}

var errNoCertificate = fault.New(fault.AccessRefused, "EXTERNAL needs a verified TLS client certificate with a common name")

// SignIn checks credentials, to which it adds the socket's addresses.
func (c *Conn) SignIn(credentials session.Credentials) (*auth.User, error) {
	if c.given != nil {
		return c.given, nil
	}
	credentials.From, credentials.To = c.socket.Remote().Addr(), c.socket.Local().Addr()
	credentials.Relayed = c.socket.Relayed()
	sessions := c.driver.broker.Sessions
	user, err := sessions.SignIn(credentials, c.socket.Interrupted())
	sessions.AnnounceSignIn(session.Client{Socket: c.socket, Via: c.protocol.Via}, credentials, user, err)
	return user, err
}

// Open ends the handshake. It fills in the spec's peer and socket, and returns
// a session, which the driver closes.
func (c *Conn) Open(spec session.ConnectionSpec) (*session.Connection, error) {
	spec.Peer, spec.Client.Socket, spec.Client.Via = peer{c.socket, c.codec}, c.socket, c.protocol.Via
	spec.Reserve = c.socket.Reserve
	entered := c.driver.sessions.Enter()
	if !entered {
		return nil, cmp.Or(c.socket.Cause(), shutdown.ErrStopping)
	}
	defer func() { // also after a panic
		if c.session == nil {
			c.driver.sessions.Leave()
		}
	}()
	var err error
	c.session, err = c.driver.broker.Sessions.Connect(spec)
	return c.session, err
}

// A peer is a connection as its session sees it.
type peer struct {
	*socket.Socket
	Codec
}
