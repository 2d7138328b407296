package api

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// policies serves the routes of either policies or operator policies.
type policies struct {
	broker   *broker.Broker
	operator bool
}

func (p policies) in(v *topology.VHost) (rows []schema.Policy) {
	for _, each := range v.Policies() {
		if each.Operator == p.operator {
			body := schema.PolicyBody{Pattern: each.Pattern, ApplyTo: each.ApplyTo, Definition: each.Definition, Priority: schema.Integer(each.Priority)}
			rows = append(rows, schema.Policy{VHost: v.Name(), Name: each.Name, PolicyBody: body})
		}
	}
	slices.SortFunc(rows, func(a, b schema.Policy) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func (p policies) find(r *request, v *topology.VHost) (schema.Policy, bool) {
	for _, row := range p.in(v) {
		if row.Name == r.PathValue("name") {
			return row, true
		}
	}
	return schema.Policy{}, false
}

func (p policies) list(r *request, vhosts []*topology.VHost) error {
	return list(r, gather(vhosts, p.in), func(row schema.Policy) string { return row.Name })
}

func (p policies) get(r *request, v *topology.VHost) error {
	if row, ok := p.find(r, v); ok {
		return r.reply(row)
	}
	return errNotFound
}

func (p policies) put(r *request, v *topology.VHost) error {
	text, err := r.body(maxBody)
	if err != nil {
		return err
	}
	return p.store(r, v, text)
}

func (p policies) store(r *request, v *topology.VHost, text []byte) error {
	var value schema.PolicyBody
	if err := r.decodeText(text, &value, &value.Pattern, &value.Definition); err != nil {
		return err
	}
	_, exists := p.find(r, v)
	return r.stored(!exists, validated(p.broker.Admin.By(r.actor()).SetPolicy(r.user, spec.Policy{
		VHost: v.Name(), Name: r.PathValue("name"), Operator: p.operator,
		Pattern: value.Pattern, ApplyTo: value.ApplyTo, Priority: int64(value.Priority), Definition: value.Definition,
	})))
}

func (p policies) delete(r *request, v *topology.VHost) error {
	return r.done(missing(p.broker.Admin.By(r.actor()).DeletePolicy(v.Name(), r.PathValue("name"), p.operator)))
}
