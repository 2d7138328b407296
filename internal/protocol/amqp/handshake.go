package amqp

import (
	"errors"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
)

const offeredHeartbeat = 60 // seconds

var (
	errNotAMQP     = errors.New("the client did not start with the header of AMQP 0-9-1")
	heartbeatFrame = wire.AppendHeartbeat(nil)
)

// Handshake implements [driver.Codec]. The client sends the protocol header, and
// then start-ok, tune-ok and open.
func (c *connection) Handshake(input []byte) (driver.Progress, error) {
	if c.awaited == 0 {
		return c.serveHeader(input)
	}
	f, progress, err := c.firstFrame(input)
	if err != nil || progress.Need > 0 || f.Type == wire.FrameHeartbeat {
		return progress, err
	}
	return progress, c.serveHandshakeFrame(f)
}

// firstFrame parses one frame. That is zero after an error, or if more input is needed.
func (c *connection) firstFrame(input []byte) (wire.Frame, driver.Progress, error) {
	f, size, err := wire.ParseFrame(input, c.frameMax)
	if size > len(input) {
		return f, driver.Progress{Need: size}, err
	}
	return f, driver.Progress{Used: size}, err
}

func (c *connection) serveHeader(input []byte) (driver.Progress, error) {
	const size = len(wire.ProtocolHeader)
	if len(input) < size {
		return driver.Progress{Need: size}, nil
	}
	if string(input[:size]) != wire.ProtocolHeader {
		return driver.Progress{}, errNotAMQP
	}
	mechanisms := "PLAIN AMQPLAIN"
	if _, err := c.Certificate(); err == nil {
		mechanisms += " EXTERNAL"
	}
	properties := c.server.properties.With("cluster_name", field.String(c.server.broker.Admin.FederationName()))
	c.send(0, &wire.ConnectionStart{VersionMinor: 9, ServerProperties: properties, Mechanisms: mechanisms, Locales: "en_US"})
	c.awaited, c.takesClose = wire.ConnectionStartOkID, true
	return driver.Progress{Used: size}, nil
}

func (c *connection) serveHandshakeFrame(f wire.Frame) error {
	if f.Type != wire.FrameMethod || f.Channel != 0 {
		return wire.Errorf(wire.UnexpectedFrame, "expected %s on channel 0", c.awaited)
	}
	c.method = wire.IDOf(f.Payload)
	method, err := wire.Decode(f.Payload)
	switch {
	case err != nil:
		return err
	case c.method == wire.ConnectionCloseID:
		return driver.ErrClientClosed
	case c.method != c.awaited:
		return wire.Errorf(wire.CommandInvalid, "expected %s, got %s", c.awaited, c.method)
	}
	switch m := method.(type) {
	case *wire.ConnectionStartOk:
		err = c.signIn(m)
	case *wire.ConnectionTuneOk:
		err = c.tune(m)
	case *wire.ConnectionOpen:
		err = c.open(m)
	}
	return err
}

func (c *connection) signIn(answer *wire.ConnectionStartOk) error {
	value, _ := answer.ClientProperties.Get("capabilities")
	capabilities, _ := value.AsTable()
	can := func(name string) bool {
		value, _ := capabilities.Get(name)
		yes, _ := value.AsBool()
		return yes
	}
	c.wantsCancels, c.wantsBlocks = can(capCancelNotify), can(capBlocked)
	c.uncountedRequeue, c.wantsOrigins = can(capUncountedRequeue), can(wire.CapabilityOrigins)
	c.client = session.Client{Protocol: "AMQP 0-9-1", Mechanism: answer.Mechanism, Properties: answer.ClientProperties}
	credentials, err := c.credentials(answer)
	if err != nil {
		return err
	}
	c.user, err = c.SignIn(credentials)
	if err != nil {
		c.takesClose = can(capAuthFailureClose) // the specification has the socket closed without a word
		return err
	}
	limits := &c.server.limits
	c.send(0, &wire.ConnectionTune{ChannelMax: uint16(limits.Channels), FrameMax: uint32(limits.FrameSize), Heartbeat: offeredHeartbeat})
	c.awaited = wire.ConnectionTuneOkID
	return nil
}

func (c *connection) credentials(answer *wire.ConnectionStartOk) (session.Credentials, error) {
	switch answer.Mechanism {
	case "PLAIN":
		if parts := strings.SplitN(answer.Response, "\x00", 3); len(parts) == 3 {
			return session.Credentials{User: parts[1], Password: parts[2]}, nil
		}
	case "AMQPLAIN":
		user, hasUser := field.Table(answer.Response).Get("LOGIN")
		password, hasPassword := field.Table(answer.Response).Get("PASSWORD")
		if hasUser && hasPassword {
			return session.Credentials{User: string(user.Data), Password: string(password.Data)}, nil
		}
	case "EXTERNAL":
		return c.Certificate()
	default:
		return session.Credentials{}, wire.Errorf(wire.CommandInvalid, "unknown authentication mechanism %s", fault.Quote(answer.Mechanism))
	}
	return session.Credentials{}, wire.Errorf(wire.SyntaxError, "the %s response does not hold a user and a password", answer.Mechanism)
}

func (c *connection) tune(tuned *wire.ConnectionTuneOk) error {
	channels, frame := uint16(c.server.limits.Channels), uint32(c.server.limits.FrameSize)
	switch {
	case tuned.FrameMax < wire.FrameMinSize || tuned.FrameMax > frame:
		return fault.New(fault.NotAllowed, "negotiated frame_max = %d is not from %d to %d", tuned.FrameMax, wire.FrameMinSize, frame)
	case tuned.ChannelMax == 0 || tuned.ChannelMax > channels:
		return fault.New(fault.NotAllowed, "negotiated channel_max = %d is not from 1 to %d", tuned.ChannelMax, channels)
	}
	c.frameMax, c.channelMax = int(tuned.FrameMax), tuned.ChannelMax
	c.client.FrameMax, c.client.ChannelMax, c.client.Heartbeat = c.frameMax, int(c.channelMax), time.Duration(tuned.Heartbeat)*time.Second
	if tuned.Heartbeat > 0 {
		c.KeepAlive(c.client.Heartbeat, heartbeatFrame)
	}
	c.awaited = wire.ConnectionOpenID
	return nil
}

func (c *connection) open(m *wire.ConnectionOpen) (err error) {
	c.core, err = c.Open(session.ConnectionSpec{
		User: c.user, Client: c.client, OrderedConfirms: true, LacksRelease: true, Lifecycle: spec.RabbitMQLifecycle,
		UncountedRequeue: c.uncountedRequeue,
	})
	if err != nil {
		return err
	}
	c.vhost, err = c.core.Enter(m.VirtualHost)
	if err != nil {
		return fault.New(fault.NotAllowed, "%s", fault.Of(err).Reason)
	}
	c.channels = map[uint16]*channel{}
	c.send(0, &wire.ConnectionOpenOk{})
	return nil
}
