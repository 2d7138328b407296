package metrics

import (
	"slices"
	"strings"
)

// A group is some families of metrics that /metrics/detailed is asked for by one name. RabbitMQ calls it a family too.
type groups map[string][]string

// onlyDetailed begins the names of the families that no other route has.
const onlyDetailed = "rabbitmq_cluster_"

var (
	// nodeGroups are on every node.
	nodeGroups = groups{
		"node_coarse_metrics": prefixed("rabbitmq_", "process_open_fds process_resident_memory_bytes disk_space_available_bytes"),
		"node_metrics":        prefixed("rabbitmq_", "process_max_fds resident_memory_limit_bytes disk_space_available_limit_bytes erlang_uptime_seconds"),
	}
	// sumGroups are of the broker as a whole.
	sumGroups = groups{
		"connection_churn_metrics": namesOf(churn),
		"channel_metrics": append(prefixed(channel, "consumers messages_unacked messages_unconfirmed messages_uncommitted acks_uncommitted prefetch"),
			"rabbitmq_consumer_prefetch"),
		"channel_exchange_metrics": prefixed(channel+"messages_", "published_total confirmed_total unroutable_dropped_total unroutable_returned_total"),
		"channel_queue_metrics":    namesOf(channelDeliveries),
	}
	// objectGroups name queues, exchanges or virtual hosts.
	objectGroups = groups{
		"queue_coarse_metrics":           append(namesOf(queueDepths), queueInfo.name),
		"queue_consumer_count":           {queueConsumers.name, queueInfo.name},
		"queue_metrics":                  append(namesOf(slices.Concat(queueGauges, ownGauges)), queueConsumers.name, queueInfo.name, queueDrops.name, queueDuplicates.name),
		"stream_consumer_metrics":        append(namesOf(streamOffsets), maxLag.name, namedLag.name),
		"queue_delivery_metrics":         namesOf(queueDeliveries),
		"channel_queue_exchange_metrics": namesOf(queuePublished),
		"queue_exchange_metrics":         namesOf(queueRouted),
		"exchange_metrics":               namesOf(exchangeColumns),
		"exchange_names":                 {exchangeName.name},
		"exchange_bindings":              {exchangeBindings.name},
		"vhost_status":                   {vhostStatus.name},
	}

	// plainFamilies are those that --metrics-per-queue divides at /metrics. Each costs Prometheus a series for every queue.
	plainFamilies = slices.Concat(namesOf(queueDepths),
		prefixed("rabbitmq_queue_", "consumers consumer_utilisation messages_bytes messages_ready_bytes messages_published_total messages_acked_total"),
		prefixed("leveret_queue_", "oldest_message_age_seconds messages_dropped_total messages_deduplicated_total"),
		namesOf(streamOffsets), []string{maxLag.name, namedLag.name})
)

func prefixed(prefix, words string) (names []string) {
	for word := range strings.FieldsSeq(words) {
		names = append(names, prefix+word)
	}
	return names
}

func namesOf[Figures any](columns []column[Figures]) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}
