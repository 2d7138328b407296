package spec

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// MaxNameSize bounds names, keys and tags, in bytes. It is the size of AMQP's short string.
const MaxNameSize = 255

const (
	reservedPrefix   = "amq."
	serverNamePrefix = "amq.gen-"
)

// A Kind is a kind of object, as errors and events name it.
type Kind string

// The kinds.
const (
	KindQueue    Kind = "queue"
	KindExchange Kind = "exchange"
	KindVHost    Kind = "vhost"
	KindBroker   Kind = "broker"
	KindMember   Kind = "member" // of a cluster

	// Only the audit trail has these.

	KindUser            Kind = "user"
	KindPermission      Kind = "permission"
	KindTopicPermission Kind = "topic-permission"
	KindUserLimits      Kind = "user-limits"
	KindVHostLimits     Kind = "vhost-limits"
	KindPolicy          Kind = "policy"
	KindOperatorPolicy  Kind = "operator-policy"
	KindParameter       Kind = "parameter"
	KindConnection      Kind = "connection"
	KindDefinitions     Kind = "definitions"
	KindBackup          Kind = "backup"
)

// Kinds are all of the kinds.
var Kinds = []Kind{
	KindQueue, KindExchange, KindVHost, KindBroker, KindMember, KindUser, KindPermission, KindTopicPermission, KindUserLimits,
	KindVHostLimits, KindPolicy, KindOperatorPolicy, KindParameter, KindConnection, KindDefinitions, KindBackup,
}

// A Label names a queue or an exchange for an error.
type Label struct {
	VHost string
	Kind  Kind
	Name  string
}

// String has the form of RabbitMQ's error texts: "queue 'orders' in vhost '/'".
func (l Label) String() string {
	return string(l.Kind) + " " + fault.Quote(l.Name) + " in vhost " + fault.Quote(l.VHost)
}

// CheckName refuses a name that AMQP clients could not spell. what is such as "user".
func CheckName(what, name string) error {
	if len(name) > MaxNameSize || !utf8.ValidString(name) || strings.ContainsAny(name, "\r\n") {
		return fault.New(fault.PreconditionFailed, "a %s's name is at most %d bytes of UTF-8, on one line; %s is not",
			what, MaxNameSize, fault.Quote(name[:min(len(name), MaxNameSize)]))
	}
	return nil
}

// IsReserved reports whether only the broker may give an object this name.
func IsReserved(name string) bool { return strings.HasPrefix(name, reservedPrefix) }

// CheckUnreserved is CheckName for a queue or an exchange that a client names.
func CheckUnreserved(kind Kind, name string) error {
	if IsReserved(name) {
		return fault.New(fault.AccessRefused, "%s name %s contains reserved prefix 'amq.*'", kind, fault.Quote(name))
	}
	return CheckName(string(kind), name)
}

// RandomName returns a name that nobody can guess.
func RandomName(prefix string) string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return prefix + base64.RawURLEncoding.EncodeToString(id[:])
}

// NewServerName returns a name for a queue that was declared without one.
func NewServerName() string { return RandomName(serverNamePrefix) }

// IsServerName reports whether NewServerName could have returned name.
func IsServerName(name string) bool { return strings.HasPrefix(name, serverNamePrefix) }
