package mqtt

import (
	"bytes"
	"crypto/rand"
	"math"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// oldWindow is how many deliveries a client of MQTT 3, which cannot name a number, may have to answer at once.
const oldWindow = 128

// A request is a CONNECT that has passed the handshake.
type request struct {
	pubsub.ConnectSpec
	assignedID bool
}

// Handshake implements [driver.Codec].
func (c *connection) Handshake(input []byte) (progress driver.Progress, err error) {
	if len(input) > 0 && packet.Type(input[0]>>4) != packet.TypeConnect {
		return progress, packet.Errorf(packet.ProtocolError, "the client did not begin with MQTT's CONNECT")
	}
	c.version = packet.PeekVersion(input)
	p, size, err := c.nextPacket(input, &progress)
	if size == 0 {
		return progress, err
	}
	p.Body = bytes.Clone(p.Body) // the request outlives the input
	connect, err := p.Connect()
	if err == nil {
		err = p.CheckHead(c.version)
	}
	if err == nil {
		err = c.readRequest(&connect)
	}
	if err == nil {
		err = c.open(&connect)
	}
	return driver.Progress{Used: size}, err
}

func (c *connection) readRequest(connect *packet.Connect) error {
	properties := connect.Properties
	c.maxOutput = int(min(properties.Number(packet.MaximumPacketSize, packet.MaxSize), packet.MaxSize))
	c.wantsReasons = c.version == packet.V5 && properties.Number(packet.RequestProblemInfo, 1) == 1
	c.out.maxAliases = int(min(properties.Number(packet.TopicAliasMaximum, 0), maxAliases))
	r := &request{ConnectSpec: pubsub.ConnectSpec{
		ClientID: string(connect.ClientID), CleanStart: connect.CleanStart, Output: c,
		Expiry: properties.Number(packet.SessionExpiry, 0), Window: int(properties.Number(packet.ReceiveMaximum, math.MaxUint16)),
	}}
	if c.version != packet.V5 {
		r.Window = oldWindow
		if !r.CleanStart {
			r.Expiry = pubsub.Never
		}
	}
	c.request, c.keepsSession = r, r.Expiry > 0

	method, hasMethod := properties.Get(packet.AuthMethod)
	_, hasAuthData := properties.Get(packet.AuthData)
	switch {
	case hasMethod:
		return packet.Errorf(packet.BadAuthMethod, "there is no authentication method %s; send a password or a token as the password", fault.Quote(method.Data[:min(len(method.Data), 64)]))
	case hasAuthData:
		return packet.Errorf(packet.ProtocolError, "invalid CONNECT: it has Authentication Data but no Authentication Method")
	case len(r.ClientID) > pubsub.MaxClientID:
		return packet.Errorf(packet.InvalidClientID, "a client id is at most %d bytes, not %d", pubsub.MaxClientID, len(r.ClientID))
	case r.ClientID == "" && (c.version == packet.V31 || c.version == packet.V311 && !r.CleanStart):
		return packet.Errorf(packet.InvalidClientID, "only a clean session of MQTT 3.1.1, or one of MQTT 5, may have an empty client id")
	case r.ClientID == "":
		r.ClientID, r.assignedID = "gen"+rand.Text()[:20], true // letters and digits, 23 in all, which any server takes
	}
	c.SetName(r.ClientID)
	if size := len(c.appendAcceptance(nil, r, false)); size > c.maxOutput { // now, before it has taken another's session
		return packet.Errorf(packet.PacketTooLarge, "the CONNACK needs %d bytes, and the client takes %d", size, c.maxOutput)
	}
	if connect.Will == nil {
		return nil
	}
	r.Will, r.WillDelay = new(pubsub.Publication), connect.Will.Properties.Number(packet.WillDelay, 0)
	return convert(connect.Will, r.Will)
}

func (c *connection) open(connect *packet.Connect) error {
	credentials, vhost, err := c.identify(connect)
	if err != nil {
		return err
	}
	user, err := c.SignIn(credentials)
	if err != nil && fault.Of(err).Kind == fault.AccessRefused {
		return packet.Errorf(packet.BadCredentials, "%v", err)
	} else if err != nil {
		return err
	}
	keepAlive := time.Duration(connect.KeepAlive) * time.Second
	client := session.Client{
		Protocol: "MQTT " + c.version.String(), Mechanism: "PLAIN", Heartbeat: keepAlive, FrameMax: c.maxPacket,
		Properties: field.Table(nil).Append("client_id", field.String(c.request.ClientID)).Append("connection_name", field.String(c.request.ClientID)),
	}
	if c.OverWebSocket() {
		client.Protocol = "Web " + client.Protocol
	}
	if credentials.Certified {
		client.Mechanism = "EXTERNAL"
	}
	c.core, err = c.Open(session.ConnectionSpec{User: user, Client: client, Lifecycle: spec.RabbitMQLifecycle, OrderedConfirms: true, UncountedRequeue: true})
	if err != nil {
		return err
	}
	if c.vhost, err = c.core.Enter(vhost); err != nil && fault.Of(err).Kind == fault.NotFound {
		return packet.Errorf(packet.NotAuthorized, "%v", err)
	}
	c.maxInput = c.maxPacket
	c.ExpectInput(keepAlive * 3 / 2)
	return err
}

// identify returns who the client says it is, and its virtual host. As in RabbitMQ, a user name may be "VHOST:USER".
func (c *connection) identify(connect *packet.Connect) (credentials session.Credentials, vhost string, err error) {
	address, _ := c.Reached()
	mappings := c.broker.Admin.MQTTMappings()
	vhost, user := mappings.OfPort(address.Port()), string(connect.User)
	if i := strings.LastIndexByte(user, ':'); i >= 0 {
		vhost, user = user[:i], user[i+1:]
	}
	if connect.HasSecret {
		return session.Credentials{User: user, Password: string(connect.Password)}, vhost, nil
	}
	credentials, err = c.Certificate()
	if err != nil || user != "" && user != credentials.User {
		return credentials, "", packet.Errorf(packet.BadCredentials, "the client must send a user name and a password, or have a TLS certificate for its user")
	}
	if mapped, ok := mappings.OfCertificate(credentials.User); ok {
		vhost = mapped
	}
	return credentials, vhost, nil
}

// connect is the rest of the handshake, which may have to wait for the session's last connection to close.
func (c *connection) connect() error {
	r := c.request
	c.request = nil
	client, resumed, err := c.broker.MQTT.Connect(c.core, c.vhost, r.ConnectSpec)
	if err != nil {
		return err
	}
	c.Append(func(b []byte) []byte { return c.appendAcceptance(b, r, resumed) })
	c.client, c.accepted = client, true
	return client.Start()
}

func (c *connection) appendAcceptance(b []byte, r *request, resumed bool) []byte {
	properties := packet.Properties(nil).
		Append(packet.Property{ID: packet.MaximumPacketSize, Number: uint32(c.maxPacket)}).
		Append(packet.Property{ID: packet.TopicAliasMaximum, Number: maxAliases})
	if r.assignedID {
		properties = properties.Append(packet.Property{ID: packet.AssignedClientID, Data: []byte(r.ClientID)})
	}
	return packet.AppendConnack(b, c.version, packet.Success, resumed, properties)
}
