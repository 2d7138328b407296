package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
)

// maxForm bounds a form, and so a test message.
const maxForm = 1 << 20

// A visit is one request.
type visit struct {
	*console
	w       http.ResponseWriter
	r       *http.Request
	began   time.Time
	session *signedIn // nil before sign-in
	as      api.Caller
}

// A handler answers a visit, or returns the error to answer it with.
type handler func(*visit) error

// open serves h to anyone.
func (c *console) open(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, began: time.Now()}
		r.Body = http.MaxBytesReader(w, r.Body, v.bodyLimit())
		err := r.ParseForm() // which leaves a multipart body unread
		if err != nil {
			err = invalid("cannot read the form: %v", err)
		} else {
			err = h(v)
		}
		if err != nil {
			v.refuse(err)
		}
	}
}

// guard serves h to a user who may use a route of the API.
func (c *console) guard(mirrors string, h handler) http.HandlerFunc {
	return c.open(func(v *visit) error {
		v.session = v.findSession()
		if v.session == nil {
			return v.askToSignIn()
		}
		v.as = c.api.As(v.r.Context(), v.session.user).From(v.r.RemoteAddr)
		if err := v.as.Require(mirrors); err != nil {
			return err
		}
		if v.r.Method == http.MethodPost { // a change must not be run twice
			return h(v)
		}
		if err := v.foresee(strings.TrimPrefix(v.r.URL.Path, root), v.r.Form); err != nil {
			return err
		}
		return v.withinBudget(h)
	})
}

// withinBudget runs the handler of a page under the API's budget for answers.
func (v *visit) withinBudget(h handler) error {
	return v.api.Budget().Serve(v.w, v.r, func(w http.ResponseWriter) error {
		attempt := *v
		attempt.w, attempt.began = w, time.Now() // the wait is no part of what the page costs
		return h(&attempt)
	})
}

// get returns a field of the form or the query.
func (v *visit) get(name string) string { return v.r.Form.Get(name) }

func (v *visit) has(name string) bool { return v.r.Form.Has(name) }

// partial reports whether htmx asks, and so wants a part of a page.
func (v *visit) partial() bool { return v.r.Header.Get("HX-Request") != "" }

func (v *visit) may(route string) bool { return v.as.Require(route) == nil }

func invalid(format string, args ...any) error {
	return fault.New(fault.PreconditionFailed, format, args...)
}

func notFound[Kind ~string](kind Kind, name string) error {
	return fault.New(fault.NotFound, "there is no %s %s", kind, fault.Quote(name))
}

// vhost returns the virtual host that the visit names.
func (v *visit) vhost() (*topology.VHost, error) {
	vh, err := v.as.VHost(v.get("vhost"))
	if err != nil && v.broker.Hosts.Find(v.get("vhost")) == nil {
		err = notFound("virtual host", v.get("vhost"))
	}
	return vh, err
}

// visibleVHosts returns all that the user may look into.
func (v *visit) visibleVHosts() []*topology.VHost {
	return slices.DeleteFunc(v.broker.Hosts.All(), func(vh *topology.VHost) bool { return !v.as.Sees(vh.Name()) })
}

// scope returns the virtual hosts that a list covers.
func (v *visit) scope() ([]*topology.VHost, error) {
	if v.get("vhost") == "" {
		return v.visibleVHosts(), nil
	}
	vh, err := v.vhost()
	return []*topology.VHost{vh}, err
}

func vhostNames(vhosts []*topology.VHost) []string { return namesOf(vhosts) }

// link returns the address of a page, with names and values for its query.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return (&url.URL{Path: root + path, RawQuery: query.Encode()}).String()
}

// at returns the address of a page about an object in a virtual host. An object's own page has its kind as the path.
func at[Path ~string](path Path, vhost, name string) string {
	return link(string(path), "vhost", vhost, "name", name)
}

// redirect goes on to another page.
func (v *visit) redirect(to string) error {
	if v.partial() {
		v.w.Header().Set("HX-Redirect", outside(v.prefix(), to))
	} else {
		http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	}
	return nil
}

// done ends a change: unless it failed, the next page says what happened.
func (v *visit) done(err error, to, format string, args ...any) error {
	if err != nil {
		return err
	}
	v.session.notice.Store(&outcome{Tone: "good", Text: fmt.Sprintf(format, args...)})
	return v.redirect(to)
}

// A reply holds what a route answered.
type reply struct {
	bytes.Buffer
	status int
}

func (*reply) Header() http.Header      { return http.Header{} }
func (r *reply) WriteHeader(status int) { r.status = status }

// call runs a route of the API with a value for each of its wildcards. body is a type of package schema, or nil.
func (v *visit) call(route string, body any, names ...string) error {
	_, err := v.callForReply(route, body, names...)
	return err
}

func (v *visit) callForReply(route string, body any, names ...string) (*reply, error) {
	call, answer := api.Call{Route: route, Names: names}, new(reply)
	if body != nil {
		text, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		call.Body = bytes.NewReader(text)
	}
	return answer, v.as.Do(answer, call)
}

// ask is call for a route whose answer matters.
func ask[Answer any](v *visit, route string, body any, names ...string) (answer Answer, err error) {
	text, err := v.callForReply(route, body, names...)
	if err == nil {
		err = json.Unmarshal(text.Bytes(), &answer)
	}
	return answer, err
}
