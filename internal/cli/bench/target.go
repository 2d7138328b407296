package bench

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// A Target is a broker to measure, and a column of the report.
type Target struct {
	Label    string
	Address  amqpclient.Address
	Protocol Protocol
	Quorum   bool // its durable queues are quorum queues
	PID      int  // the broker's process on this machine, or 0
}

// A Protocol is what a target is spoken to in.
type Protocol uint8

// The protocols.
const (
	AMQP Protocol = iota
	AMQP10
	Native
	Stream
	STOMP
	MQTT
)

// Limitation says what the protocol cannot run, to follow "speaks", or "".
func (p Protocol) Limitation() string {
	return map[Protocol]string{
		Stream: "the stream protocol, which can run only tail, replay, and a workload with --streams",
		STOMP:  "STOMP, which cannot run a workload that declares an exchange or a stream",
		MQTT:   "MQTT, which can run only the workloads whose names begin with mqtt-",
	}[p]
}

// schemes are those of targets. Their URLs are otherwise like AMQP's.
var schemes = map[string]struct {
	protocol   Protocol
	like, port string
}{
	"amqp":                {AMQP, "amqp", "5672"},
	"amqps":               {AMQP, "amqps", "5671"},
	"amqp10":              {AMQP10, "amqp", "5672"},
	"amqp10+tls":          {AMQP10, "amqps", "5671"},
	"leveret":             {Native, "amqp", "8888"},
	"leverets":            {Native, "amqps", "8888"},
	"mqtt":                {MQTT, "amqp", "1883"},
	"mqtts":               {MQTT, "amqps", "8883"},
	"rabbitmq-stream":     {Stream, "amqp", "5552"},
	"rabbitmq-stream+tls": {Stream, "amqps", "5551"},
	"stomp":               {STOMP, "amqp", "61613"},
	"stomp+tls":           {STOMP, "amqps", "61614"},
}

// ParseTarget parses "[LABEL=]URL". Neither an error nor the label that it
// makes up holds the password. The user and password are empty unless given.
func ParseTarget(text string, secure *tls.Config) (t Target, err error) {
	if label, rest, ok := strings.Cut(text, "="); ok && !strings.ContainsAny(label, ":/@") {
		t.Label, text = label, rest
	}
	u, err := amqpclient.ParseURL(text, slices.Sorted(maps.Keys(schemes))...)
	if err != nil {
		return Target{}, err
	}
	name := u.Scheme
	scheme := schemes[name]
	t.Protocol, u.Scheme, u.Host = scheme.protocol, scheme.like, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.port))
	t.Address, err = amqpclient.Address{VHost: "/"}.At(u.String(), secure)
	t.Label = cmp.Or(t.Label, name+"://"+t.Address.HostPort)
	return t, err
}

func (t Target) dial(ctx context.Context, fail func(error)) (connection, error) {
	switch t.Protocol {
	case Native:
		return dialNative(ctx, t.Address, fail)
	case Stream:
		return dialStream(ctx, t.Address, fail)
	case STOMP:
		return dialSTOMP(ctx, t, fail)
	case AMQP10:
		return dialAMQP10(ctx, t.Address, fail)
	case MQTT:
		return dialMQTT(ctx, t.Address, fail)
	default:
		return dialAMQP(ctx, t.Address, fail)
	}
}
