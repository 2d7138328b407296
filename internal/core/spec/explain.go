package spec

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// An Origin is where a setting's value came from.
type Origin string

// The origins.
const (
	FromArgument       Origin = "argument"
	FromPolicy         Origin = "policy"
	FromOperatorPolicy Origin = "operator policy"
	FromDefault        Origin = "default"
)

// An Offer is a value for a setting. The zero Value stands for "none".
type Offer struct {
	Value  field.Value
	Origin Origin
	Policy string // its name, if one is the origin
}

// A Setting is the offer that holds for one argument, and those that lost to it.
type Setting struct {
	Name string
	Offer
	Overridden []Offer
}

// Explain returns what the queue's arguments, policies and defaults come to, in order of name.
func (d *DeclaredQueue) Explain(ps Policies, defaultAckTimeout time.Duration) []Setting {
	terms := d.Terms(ps)
	offers := d.offers(ps, terms.Governance)
	merged := terms.merge(d.Arguments, d.Type.class())
	values := d.alwaysShown(terms, merged, defaultAckTimeout)
	for name := range offers {
		if _, decided := values[name]; !decided {
			values[name], _ = merged.Get(name)
		}
	}
	settings := make([]Setting, 0, len(values))
	for name, value := range values {
		s := Setting{Name: name, Offer: Offer{Value: value, Origin: FromDefault}}
		for _, o := range offers[name] {
			if !field.Equal(o.Value, value) {
				s.Overridden = append(s.Overridden, o)
			} else if s.Origin == FromDefault {
				s.Offer = o
			}
		}
		settings = append(settings, s)
	}
	slices.SortFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Name, b.Name) })
	return settings
}

// offers returns the values for each argument: the queue's own, the operator policy's and the policy's.
func (d *DeclaredQueue) offers(ps Policies, g Governance) map[string][]Offer {
	offers := map[string][]Offer{}
	for name, value := range d.Arguments.All() {
		offers[string(name)] = append(offers[string(name)], Offer{Value: value, Origin: FromArgument})
	}
	add := func(origin Origin, name string) {
		i := slices.IndexFunc(ps, func(p *CompiledPolicy) bool { return p.Name == name && p.Operator == (origin == FromOperatorPolicy) })
		if i < 0 {
			return
		}
		for key, value := range ps[i].Definition.All() {
			if argument := argumentPrefix + string(key); string(key) != argAlternate {
				offers[argument] = append(offers[argument], Offer{value, origin, name})
			}
		}
	}
	add(FromOperatorPolicy, g.OperatorPolicy)
	add(FromPolicy, g.Policy)
	return offers
}

// alwaysShown returns the values that are worth showing even where nothing sets them.
func (d *DeclaredQueue) alwaysShown(t *QueueTerms, merged field.Table, defaultAckTimeout time.Duration) map[string]field.Value {
	values := map[string]field.Value{
		argQueueType:       field.String(d.Type.String()),
		argOverflow:        field.String(overflowNames[t.Rules.Overflow]),
		argConsumerTimeout: field.Int(cmp.Or(t.AckTimeout, defaultAckTimeout).Milliseconds()),
	}
	shown := []string{argTTL, argMaxLength, argDeadExchange, argDeliveryLimit}
	if d.Type == Stream {
		shown = []string{argMaxAge, argMaxBytes}
		delete(values, argOverflow)
	}
	for _, name := range shown {
		values[name], _ = merged.Get(name)
	}
	if values[argDeliveryLimit].Type == 0 && t.Rules.DeliveryLimit != Unlimited {
		values[argDeliveryLimit] = field.Int(t.Rules.DeliveryLimit)
	}
	// These two were chosen when the queue was made, whatever a policy says now.
	chosen := func(name string, applies bool, choice string) {
		if _, offered := merged.Get(name); applies {
			values[name] = field.String(choice)
		} else if offered {
			values[name] = field.Value{}
		}
	}
	chosen(argAutoDeleteWhen, d.AutoDelete, string(d.Lifecycle.AutoDelete))
	chosen(argOnOwnerExit, d.Exclusive, string(d.Lifecycle.OwnerExit))
	return values
}
