package amqp10

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

// A stage is what the handshake waits for.
type stage uint8

const (
	saslHeader stage = iota
	saslInit
	saslResponse
	amqpHeader
	clientOpen
	opened // the broker has sent its open
)

const (
	// idleTimeout is the silence that ends a connection. The client is told half of it, as the specification advises.
	idleTimeout = time.Minute
	// leastIdleTimeout bounds how often a client can ask for heartbeats.
	leastIdleTimeout = 100 * time.Millisecond

	vhostPrefix = "vhost:"
)

var (
	errNoSASL    = errors.New("the client of AMQP 1.0 did not begin with SASL, so it has no user and password")
	capabilities = wire.Symbols("LINK_PAIR_V1_0", "ANONYMOUS-RELAY")
)

// Handshake implements [driver.Codec]. The client sends the header of SASL, its credentials, the header of AMQP and its open.
func (c *connection) Handshake(input []byte) (driver.Progress, error) {
	if c.stage == saslHeader || c.stage == amqpHeader {
		if len(input) < wire.HeadSize {
			return driver.Progress{Need: wire.HeadSize}, nil
		}
		return driver.Progress{Used: wire.HeadSize}, c.serveHeader(string(input[:wire.HeadSize]))
	}
	var f wire.Frame
	size, err := f.Parse(input, c.server.limits.HandshakeSize)
	if err != nil || size > len(input) {
		return driver.Progress{Need: size}, err
	}
	p, err := f.Decode()
	if p != nil && err == nil {
		err = c.serveHandshakeFrame(p)
	}
	return driver.Progress{Used: size}, err
}

// serveHeader answers with the one that it expects, whichever came.
func (c *connection) serveHeader(header string) error {
	want := wire.HeaderSASL
	if c.stage == amqpHeader {
		want = wire.HeaderAMQP
	}
	c.Append(func(b []byte) []byte { return append(b, want...) })
	switch {
	case header != want && c.stage == saslHeader:
		return errNoSASL
	case header != want:
		return errors.New("the client did not follow its sign-in with the header of AMQP 1.0")
	case c.stage == saslHeader:
		c.send(0, &wire.Mechanisms{Names: wire.Symbols(c.mechanisms()...)})
	}
	c.stage++
	return nil
}

func (c *connection) mechanisms() []string {
	if _, err := c.Certificate(); err == nil {
		return []string{"PLAIN", "EXTERNAL"}
	}
	return []string{"PLAIN"}
}

func (c *connection) serveHandshakeFrame(p wire.Performative) error {
	if want := [...]wire.Key{saslInit: wire.KeyInit, saslResponse: wire.KeyResponse, clientOpen: wire.KeyOpen}[c.stage]; p.Key() != want {
		return wire.Errorf(wire.IllegalState, "expected %s, got %s", want, p.Key())
	}
	switch m := p.(type) {
	case *wire.Init:
		c.client.Mechanism = m.Mechanism
		if m.Mechanism == "PLAIN" && m.Response == nil {
			c.stage = saslResponse
			c.send(0, &wire.Challenge{Data: []byte{}})
			return nil
		}
		return c.signIn(m.Response)
	case *wire.Response:
		return c.signIn(m.Data)
	}
	return c.open(p.(*wire.Open))
}

func (c *connection) signIn(response []byte) error {
	credentials, err := c.credentials(string(response))
	if err == nil {
		c.user, err = c.SignIn(credentials)
	}
	switch {
	case err == nil:
		c.stage = amqpHeader
		c.send(0, &wire.Outcome{Code: wire.SignedIn})
	case is(err, fault.AccessRefused):
		c.send(0, &wire.Outcome{Code: wire.WrongCredentials})
	default:
		c.send(0, &wire.Outcome{Code: wire.TryAgain})
	}
	return err
}

func (c *connection) credentials(response string) (session.Credentials, error) {
	switch parts := strings.SplitN(response, "\x00", 3); {
	case c.client.Mechanism == "EXTERNAL":
		return c.Certificate()
	case c.client.Mechanism != "PLAIN":
		return session.Credentials{}, fault.New(fault.AccessRefused, "the mechanism %s is not offered", fault.Quote(clip(c.client.Mechanism)))
	case len(parts) != 3:
		return session.Credentials{}, fault.New(fault.AccessRefused, "the PLAIN response does not hold a user and a password")
	default:
		return session.Credentials{User: parts[1], Password: parts[2]}, nil
	}
}

func (c *connection) open(m *wire.Open) (err error) {
	limits, idle := &c.server.limits, time.Duration(m.IdleTimeout)*time.Millisecond
	switch {
	case m.MaxFrameSize < wire.MinFrameSize:
		return wire.Errorf(wire.FrameSizeTooSmall, "max-frame-size is %d, and must be at least %d", m.MaxFrameSize, wire.MinFrameSize)
	case idle > 0 && idle < leastIdleTimeout:
		return wire.Errorf(wire.NotAllowed, "idle-time-out is %s, and must be at least %s", idle, leastIdleTimeout)
	}
	c.peerFrameMax, c.channelMax = int(min(m.MaxFrameSize, 1<<30)), uint16(min(int(m.ChannelMax), limits.Channels-1))
	c.client.Protocol, c.client.Container, c.client.Heartbeat = "AMQP 1-0", clip(m.Container), idleTimeout
	c.client.FrameMax, c.client.ChannelMax = c.peerFrameMax, int(c.channelMax)
	c.client.Properties, _ = amqp10.TableOf(m.Properties)
	name, _ := c.client.Properties.Text("connection_name")
	c.SetName(clip(cmp.Or(name, m.Container)))

	c.channels = map[uint16]*channel{}
	c.core, err = c.Open(session.ConnectionSpec{User: c.user, Client: c.client, Lifecycle: spec.RabbitMQLifecycle})
	if err != nil {
		return err
	}
	c.unfinished = c.core.Unfinished()
	vhost, named := strings.CutPrefix(m.Hostname, vhostPrefix)
	if !named {
		vhost = "/"
	}
	if c.vhost, err = c.core.Enter(vhost); is(err, fault.NotFound) {
		return fault.New(fault.AccessRefused, "%v", err)
	} else if err != nil {
		return err
	}

	c.stage = opened
	c.send(0, &wire.Open{
		Container: clip(c.server.broker.Admin.ClusterName()), MaxFrameSize: uint32(limits.FrameSize), ChannelMax: c.channelMax,
		IdleTimeout: uint32(idleTimeout.Milliseconds() / 2), Offered: capabilities, Properties: c.server.properties(c.core.Node()),
	})
	c.ExpectInput(idleTimeout)
	if idle > 0 {
		c.SendBeats(idle/2, wire.Heartbeat) // not every client allows for more than it asks for
	}
	return nil
}
