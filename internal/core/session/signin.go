package session

import (
	"errors"
	"net/netip"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
)

// refusalDelay is the least that a failed sign-in takes.
const refusalDelay = 500 * time.Millisecond

// errSignInCut is no refusal of the credentials, so a client tries them again.
var errSignInCut = fault.New(fault.ConnectionForced, "the sign-in took too long, or the broker is stopping")

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Credentials are what a client signs in with.
type Credentials struct {
	User, Password string
	Bearer         bool       // Password is an access token, and there is no User
	Certified      bool       // User is from a verified TLS certificate, and there is no password
	From, To       netip.Addr // the two ends of the socket; To may be unknown
	// Relayed is the sign, if there is one, that the client is not the socket's
	// peer: "the request has the header Via".
	Relayed string
}

// barsGuest returns why the user is guest and may not come this way, or "".
func (c Credentials) barsGuest() string {
	const rule = "guest may sign in only from loopback"
	switch {
	case c.User != auth.Guest:
		return ""
	case !c.From.IsLoopback():
		return rule
	case c.To.IsValid() && !c.To.IsLoopback(): // as a service mesh's sidecar connects
		return rule + ", and the client connected to " + c.To.String()
	case c.Relayed != "":
		return rule + ", and " + c.Relayed
	}
	return ""
}

// SignIn returns the user, or after a delay a refusal that does not say what was wrong.
// A password may be an access token, and then the user's name is ignored.
func (r *Registry) SignIn(credentials Credentials, cancel <-chan struct{}) (*auth.User, error) {
	start := time.Now()
	user, why := r.authenticate(credentials, cancel)
	switch {
	case why == nil:
		return user, nil
	case isClosed(cancel): // the password may not have been looked at
		return nil, errSignInCut
	}
	r.logRefusal("sign-in refused", credentials, why.Error())
	select {
	case <-time.After(refusalDelay - time.Since(start)):
	case <-cancel:
	}
	if errors.Is(why, auth.ErrIssuerUnreachable) {
		return nil, errTokenUnchecked
	}
	return nil, fault.New(fault.AccessRefused, "Login was refused. For details see the broker's log.")
}

func (r *Registry) authenticate(c Credentials, cancel <-chan struct{}) (*auth.User, error) {
	if !c.Bearer && !auth.LooksLikeToken(c.Password) {
		return r.authenticateLocal(c, cancel)
	}
	user, why := r.users.SignInWithToken(c.Password, cancel)
	if why != nil && c.User != "" { // a local user's password may have that form too
		if local, err := r.authenticateLocal(c, cancel); err == nil {
			return local, nil
		}
	}
	return user, why
}

func (r *Registry) authenticateLocal(c Credentials, cancel <-chan struct{}) (user *auth.User, err error) {
	switch why := c.barsGuest(); {
	case why != "":
		return nil, errors.New(why)
	case c.Certified:
		user = r.users.Find(c.User)
	default:
		user = r.users.SignIn(c.User, c.Password, c.From, cancel)
	}
	if user == nil {
		return nil, errors.New("no user has these credentials")
	}
	return user, nil
}

// MayReturn reports whether a user who signed in earlier may come this way. If not, it logs why.
func (r *Registry) MayReturn(credentials Credentials) bool {
	why := credentials.barsGuest()
	if why != "" {
		r.logRefusal("session refused", credentials, why)
	}
	return why == ""
}

func (r *Registry) logRefusal(what string, c Credentials, why string) {
	// People type their password in the wrong field, so only a real user's name is logged.
	name := "(unknown)"
	if r.users.Find(c.User) != nil {
		name = c.User
	}
	r.env.Logger.Warn(what, "user", name, "from", c.From.String(), "reason", why)
}
