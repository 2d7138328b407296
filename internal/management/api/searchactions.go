package api

import (
	"cmp"
	"errors"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type action func(*session.Connection, *session.Messages, []queue.Handle) (topology.Handled, error)

// apply decodes the request into body, which has the texts of the handles, and answers with what became of their messages.
func (h holder) apply(r *request, v *topology.VHost, body any, texts *[]string, act action) error {
	if err := r.decodeStrictly(body); err != nil {
		return err
	}
	handles, err := ParseHandles(*texts...)
	if err == nil {
		err = r.becomeLarge() // the messages may be
	}
	if err != nil {
		return err
	}
	var result topology.Handled
	err = h.open(r, v, func(c *session.Connection, messages *session.Messages) (err error) {
		result, err = act(c, messages, handles)
		return err
	})
	if err != nil {
		return err
	}
	return r.reply(schema.Handled{Done: result.Done, Gone: result.Gone, Stays: schema.NewStays(result.Stayed, result.Reasons)})
}

func (h holder) deleteMessages(r *request, v *topology.VHost) error {
	var body schema.Handles
	return h.apply(r, v, &body, &body.Handles, func(_ *session.Connection, messages *session.Messages, handles []queue.Handle) (topology.Handled, error) {
		return messages.Delete(handles)
	})
}

func (h holder) moveMessages(r *request, v *topology.VHost) error {
	var body schema.MoveHandles
	return h.apply(r, v, &body, &body.Handles, func(_ *session.Connection, messages *session.Messages, handles []queue.Handle) (topology.Handled, error) {
		return messages.Move(handles, topology.MoveSpec{To: body.To, ToOrigin: bool(body.ToOrigin)})
	})
}

func (h holder) republishMessages(r *request, v *topology.VHost) error {
	p := republisher{vhost: v}
	return h.apply(r, v, &p.RepublishHandles, &p.Handles, p.run)
}

// A republisher publishes copies as the user's client would, so with that user's rights.
type republisher struct {
	schema.RepublishHandles
	receipts // for the rest of a channel's output
	vhost    *topology.VHost

	mu     sync.Mutex // confirms come from the journal's goroutine
	result topology.Handled
}

func (p *republisher) run(c *session.Connection, messages *session.Messages, handles []queue.Handle) (topology.Handled, error) {
	ch, err := c.OpenChannel(1, p)
	wanted := len(handles)
	for len(handles) > 0 && err == nil {
		var picked queue.Picked
		picked, err = messages.Read(handles)
		handles, err = picked.Rest, cmp.Or(err, c.CheckUnblocked())
		p.note(func() { p.result.Gone += picked.Gone })
		for i := 0; i < len(picked.Matches) && err == nil; i++ {
			if refusal := p.publish(ch, picked.Matches[i].Message); refusal != nil {
				p.Confirm([]session.Receipt{{Err: refusal}})
			}
		}
		c.AwaitConfirms()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil && p.result.Done+p.result.Gone+p.result.Stayed < wanted {
		err = fault.New(fault.ConnectionForced, "the request was cut short, and some copies may or may not be kept")
	}
	return p.result, err
}

func (p *republisher) note(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *republisher) publish(ch *session.Channel, original message.Message) error {
	draft := session.Draft{
		Exchange: original.Exchange(), RoutingKey: original.RoutingKey(), Properties: original.RawProperties(),
		BodySize: uint64(len(original.Body())), Kind: original.Kind(),
	}
	if p.Exchange != nil {
		draft.Exchange = []byte(*p.Exchange)
		if *p.Exchange == "amq.default" {
			draft.Exchange = nil
		}
	}
	if p.Key != nil {
		draft.RoutingKey = []byte(*p.Key)
	}
	m, err := ch.NewMessage(&draft)
	if err != nil {
		return err
	}
	return ch.Publish(p.vhost, m.AppendBody(original.Body(), 0), session.PublishOptions{Mandatory: true, Confirm: true})
}

// Confirm implements [session.Output].
func (p *republisher) Confirm(all []session.Receipt) {
	p.note(func() {
		for _, r := range all {
			switch {
			case r.Err == nil:
				p.result.Done++
			case errors.Is(r.Err, session.ErrUnroutable):
				p.result.Stay(1, "its copy reached no queue")
			case errors.Is(r.Err, queue.ErrFull):
				p.result.Stay(1, "a queue that its copy reached is at its length limit")
			default:
				p.result.Stay(1, fault.Of(r.Err).Reason)
			}
		}
	})
}
