package api

import (
	"cmp"
	"net/http"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

const classicQueue = "classic"

func (s *server) describeVHost(v *topology.VHost) schema.VHost {
	o, t := v.Options(), v.Totals(nil)
	metadata := schema.VHostMetadata{Description: o.Description, Tags: o.Tags, DefaultQueueType: cmp.Or(o.DefaultQueueType, classicQueue)}
	row := schema.VHost{
		Name: v.Name(), VHostMetadata: metadata, Metadata: metadata, Protected: o.Protected,
		ClusterState: s.replicas().states(), Totals: newTotals(&t),
	}
	if !idle(&t.Intake) || !idle(&t.Traffic) {
		row.MessageStats = newPublisherStats(&t.Intake, &t.Traffic)
	}
	return row
}

func (s *server) listVHosts(r *request) error {
	samples, err := s.newSampler(r, false)
	if err != nil {
		return err
	}
	return streamSampled(r, listing[*topology.VHost, schema.VHost]{s.watchedVHosts(r), (*topology.VHost).Name, s.describeVHost}, samples, samples.addToVHost)
}

func (s *server) getVHost(r *request, v *topology.VHost) error {
	samples, err := s.newSampler(r, false)
	if err != nil {
		return err
	}
	return replySampled(r, v, s.describeVHost(v), samples.addToVHost)
}

func (s *server) putVHost(r *request) error {
	var body schema.VHostBody
	if err := r.decode(&body); err != nil {
		return err
	}
	if body.Tracing {
		return badRequest("tracing cannot be turned on: Leveret has no firehose")
	}
	name := r.PathValue("vhost")
	var options spec.VHostOptions
	v := s.broker.Hosts.Find(name)
	if v != nil {
		options = v.Options()
	}
	options.Description, options.Tags = body.Description, body.Tags
	if kind := cmp.Or(body.DefaultQueueType, body.OlderQueueType); kind != "" {
		options.DefaultQueueType = definitions.QueueType(kind)
	}
	if body.Protected != nil {
		options.Protected = bool(*body.Protected)
	}
	d := admin.Definitions{VHosts: []admin.VHostDefinition{{Name: name, Options: &options, Creator: r.user.LocalName()}}}
	return r.stored(v == nil, s.adminFor(r).Define(&d))
}

func (s *server) deleteVHost(r *request, v *topology.VHost) error {
	err := s.broker.Sessions.Act(r.Context(), r.user, func(c *session.Connection) error { return s.broker.Admin.EraseVHost(c, v.Name()) })
	if err != nil && fault.Of(err).Kind == fault.PreconditionFailed {
		return &refusal{http.StatusPreconditionFailed, "precondition_failed", fault.Of(err).Reason}
	}
	return r.done(err)
}

// protectVHost turns protection on for a POST, and off for a DELETE.
func (s *server) protectVHost(r *request, v *topology.VHost) error {
	options := v.Options()
	options.Protected = r.Method == http.MethodPost
	return r.done(s.adminFor(r).Define(&admin.Definitions{VHosts: []admin.VHostDefinition{{Name: v.Name(), Options: &options}}}))
}
