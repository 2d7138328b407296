package bridges

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is what a policymaker may do. An administrator is asked none of it.
//
// The rule behind all three checks: a policymaker must not make the broker dial, read its files,
// or act with another user's rights. A policy would do that if it named someone else's upstream,
// since the policy and its queues' names decide what is taken from there.

// CheckPolicymaker refuses a parameter that only an administrator may set, replace or delete.
func (p *Parameter) CheckPolicymaker() error {
	for _, u := range p.uris() {
		switch {
		case !u.Local():
			return fault.New(fault.AccessRefused, "only an administrator may set, change or delete a %s whose URI has a host", p.Component)
		case u.User != "" && !u.HasPassword:
			return fault.New(fault.AccessRefused, "only an administrator may set, change or delete a %s whose URI names a user without a password", p.Component)
		}
	}
	return nil
}

// CheckMembers refuses a set that has an upstream which the user does not own.
func (p *Parameter) CheckMembers(user string, parameters []*Parameter) error {
	for _, m := range p.members {
		if !owns(user, find(parameters, ComponentUpstream, m.upstream)) {
			return fault.New(fault.AccessRefused, "only an administrator may put upstream %s in a set, since user %s does not own it",
				fault.Quote(m.upstream), fault.Quote(user))
		}
	}
	return nil
}

// CheckPolicy refuses a policy that leads to an upstream which the user does not own, or that later could.
func CheckPolicy(f spec.Federation, user string, parameters []*Parameter) error {
	set := find(parameters, ComponentSet, f.Value)
	switch {
	case f.Key == spec.KeyUpstream && owns(user, find(parameters, ComponentUpstream, f.Value)):
		return nil
	case f.Key == spec.KeyUpstreamSet && owns(user, set):
		return set.CheckMembers(user, parameters)
	}
	return fault.New(fault.AccessRefused, "only an administrator may set a policy with %s %s; user %s may name only an upstream or a set of its own",
		f.Key, fault.Quote(f.Value), fault.Quote(user))
}

func owns(user string, p *Parameter) bool {
	return p != nil && p.Owner.User == user && p.CheckPolicymaker() == nil
}
