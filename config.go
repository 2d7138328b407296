package leveret

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/server"
)

// Config is what a broker is started with. Only DataDir is required.
type Config struct {
	// DataDir holds all that the broker stores. It is made if it is missing.
	DataDir string

	// AMQP, Native and HTTP are each a HOST:PORT to listen on, or several with commas
	// between them. Port 0 picks a free one. With no address, that protocol is not served.
	// An address may say what it speaks, as in "plain://:5672,tls://:5671".
	AMQP, Native, HTTP string
	// MQTT is the same for MQTT, which the HTTP port then serves over WebSocket too.
	MQTT string
	// Stream is the same for RabbitMQ's stream protocol.
	Stream string
	// StreamAdvertise is the HOST:PORT that stream clients are told to connect to. By default
	// that is the address which each has reached. It may be two: "plain://mq:5552,tls://mq:5551".
	StreamAdvertise string
	// STOMP is the addresses for STOMP. With any, it is also served over WebSocket, at /ws of the HTTP addresses.
	STOMP string
	// WebSocketOrigins lists the other sites whose pages may open a WebSocket, as in
	// "https://app.example.com,https://*.example.org", or is "*" for all. No such page can sign in as guest.
	WebSocketOrigins string
	// Monitor is the addresses of a port that serves only /healthz, /readyz and /metrics.
	// It answers while Start recovers the data, and is plain unless it says tls://.
	Monitor string

	// TLS, if set, is used on every listener that does not say plain://. A client whose
	// certificate it verifies may sign in as the user with the certificate's common name.
	TLS *tls.Config

	// ProxyProtocol and TrustedProxies each list addresses and networks, as in "10.0.0.0/8,::1".
	// Connections from the first begin with a PROXY preamble that names the client.
	// HTTP requests from the second may do so in X-Forwarded headers.
	ProxyProtocol, TrustedProxies string
	// HTTPPrefix is the path, such as "/mq", under which a proxy serves the console and the API.
	HTTPPrefix string

	// Logger gets the broker's log. With none, nothing is logged.
	Logger *slog.Logger

	// AdminUser and AdminPassword are the first administrator of a new data
	// directory. Without them it is guest/guest, from loopback only, unless
	// Definitions has users.
	AdminUser, AdminPassword string

	// OAuth, unless it is zero, lets clients sign in with an issuer's tokens too.
	OAuth OAuth

	// IdentifyAsLeveret makes AMQP's server properties "product" and "version"
	// Leveret's own. By default they are RabbitMQ's, which some clients look for.
	IdentifyAsLeveret bool

	// MetricsPerQueue gives each queue series of its own at /metrics, which
	// needs no sign-in. By default the queues are summed.
	MetricsPerQueue bool

	// Definitions is the path of a definitions file, RabbitMQ's or Leveret's, to
	// import at each start before any port opens. If a part of it cannot be carried
	// over, Start fails, or with SkipRefusedDefinitions logs that part and takes the rest.
	// A member of a cluster imports it the first time that it leads.
	Definitions            string
	SkipRefusedDefinitions bool
	// DefinitionsJSON is what such a file would hold, for a program that has it in memory. Set at most one of the two.
	DefinitionsJSON []byte

	// Node, Peers and ClusterSecret together make the broker a member of a cluster.
	// Node is this member's name. Peers lists every member, this one included, as
	// "n0=10.0.0.1:7888,n1=10.0.0.2:7888,n2=10.0.0.3:7888". All need the same secret.
	Node, Peers, ClusterSecret string
	// ClusterListen is the HOST:PORT to listen on for the other members. By default it is
	// this member's entry in Peers if that has an IP address or localhost, and otherwise
	// the entry's port on all interfaces.
	ClusterListen string
	// ClusterDial, if set, opens the TCP connections to the other members. TLS is added to them.
	ClusterDial func(ctx context.Context, address string) (net.Conn, error)

	// A limit that is zero takes its default. docs/reference/limits.md has the table.

	// MaxMessageSize is the largest body, in bytes.
	MaxMessageSize int
	// MaxFrameSize is the largest AMQP frame, and so bounds a message's properties.
	MaxFrameSize int
	// MaxTableDepth is how deep tables and arrays may nest in headers and arguments.
	MaxTableDepth int
	// MaxChannels, MaxConsumers and MaxUnacked are for each connection.
	MaxChannels, MaxConsumers, MaxUnacked int
	// MaxConnections is how many clients may be signed in.
	MaxConnections int
	// MaxHandshakes is how many may not have signed in yet. More wait their turn,
	// and one address gets at most half.
	MaxHandshakes int
	// MaxTransactionSize is the bytes that a connection's open transactions may hold.
	MaxTransactionSize int
	// MaxHandshakeSize is the largest frame before sign-in.
	MaxHandshakeSize int
	// HandshakeTimeout is how long a client may take to sign in.
	HandshakeTimeout time.Duration
	// AckTimeout is how long a delivery may go unacknowledged before its channel is closed.
	AckTimeout time.Duration
	// MemoryLimit is the bytes that the whole process should stay under. By
	// default it is the container's limit, or else the machine's memory. Start
	// leaves the garbage collector alone, so set GOMEMLIMIT to about 75% of it.
	MemoryLimit int64
	// DiskFreeLimit is the free bytes under which publishing is blocked.
	DiskFreeLimit int64
}

// largest keeps sizes, with their overheads, inside the 32-bit lengths of the formats.
const largest = 512 << 20

func (c *Config) node() (server.Config, error) {
	err := cmp.Or(
		hostAndPort("ClusterListen", c.ClusterListen),
		within("MaxMessageSize", c.MaxMessageSize, 1, largest),
		within("MaxFrameSize", c.MaxFrameSize, wire.FrameMinSize, largest),
		within("MaxTableDepth", c.MaxTableDepth, 1, field.MaxDepth),
		within("MaxChannels", c.MaxChannels, 1, math.MaxUint16),
		within("MaxConsumers", c.MaxConsumers, 1, math.MaxInt32),
		within("MaxUnacked", c.MaxUnacked, 1, math.MaxInt32),
		within("MaxConnections", c.MaxConnections, 1, math.MaxInt32),
		within("MaxHandshakes", c.MaxHandshakes, 1, math.MaxInt32),
		within("MaxTransactionSize", c.MaxTransactionSize, 1, math.MaxInt),
		within("MaxHandshakeSize", c.MaxHandshakeSize, wire.FrameMinSize, largest),
		within("HandshakeTimeout", c.HandshakeTimeout, time.Millisecond, math.MaxInt64),
		within("AckTimeout", c.AckTimeout, time.Millisecond, math.MaxInt64),
		within("MemoryLimit", c.MemoryLimit, 1<<20, math.MaxInt64),
		within("DiskFreeLimit", c.DiskFreeLimit, 1, math.MaxInt64),
	)
	if (c.AdminUser == "") != (c.AdminPassword == "") {
		err = errors.New("the first administrator needs both a name and a password")
	}
	if c.Definitions != "" && c.DefinitionsJSON != nil {
		err = errors.New("set either Definitions or DefinitionsJSON, not both")
	}
	if t := c.TLS; t != nil && len(t.Certificates) == 0 && t.GetCertificate == nil && t.GetConfigForClient == nil {
		err = errors.New("the TLS configuration has no certificate")
	}
	return server.Config{
		DataDir: c.DataDir, AMQP: c.AMQP, Native: c.Native, HTTP: c.HTTP, TLS: c.TLS, OwnName: c.IdentifyAsLeveret,
		Monitor: c.Monitor, ProxyProtocol: c.ProxyProtocol, TrustedProxies: c.TrustedProxies, HTTPPrefix: c.HTTPPrefix,
		Stream: c.Stream, StreamAdvertise: c.StreamAdvertise,
		MQTT: c.MQTT, STOMP: c.STOMP, WebSocketOrigins: c.WebSocketOrigins,
		MetricsPerQueue: c.MetricsPerQueue, SingleSignOn: c.OAuth.ClientID != "",
		Definitions: server.Definitions{Path: c.Definitions, Text: c.DefinitionsJSON, SkipRefused: c.SkipRefusedDefinitions},
		Broker: broker.Config{
			Logger: c.Logger, FirstUser: admin.FirstUser{Name: c.AdminUser, Password: c.AdminPassword},
			Limits: spec.Limits{
				MessageSize: c.MaxMessageSize, FrameSize: c.MaxFrameSize, TableDepth: c.MaxTableDepth,
				Channels: c.MaxChannels, Consumers: c.MaxConsumers, Unacked: c.MaxUnacked, Connections: c.MaxConnections,
				TransactionSize: c.MaxTransactionSize, HandshakeSize: c.MaxHandshakeSize, Handshakes: c.MaxHandshakes,
				HandshakeTimeout: c.HandshakeTimeout, AckTimeout: c.AckTimeout,
				Memory: cmp.Or(c.MemoryLimit, server.AvailableMemory()), DiskFree: c.DiskFreeLimit,
			},
		},
	}, err
}

func within[T int | int64 | time.Duration](name string, value, least, most T) error {
	switch {
	case value != 0 && value < least:
		return &server.SettingError{Name: name, Cause: fmt.Errorf("it is %v, and must be at least %v", value, least)}
	case value > most:
		return &server.SettingError{Name: name, Cause: fmt.Errorf("it is %v, and must be at most %v", value, most)}
	}
	return nil
}

func hostAndPort(name, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil && address != "" {
		return &server.SettingError{Name: name, Cause: fmt.Errorf("%q is not HOST:PORT", address)}
	}
	return nil
}
