package bench

import (
	"cmp"
	"crypto/tls"
	"net"
	"strings"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// A Target is a broker to measure, and a column of the report.
type Target struct {
	Label   string
	Address amqpclient.Address
	Native  bool // it is spoken to in the native protocol, not in AMQP
	Stream  bool // or in RabbitMQ's stream protocol
	STOMP   bool // or in STOMP
	AMQP10  bool // or in AMQP 1.0
	Quorum  bool // its durable queues are quorum queues
	PID     int  // the broker's process on this machine, or 0
}

// otherSchemes are those that are not AMQP's. Their URLs are otherwise like its.
var otherSchemes = map[string]struct {
	like, port string
	stream     bool
}{
	"amqp10":              {"amqp", "5672", false},
	"amqp10+tls":          {"amqps", "5671", false},
	"leveret":             {"amqp", "8888", false},
	"leverets":            {"amqps", "8888", false},
	"rabbitmq-stream":     {"amqp", "5552", true},
	"rabbitmq-stream+tls": {"amqps", "5551", true},
	"stomp":               {"amqp", "61613", false},
	"stomp+tls":           {"amqps", "61614", false},
}

// ParseTarget parses "[LABEL=]URL". Neither an error nor the label that it
// makes up holds the password. The user and password are empty unless given.
func ParseTarget(text string, secure *tls.Config) (t Target, err error) {
	if label, rest, ok := strings.Cut(text, "="); ok && !strings.ContainsAny(label, ":/@") {
		t.Label, text = label, rest
	}
	u, err := amqpclient.ParseURL(text, "amqp", "amqps", "amqp10", "amqp10+tls", "leveret", "leverets", "rabbitmq-stream", "rabbitmq-stream+tls", "stomp", "stomp+tls")
	if err != nil {
		return Target{}, err
	}
	scheme := u.Scheme
	if other, ok := otherSchemes[scheme]; ok {
		t.Native, t.Stream, t.STOMP = strings.HasPrefix(scheme, "leveret"), other.stream, strings.HasPrefix(scheme, "stomp")
		t.AMQP10 = strings.HasPrefix(scheme, "amqp10")
		u.Scheme, u.Host = other.like, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), other.port))
	}
	t.Address, err = amqpclient.Address{VHost: "/"}.At(u.String(), secure)
	t.Label = cmp.Or(t.Label, scheme+"://"+t.Address.HostPort)
	return t, err
}
