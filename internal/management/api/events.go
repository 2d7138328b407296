package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// listEvents answers newest first. The broker decides what the user may read.
func (s *server) listEvents(r *request) error {
	query := r.URL.Query()
	before, beforeErr := number[uint64](query, "before", 0)
	after, afterErr := number[uint64](query, "after", 0)
	limit, limitErr := number(query, "limit", 0)
	audited, auditErr := r.option("audit")
	if err := cmp.Or(beforeErr, afterErr, limitErr, auditErr); err != nil {
		return err
	}
	filter := events.Filter{
		VHost: query.Get("vhost"), Kind: spec.Kind(query.Get("kind")), Name: query.Get("name"), Search: query.Get("search"),
		Audited: audited, User: query.Get("user"), Before: before, After: after, Limit: limit,
	}
	if filter.Kind != "" && !slices.Contains(spec.Kinds, filter.Kind) {
		var kinds []string
		for _, kind := range spec.Kinds {
			kinds = append(kinds, string(kind))
		}
		return badRequest("kind %s is not one of %s", fault.Quote(filter.Kind), strings.Join(kinds, ", "))
	}
	rows := []schema.Event{}
	for _, e := range s.broker.Admin.Events(r.user, filter) {
		row := schema.Event{
			ID: e.ID, Time: instant(e.Time), VHost: e.VHost, Kind: e.Kind, Name: e.Name, Action: string(e.Action), Rule: string(e.Rule),
			Connection: e.Connection, User: e.User, Via: e.Via, Address: e.Address, Messages: e.Messages, Reason: e.Reason(),
			Audit: e.Audited, Details: e.Details,
		}
		if e.Count > 1 {
			row.Count, row.Since = e.Count, instant(e.Since)
		}
		rows = append(rows, row)
	}
	return writeJSON(r.w, http.StatusOK, rows)
}
