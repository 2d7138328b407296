// Package route decides which of an exchange's bindings a message matches. It
// calls packages field and fault, does no I/O and has no locks: the caller
// holds a write lock for Add and Remove, and a read lock for Match.
package route

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// A Kind is a type of exchange, as clients spell it.
type Kind string

// The kinds of exchange.
const (
	Direct         Kind = "direct"
	Fanout         Kind = "fanout"
	Topic          Kind = "topic"
	Headers        Kind = "headers"
	ConsistentHash Kind = "x-consistent-hash"
	// FederationUpstream is what a federation link declares at its upstream.
	FederationUpstream Kind = "x-federation-upstream"
)

// ReadsProperties reports whether a match depends on more than the key.
func (k Kind) ReadsProperties() bool {
	return k == Headers || k == ConsistentHash || k == FederationUpstream
}

// ParseKind returns the kind with that name.
func ParseKind(name string) (Kind, bool) {
	switch kind := Kind(name); kind {
	case Direct, Fanout, Topic, Headers, ConsistentHash, FederationUpstream:
		return kind, true
	}
	return "", false
}

// An Input is the parts of a message that routing may look at.
type Input struct {
	Key                      []byte
	Headers                  field.Table
	MessageID, CorrelationID []byte
	Timestamp                uint64
	HasTimestamp             bool
}

// A Table holds one exchange's bindings to destinations of type T. The
// amortized cost of Add and Remove does not depend on how many it holds.
type Table[T comparable] interface {
	// Check refuses a binding that makes no sense for this kind of exchange.
	Check(key string, args field.Table) error
	// Add adds a binding that passed Check and is not in the table. The
	// arguments are sorted.
	Add(key string, args field.Table, to T)
	// Remove removes a binding that was added.
	Remove(key string, args field.Table, to T)
	// Match appends the message's destinations to out, in no set order and
	// perhaps more than once. It writes nothing else, so calls may overlap.
	Match(in *Input, out []T) []T
}

// New returns an empty table, or refuses the exchange's arguments. Consistent
// hashing places a destination by its name, which must differ from every other
// destination's and be the same after a restart.
func New[T comparable](kind Kind, exchangeArgs field.Table, name func(T) string) (Table[T], error) {
	switch kind {
	case Direct:
		return new(direct[T]), nil
	case Fanout:
		return new(fanout[T]), nil
	case Topic:
		return new(topic[T]), nil
	case Headers:
		return new(headers[T]), nil
	case ConsistentHash:
		return newConsistentHash(exchangeArgs, name)
	case FederationUpstream:
		return newFederationUpstream[T](exchangeArgs)
	}
	return nil, fault.New(fault.PreconditionFailed, "unknown exchange type %s", fault.Quote(kind))
}
