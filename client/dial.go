package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const (
	protocolVersion  = 1
	defaultPort      = "8888"
	defaultHeartbeat = 10 * time.Second
	dialTimeout      = 30 * time.Second
)

// Config says how to connect. Its zero value signs in as guest, without TLS.
type Config struct {
	// With no User, the client signs in by its TLS certificate if TLS has one,
	// and otherwise as guest with the password guest.
	User, Password string
	// Credentials, unless nil, is asked for them in place of those two, each time that
	// the client signs in. The password may be an OAuth 2 access token, which needs no
	// user. It is then asked again whenever half of the token's remaining life has
	// passed, and a new token replaces the old on the open connection.
	//
	// Its calls do not overlap. It must return once ctx ends.
	Credentials func(ctx context.Context) (user, password string, err error)
	// Dial, unless nil, opens the connections in place of a [net.Dialer]. The network
	// is "tcp". The client adds TLS itself. It must return once ctx ends.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS, unless nil, encrypts the connection.
	TLS *tls.Config
	// Name is shown to operators.
	Name string
	// Heartbeat is how often each side shows that it is alive. Silence for twice
	// as long is a lost connection. The default is 10s; negative turns it off.
	Heartbeat time.Duration
	// NoReconnect makes a lost connection end the Conn.
	NoReconnect bool
	// Events, unless nil, is told what happens outside any call. The client never
	// waits for it: an event that does not fit in its buffer is dropped.
	Events chan<- Event
}

// Dial connects to a broker and signs in. It tries each address once, and ctx
// bounds only those attempts.
//
// The address is "host:port", or a URL: "leveret://user:password@host:port/vhost",
// or "leverets://…" for TLS. Only its host is required. What config sets wins.
//
// For a cluster, list its nodes with commas: "a:8888,b:8888", or
// "leveret://user:password@a,b,c/vhost". They are tried in that order, each
// as soon as the one before has failed or has taken half a second.
func Dial(ctx context.Context, address string, config Config) (*Conn, error) {
	c := &Conn{vhost: "/", config: config, channels: map[string]*Channel{}, stopped: make(chan struct{}), asking: make(chan struct{}, 1)}
	if err := c.useAddress(address); err != nil {
		return nil, err
	}
	if c.config.Dial == nil {
		c.config.Dial = new(net.Dialer).DialContext
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.sockets, c.dropSockets = context.WithCancel(context.Background())
	found, err := c.newSearch(0, backoff(firstBackoff)).run(ctx, nil)
	if err != nil {
		return nil, err
	}
	c.current.Store(newEpoch(found.link))
	go c.supervise(found)
	return c, nil
}

// connect returns a link that is signed in, for [Conn.start].
func (c *Conn) connect(ctx context.Context, address string) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	tcp, err := c.config.Dial(ctx, "tcp", address)
	if errors.Is(err, os.ErrDeadlineExceeded) { // the socket noticed ctx's deadline before ctx did
		err = fmt.Errorf("%w: %w", err, context.DeadlineExceeded)
	}
	if err != nil {
		return nil, fmt.Errorf("leveret: %w", err)
	}
	l := &link{
		tcp: tcp, socket: c.secure(tcp, address), pending: map[uint64]awaited{},
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	l.frames, l.direct = frame.NewReader(l.socket), directWriter(l.socket)
	drop := func() { _ = tcp.Close() }
	keep := context.AfterFunc(ctx, drop)
	err = c.signIn(ctx, l)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		drop()
		return nil, fmt.Errorf("signing in at %s: %w", address, err)
	}
	return l, nil
}

// start runs a link's reader and writer, and the renewal of its token.
func (c *Conn) start(l *link) {
	if c.config.Credentials != nil && l.terms.ExpiresInMs > 0 {
		c.workers.Go(func() { c.keepToken(l) })
	}
	c.workers.Go(l.write)
	c.workers.Go(func() {
		defer context.AfterFunc(c.sockets, func() { _ = l.tcp.Close() })()
		l.fail(c.read(l))
	})
}

func (c *Conn) secure(tcp net.Conn, address string) net.Conn {
	if c.config.TLS == nil {
		return tcp
	}
	config := c.config.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
	}
	return tls.Client(tcp, config)
}

func (c *Conn) signIn(ctx context.Context, l *link) error {
	user, password, err := c.credentials(ctx)
	if err != nil {
		return err
	}
	l.secret = password
	hello, err := appendFrame(nil, &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_OpenConnection{OpenConnection: c.hello(user, password)}})
	if err != nil {
		return err
	}
	if _, err := l.socket.Write(hello); err != nil {
		return err
	}
	var answer pb.BrokerEnvelope
	contents, err := l.nextFrame()
	if err == nil {
		err = decodeEnvelope(contents, &answer)
	}
	if err != nil {
		return fmt.Errorf("%w (is this a native port, and do both sides agree on TLS?)", err)
	}
	response := answer.GetResponse()
	if response != nil && !response.Ok {
		return refusal(response)
	}
	if l.terms = response.GetConnection(); l.terms.GetVersion() != protocolVersion {
		return fmt.Errorf("the peer does not speak version %d of the native protocol", protocolVersion)
	}
	return nil
}

func (c *Conn) hello(user, password string) *pb.OpenConnectionRequest {
	config := c.config
	heartbeat := max(0, cmp.Or(config.Heartbeat, defaultHeartbeat)+time.Millisecond-1).Milliseconds()
	r := &pb.OpenConnectionRequest{
		ReqId: c.nextID(), Version: protocolVersion, User: user, Password: []byte(password),
		HeartbeatMs:      new(uint32(min(heartbeat, math.MaxUint32))),
		ClientProperties: map[string]string{"product": "Leveret Go client"},
	}
	if config.Name != "" {
		r.ClientProperties["connection_name"] = config.Name
	}
	switch {
	case user != "", config.Credentials != nil && password != "":
	case config.TLS != nil && (len(config.TLS.Certificates) > 0 || config.TLS.GetClientCertificate != nil):
		r.Mechanism = pb.Mechanism_MECHANISM_EXTERNAL
	default:
		r.User, r.Password = "guest", []byte(cmp.Or(password, "guest"))
	}
	return r
}
