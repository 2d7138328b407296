package api

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// exchangeName reads a wildcard, in which the default exchange is "amq.default".
func (r *request) exchangeName(wildcard string) string {
	if name := r.PathValue(wildcard); name != "amq.default" {
		return name
	}
	return ""
}

func describeExchange(x *topology.Exchange) schema.Exchange {
	d := x.Details()
	row := schema.Exchange{Name: d.Spec.Name, VHost: d.VHost, Policy: d.Governance.Policy, AutoDeleteState: newAutoDeleteState(x.Life())}
	row.ExchangeBody = schema.ExchangeBody{
		Type: d.Spec.Type, Arguments: d.Spec.Arguments,
		Durable: schema.Flag(d.Spec.Durable), AutoDelete: schema.Flag(d.Spec.AutoDelete), Internal: schema.Flag(d.Spec.Internal),
	}
	if d.Spec.Type == "x-delayed-message" {
		row.Delayed, row.Dropped, row.Damage = &d.Delayed, d.Dropped.ByName(), damageText(d.Damage)
	}
	if !idle(&d.Traffic) {
		stats := new(schema.ExchangeStats)
		stats.In, stats.InDetails = figure(&d.Traffic, meter.Published)
		stats.Out, stats.OutDetails = figure(&d.Traffic, meter.Routed)
		row.MessageStats = stats
	}
	return row
}

func (s *server) listExchanges(r *request, vhosts []*topology.VHost) error {
	samples, err := s.newSampler(r, false)
	if err != nil {
		return err
	}
	exchanges := gather(vhosts, func(v *topology.VHost) []*topology.Exchange { return topology.ByName(v.Exchanges()) })
	return streamSampled(r, listing[*topology.Exchange, schema.Exchange]{exchanges, (*topology.Exchange).Name, describeExchange}, samples, samples.addToExchange)
}

func (s *server) getExchange(r *request, v *topology.VHost) error {
	x := v.FindExchange(r.exchangeName("name"))
	if x == nil {
		return absent(v, spec.KindExchange, r.exchangeName("name"))
	}
	samples, err := s.newSampler(r, false)
	if err != nil {
		return err
	}
	return replySampled(r, x, describeExchange(x), samples.addToExchange)
}

func (s *server) putExchange(r *request, v *topology.VHost) error {
	var body schema.ExchangeBody
	if err := r.decode(&body); err != nil {
		return err
	}
	spec := spec.Exchange{
		Name: r.exchangeName("name"), Type: cmp.Or(body.Type, "direct"), Arguments: body.Arguments,
		Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Internal: bool(body.Internal),
	}
	created := v.FindExchange(spec.Name) == nil
	return r.stored(created, s.act(r, v, func(c *session.Connection) error { return c.In(v).DeclareExchange(spec) }))
}

func (s *server) deleteExchange(r *request, v *topology.VHost) error {
	name := r.exchangeName("name")
	ifUnused, err := r.option("if-unused")
	if err != nil {
		return err
	}
	if v.FindExchange(name) == nil {
		return absent(v, spec.KindExchange, name)
	}
	return r.done(s.act(r, v, func(c *session.Connection) error { return c.In(v).DeleteExchange(name, ifUnused) }))
}
