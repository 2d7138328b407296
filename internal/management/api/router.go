package api

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A handler answers a request, or returns the error to answer it with.
type handler func(*request) error

// A route is one method on one path under /api/.
type route struct {
	pattern  string
	method   string
	segments []string // each a literal or a {wildcard}
	who      role
	handle   handler
}

// route adds a route such as "GET /api/queues/{vhost}". The first that matches wins.
//
// [http.ServeMux] cannot carry these: its wildcards do not match a name that
// is "/" or empty, as the default virtual host's and exchange's are.
func (s *server) route(pattern string, who role, h handler) {
	method, path, _ := strings.Cut(pattern, " /api/")
	s.routes = append(s.routes, route{pattern, method, strings.Split(path, "/"), who, s.explainingVHost(h)})
}

func isWildcard(segment string) bool { return strings.HasPrefix(segment, "{") }

func (rt *route) matches(names []string) bool {
	return slices.EqualFunc(rt.segments, names, func(segment, name string) bool { return segment == name || isWildcard(segment) })
}

// escapedPath is the path as it was sent. URL.EscapedPath would turn %2F into
// a slash whenever the client left another character, such as > or é, unescaped.
func escapedPath(r *http.Request) string { return cmp.Or(r.URL.RawPath, r.URL.EscapedPath()) }

// dispatch serves a request whose path, still escaped, follows /api/.
func (s *server) dispatch(w http.ResponseWriter, r *http.Request, path string) {
	names := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i := range names {
		names[i], _ = url.PathUnescape(names[i]) // package url has checked the escapes
	}
	var allowed []string
	for i := range s.routes {
		rt := &s.routes[i]
		if !rt.matches(names) {
			continue
		}
		if rt.method != r.Method && (rt.method != http.MethodGet || r.Method != http.MethodHead) {
			allowed = append(allowed, rt.method)
			continue
		}
		for i, segment := range rt.segments {
			if isWildcard(segment) {
				r.SetPathValue(strings.Trim(segment, "{}"), names[i])
			}
		}
		r.Pattern = rt.pattern
		origin := session.Origin{Via: spec.ViaAPI, Address: r.RemoteAddr}
		s.guard(rt.who, s.budgeted(rt))(w, r.WithContext(session.WithOrigin(r.Context(), origin)))
		return
	}
	if allowed == nil {
		s.refuse(w, errNotFound)
		return
	}
	slices.Sort(allowed)
	methods := strings.Join(slices.Compact(allowed), ", ")
	w.Header().Set("Allow", methods)
	s.refuse(w, &refusal{http.StatusMethodNotAllowed, "method_not_allowed", "this path takes " + methods})
}

// budgeted returns a route's handler, which runs within the budget if the route only
// reads. Health checks are small and must not wait, and a backup has its own bounds, so they stay outside.
func (s *server) budgeted(rt *route) handler {
	if rt.method != http.MethodGet || slices.Contains([]string{"health", "healthchecks", "aliveness-test", "backup"}, rt.segments[0]) {
		return rt.handle
	}
	return func(r *request) error {
		return s.budget.Serve(r.w, r.Request, func(w http.ResponseWriter) error {
			r.w = w
			return rt.handle(r)
		})
	}
}

// names reports whether the request's route has a wildcard.
func (r *request) names(wildcard string) bool { return strings.Contains(r.Pattern, "{"+wildcard+"}") }

// covers reports whether the path gives the wildcard this value, or leaves it open.
func (r *request) covers(wildcard, value string) bool {
	return !r.names(wildcard) || r.PathValue(wildcard) == value
}
