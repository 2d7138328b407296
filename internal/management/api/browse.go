package api

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

const defaultPeekCount = 10

// number reads a whole number from a query.
func number[N int | uint64](query url.Values, name string, absent N) (N, error) {
	text := query.Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || N(n) < 0 || uint64(N(n)) != n {
		return 0, badRequest("%s must be a whole number from 0, not %s", name, fault.Quote(text))
	}
	return N(n), nil
}

// Peek is [session.Scope.Peek], whose first page begins at an offset in a stream if one is given.
func Peek(in session.Scope, name, offset, cursor string, count int) (topology.Page, error) {
	if offset != "" && cursor == "" {
		start, err := spec.ParseStreamStart(offset)
		if err == nil {
			cursor, err = in.CursorAt(name, start)
		}
		if err != nil {
			return topology.Page{}, err
		}
	}
	return in.Peek(name, cursor, count)
}

func (s *server) peek(r *request, v *topology.VHost) error {
	query, name := r.URL.Query(), r.PathValue("name")
	count, countErr := number(query, "count", defaultPeekCount)
	format, formatErr := r.payloadFormat()
	if err := cmp.Or(countErr, formatErr); err != nil {
		return err
	}
	var page topology.Page
	err := s.act(r, v, func(c *session.Connection) (err error) {
		page, err = Peek(c.In(v), name, query.Get("offset"), query.Get("cursor"), count)
		return err
	})
	if err != nil {
		return err
	}
	answer, ready := schema.Peeked{Messages: []schema.Message{}, Next: page.Next}, 0
	if q := v.FindQueue(name); q != nil {
		ready = q.Totals().Ready // all of them remain
	}
	for _, p := range page.Messages {
		m := format.describe(p.Message, p.Redelivered, ready)
		m.Offset = p.Offset
		answer.Messages = append(answer.Messages, m)
	}
	return writeJSON(r.w, http.StatusOK, answer)
}

// move takes one step, and answers once that is on disk.
func (s *server) move(r *request, v *topology.VHost) error {
	body := schema.MoveBody{Count: topology.MaxPage}
	if err := r.decodeStrictly(&body); err != nil {
		return err
	}
	spec := topology.MoveSpec{From: r.PathValue("name"), To: body.To, ToOrigin: bool(body.ToOrigin), Count: int(body.Count), Cursor: body.Cursor}
	var step topology.Moved
	err := s.act(r, v, func(c *session.Connection) (err error) {
		step, err = c.In(v).Move(spec)
		return err
	})
	if err != nil {
		return err
	}
	return r.reply(schema.Moved{Moved: step.Moved, Stays: schema.NewStays(step.Left, step.Reasons), Next: step.Next})
}
