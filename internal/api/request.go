package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/fault"
)

const (
	// maxBody bounds a request that carries neither a message nor definitions.
	maxBody = 1 << 20
	// maxLarge is how many requests may hold more than that at once.
	maxLarge = 4
)

// A request is one from a user who has signed in.
type request struct {
	*http.Request
	w    http.ResponseWriter
	user *auth.User

	large   chan struct{} // the server's, with a token for each large request
	isLarge bool
}

// becomeLarge waits until the request may hold more than maxBody.
func (r *request) becomeLarge() error {
	if !r.isLarge {
		select {
		case r.large <- struct{}{}:
			r.isLarge = true
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	return nil
}

func (r *request) finish() {
	if r.isLarge {
		<-r.large
	}
}

// body reads at most limit bytes.
func (r *request) body(limit int) ([]byte, error) {
	if limit > maxBody && (r.ContentLength < 0 || r.ContentLength > maxBody) {
		if err := r.becomeLarge(); err != nil {
			return nil, err
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, int64(limit)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, &refusal{http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the request's body is over the limit of %d bytes", limit)}
	} else if err != nil {
		return nil, badRequest("cannot read the request's body: %v", err)
	}
	return body, nil
}

// decode reads the body into a struct. See decodeObject.
func (r *request) decode(into any, required ...string) error {
	body, err := r.body(maxBody)
	if err != nil {
		return err
	}
	return decodeObject(body, into, required...)
}

// decodeObject reads a JSON object into a struct. It refuses a member that the
// struct lacks, unless that asks for nothing or repeats the path, as clients' do.
func decodeObject(text []byte, into any, required ...string) error {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	}
	if !utf8.Valid(text) { // package json would put U+FFFD in its place
		return badRequest("not_json: the body is not UTF-8")
	}
	var given map[string]json.RawMessage
	if err := json.Unmarshal(text, &given); err != nil {
		if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return badRequest("not_json: expected an object")
		}
		return badRequest("not_json: %v", err)
	}
	for _, name := range required {
		if value, ok := given[name]; !ok || string(value) == "null" {
			return badRequest("key_missing: %s is required", fault.Quote(name))
		}
	}
	object := reflect.ValueOf(into).Elem()
	members := membersOf(object.Type())
	for _, name := range slices.Sorted(maps.Keys(given)) {
		m, known := members[name]
		switch {
		case known:
			err := json.Unmarshal(given[name], object.FieldByIndex(m.index).Addr().Interface())
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				return badRequest("invalid %s: expected %s, got %s", fault.Quote(name), wrong.Type.Kind(), wrong.Value)
			} else if err != nil {
				return badRequest("invalid %s: %v", fault.Quote(name), err)
			}
		case !isBlank(given[name]) && !repeatsPath(name):
			return badRequest("%s is not a setting that Leveret has here", fault.Quote(name))
		}
	}
	return nil
}

func isBlank(value json.RawMessage) bool {
	return slices.Contains([]string{"null", "false", `"false"`, "0", `""`, "{}", "[]"}, string(value))
}

func repeatsPath(member string) bool {
	return slices.Contains([]string{"name", "vhost", "user", "username", "component", "queue", "exchange",
		"source", "destination", "destination_type", "properties_key"}, member)
}

// A flag is a boolean, which rabbitmqadmin sends in quotes.
type flag bool

func (f *flag) UnmarshalJSON(text []byte) error {
	switch strings.Trim(string(text), `"`) {
	case "true":
		*f = true
	case "false", "null":
		*f = false
	default:
		return errors.New("expected true or false")
	}
	return nil
}

// An integer is a whole number, with or without quotes.
type integer int

func (n *integer) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	parsed, err := strconv.Atoi(strings.Trim(string(text), `"`))
	if err != nil {
		return errors.New("expected a whole number")
	}
	*n = integer(parsed)
	return nil
}

// option reads a boolean from the query.
func (r *request) option(name string) (bool, error) {
	switch r.URL.Query().Get(name) {
	case "true":
		return true, nil
	case "false", "":
		return false, nil
	}
	return false, badRequest("%s must be true or false", name)
}

func startJSON(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

// writeJSON fails only before it has written anything.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		startJSON(w, status)
		_, _ = w.Write(text) // the client may have gone
	}
	return err
}

// reply answers with one struct, cut to the columns asked for.
func (r *request) reply(object any) error {
	text, err := newProjection(reflect.TypeOf(object), r.URL.Query().Get("columns")).encode(object)
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusOK, text)
}

// done answers a change with 204, unless it failed.
func (r *request) done(err error) error { return r.stored(false, err) }

// stored answers a PUT with 201 or 204, unless it failed.
func (r *request) stored(created bool, err error) error {
	switch {
	case err != nil:
	case created:
		r.w.WriteHeader(http.StatusCreated)
	default:
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
