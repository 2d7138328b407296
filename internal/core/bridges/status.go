package bridges

import (
	"context"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
)

// A Kind is a kind of bridge.
type Kind string

// The kinds. The last two are federation's links.
const (
	KindShovel   Kind = "shovel"
	KindExchange Kind = "exchange"
	KindQueue    Kind = "queue"
)

// A State says whether a bridge has both of its connections.
type State string

// The states.
const (
	Starting State = "starting"
	Running  State = "running"
	Failed   State = "error"   // until it runs again
	Stopped  State = "stopped" // see [Parameter.Stopped]
)

// WhyStopped is the reason for the state Stopped.
const WhyStopped = "it was restored from a backup, and would share another broker's messages with the original; " +
	"an administrator can start it once the original is gone"

// StateName returns RabbitMQ's word for a state.
func (k Kind) StateName(s State) string {
	if k == KindShovel && s == Failed {
		return "terminated"
	}
	return string(s)
}

// A Status describes a bridge. It holds no password.
type Status struct {
	ID       string // the same after a restart
	Kind     Kind
	VHost    string
	Name     string // of the shovel, or of the exchange or queue here
	Upstream string
	Owner    Owner

	From, To    Place
	ConsumerTag string

	State State
	Since time.Time
	// Of one that runs.
	Blocked  bool // an alarm at the target holds it up
	Retrying bool // it holds messages that it cannot pass on

	Moved     meter.Figure
	Pending   int    // taken, and not confirmed yet
	Remaining *int64 // before it deletes itself

	Errors    uint64
	LastError Error
}

// Key names the bridge's shovel or upstream.
func (s *Status) Key() Key {
	if s.Kind == KindShovel {
		return Key{s.VHost, ComponentShovel, s.Name}
	}
	return Key{s.VHost, ComponentUpstream, s.Upstream}
}

// Reason says why the bridge is down, or is empty if it is starting or running.
func (s *Status) Reason() string {
	switch s.State {
	case Failed:
		return s.LastError.Text
	case Stopped:
		return WhyStopped
	}
	return ""
}

// A Place is one end of a bridge. Its URI is the one that was last used.
type Place struct {
	URI, Queue    string
	Exchange, Key *string
}

// An Error is something that went wrong with a bridge.
type Error struct {
	Cause Cause
	Text  string
	At    time.Time
}

// A Cause is a class of errors, which names nothing.
type Cause string

// The causes.
const (
	AtSource   Cause = "source"
	AtTarget   Cause = "destination"
	Refused    Cause = "refused"
	Unroutable Cause = "unroutable"
	Internal   Cause = "internal"
)

// A Runner runs a broker's bridges.
type Runner interface {
	// Changed says that a virtual host's parameters or policies may have changed, or that it is gone. Any lock may be held.
	Changed(vhost string)
	// Statuses are in order of virtual host and name.
	Statuses() []Status
	// Restart reports whether there is such a bridge.
	Restart(vhost, id string) bool
	// AwaitRemoved returns once a shovel that has been deleted has stopped.
	AwaitRemoved(ctx context.Context, vhost, shovel string)
}
