package session

import (
	"errors"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
)

// Neither is a refusal of the credentials, so a client connects again.
var (
	errTokenExpired   = fault.New(fault.ConnectionForced, "credential expired")
	errTokenUnchecked = fault.New(fault.ConnectionForced, "the token cannot be checked, because its issuer cannot be reached; try again")
)

// An expiry ends a connection when its token expires. A local user's is never started.
type expiry struct {
	mu    sync.Mutex // taken after any other
	timer *time.Timer
}

// watchToken sets the timer by the user's present token.
func (c *Connection) watchToken() {
	if c.user.Local() {
		return
	}
	e := &c.rights.expiry
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.timer != nil {
		e.timer.Stop()
	}
	e.timer = time.AfterFunc(time.Until(c.user.Expires()), c.expire)
}

func (c *Connection) unwatchToken() {
	e := &c.rights.expiry
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.timer != nil {
		e.timer.Stop()
	}
}

// expire does not wait for the connection's turn, which a slow disk can hold up.
func (c *Connection) expire() {
	// First, so that the client is told of the expiry and not of a missing permission.
	c.peer.Interrupt(errTokenExpired)
	c.user.Expire()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true // which stops deliveries
}

// UpdateSecret replaces the connection's token by another of the same user, whose scopes
// hold from now on. After a refusal the old one still holds. A password does not
// expire, so for a local user any secret is agreed to and ignored, as in RabbitMQ.
func (c *Connection) UpdateSecret(token string) error {
	if c.user.Local() {
		return nil
	}
	c.Apply() // the batch remembers a route that the old scopes allowed
	err := c.registry.RenewToken(c.user, token, c.peer.Interrupted())
	if err != nil {
		return err
	}
	if c.home != nil && c.user.In(c.home.Name()) == nil {
		c.peer.Interrupt(fault.New(fault.NotAllowed, "%v", c.rights.allowVHost(c.home.Name())))
	}
	c.watchToken()
	c.closeForbiddenChannels()
	return c.peer.Cause()
}

// RenewToken gives a token's user the rights of a newer token. If not, it logs why.
func (r *Registry) RenewToken(user *auth.User, token string, cancel <-chan struct{}) error {
	why := r.users.Renew(user, token, cancel)
	if why == nil {
		return nil
	}
	r.env.Logger.Warn("new token refused", "user", user.Name, "reason", why.Error())
	if errors.Is(why, auth.ErrIssuerUnreachable) {
		why = auth.ErrIssuerUnreachable // the rest describes the operator's network
	}
	return fault.New(fault.AccessRefused, "the new secret was refused: %v", why)
}

// SingleSignOn returns nil unless that is set up.
func (r *Registry) SingleSignOn() auth.SingleSignOn { return r.users.SingleSignOn() }
