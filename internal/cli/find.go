package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/management/schema"
)

// find is the command for queues and for exchanges.
type find struct {
	Name string  `arg:"" help:"Where to look."`
	Text *string `arg:"" optional:"" help:"Text in a message's body, ids, routing key or header values."`

	ID            *string      `name:"id" group:"Conditions" placeholder:"ID" help:"Its message id."`
	CorrelationID *string      `name:"correlation-id" group:"Conditions" placeholder:"ID" help:"Its correlation id."`
	Key           *string      `name:"key" group:"Conditions" placeholder:"KEY" help:"Its routing key."`
	Header        []string     `short:"H" sep:"none" group:"Conditions" placeholder:"NAME[=VALUE]" help:"A header that it has. Dots lead into tables, as in x-death.reason=expired."`
	Body          *string      `group:"Conditions" placeholder:"TEXT" help:"Text in its body."`
	Since         *moment      `group:"Conditions" placeholder:"TIME" help:"It arrived at or after this: 2026-03-01T14:30:00Z, a local 2026-03-01 or '2026-03-01 14:30', or 2h for so long ago."`
	Until         *moment      `group:"Conditions" placeholder:"TIME" help:"It arrived before this."`
	Offset        *streamStart `group:"Conditions" placeholder:"START" help:"It is in a stream, at or after this offset."`
	State         []string     `group:"Conditions" placeholder:"STATE" help:"ready, unacked or delayed."`
	Handle        []string     `group:"Conditions" placeholder:"HANDLE" help:"The messages that an earlier search showed with these handles, in place of conditions."`

	Count    uint  `short:"n" placeholder:"N" help:"Stop at N messages."`
	Truncate *uint `placeholder:"BYTES" help:"Show this much of each body. By default 80 in a table, and all in JSON."`

	Action findAction `embed:"" group:"Actions"`
}

type queueFind struct {
	Find find `embed:""`
}

func (*queueFind) Help() string {
	return `Looks among ready, unacked and delayed messages for those that meet all the conditions, and changes nothing.
With --json, each is a line. An action applies to all that is found, so run the search without it first.

Examples:
  leveret queue find orders 4711
  leveret queue find orders --header tenant=acme --since 2h --save found
  leveret queue find dead-letters --header x-death.reason=expired --move-to-origin
  leveret queue find orders --id order-4711 --delete`
}

func (c *queueFind) Run(r *remote) error { return c.Find.run(r, "queues") }

type exchangeFind struct {
	Find find `embed:""`
}

func (*exchangeFind) Help() string {
	return `Is 'leveret queue find' for the messages that wait at an exchange until they are due.

Example:
  leveret exchange find reminders --correlation-id booking-17 --delete`
}

func (c *exchangeFind) Run(r *remote) error { return c.Find.run(r, "exchanges") }

// A moment is a time, or how long ago it was.
type moment struct{ time time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	if ago, err := time.ParseDuration(string(text)); err == nil {
		m.time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if m.time, err = time.ParseInLocation(layout, string(text), time.Local); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%q is not a time such as 2026-03-01T14:30:00Z or '2026-03-01 14:30', nor a duration such as 2h", text)
}

func (c *find) conditions() url.Values {
	query := url.Values{"header": c.Header, "state": c.State}
	for name, text := range map[string]*string{"text": c.Text, "message_id": c.ID, "correlation_id": c.CorrelationID, "routing_key": c.Key, "body": c.Body} {
		if text != nil {
			query.Set(name, *text)
		}
	}
	for name, m := range map[string]*moment{"since": c.Since, "until": c.Until} {
		if m != nil {
			query.Set(name, m.time.Format(time.RFC3339Nano))
		}
	}
	if c.Offset != nil {
		query.Set("offset", c.Offset.text)
	}
	return query
}

// messagesOf is the route of one queue's or exchange's messages.
type messagesOf struct{ kinds, vhost, name string }

func (m messagesOf) at(more ...string) endpoint {
	return at(append([]string{m.kinds, m.vhost, m.name, "messages"}, more...)...)
}

func (c *find) run(r *remote, kinds string) error {
	where, conditional := messagesOf{kinds, r.vhost(), c.Name}, c.conditions().Encode() != ""
	if err := c.Action.check(); err != nil {
		return err
	}
	switch {
	case conditional && c.Handle != nil:
		return errors.New("give either --handle or conditions")
	case c.Action.changes() && !conditional && c.Handle == nil:
		return errors.New("an action needs a condition or a handle; for all messages, use 'leveret queue purge' or 'leveret queue move'")
	case c.Action.changes() && c.Handle != nil:
		return c.Action.apply(r, where, c.Handle)
	case c.Action.changes():
		// All are found first, or a search could meet its own copies.
		var handles []string
		err := c.search(r, where, func(found []schema.FoundMessage, _ []json.RawMessage) error {
			for _, m := range found {
				handles = append(handles, m.Handle)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		return c.Action.apply(r, where, handles)
	}
	shown := 0
	show := func(found []schema.FoundMessage, texts []json.RawMessage) error {
		first := shown == 0
		shown += len(found)
		if c.Action.Save != "" {
			return saveMessages(c.Action.Save, found, texts)
		}
		return c.show(r, where, found, texts, first)
	}
	look := c.search
	if c.Handle != nil {
		look = c.read
	}
	err := look(r, where, show)
	if c.Action.Save != "" && shown > 0 {
		r.say("saved %s in %s", counted(shown, "message"), c.Action.Save)
	}
	return err
}

type takeFound func(found []schema.FoundMessage, asTheyCame []json.RawMessage) error

// format asks for no more of each body than is needed.
func (c *find) format(r *remote, e endpoint) endpoint {
	switch {
	case c.Action.changes():
		e.query.Set("truncate", "0")
	case c.Action.Save != "":
	case !r.JSON:
		newBodyCell(c.Truncate).ask(e)
	case c.Truncate != nil:
		e.query.Set("truncate", fmt.Sprint(*c.Truncate))
	}
	return e
}

func (c *find) read(r *remote, where messagesOf, take takeFound) error {
	for _, handle := range c.Handle {
		var text json.RawMessage
		if err := r.get(c.format(r, where.at(handle)), &text); err != nil {
			return err
		}
		if err := r.decodeFound([]json.RawMessage{text}, take); err != nil {
			return err
		}
	}
	return nil
}

func (c *find) search(r *remote, where messagesOf, take takeFound) error {
	e := where.at()
	e.query = c.conditions()
	e = c.format(r, e)
	bar := progress{session: r.session}
	var sum, step schema.Searched
	for found := 0; ; {
		e.query.Set("cursor", step.Next)
		e.query.Set("count", strconv.Itoa(pageSize(found, c.Count)))
		var answer struct {
			schema.Searched
			Texts []json.RawMessage `json:"messages"`
		}
		err := r.get(e, &answer)
		if len(answer.Texts) > 0 || err != nil || answer.Next == "" {
			bar.clear()
		}
		switch {
		case r.ctx.Err() != nil:
			return errInterrupted
		case err != nil:
			return err
		}
		if err := r.decodeFound(answer.Texts, take); err != nil {
			return err
		}
		step, found = answer.Searched, found+len(answer.Texts)
		sum.Examined, sum.Unreadable, sum.Damage = sum.Examined+step.Examined, sum.Unreadable+step.Unreadable, cmp.Or(sum.Damage, step.Damage)
		if step.Next == "" || pageSize(found, c.Count) == 0 {
			r.say("found %s among %d", counted(found, "message"), sum.Examined)
			break
		}
		bar.show(sum.Examined, step.Total)
	}
	if sum.Unreadable > 0 {
		r.say("%s could not be read: %s", counted(sum.Unreadable, "message"), sum.Damage)
	}
	return nil
}

func (r *remote) decodeFound(texts []json.RawMessage, take takeFound) error {
	found := make([]schema.FoundMessage, len(texts))
	for i := range found {
		m := &found[i]
		if err := pick(texts[i], m, &m.Offset, &m.Handle, &m.State, &m.Arrived, &m.Key, &m.Properties.MessageID, &m.PayloadBytes, &m.Payload, &m.Encoding); err != nil {
			return r.notAnAPI(err)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return take(found, texts)
}

func (c *find) show(r *remote, where messagesOf, found []schema.FoundMessage, texts []json.RawMessage, first bool) error {
	cell := newBodyCell(c.Truncate)
	if r.JSON {
		return r.showPeeked(texts, cell, first)
	}
	var rows [][]string
	if first {
		arrived := "ARRIVED"
		if where.kinds == "exchanges" { // where a message counts as arriving when it is due
			arrived = "DUE"
		}
		rows = append(rows, []string{"HANDLE", "STATE", arrived, "KEY", "ID", "BYTES", "BODY"})
	}
	var offsets []*uint64
	for i, m := range found {
		body, err := cell.fill(texts[i])
		if err != nil {
			return r.notAnAPI(err)
		}
		id := *cmp.Or(m.Properties.MessageID, new("-"))
		rows = append(rows, []string{m.Handle, m.State, m.Arrived.Format(time.RFC3339), orDash(m.Key), id, strconv.Itoa(m.PayloadBytes), body})
		offsets = append(offsets, m.Offset)
	}
	return writeTable(r.stdout, withOffsets(rows, offsets))
}
