package console

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/http"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
)

const messagesPerPage = 20

// A messagesPage is the first of a queue's ready messages, or what a search has found so far.
type messagesPage struct {
	*holder
	Conditions              conditions
	Ready, Unacked, Delayed int
	Skipped                 int // on the pages before, which only numbers them
	Messages                []messageRow
	Next                    string

	// At most one of these.
	Progress *progress
	Summary  *searchSummary
	Problem  string
}

func (v *visit) messages() error {
	p, err := v.findMessages()
	switch {
	case err != nil && v.resuming():
		return v.tell(http.StatusConflict, outcome{Tone: "bad", Text: "The search has stopped. " + explain(err)})
	case p == nil:
		return err
	case v.resuming():
		return v.render(http.StatusOK, "messages", "step", p)
	}
	status := http.StatusOK
	if err != nil { // the form stays, to correct a condition, or to search past damage that stops a peek
		status, _ = api.Explain(err)
		p.Problem = explain(err)
	}
	return v.show(page{template: "messages", status: status, Title: "Messages in " + p.Name, Section: p.section(), Data: p})
}

// findMessages returns no page if it has led on to another.
func (v *visit) findMessages() (*messagesPage, error) {
	h, err := v.findHolder()
	if err != nil {
		return nil, err
	}
	d := h.queue.Details()
	p := &messagesPage{holder: h, Conditions: v.conditions(), Ready: d.Ready, Unacked: d.Unacked(), Delayed: d.Delayed}
	p.Skipped, _ = strconv.Atoi(v.get("skipped")) // none on the first page
	switch {
	case v.has("pick"):
		return p.pick()
	case h.Kind == spec.KindQueue && !p.Conditions.Searching():
		return p, p.peek()
	}
	return p, p.find()
}

// peek lists the ready messages in the order of their delivery, which a search does not keep to.
func (p *messagesPage) peek() error {
	v := p.visit
	var peeked topology.Page
	err := v.as.Act(p.vhost, func(c *session.Connection) (err error) {
		peeked, err = api.Peek(c.In(p.vhost), p.Name, p.Conditions.Start(), v.get("cursor"), messagesPerPage)
		return err
	})
	for i, m := range peeked.Messages {
		row := p.describeMessage(m.Message, m.Redelivered, inList)
		row.Number, row.Offset = p.Skipped+i+1, m.Offset
		row.Open = p.Link("messages", "arrived", strconv.FormatInt(m.Message.Arrival(), 10), "pick", fingerprint(m.Message), "back", v.r.URL.RequestURI())
		p.Messages = append(p.Messages, row)
	}
	if peeked.Next != "" {
		p.Next = p.Link("messages", "cursor", peeked.Next, "skipped", strconv.Itoa(p.Skipped+len(p.Messages)))
	}
	return err
}

// fingerprint tells apart the messages that arrived in one millisecond, but for those that are the same in every byte.
func fingerprint(m message.Message) string {
	sum := fnv.New64a()
	for _, part := range [][]byte{m.Exchange(), m.RoutingKey(), m.RawProperties(), m.Body()} {
		fmt.Fprint(sum, len(part), ":")
		sum.Write(part)
	}
	return strconv.FormatUint(sum.Sum64(), 36)
}

// pick leads to the page of a message that a peek showed. A peek gives no handle, so a search has to find it again.
func (p *messagesPage) pick() (*messagesPage, error) {
	v := p.visit
	var s searchState
	arrived, arrivedErr := wholeNumber("arrived", v.get("arrived"))
	resumeErr := resume(v, &s)
	search, err := conditions{}.search(s.Cursor)
	if err := cmp.Or(arrivedErr, resumeErr, err); err != nil {
		return nil, err
	}
	if v.stopping() {
		return nil, v.redirect(p.listPage())
	}
	search.Filter.Since, search.Filter.Until, search.Count = arrived, arrived+1, topology.MaxPage
	for range searchesPerRequest {
		found, err := p.search(&search)
		if err != nil {
			return nil, err
		}
		for _, m := range found.Matches {
			if fingerprint(p.queue.Present(m.Delivery)) == v.get("pick") {
				return nil, v.redirect(p.Link("message", "handle", api.FormatHandle(m.Handle), "back", p.listPage()))
			}
		}
		s.note(found)
		if s.Cursor == "" {
			return nil, api.ErrMessageGone
		}
	}
	p.Progress = nextStep(v, p.progressOf(&s, "Looking for the message."), s)
	return p, nil
}
