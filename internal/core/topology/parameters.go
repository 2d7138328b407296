package topology

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A virtual host's options, quotas and policies are parameters in the catalog, of these components.
const (
	componentPolicy         = "policy"
	componentOperatorPolicy = "operator_policy"
	componentOptions        = "vhost-options"
	componentQuotas         = "vhost-limits"
)

// Options returns the options that the virtual host will have.
func (d *Draft) Options() spec.VHostOptions { return d.options }

// SetOptions replaces the virtual host's options, which have passed their check.
func (d *Draft) SetOptions(options spec.VHostOptions) error {
	d.options = options
	return durable.PutParameter(d.change, catalog.Parameter{VHost: d.vhost.id, Component: componentOptions}, options)
}

// Quotas returns the quotas that the virtual host will have.
func (d *Draft) Quotas() spec.Quotas { return d.quotas }

// SetQuotas replaces the virtual host's quotas.
func (d *Draft) SetQuotas(quotas spec.Quotas) error {
	d.quotas = quotas
	return durable.PutParameter(d.change, catalog.Parameter{VHost: d.vhost.id, Component: componentQuotas}, quotas)
}

func (v *VHost) policyRow(name string, operator bool) catalog.Parameter {
	row := catalog.Parameter{VHost: v.id, Component: componentPolicy, Name: name}
	if operator {
		row.Component = componentOperatorPolicy
	}
	return row
}

// Policy returns a policy as it will be, or nil.
func (d *Draft) Policy(name string, operator bool) *spec.Policy {
	return d.policies.Find(name, operator)
}

// PutPolicy adds or replaces a policy. Policies come before the queues of the same draft.
func (d *Draft) PutPolicy(p spec.Policy) error {
	compiled, err := p.Compile()
	if err != nil {
		return err
	}
	if err := durable.PutParameter(d.change, d.vhost.policyRow(p.Name, p.Operator), compiled.Policy); err != nil {
		return err
	}
	d.policies = d.policies.With(compiled)
	return nil
}

// RemovePolicy removes a policy that must be there.
func (d *Draft) RemovePolicy(name string, operator bool) error {
	rest := d.policies.Without(name, operator)
	if len(rest) == len(d.policies) {
		return d.vhost.NotFound("policy", name)
	}
	d.policies = rest
	d.change.RemoveParameter(d.vhost.policyRow(name, operator))
	return nil
}

func (d *Draft) changesPolicies() bool { return !slices.Equal(d.policies, d.vhost.policies) }

// Finish adds what follows from the changes as a whole. As in RabbitMQ, a TTL that
// new policies add or shorten spares the messages that already wait.
func (d *Draft) Finish() {
	if !d.changesPolicies() {
		return
	}
	now := d.vhost.env.Clock.Now()
	d.ttls = map[*Queue]spec.TTLHistory{}
	for _, q := range d.vhost.queues {
		before, after := q.Rules().TTL, q.declared.Terms(d.policies).Rules.TTL
		if !spec.ShorterTTL(after, before) || q.heldMessages() == 0 {
			continue
		}
		d.ttls[q] = q.Rules().EarlierTTLs.With(spec.EarlierTTL{Until: now, TTL: before})
		d.SparedUntil = now
		if q.Stored() {
			row := q.row()
			row.EarlierTTLs = d.ttls[q].Encode()
			d.change.PutQueue(row)
		}
	}
}

// installPolicies changes the queues and exchanges that are in service.
func (d *Draft) installPolicies(fx *queue.Effects) {
	v := d.vhost
	v.policies = d.policies
	for _, x := range v.exchanges {
		if !x.isDefault() {
			x.current.Store(x.declared.Terms(v.policies))
			x.watchGrace()
		}
	}
	for _, q := range v.queues {
		earlier, changed := d.ttls[q]
		if !changed {
			earlier = q.Rules().EarlierTTLs
		}
		hadExpiry, governed := q.terms().Expires > 0, q.terms().Governance
		q.applyPolicies(v.policies, earlier)
		q.announcePolicy(governed, fx)
		if !hadExpiry && q.terms().Expires > 0 {
			q.messages.Touch(fx) // the wait starts now, or an idle queue would go at once
		}
		q.messages.SetRules(q.Rules())
		q.watchExpiry()
		q.watchGrace()
	}
}

// restoreParameter reads one of the virtual host's rows back.
func (v *VHost) restoreParameter(row catalog.Parameter) error {
	value := []byte(row.Value)
	switch row.Component {
	case spec.ComponentShovel, spec.ComponentUpstream, spec.ComponentUpstreamSet: // package admin's
		return nil
	case componentOptions:
		return json.Unmarshal(value, v.options.Load())
	case componentQuotas:
		return json.Unmarshal(value, v.quotas.Load())
	case componentPolicy, componentOperatorPolicy:
		p := spec.Policy{VHost: v.name, Name: row.Name, Operator: row.Component == componentOperatorPolicy}
		if err := json.Unmarshal(value, &p); err != nil {
			return err
		}
		compiled, err := p.Compile()
		if err == nil {
			v.policies = v.policies.With(compiled)
		}
		return err
	}
	return fmt.Errorf("%q is no kind of parameter", row.Component)
}
