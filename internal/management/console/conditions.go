package console

import (
	"net/url"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/api"
)

// A condition is a field of the search for messages. It has the name of the API's parameter.
type condition struct {
	Name, Label, Type, Value string
}

// LabelOf allows for an exchange, where a message's arrival is the time when it is due.
func (h *holder) LabelOf(c condition) string {
	if h.Kind == spec.KindExchange {
		return strings.Replace(c.Label, "Arrived", "Due", 1)
	}
	return c.Label
}

// conditions are all the fields, as they were filled in. The first is for text anywhere.
type conditions []condition

func (v *visit) conditions() conditions {
	all := conditions{
		{Name: "text", Label: "Text anywhere"},
		{Name: "message_id", Label: "Message id"},
		{Name: "correlation_id", Label: "Correlation id"},
		{Name: "routing_key", Label: "Routing key"},
		{Name: "header", Label: "Headers", Type: "textarea"},
		{Name: "body", Label: "Text in the body"},
		{Name: "state", Label: "State", Type: "select"},
		{Name: "since", Label: "Arrived at or after (UTC)", Type: "datetime-local"},
		{Name: "until", Label: "Arrived before (UTC)", Type: "datetime-local"},
		{Name: startCondition, Label: "From"},
	}
	for i := range all {
		all[i].Value = strings.TrimSpace(v.get(all[i].Name)) // a pasted id often comes with a space
	}
	return all
}

// Given returns those that are filled in.
func (all conditions) Given() (given conditions) {
	for _, c := range all {
		if c.Value != "" {
			given = append(given, c)
		}
	}
	return given
}

// startCondition is the last field, which only a stream's page has. By itself it makes no search, and only moves the start of the list.
const startCondition = "offset"

// Others are the fields that are folded away until one is used.
func (all conditions) Others() conditions { return all[1 : len(all)-1] }

// Start returns where in a stream to begin, or "".
func (all conditions) Start() string { return all[len(all)-1].Value }

// Searching reports whether any but the start is given.
func (all conditions) Searching() bool { return all[:len(all)-1].Given() != nil }

// pairs returns them for a link, followed by more.
func (all conditions) pairs(more ...string) (pairs []string) {
	for _, c := range all.Given() {
		pairs = append(pairs, c.Name, c.Value)
	}
	return append(pairs, more...)
}

// search returns the search for them from a cursor on.
func (all conditions) search(cursor string) (queue.Search, error) {
	query := url.Values{"cursor": {cursor}}
	for _, c := range all.Given() {
		switch c.Type {
		case "textarea":
			query[c.Name] = headerConditions(c.Value)
		case "datetime-local":
			query.Set(c.Name, inUTC(c.Value))
		default:
			query.Set(c.Name, c.Value)
		}
	}
	return api.ParseSearch(query)
}

func headerConditions(text string) (headers []string) {
	for line := range strings.Lines(text) {
		name, value, hasValue := strings.Cut(strings.TrimSpace(line), "=")
		if hasValue {
			headers = append(headers, strings.TrimSpace(name)+"="+strings.TrimSpace(value))
		} else if name != "" {
			headers = append(headers, name)
		}
	}
	return headers
}

// inUTC completes what a browser sends for a date and time. Anything else is left for the API to judge.
func inUTC(text string) string {
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Format(time.RFC3339Nano)
		}
	}
	return text
}
