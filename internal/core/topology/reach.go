package topology

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/queue"
)

// A Reach is where a message goes. The zero Reach is nowhere.
type Reach struct {
	from   *Exchange // where its routing began; nil if there is no such exchange
	way    *way      // nil for a client's publish
	queues []*Queue
	parked []*Queue // that match, and take nothing

	// If exchanges delay it:
	waitsIn []*Queue // their hidden queues
	later   []*Queue // what it would reach if it were due now
	delay   int64    // milliseconds
}

// A way is how a message is routed if it is not a client's ordinary publish.
type way struct {
	deaths   []field.Table // of a dead letter, which must not loop
	orParked bool          // parked queues take it if no other does
}

// fixedWay is the way of a message whose queue was named, so that it is never routed.
var fixedWay = new(way)

// ReachQueue returns the way to one queue, through the default exchange, whatever a message's own keys say.
func (v *VHost) ReachQueue(name string) (Reach, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	to := Reach{from: v.exchanges[""], way: fixedWay}
	switch q := v.queues[name]; {
	case to.from == nil:
		return to, noVHost(v.name)
	case q == nil:
	case q.inService():
		to.queues = []*Queue{q}
	default:
		to.parked = []*Queue{q}
	}
	return to, nil
}

// From returns the exchange that the message was published to, or nil if there is none of that name.
func (r *Reach) From() *Exchange { return r.from }

// Routable reports whether the message leads to a queue, at once or after its delay.
func (r *Reach) Routable() bool { return len(r.queues)+len(r.later) > 0 }

// Copies returns how many queues get the message now, hidden ones included.
func (r *Reach) Copies() int { return len(r.queues) + len(r.waitsIn) }

// SkipDelay keeps a message that is to be returned from also waiting at an exchange.
func (r *Reach) SkipDelay() { r.waitsIn = nil }

// Clone returns a Reach that stays valid when the router that found this one is used again.
func (r *Reach) Clone() Reach {
	c := *r
	c.queues, c.parked, c.later = slices.Clone(r.queues), slices.Clone(r.parked[:min(len(r.parked), 1)]), nil
	return c
}

// NoRoute is the refusal of a message that must reach a queue, and would not.
func (r *Reach) NoRoute(key []byte) error {
	reason := r.from.Label().String() + " leads to no queue for the key " + fault.Quote(key)
	if len(r.parked) > 0 {
		reason += ": " + r.parked[0].whyItTakesNothing()
	}
	return fault.New(fault.NoRoute, "%s", reason)
}

func (q *Queue) whyItTakesNothing() string {
	return q.Label().String() + " is parked, and takes no messages until its owner returns"
}

// CheckRoom returns [queue.ErrFull] if one of the queues would refuse a message with a body of that size.
func (r *Reach) CheckRoom(bodySize int) error {
	for _, q := range r.queues {
		if q.Rules().Limited() && q.messages.WouldRefuse(bodySize) {
			return queue.ErrFull
		}
	}
	return nil
}
