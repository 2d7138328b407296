package admin

import (
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

func policyKind(operator bool) spec.Kind {
	if operator {
		return spec.KindOperatorPolicy
	}
	return spec.KindPolicy
}

func (p *plan) putPolicy(policy spec.Policy) error {
	return p.inVHost(policy.VHost, func(d *topology.Draft) error {
		before := d.Policy(policy.Name, policy.Operator)
		if err := d.PutPolicy(policy); err != nil {
			return err
		}
		after := d.Policy(policy.Name, policy.Operator)
		p.announcePolicy(policy.VHost, policy.Name, policy.Operator, after)
		if now, was := describePolicy(after), describePolicy(before); now != was {
			p.record(events.Set, policyKind(policy.Operator), policy.VHost, policy.Name, instead(now, was))
		}
		return nil
	})
}

// DeletePolicy deletes a policy, and changes the queues and exchanges that it held for.
func (a *Admin) DeletePolicy(vhost, name string, operator bool) error {
	return a.run(func(p *plan) error {
		return p.inVHost(vhost, func(d *topology.Draft) error {
			p.record(events.Cleared, policyKind(operator), vhost, name, "was "+describePolicy(d.Policy(name, operator)))
			p.announcePolicy(vhost, name, operator, nil)
			return d.RemovePolicy(name, operator)
		})
	})
}
