package session

import (
	"cmp"
	"context"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// An Origin is where an operator's request came from.
type Origin struct {
	Via     spec.Via
	Address string
}

type originKey struct{}

// WithOrigin returns the context of an operator's request.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OperatorOf returns who makes the request that has this context.
func OperatorOf(ctx context.Context, user *auth.User) spec.Actor {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return spec.Actor{User: user.Name, Via: cmp.Or(origin.Via, spec.ViaAPI), Address: origin.Address}
}

// Act runs work as a short-lived connection of a user, under the same rules and
// permissions as a client's. It is for an operator's request: the connection is
// not listed, and starts no consumers. Its audit records are saved before it returns.
func (r *Registry) Act(ctx context.Context, user *auth.User, work func(*Connection) error) error {
	return r.env.Gate.Request(func() error {
		ctx, interrupt := context.WithCancelCause(ctx)
		defer interrupt(nil)
		go func() {
			select {
			case <-r.env.Gate.Stopped():
				interrupt(shutdown.ErrStopping)
			case <-ctx.Done():
			}
		}()
		c := r.newConnection(ConnectionSpec{User: user, Peer: operator{ctx, interrupt}, Lifecycle: spec.RabbitMQLifecycle})
		c.rights.operator, c.who = true, OperatorOf(ctx, user)
		defer r.env.Events.SaveUrgent()
		defer c.doUnasked(c.Close)
		return c.Do(func() error { return work(c) })
	})
}

// An operator is the Peer of [Registry.Act].
type operator struct {
	ctx       context.Context
	interrupt context.CancelCauseFunc
}

func (o operator) Interrupt(cause error)        { o.interrupt(cause) }
func (o operator) Interrupted() <-chan struct{} { return o.ctx.Done() }
func (o operator) Cause() error                 { return context.Cause(o.ctx) }
func (operator) Flush()                         {}
func (operator) FlushSoon()                     {}
func (operator) Blocked(string)                 {}
func (operator) Unblocked()                     {}
