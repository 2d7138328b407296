package topology

import (
	"errors"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A MoveSpec is one step of moving a queue's ready messages.
type MoveSpec struct {
	From, To string
	// ToOrigin, in place of To, sends each dead letter to the queue that it last died in.
	ToOrigin bool
	Count    int    // how many to try, up to MaxPage
	Cursor   string // from the last step; "" for the first
}

// Moved is what a step did.
type Moved struct {
	Moved, Left int         // those that are left stay where they were
	Reasons     fault.Tally // why they were
	Next        string      // the cursor of the next step, or "" after the last
}

// Move carries out one step of a move from this queue. A message leaves it only
// when it is in the next, so a crash leaves the message in one or both. The steps
// of one move leave out the messages that came after its start.
func (q *Queue) Move(by *Actor, s MoveSpec) (result Moved, err error) {
	to, err := q.moveTarget(s)
	if err != nil {
		return result, err
	}
	cursor, err := parseCursor(s.Cursor, s.Count)
	if err != nil {
		return result, err
	}
	var held []queue.Delivery
	err = q.whenInService(func() error {
		return q.vhost.change(func() (err error) { // so that nobody claims the queue after the check
			if err = q.checkMayRemove(by); err == nil {
				held, cursor, err = q.messages.Hold(cursor, s.Count, &by.Effects)
			}
			return err
		})
	})
	if err != nil {
		return result, err
	}
	q.relayed.Store(true)
	for some := range slices.Chunk(held, maxFanoutMessages) {
		q.moveHeld(some, to, &result, &by.Effects)
	}
	if s.ToOrigin || result.Left == 0 { // a queue that refused one would refuse the rest
		result.Next = formatCursor(cursor)
	}
	return result, nil
}

// moveTarget returns nil for a move to each dead letter's origin.
func (q *Queue) moveTarget(s MoveSpec) (*Queue, error) {
	switch to := q.vhost.FindQueue(s.To); {
	case q.IsStream():
		return nil, q.errKeepsMessages()
	case s.ToOrigin == (s.To != ""):
		return nil, fault.New(fault.PreconditionFailed, "a move goes either to a queue that it names, or back to where dead letters came from")
	case to == nil && !s.ToOrigin:
		return nil, q.vhost.NotFound(spec.KindQueue, s.To)
	case to == q:
		return nil, fault.New(fault.PreconditionFailed, "%s cannot be moved to itself", q.Label())
	default:
		return to, nil
	}
}

// moveHeld sends held messages to a queue, or with nil to their origins.
func (q *Queue) moveHeld(held []queue.Delivery, to *Queue, result *Moved, fx *queue.Effects) {
	f := borrowFanout(queue.Refuse)
	defer f.giveBack()
	targets := make([]*Queue, len(held))
	for i, d := range held {
		e := withoutQueueTTL(d.Message)
		e.Persistent = q.stores(d.Message)
		var refusal error
		targets[i] = to
		if to == nil {
			targets[i], refusal = q.vhost.originOf(d.Message, &e)
		}
		if refusal == nil && targets[i].Rules().TTL == 0 {
			refusal = fault.New(fault.PreconditionFailed, "%s has a message TTL of 0, so it would drop what is moved to it", targets[i].Label())
		}
		if refusal != nil {
			f.Post(d.Message, new(Reach)).Refusal = refusal
		} else {
			f.Post(d.Message.Copy(&e, fx.Now()), &Reach{queues: targets[i : i+1], way: fixedWay})
		}
	}
	f.Enqueue(q.vhost.env.Storage, fx)

	var moved, left []queue.Ref
	for i := range f.Messages {
		if p := &f.Messages[i]; p.Accepted {
			moved = append(moved, held[i].Ref)
		} else {
			left = append(left, held[i].Ref)
			result.Reasons.Add(whyLeft(p, targets[i]), 1)
		}
	}
	result.Moved += len(moved)
	result.Left += len(left)
	q.messages.Forget(moved, fx)
	q.messages.Restore(left, fx)
}

func whyLeft(p *Posted, target *Queue) string {
	switch {
	case p.Unrouted():
		return target.Label().String() + " is parked or was just deleted"
	case errors.Is(p.Refusal, queue.ErrFull):
		return target.Label().String() + " is at its length limit"
	}
	return fault.Of(p.Refusal).Reason
}

// withoutQueueTTL returns m's envelope with only the TTL that its publisher gave it. A retry makes the queue's the message's own.
func withoutQueueTTL(m message.Message) message.Envelope {
	e := m.Envelope()
	if e.HasTTL {
		ttl, err := strconv.ParseInt(string(m.Properties().Expiration), 10, 64) // checked when it was published
		e.TTL, e.HasTTL = ttl, err == nil
	}
	return e
}

// originOf returns the queue that m last died in, and gives e the exchange and the key that it had there.
func (v *VHost) originOf(m message.Message, e *message.Envelope) (*Queue, error) {
	death := firstOf(m.Properties().Headers, headerDeath)
	table, _ := death.AsTable()
	name, ok := table.Text("queue")
	if !ok {
		return nil, fault.New(fault.PreconditionFailed, "a message is not a dead letter: it has no %s header", headerDeath)
	}
	exchange, _ := table.Text("exchange")
	if key := firstOf(table, "routing-keys"); key.Type == 'S' && max(len(key.Data), len(exchange)) <= spec.MaxNameSize {
		e.Exchange, e.RoutingKey = []byte(exchange), key.Data
		keys, _ := table.Get("routing-keys")
		hadCC := len(appendKeys(nil, keys)) > 1
		e.Rekeyed = e.Rekeyed && !hadCC
	}
	if q := v.FindQueue(name); q != nil {
		return q, nil
	}
	return nil, v.NotFound(spec.KindQueue, name)
}

// firstOf returns the first value of an array in a table, or the zero Value.
func firstOf(table field.Table, name string) field.Value {
	array, _ := table.Get(name)
	if values, ok := array.AsArray(); ok {
		for value := range values {
			return value
		}
	}
	return field.Value{}
}
