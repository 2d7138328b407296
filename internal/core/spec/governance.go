package spec

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// Policies are a virtual host's, highest priority first. The list is replaced, never changed.
type Policies []*CompiledPolicy

// Without returns the list without a policy, if it has that.
func (ps Policies) Without(name string, operator bool) Policies {
	return slices.DeleteFunc(slices.Clone(ps), func(p *CompiledPolicy) bool { return p.Name == name && p.Operator == operator })
}

// Find returns a policy, or nil.
func (ps Policies) Find(name string, operator bool) *Policy {
	for _, p := range ps {
		if p.Name == name && p.Operator == operator {
			return &p.Policy
		}
	}
	return nil
}

// With returns the list with a policy added or replaced.
func (ps Policies) With(p *CompiledPolicy) Policies {
	ps = append(ps.Without(p.Name, p.Operator), p)
	slices.SortFunc(ps, func(a, b *CompiledPolicy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return ps
}

// Governance is what policies say of one queue or exchange.
type Governance struct {
	Policy, OperatorPolicy string      // their names, or ""
	Definition             field.Table // the keys of both together
}

func (ps Policies) govern(c class, name string) (g Governance) {
	var caps field.Table
	for _, p := range ps {
		switch {
		case !slices.Contains(p.classes, c):
		case !p.Operator && g.Policy == "" && p.names.MatchString(name):
			g.Policy, g.Definition = p.Name, p.Definition
		case p.Operator && g.OperatorPolicy == "" && p.names.MatchString(name):
			g.OperatorPolicy, caps = p.Name, p.Definition
		}
	}
	for key, value := range caps.All() {
		other, _ := g.Definition.Get(string(key))
		g.Definition = g.Definition.With(string(key), stricter(value, other))
	}
	return g
}

// stricter returns the lower of two limits, of which a negative one is none. Of
// any other two values it returns the first.
func stricter(first, second field.Value) field.Value {
	a, isLimit := first.AsInt()
	if b, ok := second.AsInt(); isLimit && ok && b >= 0 && (b < a || a < 0) {
		return second
	}
	return first
}

// notLimits are the numbers for which an argument beats a policy, even a lower one.
var notLimits = []string{argGrace, argRetryDelay, argRetryDelayMax, argDedupWindow}

// merge returns an object's arguments with the policies' keys among them. As in
// RabbitMQ, the lower of two limits holds, and otherwise the argument; but for a
// quorum queue's overflow, and for all of a stream's, the policy.
func (g Governance) merge(arguments field.Table, c class) field.Table {
	for key, value := range g.Definition.All() {
		name := argumentPrefix + string(key)
		switch own, hasOwn := arguments.Get(name); {
		case !hasOwn, name == argOverflow && c == quorumQueues, c == streams && name != argDedupWindow:
		case slices.Contains(notLimits, name):
			value = own
		default:
			value = stricter(own, value)
		}
		arguments = arguments.With(name, value)
	}
	return arguments
}

// LifecycleFor returns the lifecycle that a new queue has unless its arguments say
// otherwise: what a policy chooses, or else the protocol's defaults.
func (ps Policies) LifecycleFor(name string, defaults Lifecycle) Lifecycle {
	definition := ps.govern(classicQueues, name).Definition // no other type has these choices
	when, _ := definition.Text(keyOf(argAutoDeleteWhen))
	exit, _ := definition.Text(keyOf(argOnOwnerExit))
	return Lifecycle{cmp.Or(AutoDelete(when), defaults.AutoDelete), cmp.Or(OwnerExit(exit), defaults.OwnerExit)}
}
