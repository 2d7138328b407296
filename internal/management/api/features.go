package api

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// Leveret has no feature flags: its members agree on one feature level by themselves.
func (s *server) listFeatureFlags(r *request) error {
	return list(r, nil, func(f schema.Named) string { return f.Name })
}

func (s *server) enableFeatureFlag(r *request) error {
	return badRequest("cannot enable %s: Leveret has no feature flags", fault.Quote(r.PathValue("name")))
}

// provider stands where RabbitMQ names the plugin that a feature comes from.
const provider = "leveret"

// deprecatedFeatures returns them all, or only those that are in use.
func (s *server) deprecatedFeatures(onlyUsed bool) (features []schema.DeprecatedFeature) {
	permitted := func(name, description string, inUse func() bool) {
		if !onlyUsed || inUse() {
			features = append(features, schema.DeprecatedFeature{Name: name, Description: description, State: "permitted", Phase: "permitted_by_default", Provider: provider})
		}
	}
	if !onlyUsed {
		features = append(features, schema.DeprecatedFeature{Name: "classic_queue_mirroring", Description: "Leveret refuses ha-* policies", State: "denied", Phase: "removed", Provider: provider})
	}
	permitted("global_qos", "Leveret supports a prefetch that a channel's consumers share", s.usesSharedPrefetch)
	permitted("transient_nonexcl_queues", "Leveret supports queues that are neither durable nor exclusive", s.usesTransientQueues)
	return features
}

func featureName(f schema.DeprecatedFeature) string { return f.Name }

func (s *server) usesSharedPrefetch() bool {
	return slices.ContainsFunc(channelsOf(s.broker.Sessions.Connections()), func(ch *session.Channel) bool { return ch.Details().SharedPrefetch > 0 })
}

func (s *server) usesTransientQueues() bool {
	return slices.ContainsFunc(gather(s.broker.Hosts.All(), (*topology.VHost).Queues), func(q *topology.Queue) bool {
		spec := q.Details().Spec
		return !spec.Durable && !spec.Exclusive
	})
}

func (s *server) listDeprecatedFeatures(r *request) error {
	return list(r, s.deprecatedFeatures(false), featureName)
}

func (s *server) listUsedDeprecatedFeatures(r *request) error {
	return list(r, s.deprecatedFeatures(true), featureName)
}
