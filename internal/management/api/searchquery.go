package api

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/filter"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

var states = map[string]queue.State{schema.StateReady: queue.Ready, schema.StateUnacked: queue.Unacked, schema.StateDelayed: queue.Delayed}

// StateName is the API's word for a message's state.
func StateName(state queue.State) string {
	for name, s := range states {
		if s == state {
			return name
		}
	}
	return ""
}

const maxHeaderConditions = 16

// ParseSearch reads the query of a search, but for the parameters that are named as others.
// It is strict, because a condition that was ignored would widen what is then deleted.
func ParseSearch(query url.Values, others ...string) (s queue.Search, err error) {
	s.Count, err = number(query, "count", defaultPeekCount)
	for name, values := range query {
		switch {
		case name == "count" || slices.Contains(others, name):
			continue
		case len(values) > 1 && name != "header" && name != "state":
			return s, badRequest("%s is given more than once", fault.Quote(name))
		case len(values) > maxHeaderConditions:
			return s, badRequest("%s is given more than %d times", name, maxHeaderConditions)
		}
		for _, value := range values {
			err = cmp.Or(err, addCondition(&s, name, value))
		}
	}
	if f := s.Filter; err == nil && f.Until != 0 && f.Since >= f.Until {
		return s, badRequest("since is not before until, so no message could match")
	}
	s.States = cmp.Or(s.States, queue.AnyState)
	return s, err
}

func addCondition(s *queue.Search, name, value string) (err error) {
	f := &s.Filter
	texts := map[string]*string{"message_id": &f.MessageID, "correlation_id": &f.CorrelationID, "routing_key": &f.RoutingKey, "body": &f.Body, "text": &f.Anywhere}
	switch {
	case name == "cursor":
		s.From, err = parsePlace(value)
	case value == "":
		return badRequest("%s is empty; leave it out to match every message", fault.Quote(name))
	case texts[name] != nil:
		*texts[name] = value
	case name == "header" && value[0] == '=':
		return badRequest("header %s has no name; write it as name=value", fault.Quote(value))
	case name == "header":
		header, wanted, hasValue := strings.Cut(value, "=")
		f.Headers = append(f.Headers, filter.Header{Name: header, Value: wanted, AnyValue: !hasValue})
	case name == "offset":
		s.Start = new(spec.StreamStart)
		*s.Start, err = spec.ParseStreamStart(value)
	case name == "since":
		f.Since, err = parseTime(name, value)
	case name == "until":
		f.Until, err = parseTime(name, value)
	case name == "state" && states[value] != 0:
		s.States |= states[value]
	case name == "state":
		return badRequest("state %s is not ready, unacked or delayed", fault.Quote(value))
	default:
		return badRequest("%s is no condition of a search; those are message_id, correlation_id, routing_key, header, since, until, body, text, state and offset", fault.Quote(name))
	}
	return err
}

func parseTime(name, value string) (int64, error) {
	t, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return 0, badRequest("%s must be a time such as 2026-03-01T14:30:00Z, not %s", name, fault.Quote(value))
	}
	return max(t.UnixMilli(), 1), nil // 0 would be no condition
}

const (
	placeFormat  = "%x-%x-%x"
	handleFormat = "%x-%x-%08x"
)

// FormatPlace returns the cursor of a search, which is "" at its start and at its end.
func FormatPlace(p queue.Place) string {
	if p == (queue.Place{}) {
		return ""
	}
	return fmt.Sprintf(placeFormat, p.Lane, p.Seq, p.End)
}

func parsePlace(text string) (p queue.Place, err error) {
	_, _ = fmt.Sscanf(text, placeFormat, &p.Lane, &p.Seq, &p.End) // the comparison tells
	if FormatPlace(p) != text {
		return p, badRequest("%s is not a cursor that a search gave", fault.Quote(text))
	}
	return p, nil
}

// FormatHandle returns a handle as the API shows it.
func FormatHandle(h queue.Handle) string { return fmt.Sprintf(handleFormat, h.Seq, h.Lane, h.Mark) }

// ParseHandles returns them in the order in which their messages came, and each once.
func ParseHandles(texts ...string) ([]queue.Handle, error) {
	if len(texts) == 0 || len(texts) > topology.MaxPage {
		return nil, badRequest("give from 1 to %d handles, not %d", topology.MaxPage, len(texts))
	}
	schema.SortHandles(texts)
	handles := make([]queue.Handle, len(texts))
	for i, text := range texts {
		h := &handles[i]
		_, _ = fmt.Sscanf(text, handleFormat, &h.Seq, &h.Lane, &h.Mark) // the comparison tells
		if FormatHandle(*h) != text {
			return nil, badRequest("%s is not a handle that a search gave", fault.Quote(text))
		}
	}
	return slices.Compact(handles), nil
}
