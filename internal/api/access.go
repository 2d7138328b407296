package api

import (
	"net/http"
	"net/netip"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/fault"
)

// A role is the user tag that a route needs. An administrator has every role,
// and whoever has one has management.
type role string

const (
	management    role = "management"
	policymaker   role = "policymaker"
	monitoring    role = "monitoring"
	administrator role = auth.Administrator
)

func (r *request) is(who role) bool {
	if who == management && (r.user.Is(string(policymaker)) || r.user.Is(string(monitoring))) {
		return true
	}
	return r.user.Is(string(who)) || r.user.Is(auth.Administrator)
}

// require refuses in RabbitMQ's words.
func (r *request) require(who role) error {
	switch {
	case r.is(who):
		return nil
	case !r.is(management):
		return unauthorised("Not management user")
	case who == monitoring:
		return unauthorised("Not monitor user")
	}
	return unauthorised("Not " + string(who) + " user")
}

// guard serves h to users who have a role.
func (s *server) guard(who role, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		r := &request{Request: hr, w: w}
		err := s.signIn(r)
		if err == nil {
			err = r.require(who)
		}
		if err == nil {
			err = h(r)
		}
		if err != nil {
			s.refuse(w, err)
		}
	}
}

func (s *server) signIn(r *request) (err error) {
	// A browser sends the credentials that it has cached with any site's request.
	if err := s.origins.Check(r.Request); err != nil {
		return &refusal{http.StatusForbidden, "forbidden", err.Error()}
	}
	if name, password, ok := r.BasicAuth(); ok {
		from, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address is not loopback
		r.user, err = s.broker.SignIn(broker.Credentials{User: name, Password: password, From: from.Addr()}, r.Context().Done())
		if err == nil || fault.Of(err).Code != fault.AccessRefused {
			return err
		}
	}
	r.w.Header().Set("WWW-Authenticate", `Basic realm="Leveret management"`)
	return &refusal{http.StatusUnauthorized, "not_authorized", "Not_Authorized"}
}
