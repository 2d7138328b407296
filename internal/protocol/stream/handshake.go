package stream

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

const offeredHeartbeat = 60 // seconds

var heartbeatFrame = wire.Append(nil, 0, new(wire.Heartbeat))

// Handshake implements [driver.Codec]. The client sends PeerProperties, SaslHandshake,
// SaslAuthenticate, Tune and Open, whose keys are in that order.
func (c *connection) Handshake(input []byte) (driver.Progress, error) {
	f, size, err := wire.ParseFrame(input, c.frameMax)
	switch {
	case err != nil && c.awaited == wire.KeyPeerProperties:
		return driver.Progress{}, wire.Errorf(wire.UnknownFrame, "this port speaks RabbitMQ's stream protocol, and the client does not: %v", err)
	case err != nil:
		return driver.Progress{}, err
	case size > len(input):
		return driver.Progress{Need: size}, nil
	}
	return driver.Progress{Used: size}, c.serveHandshakeFrame(f)
}

func (c *connection) serveHandshakeFrame(f wire.Frame) error {
	command, err := c.decode(f)
	switch {
	case err != nil:
		return err
	case f.Key == wire.KeyHeartbeat:
		return nil
	case f.Key == wire.KeyClose:
		return driver.ErrClientClosed
	case command.Key() != c.awaited:
		return wire.Errorf(wire.UnknownFrame, "expected %s, got %s", c.awaited, f.Key)
	}
	c.awaited++
	switch m := command.(type) {
	case *wire.PeerProperties:
		c.client = session.Client{Protocol: "stream", Properties: tableOf(m.Properties)}
		name, _ := c.client.Properties.Text("connection_name")
		c.SetName(name[:min(len(name), spec.MaxNameSize)])
		c.send(&wire.PropertiesResponse{To: m.Key(), Code: wire.OK, Properties: c.server.properties()})
	case *wire.SASLHandshake:
		c.send(&wire.NamesResponse{To: m.Key(), Code: wire.OK, Names: c.mechanisms()})
	case *wire.SASLAuthenticate:
		return c.signIn(m)
	case *wire.Tune:
		c.tune(m)
	case *wire.Open:
		return c.open(m)
	}
	return nil
}

func tableOf(properties []wire.Property) (table field.Table) {
	for _, p := range properties {
		table = table.Append(p.Name, field.String(p.Value))
	}
	return table
}

func (c *connection) mechanisms() []string {
	if _, err := c.Certificate(); err == nil {
		return []string{"PLAIN", "EXTERNAL"}
	}
	return []string{"PLAIN"}
}

func (c *connection) signIn(m *wire.SASLAuthenticate) (err error) {
	c.client.Mechanism = m.Mechanism
	c.user, _, err = c.authenticate(m)
	if err != nil {
		return err
	}
	c.answer(m, nil)
	c.send(&wire.Tune{FrameMax: uint32(c.server.frameMax()), Heartbeat: offeredHeartbeat})
	return nil
}

// authenticate answers the request only if that fails.
func (c *connection) authenticate(m *wire.SASLAuthenticate) (user *auth.User, password string, err error) {
	var credentials session.Credentials
	switch parts := strings.SplitN(m.Data, "\x00", 3); {
	case !slices.Contains(c.mechanisms(), m.Mechanism):
		return nil, "", c.refuseSignIn(wire.MechanismNotSupported, errors.New("the mechanism "+fault.Quote(m.Mechanism)+" is not offered"))
	case m.Mechanism == "EXTERNAL":
		credentials, _ = c.Certificate() // which is offered only with one
	case len(parts) == 3:
		credentials = session.Credentials{User: parts[1], Password: parts[2]}
	default:
		return nil, "", c.refuseSignIn(wire.SASLError, errors.New("the PLAIN response does not hold a user and a password"))
	}
	user, err = c.SignIn(credentials)
	if err != nil && fault.Of(err).Kind == fault.AccessRefused { // after any other error, the client should try again
		err = c.refuseSignIn(wire.AuthenticationFailure, err)
	}
	return user, credentials.Password, err
}

func (c *connection) refuseSignIn(code wire.Code, cause error) error {
	c.send(&wire.Response{To: wire.KeySASLAuthenticate, Code: code})
	return cause
}

// renew serves a SaslAuthenticate after the handshake, which gives the connection a newer token.
func (c *connection) renew(m *wire.SASLAuthenticate) error {
	if m.Mechanism != c.client.Mechanism {
		return c.refuseSignIn(wire.CannotChangeMechanism, errors.New("the client signed in again with another mechanism"))
	}
	c.core.Apply() // a password may take a while
	user, secret, err := c.authenticate(m)
	switch {
	case err != nil:
		return err
	case user.Name != c.user.Name:
		return c.refuseSignIn(wire.CannotChangeUser, errors.New("the client signed in again as another user"))
	}
	switch err = c.core.UpdateSecret(secret); {
	case err == nil:
		c.answer(m, nil)
		return nil
	case fault.Of(err).Kind == fault.NotAllowed:
		return c.refuseSignIn(wire.VHostAccessFailure, err)
	case fault.Of(err).Kind == fault.AccessRefused:
		return c.refuseSignIn(wire.AuthenticationFailure, err)
	}
	return err
}

func (c *connection) tune(m *wire.Tune) {
	c.client.FrameMax, c.client.Heartbeat = c.server.frameMax(), time.Duration(min(m.Heartbeat, math.MaxUint16))*time.Second
	if m.FrameMax > 0 {
		c.client.FrameMax = int(min(m.FrameMax, uint32(c.client.FrameMax)))
	}
	if m.Heartbeat > 0 {
		c.KeepAlive(c.client.Heartbeat, heartbeatFrame)
	}
}

func (c *connection) open(m *wire.Open) (err error) {
	// RabbitMQ does not hold a client to the size that it answered with, and some clients exceed it.
	c.frameMax, c.deliverVersion = c.server.frameMax(), 1
	c.publishers, c.subscriptions = map[uint8]*publisher{}, map[uint8]*subscription{}
	c.core, err = c.Open(session.ConnectionSpec{User: c.user, Client: c.client, LateConfirms: true, Lifecycle: spec.RabbitMQLifecycle})
	if err == nil {
		c.vhost, err = c.core.Enter(m.VHost)
	}
	if err != nil {
		if fault.Of(err).Kind != fault.ConnectionForced {
			c.send(&wire.PropertiesResponse{To: m.Key(), Code: wire.VHostAccessFailure})
		}
		return err
	}
	at := c.advertised()
	c.send(&wire.PropertiesResponse{To: m.Key(), Code: wire.OK, Properties: []wire.Property{
		{Name: "advertised_host", Value: at.Host}, {Name: "advertised_port", Value: strconv.Itoa(int(at.Port))},
	}})
	return nil
}

// advertised is the one address that the client is told of, here and in all metadata. Any node serves any
// stream. Clients compare the two, and connect again and again until they match.
func (c *connection) advertised() Address {
	reached, encrypted := c.Reached()
	configured := c.server.Plain
	if encrypted {
		configured = c.server.TLS
	}
	return cmp.Or(configured, Address{reached.Addr().Unmap().String(), reached.Port()})
}
