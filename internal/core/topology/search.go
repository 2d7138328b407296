package topology

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Holder returns the queue of that name or, for an exchange, the hidden one with its delayed messages.
func (v *VHost) Holder(kind spec.Kind, name string) (*Queue, error) {
	if kind == spec.KindQueue {
		if q := v.FindQueue(name); q != nil {
			return q, nil
		}
	} else if x := v.FindExchange(name); x != nil {
		if x.delayed == nil {
			return nil, fault.New(fault.PreconditionFailed, "%s holds no messages; only an exchange that delays them does", x.Label())
		}
		return x.delayed, nil
	}
	return nil, v.NotFound(kind, name)
}

// Search carries out one step of a search, and changes nothing. Like a peek, it may look into an exclusive queue.
func (q *Queue) Search(s queue.Search) (found queue.Searched, err error) {
	if s.Count < 1 || s.Count > MaxPage {
		return found, fault.New(fault.PreconditionFailed, "the count must be from 1 to %d, not %d", MaxPage, s.Count)
	}
	if s.Start != nil && s.From == (queue.Place{}) {
		offset, has, err := q.Locate(*s.Start)
		if err != nil {
			return found, err
		}
		s.From.Seq = min(offset, has.End) + 1
	}
	err = q.whenInService(func() (err error) {
		found, err = q.messages.Search(s, q.vhost.env.Clock.Now())
		return err
	})
	return found, err
}

// A Handled is what became of the messages that some handles named.
type Handled struct {
	Done, Gone, Stayed int
	Reasons            fault.Tally // why those stayed
}

// Stay counts messages that stayed.
func (h *Handled) Stay(count int, reason string) {
	h.Stayed += count
	h.Reasons.Add(reason, count)
}

// Each of the methods below deals with the first few handles, and returns the rest.

// ReadPicked returns the messages that are still there.
func (q *Queue) ReadPicked(by *Actor, handles []queue.Handle) (p queue.Picked, err error) {
	err = q.whenInService(func() (err error) {
		p, err = q.messages.Read(handles, &by.Effects)
		return err
	})
	return p, err
}

// DeletePicked drops messages, and makes no dead letters of them.
func (q *Queue) DeletePicked(by *Actor, handles []queue.Handle, result *Handled) (rest []queue.Handle, err error) {
	if q.IsStream() {
		return nil, q.errKeepsMessages()
	}
	p, err := q.takePicked(by, handles, q.messages.Remove)
	result.Done += len(p.Matches)
	result.Gone += p.Gone
	result.Stay(p.Busy, "a message is on its way to another queue")
	return p.Rest, err
}

// MovePicked is [Queue.Move] for chosen messages. Of the spec, only the target counts.
func (q *Queue) MovePicked(by *Actor, handles []queue.Handle, s MoveSpec, result *Handled) (rest []queue.Handle, err error) {
	to, err := q.moveTarget(s)
	if err != nil {
		return nil, err
	}
	p, err := q.takePicked(by, handles, q.messages.HoldPicked)
	held := make([]queue.Delivery, len(p.Matches))
	for i, m := range p.Matches {
		held[i] = m.Delivery
	}
	var moved Moved
	for some := range slices.Chunk(held, maxFanoutMessages) { // after an error too, or they would stay held
		q.relayed.Store(true)
		q.moveHeld(some, to, &moved, &by.Effects)
	}
	result.Done += moved.Moved
	result.Gone += p.Gone
	result.Stayed += moved.Left
	result.Reasons.Merge(moved.Reasons)
	result.Stay(p.Busy, "a message is with a consumer, who has not acked it yet")
	return p.Rest, err
}

func (q *Queue) takePicked(by *Actor, handles []queue.Handle, take func([]queue.Handle, *queue.Effects) (queue.Picked, error)) (p queue.Picked, err error) {
	err = q.whenInService(func() error {
		return q.vhost.change(func() (err error) { // so that nobody claims the queue after the check
			if err = q.checkMayRemove(by); err == nil {
				p, err = take(handles, &by.Effects)
			}
			return err
		})
	})
	return p, err
}
