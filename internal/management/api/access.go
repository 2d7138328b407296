package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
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
		r := &request{Request: hr, w: w, large: s.large}
		defer r.finish()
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
	credentials, given := authorization(r.Request)
	if given {
		r.user, err = s.broker.Sessions.SignIn(credentials, r.Context().Done())
		if err == nil || fault.Of(err).Kind != fault.AccessRefused {
			return err
		}
	}
	challenge := `Basic realm="Leveret management"`
	if credentials.Bearer {
		challenge = `Bearer realm="Leveret management", error="invalid_token"`
	}
	r.w.Header().Set("WWW-Authenticate", challenge)
	return &refusal{http.StatusUnauthorized, "not_authorized", "Not_Authorized"}
}

// authorization returns the password or the bearer token in a request's header.
func authorization(r *http.Request) (c session.Credentials, given bool) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		c = Credentials(r, "", strings.TrimSpace(token))
		c.Bearer = true
		return c, true
	}
	name, password, given := r.BasicAuth()
	return Credentials(r, name, password), given
}

// sees reports whether the user may look into a virtual host.
func (r *request) sees(vhost string) bool { return r.is(administrator) || r.user.In(vhost) != nil }

// watches reports whether the user may look at a user's connections and limits.
func (r *request) watches(user string) bool { return r.is(monitoring) || r.user.Name == user }

var errOthersObject = unauthorised("User not authorised to access object")

// vhost returns the virtual host that the path names, if the user may look into it.
func (s *server) vhost(r *request) (*topology.VHost, error) {
	switch v := s.broker.Hosts.Find(r.PathValue("vhost")); {
	case v == nil && (r.Method == http.MethodPut || r.Method == http.MethodPost):
		return nil, &refusal{http.StatusNotFound, "not_found", "vhost_not_found"}
	case v == nil:
		return nil, errNotFound
	case !r.sees(v.Name()):
		return nil, unauthorised("User not authorised to access virtual host")
	default:
		return v, nil
	}
}

// inVHost makes the handler of a route with a {vhost}.
func (s *server) inVHost(h func(*request, *topology.VHost) error) handler {
	return func(r *request) error {
		v, err := s.vhost(r)
		if err != nil {
			return err
		}
		return h(r, v)
	}
}

// across makes the handler of a list that covers the path's {vhost} or, if it
// has none, each virtual host that the user may look into.
func (s *server) across(h func(*request, []*topology.VHost) error) handler {
	return func(r *request) error {
		if r.names("vhost") {
			return s.inVHost(func(r *request, v *topology.VHost) error { return h(r, []*topology.VHost{v}) })(r)
		}
		return h(r, slices.DeleteFunc(s.broker.Hosts.All(), func(v *topology.VHost) bool { return !r.sees(v.Name()) }))
	}
}

// watchedVHosts are those whose figures the user may see.
func (s *server) watchedVHosts(r *request) []*topology.VHost {
	return slices.DeleteFunc(s.broker.Hosts.All(), func(v *topology.VHost) bool { return !r.is(monitoring) && !r.sees(v.Name()) })
}

// act does what a client could, under the user's permissions in the virtual host.
func (s *server) act(r *request, v *topology.VHost, work func(*session.Connection) error) error {
	return s.broker.Sessions.Act(r.Context(), r.user, func(c *session.Connection) error {
		if _, err := c.VHost(v.Name()); err != nil {
			return err
		}
		return work(c)
	})
}
