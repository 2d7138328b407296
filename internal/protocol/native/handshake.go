package native

import (
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const (
	protocolVersion  = 1
	defaultHeartbeat = 60_000 // milliseconds
	leastHeartbeat   = 100
)

// Handshake implements [driver.Codec]. It is one request.
func (c *connection) Handshake(input []byte) (progress driver.Progress, err error) {
	contents, err := c.nextFrame(input, &progress)
	if err != nil || progress.Need > 0 {
		return progress, err
	}
	return progress, c.open(contents)
}

func (c *connection) open(contents []byte) error {
	e, err := c.in.decode(contents, c.maxOverhead)
	if err != nil {
		return err
	}
	r := e.GetOpenConnection()
	if r == nil {
		return refuse(commandInvalid, "the first request must be an OpenConnectionRequest")
	}
	name := r.ClientProperties["connection_name"]
	c.SetName(name[:min(len(name), maxShort)])
	response := &pb.Response{ReqId: r.ReqId}
	err = c.signIn(r)
	if err == nil {
		response.Result = &pb.Response_Connection{Connection: c.agree(r)}
	}
	c.respond(response, err)
	return err
}

func (c *connection) signIn(r *pb.OpenConnectionRequest) error {
	if r.Version < protocolVersion {
		return fault.New(fault.NotImplemented, "protocol version %d is not spoken here; this broker speaks version %d", r.Version, protocolVersion)
	}
	credentials, err := c.credentials(r)
	if err != nil {
		return err
	}
	user, err := c.SignIn(credentials)
	if err != nil {
		return err
	}
	c.channels = map[string]*channel{}
	c.core, err = c.Open(session.ConnectionSpec{
		User: user, AckByID: true, LateConfirms: true, Client: c.describeClient(r),
		Lifecycle: spec.Lifecycle{AutoDelete: spec.Drained, OwnerExit: spec.Park},
	})
	return err
}

func (c *connection) credentials(r *pb.OpenConnectionRequest) (session.Credentials, error) {
	switch r.Mechanism {
	case pb.Mechanism_MECHANISM_PASSWORD:
		return session.Credentials{User: r.User, Password: string(r.Password)}, nil
	case pb.Mechanism_MECHANISM_EXTERNAL:
		return c.Certificate()
	}
	return session.Credentials{}, refuse(commandInvalid, "unknown authentication mechanism %d", r.Mechanism)
}

// heartbeatOf returns the interval in milliseconds, or 0 for none.
func heartbeatOf(r *pb.OpenConnectionRequest) uint32 {
	switch {
	case r.HeartbeatMs == nil:
		return defaultHeartbeat
	case *r.HeartbeatMs == 0:
		return 0
	}
	return max(*r.HeartbeatMs, leastHeartbeat)
}

func (c *connection) describeClient(r *pb.OpenConnectionRequest) session.Client {
	client := session.Client{
		Protocol: "Leveret 1", Mechanism: "PLAIN",
		Heartbeat: time.Duration(heartbeatOf(r)) * time.Millisecond, ChannelMax: c.server.limits.Channels,
	}
	if r.Mechanism == pb.Mechanism_MECHANISM_EXTERNAL {
		client.Mechanism = "EXTERNAL"
	}
	for _, name := range slices.Sorted(maps.Keys(r.ClientProperties)) {
		client.Properties = client.Properties.Append(name, field.String(r.ClientProperties[name]))
	}
	return client
}

// agree settles the terms of the connection.
func (c *connection) agree(r *pb.OpenConnectionRequest) *pb.ConnectionResult {
	limits := &c.server.limits
	// Properties take more room here than in AMQP, and have a request around them.
	c.maxBody, c.maxOverhead = limits.MessageSize, 2*limits.FrameSize
	if r.MaxBodySize > 0 {
		c.maxBody = min(c.maxBody, count(r.MaxBodySize))
	}
	heartbeat := heartbeatOf(r)
	if heartbeat > 0 {
		beat := appendFrame(nil, &pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Heartbeat{}})
		c.KeepAlive(time.Duration(heartbeat)*time.Millisecond, beat)
	}
	return &pb.ConnectionResult{
		Version: protocolVersion, MaxBodySize: uint32(c.maxBody), MaxOverheadSize: uint32(c.maxOverhead),
		HeartbeatMs: heartbeat, MaxChannels: uint32(limits.Channels), ExpiresInMs: c.expiresIn(),
		ServerProperties: map[string]string{"product": "Leveret", "version": version.Number},
	}
}
