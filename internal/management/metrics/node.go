package metrics

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A node is what each has to say of itself, whether or not it runs the broker.
type node struct {
	name               string
	cluster, clusterID string    // empty until it knows them
	started            time.Time // zero if it is not known
	diskFree           *int64    // nil if it is not known
	limits             spec.Limits
}

// writeNode writes the series that need no broker, the registry's among them.
func writeNode(w *textWriter, s *scrape, registry *prometheus.Registry, n node) error {
	gathered, err := registry.Gather()
	if err != nil {
		return err
	}
	for _, name := range s.unknownGroups {
		fmt.Fprintf(w.out, "# Leveret has no series in the family %q.\n", name)
	}
	for _, f := range gathered {
		if !s.wants(f.GetName()) {
			continue
		}
		if _, err := expfmt.MetricFamilyToText(w.out, f); err != nil {
			return err
		}
	}
	n.writeIdentity(w, s.endpoint)
	n.writeResources(w, describeProcess(gathered, n.limits.Memory))
	return nil
}

var (
	ownBuild = family{"leveret_build_info", gauge, "Always 1; the label has the version."}
	build    = family{"rabbitmq_build_info", gauge, "Always 1; the labels have Leveret's version, and the one of RabbitMQ that it answers as."}
	identity = family{"rabbitmq_identity_info", gauge, "Always 1; the labels name the node and its cluster."}
)

// writeIdentity writes what RabbitMQ's dashboards and rules join every other series with.
func (n node) writeIdentity(w *textWriter, at endpoint) {
	w.sample(ownBuild, 1, label{"version", version.Number})
	w.sample(build, 1, label{"product_name", "Leveret"}, label{"product_version", version.Number}, label{"rabbitmq_version", version.RabbitMQ})
	if n.cluster != "" {
		w.sample(identity, 1, label{"rabbitmq_cluster", n.cluster}, label{"rabbitmq_cluster_permanent_id", n.clusterID},
			label{"rabbitmq_endpoint", string(at)}, label{"rabbitmq_node", n.name})
	}
}

// writeResources leaves out what is not known, or has no limit. A 0 would look like a shortage.
func (n node) writeResources(w *textWriter, p members.Process) {
	if !n.started.IsZero() {
		w.gauge("rabbitmq_erlang_uptime_seconds", "Time since this node started.", int64(time.Since(n.started).Seconds()))
	}
	const live = "Memory in use at the last garbage collection, which the memory alarm goes by."
	w.gauge("leveret_memory_live_bytes", live, p.Live)
	w.gauge("rabbitmq_process_resident_memory_bytes", live, p.Live)
	w.gauge("leveret_memory_limit_bytes", "Memory that the process stays under.", n.limits.Memory)
	if p.Watermark > 0 {
		w.gauge("rabbitmq_resident_memory_limit_bytes", "Memory in use over which the memory alarm is raised.", p.Watermark)
	}
	if n.diskFree != nil {
		w.gauge("rabbitmq_disk_space_available_bytes", "Free space on the data directory's disk.", *n.diskFree)
	}
	w.gauge("rabbitmq_disk_space_available_limit_bytes", "Free space under which publishing is blocked.", n.limits.DiskFree)
	if p.MaxFiles > 0 {
		w.gauge("rabbitmq_process_open_fds", "Open file descriptors.", int64(p.OpenFiles))
		w.gauge("rabbitmq_process_max_fds", "The limit on open file descriptors.", int64(p.MaxFiles))
	}
}
