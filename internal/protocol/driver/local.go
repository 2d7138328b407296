package driver

import (
	"context"
	"net"

	"github.com/leveret-mq/leveret/internal/core/auth"
)

type userKey struct{}

// ServeAs is ServeConn for a client inside the process, which is signed in as a user whatever credentials it gives.
func (d *Driver) ServeAs(ctx context.Context, conn net.Conn, user *auth.User, protocol Protocol) {
	d.ServeConn(context.WithValue(ctx, userKey{}, user), conn, protocol)
}

// givenUser returns that of ServeAs, or nil.
func givenUser(ctx context.Context) *auth.User {
	user, _ := ctx.Value(userKey{}).(*auth.User)
	return user
}
