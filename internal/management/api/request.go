package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

const (
	// maxBody bounds a request that carries neither a message nor definitions.
	maxBody = 1 << 20
	// maxLarge is how many publishes, gets and imports may hold more than that at once.
	maxLarge = 4
	// readsPerSource is how many GET requests an address may have under way. With
	// its scrapes, that leaves it some of its 512 HTTP connections for health checks.
	readsPerSource = 384
)

// A request is one from a user who has signed in.
type request struct {
	*http.Request
	w    http.ResponseWriter
	user *auth.User

	large   chan struct{} // the server's, with a token for each large request
	isLarge bool
}

// actor returns who makes the request, for the audit trail.
func (r *request) actor() spec.Actor { return session.OperatorOf(r.Context(), r.user) }

// adminFor returns the Admin through which a request makes its changes.
func (s *server) adminFor(r *request) *admin.Admin { return s.broker.Admin.By(r.actor()) }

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
	if err != nil {
		return err
	}
	return writeEncoded(w, status, text)
}

// writeEncoded is writeJSON for what is JSON already.
func writeEncoded(w http.ResponseWriter, status int, text []byte) error {
	if err := budget.Hold(w, cap(text)); err != nil {
		return err
	}
	startJSON(w, status)
	_, _ = w.Write(text) // the client may have gone
	return nil
}

// streamJSON answers with what write encodes as the client reads. size is the memory that write holds, beside one chunk.
func (r *request) streamJSON(size int, write func(io.Writer) error) error {
	if err := budget.Hold(r.w, size+budget.Chunk); err != nil {
		return err
	}
	startJSON(r.w, http.StatusOK)
	if write(r.w) != nil {
		panic(http.ErrAbortHandler) // the status has been sent, so only a cut connection can tell
	}
	return nil
}

// reply answers with one struct, cut to the columns asked for.
func (r *request) reply(object any) error {
	text, err := newProjection(reflect.TypeOf(object), r.URL.Query().Get("columns")).encode(object)
	if err != nil {
		return err
	}
	return writeEncoded(r.w, http.StatusOK, text)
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
