package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/management/schema"
)

type queuePeek struct {
	Name     string       `arg:"" help:"The queue."`
	Count    uint         `short:"n" default:"10" placeholder:"N" help:"How many to show, or 0 for all (${default})."`
	Offset   *streamStart `placeholder:"START" help:"Begin here in a stream: first, last, an offset, a time, or an age such as 2h."`
	Cursor   string       `placeholder:"CURSOR" help:"Go on from where an earlier peek ended."`
	Truncate *uint        `placeholder:"BYTES" help:"Show this much of each body. By default 80 in a table, and all in JSON."`
}

func (*queuePeek) Help() string {
	return `Shows ready messages in the order of their delivery, and changes nothing. With --json, each is a line.

Examples:
  leveret queue peek orders
  leveret queue peek orders --count 0 --json
  leveret queue peek events --offset 4711`
}

// maxPage is the most messages that the broker shows or moves for one request.
const maxPage = 1000

// pageSize returns how many to ask for, when some are done of those wanted. None wanted is all.
func pageSize(done int, wanted uint) int {
	if wanted == 0 {
		return maxPage
	}
	return int(min(wanted-uint(done), maxPage))
}

func (c *queuePeek) Run(r *remote) error {
	e := at("queues", r.vhost(), c.Name, "peek")
	cell := newBodyCell(c.Truncate)
	if !r.JSON {
		cell.ask(e)
	} else if c.Truncate != nil {
		e.query.Set("truncate", fmt.Sprint(*c.Truncate))
	}
	if c.Offset != nil {
		e.query.Set("offset", c.Offset.text)
	}
	for shown, cursor := 0, c.Cursor; ; {
		e.query.Set("cursor", cursor)
		e.query.Set("count", strconv.Itoa(pageSize(shown, c.Count)))
		messages, next, err := r.getPeeked(e)
		if err != nil {
			return err
		}
		if err := r.showPeeked(messages, cell, shown == 0); err != nil || next == "" {
			return err
		}
		shown, cursor = shown+len(messages), next
		if c.Count > 0 && uint(shown) >= c.Count {
			r.say("there are more: go on with --cursor %s", cursor)
			return nil
		}
	}
}

// getPeeked returns a page's messages as they came, and the cursor of the next page.
func (r *remote) getPeeked(e endpoint) (messages []json.RawMessage, next string, err error) {
	var answer object
	if err := r.get(e, &answer); err != nil {
		return nil, "", err
	}
	var page schema.Peeked
	err = cmp.Or(answer.decode(schema.Path(&page, &page.Messages), &messages), answer.decode(schema.Path(&page, &page.Next), &next))
	if err != nil {
		return nil, "", r.notAnAPI(err)
	}
	return messages, next, nil
}

func (r *remote) showPeeked(messages []json.RawMessage, cell bodyCell, first bool) error {
	if r.JSON {
		for _, m := range messages {
			if err := writeJSON(r.stdout, m, ""); err != nil {
				return err
			}
		}
		return nil
	}
	var rows [][]string
	if first {
		rows = append(rows, []string{"EXCHANGE", "KEY", "REDELIVERED", "BYTES", "BODY"})
	}
	var offsets []*uint64
	for _, text := range messages {
		var m schema.Message
		pickErr := pick(text, &m, &m.Offset, &m.Exchange, &m.Key, &m.Redelivered, &m.PayloadBytes)
		body, bodyErr := cell.fill(text)
		if err := cmp.Or(pickErr, bodyErr); err != nil {
			return fmt.Errorf("%s does not answer like Leveret: %w", r.base, err)
		}
		rows = append(rows, []string{orDash(m.Exchange), orDash(m.Key), strconv.FormatBool(m.Redelivered), strconv.Itoa(m.PayloadBytes), body})
		offsets = append(offsets, m.Offset)
	}
	return writeTable(r.stdout, withOffsets(rows, offsets))
}

// withOffsets adds a first column to a table of a stream's messages, which may have a heading.
func withOffsets(rows [][]string, offsets []*uint64) [][]string {
	if len(offsets) == 0 || slices.Contains(offsets, nil) {
		return rows
	}
	headings := len(rows) - len(offsets)
	for i := range rows {
		cell := "OFFSET"
		if i >= headings {
			cell = strconv.FormatUint(*offsets[i-headings], 10)
		}
		rows[i] = slices.Insert(rows[i], 0, cell)
	}
	return rows
}
