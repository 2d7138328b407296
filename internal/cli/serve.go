package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/cluster/peer"
	"github.com/leveret-mq/leveret/internal/server"
)

type serve struct {
	Config  string `placeholder:"FILE" help:"A TOML file of these settings. Flags come first, then variables, then the file."`
	DataDir string `default:"./leveret-data" placeholder:"DIR" help:"Where everything is stored (${default})."`

	AMQP    []string `name:"amqp" default:"127.0.0.1:5672" placeholder:"HOST:PORT" help:"Where to serve AMQP 0-9-1; empty for nowhere (${default}). Repeat it for more listeners. An address may begin with tls:// or plain://."`
	Native  []string `default:"127.0.0.1:8888" placeholder:"HOST:PORT" help:"The same for the native protocol (${default})."`
	HTTP    []string `name:"http" default:"127.0.0.1:15672" placeholder:"HOST:PORT" help:"The same for HTTP (${default})."`
	MQTT    []string `name:"mqtt" placeholder:"HOST:PORT" help:"The same for MQTT, which is off unless this is given."`
	Stream  []string `placeholder:"HOST:PORT" help:"The same for RabbitMQ's stream protocol, which is off unless this is given."`
	STOMP   []string `name:"stomp" placeholder:"HOST:PORT" help:"The same for STOMP, which is then also served over WebSocket, at /ws on the HTTP port."`
	Monitor []string `placeholder:"HOST:PORT" help:"A plain port that serves only /healthz, /readyz and /metrics, and answers during recovery."`

	WebSocketOrigins []string `name:"websocket-origins" placeholder:"ORIGIN" help:"Other sites whose pages may open a WebSocket, such as https://app.example.com, or * for all."`

	LogLevel          string `default:"info" enum:"debug,info,warn,error" help:"The least that is logged: ${enum}."`
	LogFormat         string `default:"text" enum:"text,json" help:"How the log is written: ${enum}."`
	MetricsPerQueue   bool   `help:"Let the metrics, which need no sign-in, name each queue, exchange and virtual host."`
	IdentifyAsLeveret bool   `help:"Tell clients that the product is Leveret, not RabbitMQ 4.2.0."`

	Definitions            string `placeholder:"FILE" help:"A definitions file to import at each start, before the ports open."`
	SkipRefusedDefinitions bool   `help:"Start even if parts of that file cannot be carried over, and log them."`

	Cluster clusterFlags `embed:"" group:"Cluster"`
	Proxies proxyFlags   `embed:"" group:"Proxies"`
	Admin   firstAdmin   `embed:"" group:"First administrator"`
	TLS     tlsFiles     `embed:"" group:"TLS"`
	OAuth   oauthFlags   `embed:"" group:"OAuth 2"`
	Limits  limits       `embed:"" group:"Limits"`

	fromFile   []string // the flags whose values the file gave
	overridden []string // the variables that win over a key of the file
}

type proxyFlags struct {
	ProxyProtocol   []string `placeholder:"CIDR" help:"Addresses whose connections begin with a PROXY preamble, of version 1 or 2."`
	TrustedProxies  []string `placeholder:"CIDR" help:"Addresses whose X-Forwarded-For, -Proto, -Host and -Prefix headers count."`
	StreamAdvertise []string `placeholder:"HOST:PORT" help:"The address that stream clients are told to connect to, such as a load balancer's (the one that each has reached)."`
	HTTPPrefix      string   `name:"http-prefix" placeholder:"PATH" help:"The path under which a proxy serves the console and the API, such as /mq."`
}

type clusterFlags struct {
	Node              string `placeholder:"NAME" help:"This node's name in --peers."`
	Peers             string `placeholder:"NAME=HOST:PORT,..." help:"Every node of the cluster, this one included. Give each node the same list."`
	ClusterSecretFile string `placeholder:"FILE" help:"A file with the secret that all nodes share, of at least 16 characters."`
	ClusterListen     string `placeholder:"HOST:PORT" help:"Where to listen for the other nodes (this node's address in --peers; for a host name, that port on all interfaces)."`
}

func (f clusterFlags) secret() (string, error) {
	if f.ClusterSecretFile == "" {
		return "", nil
	}
	secret, err := peer.ReadSecret(f.ClusterSecretFile)
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", f.ClusterSecretFile)
	}
	if err != nil {
		return "", blame("cluster-secret-file", err)
	}
	return secret, nil
}

// limits are zero unless set, so that the broker's own defaults hold.
type limits struct {
	MaxMessageSize     size          `placeholder:"SIZE" help:"Largest message body (16MiB)."`
	MaxFrameSize       size          `placeholder:"SIZE" help:"Largest AMQP frame, and so a message's properties (128KiB)."`
	MaxTableDepth      int           `placeholder:"N" help:"How deep headers and arguments may nest (64)."`
	MaxChannels        int           `placeholder:"N" help:"Channels on a connection (2047)."`
	MaxConsumers       int           `placeholder:"N" help:"Consumers on a connection (200000)."`
	MaxUnacked         int           `placeholder:"N" help:"Unacknowledged deliveries on a connection (1000000, less with under 1GiB of memory)."`
	MaxConnections     int           `placeholder:"N" help:"Connections (100000)."`
	MaxHandshakes      int           `placeholder:"N" help:"Clients that have not signed in yet (10000, less with under 2.5GiB of memory)."`
	MaxTransactionSize size          `placeholder:"SIZE" help:"What a connection's open transactions may hold (256MiB, less with under 2GiB of memory)."`
	MaxHandshakeSize   size          `placeholder:"SIZE" help:"Largest frame before sign-in (16KiB)."`
	HandshakeTimeout   time.Duration `placeholder:"DURATION" help:"Time allowed for signing in (10s)."`
	AckTimeout         time.Duration `placeholder:"DURATION" help:"Time allowed for acknowledging a delivery (30m)."`
	MemoryLimit        size          `placeholder:"SIZE" help:"Memory to stay under (the container's limit, or the machine's memory)."`
	DiskFreeLimit      size          `placeholder:"SIZE" help:"Free disk space under which publishing is blocked (64MiB)."`
}

func (c *serve) Run(s *session, parsed *kong.Context) error {
	places := c.places(parsed)
	s.rest = func() error { return places.locate(c.serve(s)) }
	return nil
}

func (c *serve) serve(s *session) error {
	// A closed terminal, a log rotation or a log reader that has gone is no reason to drop the clients.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	config, err := c.config(s)
	if err != nil {
		return err
	}
	if config.MemoryLimit > 0 {
		// The rest is for the binary, SQLite and the collector's overshoot.
		before := debug.SetMemoryLimit(-1)
		debug.SetMemoryLimit(min(before, config.MemoryLimit/4*3))
		defer debug.SetMemoryLimit(before)
	}
	defer server.PaceCollector()()
	systemd := supervisor{config.Logger}
	systemd.tell("recovering the data directory")
	broker, err := leveret.Start(config)
	if err != nil {
		return err
	}
	for _, l := range broker.Listeners() {
		_, _ = fmt.Fprintln(s.stdout, l.Protocol, "listening on", l.Addr) // no reason to stop the broker
	}
	for _, variable := range c.overridden {
		config.Logger.Warn("a variable overrides a key of the settings file", "variable", variable, "file", c.Config)
	}
	config.Logger.Info("started", "data-dir", c.DataDir)
	systemd.attend(broker, s.ctx.Done())
	return broker.Close()
}

func (c *serve) config(s *session) (leveret.Config, error) {
	var level slog.Level
	err := level.UnmarshalText([]byte(c.LogLevel))
	options := &slog.HandlerOptions{Level: level}
	logger := slog.New(slog.NewTextHandler(s.stderr, options))
	if c.LogFormat == "json" {
		logger = slog.New(slog.NewJSONHandler(s.stderr, options))
	}
	password, passwordErr := c.Admin.password()
	secure, tlsErr := c.TLS.config(logger)
	secret, secretErr := c.Cluster.secret()
	oauth, oauthErr := c.OAuth.config()
	l := &c.Limits
	return leveret.Config{
		DataDir: c.DataDir, AMQP: listed(c.AMQP), Native: listed(c.Native), HTTP: listed(c.HTTP), Monitor: listed(c.Monitor),
		ProxyProtocol: listed(c.Proxies.ProxyProtocol), TrustedProxies: listed(c.Proxies.TrustedProxies), HTTPPrefix: c.Proxies.HTTPPrefix,
		MQTT:   listed(c.MQTT),
		Stream: listed(c.Stream), StreamAdvertise: listed(c.Proxies.StreamAdvertise),
		STOMP: listed(c.STOMP), WebSocketOrigins: listed(c.WebSocketOrigins),
		Definitions: c.Definitions, SkipRefusedDefinitions: c.SkipRefusedDefinitions,
		Node: c.Cluster.Node, Peers: c.Cluster.Peers, ClusterSecret: secret, ClusterListen: c.Cluster.ClusterListen,
		Logger: logger, TLS: secure, AdminUser: c.Admin.User, AdminPassword: password, OAuth: oauth,
		IdentifyAsLeveret: c.IdentifyAsLeveret, MetricsPerQueue: c.MetricsPerQueue,
		MaxMessageSize: int(l.MaxMessageSize), MaxFrameSize: int(l.MaxFrameSize), MaxTableDepth: l.MaxTableDepth,
		MaxChannels: l.MaxChannels, MaxConsumers: l.MaxConsumers, MaxUnacked: l.MaxUnacked, MaxConnections: l.MaxConnections,
		MaxTransactionSize: int(l.MaxTransactionSize), MaxHandshakeSize: int(l.MaxHandshakeSize), MaxHandshakes: l.MaxHandshakes,
		HandshakeTimeout: l.HandshakeTimeout, AckTimeout: l.AckTimeout,
		MemoryLimit: cmp.Or(int64(l.MemoryLimit), server.AvailableMemory()), DiskFreeLimit: int64(l.DiskFreeLimit),
	}, cmp.Or(err, passwordErr, tlsErr, secretErr, oauthErr)
}
