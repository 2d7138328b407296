package driver

import (
	"context"
	"net"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// A Driver serves a broker's clients. Its bounds hold for all listeners together.
type Driver struct {
	broker   *broker.Broker
	budget   *socket.Budget
	blocked  *blockedConns
	sessions shutdown.Group
}

// New returns a driver that will be given at most so many sockets at once.
func New(b *broker.Broker, sockets int) *Driver {
	limits := b.Limits()
	return &Driver{broker: b, budget: socket.NewBudget(limits.Memory), blocked: newBlockedConns(limits, sockets)}
}

// AwaitSessions follows the end of the connections' contexts. It returns once every
// session is closed and no more can open. Sockets may still be saying goodbye.
func (d *Driver) AwaitSessions() { d.sessions.Close() }

// ServeConn is Serve for a connection that came through no gate.
func (d *Driver) ServeConn(ctx context.Context, conn net.Conn, protocols ...Protocol) {
	d.Serve(ctx, conn, protocols, func() {})
}

// Serve serves a client that a [socket.Gate] has admitted, and returns once its
// connection is closed. If ctx ends, it closes the connection with that cause.
func (d *Driver) Serve(ctx context.Context, conn net.Conn, protocols []Protocol, signedIn func()) {
	c := &Conn{driver: d, socket: socket.New(ctx, conn, d.budget), given: givenUser(ctx)}
	logger := d.broker.Logger()
	// The client is told of a panic while it is served. One while it is told can only be logged.
	_ = fault.Contain(logger, func() error {
		defer c.socket.Close()
		cause := fault.Contain(logger, func() error { return c.run(protocols, signedIn) })
		c.close(endingOf(cause))
		return nil
	})
}
