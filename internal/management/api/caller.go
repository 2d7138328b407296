package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Caller uses the API from inside the process, for a user who has signed in
// by other means. The checks and the handlers are those of a request over HTTP.
type Caller struct {
	server *server
	user   *auth.User
	ctx    context.Context
}

// As returns a caller whose work ends with ctx.
func (a *API) As(ctx context.Context, user *auth.User) Caller { return Caller{a.server, user, ctx} }

// From returns a caller whose changes are recorded as made in the console, from a client's address.
func (c Caller) From(address string) Caller {
	c.ctx = session.WithOrigin(c.ctx, session.Origin{Via: spec.ViaConsole, Address: address})
	return c
}

// A Call is a request to one route.
type Call struct {
	Route  string   // as in routes.go: "PUT /api/queues/{vhost}/{name}"
	Names  []string // one for each wildcard
	Query  url.Values
	Header http.Header
	Body   io.Reader
}

func (c Caller) request() *request {
	r := &http.Request{Method: http.MethodGet, URL: new(url.URL), Body: http.NoBody}
	return &request{Request: r.WithContext(c.ctx), user: c.user, large: c.server.large}
}

// route panics if there is none, since patterns are constants of the program.
func (c Caller) route(pattern string) *route {
	return &c.server.routes[slices.IndexFunc(c.server.routes, func(rt route) bool { return rt.pattern == pattern })]
}

// Require refuses a user who lacks the tag that a route needs.
func (c Caller) Require(pattern string) error { return c.request().require(c.route(pattern).who) }

// Do runs a route. A refusal is returned, and not written to w.
func (c Caller) Do(w http.ResponseWriter, call Call) error {
	rt, r := c.route(call.Route), c.request()
	defer r.finish()
	if err := r.require(rt.who); err != nil {
		return err
	}
	r.w, r.Method, r.Pattern, r.Header, r.URL.RawQuery = w, rt.method, rt.pattern, call.Header, call.Query.Encode()
	if call.Body != nil {
		r.Body, r.ContentLength = io.NopCloser(call.Body), -1
	}
	names := call.Names
	for _, segment := range rt.segments {
		if isWildcard(segment) {
			r.SetPathValue(strings.Trim(segment, "{}"), names[0])
			names = names[1:]
		}
	}
	return rt.handle(r)
}

// VHost returns a virtual host, if the user may look into it.
func (c Caller) VHost(name string) (*topology.VHost, error) {
	r := c.request()
	r.SetPathValue("vhost", name)
	return c.server.vhost(r)
}

// Sees reports whether the user may look into a virtual host.
func (c Caller) Sees(vhost string) bool { return (&request{user: c.user}).sees(vhost) }

// Watches reports whether the user may look at a user's connections.
func (c Caller) Watches(user string) bool { return (&request{user: c.user}).watches(user) }

// WatchedVHosts returns those whose figures the user may see.
func (c Caller) WatchedVHosts() []*topology.VHost { return c.server.watchedVHosts(c.request()) }

// Act does what a client could, under the user's permissions in the virtual host.
func (c Caller) Act(v *topology.VHost, work func(*session.Connection) error) error {
	return c.server.act(c.request(), v, work)
}

// Explain returns the status and the reason with which the API answers an error.
func Explain(err error) (status int, reason string) {
	e := refusalOf(err)
	return e.status, e.reason
}

// BindingID returns the {properties} of a binding's routes.
func BindingID(b spec.Binding) string { return propertiesKey(b) }
