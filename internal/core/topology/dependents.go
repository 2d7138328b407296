package topology

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file tells an operator what a change would cost, before it is made.

// DeadLetterSources returns the queues that send their dead letters to the exchange.
func (x *Exchange) DeadLetterSources() []*Queue {
	return slices.DeleteFunc(x.vhost.Queues(), func(q *Queue) bool {
		name, ok := q.DeadLetterExchange()
		return !ok || name != x.name
	})
}

// DeadLetterSources returns the other queues that send their dead letters to this one through the default exchange.
func (q *Queue) DeadLetterSources() []*Queue {
	return slices.DeleteFunc(q.vhost.Queues(), func(source *Queue) bool {
		t := source.terms()
		return source == q || !t.Rules.DeadLetters || t.DeadLetterExchange != "" || !t.HasDeadLetterKey || t.DeadLetterKey != q.name
	})
}

// AlternateFor returns the other exchanges that send this one what they cannot route.
func (x *Exchange) AlternateFor() []*Exchange {
	return slices.DeleteFunc(x.vhost.Exchanges(), func(source *Exchange) bool {
		name, ok := source.Alternate()
		return source == x || !ok || name != x.name
	})
}

// LastResorts returns the names of the exchanges that are sent dead letters, or what others cannot route.
func (v *VHost) LastResorts() map[string]bool {
	names := map[string]bool{}
	for _, q := range v.Queues() {
		if name, ok := q.DeadLetterExchange(); ok {
			names[name] = true
		}
	}
	for _, x := range v.Exchanges() {
		if name, ok := x.Alternate(); ok {
			names[name] = true
		}
	}
	return names
}

// CutShortBy returns the queues that would drop ready messages to fit the length limits that hold once a policy is set.
func (v *VHost) CutShortBy(p *spec.CompiledPolicy) []*Queue {
	v.changes.Lock()
	policies := v.policies.With(p)
	v.changes.Unlock()
	return v.cutShortUnder(policies)
}

// CutShortWithout is [VHost.CutShortBy] for the deletion of a policy, after which a stricter one may hold.
func (v *VHost) CutShortWithout(name string, operator bool) []*Queue {
	v.changes.Lock()
	policies := v.policies.Without(name, operator)
	v.changes.Unlock()
	return v.cutShortUnder(policies)
}

func (v *VHost) cutShortUnder(policies spec.Policies) []*Queue {
	return slices.DeleteFunc(v.Queues(), func(q *Queue) bool {
		t := q.Totals()
		if t.Ready == 0 || q.Rules().Stream { // whose limit is its retention
			return true
		}
		r := q.declared.Terms(policies).Rules
		over := r.MaxLength != spec.Unlimited && int64(t.Ready) > r.MaxLength || r.MaxBytes != spec.Unlimited && t.ReadyBytes > r.MaxBytes
		return !over || r.Overflow != spec.DropHead
	})
}
