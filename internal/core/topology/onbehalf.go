package topology

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// This file is what the broker does on behalf of a client that may be away. The caller has checked that client's rights.

// PublishAccepted routes a message that the broker has accepted earlier, so no queue may refuse it.
// preamble, unless nil, is [Fanout.Preamble].
func (v *VHost) PublishAccepted(m message.Message, preamble func(), fx *queue.Effects) {
	f := borrowFanout(queue.Exceed)
	defer f.giveBack()
	m.Stamp(fx.Now())
	f.Preamble = preamble
	f.routeAgain(v, string(m.Exchange()), m, new(way))
	f.Post(m, &f.Reach)
	f.Enqueue(v.env.Storage, fx)
}

// Append puts messages into the queue without routing them, and returns why it did not take them all.
// It takes no lock but the queue's, and leaves all else to the effects.
func (q *Queue) Append(messages []message.Message, fx *queue.Effects) error {
	entries := make([]*store.Entry, len(messages))
	for i, m := range messages {
		m.Stamp(fx.Now())
		entries[i] = &store.Entry{Message: m}
	}
	if inService := q.messages.Publish(entries, queue.ByOverflow, fx); !inService {
		return q.vhost.NotFound(spec.KindQueue, q.name)
	}
	q.vhost.env.Storage.StartCommit()
	for _, e := range entries {
		if e.Refusal != nil {
			return e.Refusal
		}
	}
	return nil
}

// Discard deletes a queue, if it exists, whatever it holds and even if it waits for its owner.
func (v *VHost) Discard(name string, why events.Rule, fx *queue.Effects) error {
	if v.FindQueue(name) == nil { // which spares the wait for other changes
		return nil
	}
	return v.change(func() error {
		q := v.queues[name]
		if q == nil {
			return nil
		}
		if q.owner.Load() != nil {
			return q.Locked(lockedElsewhere)
		}
		r := v.newRemoval()
		r.takeQueue(q, why, always)
		return r.commit(fx)
	})
}

// Declaration returns what the queue was declared with. The caller does not change its arguments.
func (q *Queue) Declaration() spec.Queue { return q.declared.Queue }
