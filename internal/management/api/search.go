package api

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/payload"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/budget"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A holder serves the messages of queues, or the delayed ones of exchanges.
type holder struct {
	*server
	kind spec.Kind
}

func (h holder) open(r *request, v *topology.VHost, work func(*session.Connection, *session.Messages) error) error {
	name := r.PathValue("name")
	if h.kind == spec.KindExchange {
		name = r.exchangeName("name")
	}
	return h.act(r, v, func(c *session.Connection) error {
		messages, err := c.In(v).Messages(h.kind, name)
		if err != nil {
			return err
		}
		return work(c, messages)
	})
}

func (r *request) payloadFormat() (payloadFormat, error) {
	query := r.URL.Query()
	truncate, err := number(query, "truncate", math.MaxInt)
	format := payloadFormat{cmp.Or(query.Get("encoding"), schema.EncodingAuto), truncate}
	return format, cmp.Or(err, format.check())
}

func (f payloadFormat) describeMatch(q *topology.Queue, m queue.Match, remaining int) schema.FoundMessage {
	found := schema.FoundMessage{
		Handle: FormatHandle(m.Handle), State: StateName(m.State), Arrived: time.UnixMilli(m.Message.Arrival()).UTC(),
		Message: f.describe(q.Present(m.Delivery), m.Redelivered, remaining),
	}
	found.Offset = q.OffsetOf(m.Delivery)
	if m.State == queue.Delayed && m.Message.Reason() == "" {
		found.Due = new(time.UnixMilli(m.Message.Due()).UTC())
	}
	return found
}

// DescribeMatch returns a message as the API does, with all of its body.
func DescribeMatch(q *topology.Queue, m queue.Match) schema.FoundMessage {
	return payloadFormat{schema.EncodingAuto, math.MaxInt}.describeMatch(q, m, q.Stats().Ready)
}

// search takes one step.
func (h holder) search(r *request, v *topology.VHost) error {
	query, queryErr := url.ParseQuery(r.URL.RawQuery) // URL.Query would drop a condition that it cannot read
	if queryErr != nil {
		return badRequest("the query cannot be read: %v", queryErr)
	}
	search, searchErr := ParseSearch(query, "truncate", "encoding")
	format, err := r.payloadFormat()
	if err := cmp.Or(searchErr, err); err != nil {
		return err
	}
	answer := schema.Searched{Messages: []schema.FoundMessage{}}
	err = h.open(r, v, func(_ *session.Connection, messages *session.Messages) error {
		found, err := messages.Holder.Search(search)
		stats := messages.Holder.Stats()
		answer.Examined, answer.Total, answer.Unreadable, answer.Next = found.Examined, stats.Messages, found.Unreadable, FormatPlace(found.Next)
		if found.Cause != nil {
			answer.Damage = found.Cause.Error()
		}
		for _, m := range found.Matches {
			answer.Messages = append(answer.Messages, format.describeMatch(messages.Holder, m, stats.Ready))
		}
		return err
	})
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusOK, answer)
}

// ErrMessageGone is the answer for a handle that names no message.
var ErrMessageGone error = &refusal{http.StatusNotFound, "not_found", "the message is no longer where it was found: it has been consumed, moved or deleted, or has gone on to a retry"}

func (h holder) readOne(r *request, v *topology.VHost) (q *topology.Queue, m queue.Match, err error) {
	handles, err := ParseHandles(r.PathValue("handle"))
	if err != nil {
		return nil, m, err
	}
	err = h.open(r, v, func(_ *session.Connection, messages *session.Messages) error {
		picked, err := messages.Read(handles)
		if len(picked.Matches) == 0 {
			return cmp.Or(err, ErrMessageGone)
		}
		q, m = messages.Holder, picked.Matches[0]
		return nil
	})
	return q, m, err
}

func (h holder) getMessage(r *request, v *topology.VHost) error {
	format, err := r.payloadFormat()
	if err != nil {
		return err
	}
	q, m, err := h.readOne(r, v)
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusOK, format.describeMatch(q, m, q.Stats().Ready))
}

// getBody never gives the message's own content type, or a browser would run a publisher's page as the console's.
func (h holder) getBody(r *request, v *topology.VHost) error {
	decode, err := r.option("decoded")
	if err != nil {
		return err
	}
	_, m, err := h.readOne(r, v)
	if err != nil {
		return err
	}
	body := m.Message.Body()
	if decode {
		decoded := payload.Decode(new(m.Message.Properties()), body)
		if decoded.Cut {
			decoded.Err = fmt.Errorf("it would have more than %d bytes", payload.MaxDecoded)
		}
		if decoded.Err != nil {
			return badRequest("the body cannot be decoded, so download it as it is: %v", decoded.Err)
		}
		body = decoded.Bytes
	}
	if err := budget.Hold(r.w, len(body)); err != nil {
		return err
	}
	header := r.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", `attachment; filename="`+FormatHandle(m.Handle)+`.body"`)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	_, _ = r.w.Write(body) // the client may have gone
	return nil
}
