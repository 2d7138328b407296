package metrics

import (
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A column is a family, and how to find its value among some figures.
type column[Figures any] struct {
	family
	value func(*Figures) float64
}

// writeColumns writes one series of each family, with no labels.
func writeColumns[Figures any](w *textWriter, columns []column[Figures], figures *Figures) {
	for _, c := range columns {
		w.sample(c.family, c.value(figures))
	}
}

// count returns a counter that is the sum of some of a meter's events.
func count(name, help string, events ...meter.Event) column[meter.Reading] {
	return column[meter.Reading]{family{name, counter, help}, func(r *meter.Reading) (total float64) {
		for _, e := range events {
			total += float64(r[e].Total)
		}
		return total
	}}
}

const (
	global = "rabbitmq_global_messages_"
	// RabbitMQ's counters of channels are older than its global ones. Many dashboards and rules still read their sums.
	channel = "rabbitmq_channel_"
)

var (
	churn = []column[meter.Reading]{
		count("rabbitmq_connections_opened_total", "Connections that signed in.", meter.ConnectionOpened),
		count("rabbitmq_connections_closed_total", "Connections that ended.", meter.ConnectionClosed),
		count("rabbitmq_channels_opened_total", "Channels opened.", meter.ChannelOpened),
		count("rabbitmq_channels_closed_total", "Channels closed.", meter.ChannelClosed),
		count("rabbitmq_queues_declared_total", "Declares of queues, new or not.", meter.QueueDeclared),
		count("rabbitmq_queues_created_total", "Queues made.", meter.QueueCreated),
		count("rabbitmq_queues_deleted_total", "Queues deleted.", meter.QueueDeleted),
	}
	intake = []column[meter.Reading]{
		count(global+"received_total", "Messages from publishers.", meter.Published),
		count(global+"confirmed_total", "Publishes that were answered.", meter.Confirmed),
		count(global+"unroutable_dropped_total", "Messages that reached no queue and were dropped.", meter.Dropped),
		count(global+"unroutable_returned_total", "Messages that reached no queue and were returned.", meter.Returned),
		count(channel+"messages_published_total", "Messages from publishers.", meter.Published),
		count(channel+"messages_confirmed_total", "Publishes that were answered.", meter.Confirmed),
		count(channel+"messages_unroutable_dropped_total", "Messages that reached no queue and were dropped.", meter.Dropped),
		count(channel+"messages_unroutable_returned_total", "Messages that reached no queue and were returned.", meter.Returned),
	}
	traffic = []column[meter.Reading]{
		count(global+"routed_total", "Messages that queues took, each copy counted.", meter.Published),
		count(global+"delivered_total", "Deliveries of every kind.", meter.Delivered, meter.DeliveredAutoAck, meter.Pulled, meter.PulledAutoAck),
		count(global+"delivered_consume_manual_ack_total", "Pushes that needed an ack.", meter.Delivered),
		count(global+"delivered_consume_auto_ack_total", "Pushes that needed no ack.", meter.DeliveredAutoAck),
		count(global+"delivered_get_manual_ack_total", "Pulls that needed an ack.", meter.Pulled),
		count(global+"delivered_get_auto_ack_total", "Pulls that needed no ack.", meter.PulledAutoAck),
		count(global+"get_empty_total", "Pulls that found nothing.", meter.PulledEmpty),
		count(global+"redelivered_total", "Deliveries marked as redelivered.", meter.Redelivered),
		count(global+"acknowledged_total", "Deliveries that were acked.", meter.Acked),
		count(global+"dead_lettered_rejected_total", "Messages that died by being rejected.", meter.DiedRejected),
		count(global+"dead_lettered_expired_total", "Messages that died of their TTL.", meter.DiedExpired),
		count(global+"dead_lettered_maxlen_total", "Messages that died of a length limit.", meter.DiedMaxLen),
		count(global+"dead_lettered_delivery_limit_total", "Messages that died of a delivery limit.", meter.DiedDeliveryLimit),
	}
)

// deliveries returns the counters that RabbitMQ has for both channels and queues.
func deliveries(prefix string) []column[meter.Reading] {
	return []column[meter.Reading]{
		count(prefix+"messages_delivered_ack_total", "Pushes that needed an ack.", meter.Delivered),
		count(prefix+"messages_delivered_total", "Pushes that needed no ack.", meter.DeliveredAutoAck),
		count(prefix+"get_ack_total", "Pulls that needed an ack.", meter.Pulled),
		count(prefix+"get_total", "Pulls that needed no ack.", meter.PulledAutoAck),
		count(prefix+"get_empty_total", "Pulls that found nothing.", meter.PulledEmpty),
		count(prefix+"messages_redelivered_total", "Deliveries marked as redelivered.", meter.Redelivered),
		count(prefix+"messages_acked_total", "Deliveries that were acked.", meter.Acked),
	}
}

var channelDeliveries = deliveries(channel)

// writeBroker writes the series of the broker as a whole, and the sums of those that the scrape does not want for each object.
func writeBroker(w *textWriter, b *broker.Broker, status *admin.Status, s *scrape) {
	w.flag("rabbitmq_alarms_memory_used_watermark", "1 while the memory alarm blocks publishing.", status.MemoryAlarm)
	w.flag("rabbitmq_alarms_free_disk_space_watermark", "1 while the disk alarm blocks publishing.", status.DiskAlarm)
	w.flag("leveret_disk_failed", "1 once a sync has failed: nothing more is stored until a restart.", status.Failure != nil)

	sum := queueFigures{Totals: topology.Totals{Traffic: status.Departed}}
	var streams streamFigures
	damaged := 0
	for _, v := range b.Hosts.All() {
		totals := v.Totals(func(q *topology.Queue, _ *topology.Totals) {
			sum.addGauges(gaugesOf(q))
			if q.IsStream() {
				streams.maxLag = max(streams.maxLag, maxLagOf(q))
			}
		})
		sum.Add(&totals)
		damaged += len(v.Damage())
	}
	w.gauge("leveret_damaged_objects", "Queues and exchanges that hold messages that cannot be read from disk.", int64(damaged))
	w.gauge("rabbitmq_consumers", "Consumers.", int64(sum.Consumers))
	w.gauge("rabbitmq_global_consumers", "Consumers.", int64(sum.Consumers))
	w.gauge("rabbitmq_queues", "Queues.", int64(sum.Queues))
	w.gauge("leveret_exchange_messages_delayed", "Messages that wait for their delay at an exchange.", int64(sum.DelayedAtExchanges))
	dropped := family{"leveret_messages_dropped_total", counter, "Messages that were neither acked nor dead-lettered to a queue."}
	for cause, n := range status.Dropped {
		w.sample(dropped, float64(n), label{"cause", topology.DropCause(cause).String()})
	}
	w.sample(family{"leveret_messages_deduplicated_total", counter, "Messages that queues dropped for repeating an id."}, float64(status.Duplicates))
	writeColumns(w, churn, &status.Churn)
	writeColumns(w, intake, &status.Intake)
	writeColumns(w, traffic, &sum.Traffic)
	writeColumns(w, channelDeliveries, &sum.Traffic)
	writeColumns(w, summed(s, queueSums), &sum)
	writeColumns(w, summed(s, []column[streamFigures]{maxLag}), &streams)
	writeColumns(w, summed(s, exchangeColumns), &status.Intake)
}
