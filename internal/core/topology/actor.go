package topology

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// An Owner is the connection behind an [Actor].
type Owner interface {
	// Revoke takes back the unacked deliveries from a queue that has been taken over.
	// It must not wait for the connection's turn, which may be stuck.
	Revoke(q *Queue) []queue.Return
}

// Rights are the permissions that matter only once a request has found, or not found, its objects.
type Rights interface {
	// AllowFlow is asked about a new object's dead-letter or alternate exchange.
	AllowFlow(from, to spec.Label) error
	// AllowBindingKey is asked about each key that is bound or unbound.
	AllowBindingKey(source *Exchange, key string) error
	// MayRemoveOwnerless is the exception in X8: an administrator may delete or
	// empty a queue that waits for its owner.
	MayRemoveOwnerless() bool
	// MaySwitchEvents is asked before [spec.EventExchange] is made.
	MaySwitchEvents() bool
}

// An Actor is whoever asks for a change: one client's connection, or one request of
// an operator's. It is the identity of X1, which no client can name. One goroutine
// acts for it at a time.
type Actor struct {
	Owner    Owner
	Rights   Rights
	Defaults spec.Lifecycle // for the queues that it declares
	Effects  queue.Effects

	mu    sync.Mutex // any goroutine may take a queue from it
	owned map[*Queue]struct{}
}
