package api

import (
	"encoding/json"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/management/schema"

	kinds "github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

func exchangeTypes() []schema.ExchangeType {
	return []schema.ExchangeType{
		{Name: string(kinds.Direct), Description: "Routes by an equal key", Enabled: true},
		{Name: string(kinds.Fanout), Description: "Routes along every binding", Enabled: true},
		{Name: string(kinds.Headers), Description: "Routes by headers", Enabled: true},
		{Name: string(kinds.Topic), Description: "Routes by a pattern of the key", Enabled: true},
		{Name: string(kinds.ConsistentHash), Description: "Routes along one binding, chosen by a hash", Enabled: true},
		{Name: "x-delayed-message", Description: "Routes as its x-delayed-type, and delays by the header x-delay", Enabled: true},
	}
}

// overview adds up what the user may see.
func (s *server) overview(r *request) error {
	status := s.broker.Admin.Status()
	o := schema.Overview{
		ProductName: "Leveret", ProductVersion: version.Number, RabbitMQVersion: version.RabbitMQ, ManagementVersion: version.RabbitMQ,
		ClusterName: s.broker.Admin.ClusterName(), RatesMode: "basic", DefaultQueueType: classicQueue,
		ExchangeTypes: exchangeTypes(), ChurnRates: newChurn(&status.Churn), Damaged: s.damageReport(r),
	}
	var sum topology.Totals
	vhosts := s.watchedVHosts(r)
	for _, v := range vhosts {
		t := v.Totals(nil)
		sum.Add(&t)
	}
	o.ObjectTotals = schema.ObjectTotals{Exchanges: sum.Exchanges, Queues: sum.Queues, Consumers: sum.Consumers}
	o.QueueTotals = newTotals(&sum)
	for _, c := range s.broker.Sessions.Connections() {
		if d := c.Details(); r.watches(d.User) {
			o.ObjectTotals.Connections++
			o.ObjectTotals.Channels += d.Channels
		}
	}
	if r.is(monitoring) {
		sum.Traffic.Add(&status.Departed)
		o.MessageStats = newPublisherStats(&status.Intake, &sum.Traffic)
		o.MessageStats.ConfirmStats = newConfirmStats(&status.Intake)
		o.Node, o.Listeners = s.reached(r), s.listeners(r)
		if s.broker.Cluster != nil {
			o.Cluster = new(s.describeCluster(r, s.broker.Cluster.Status()))
		}
	} else {
		o.MessageStats = newPublisherStats(&sum.Intake, &sum.Traffic)
	}
	if err := s.sampleOverview(r, &o, vhosts); err != nil {
		return err
	}
	return r.reply(o)
}

func (s *server) getClusterName(r *request) error {
	return r.reply(schema.Named{Name: s.broker.Admin.ClusterName()})
}

func (s *server) putClusterName(r *request) error {
	var body schema.Named
	if err := r.decode(&body, &body.Name); err != nil {
		return err
	}
	name, _ := json.Marshal(body.Name) // a string cannot fail
	return r.done(s.adminFor(r).Define(&admin.Definitions{Globals: map[string]json.RawMessage{admin.GlobalClusterName: name}}))
}

func (s *server) whoami(r *request) error {
	return r.reply(schema.WhoAmI{Name: r.user.Name, Tags: r.user.Tags(), Internal: r.user.Local()})
}
