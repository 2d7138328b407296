package metrics

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// channelColumns are only ever sums. A series for each channel would end with it, and Prometheus keeps them all.
var channelColumns = [...]column[session.ChannelDetails]{
	{family{"rabbitmq_channels", gauge, "Open channels."},
		func(*session.ChannelDetails) float64 { return 1 }},
	{family{"rabbitmq_global_publishers", gauge, "Open channels that have published."},
		func(d *session.ChannelDetails) float64 { return oneIf(d.Traffic[meter.Published].Total > 0) }},
	{family{channel + "consumers", gauge, "Consumers on channels."},
		func(d *session.ChannelDetails) float64 { return float64(d.Consumers) }},
	{family{channel + "messages_unacked", gauge, "Deliveries that await an ack."},
		func(d *session.ChannelDetails) float64 { return float64(d.Unacked) }},
	{family{channel + "messages_unconfirmed", gauge, "Publishes whose confirm waits for the disk."},
		func(d *session.ChannelDetails) float64 { return float64(d.Unconfirmed) }},
	{family{channel + "messages_uncommitted", gauge, "Publishes in open transactions."},
		func(d *session.ChannelDetails) float64 { return float64(d.UncommittedMessages) }},
	{family{channel + "acks_uncommitted", gauge, "Acks in open transactions."},
		func(d *session.ChannelDetails) float64 { return float64(d.UncommittedAcks) }},
	{family{"rabbitmq_consumer_prefetch", gauge, "The sum of the prefetch that each channel gives its consumers."},
		func(d *session.ChannelDetails) float64 { return float64(d.Prefetch) }},
	{family{channel + "prefetch", gauge, "The sum of the prefetch that each channel's consumers share."},
		func(d *session.ChannelDetails) float64 { return float64(d.SharedPrefetch) }},
}

// writeClients writes the series of connections and channels, and of what they have published.
func writeClients(w *textWriter, sessions *session.Registry) {
	var (
		blocked int64
		links   linkSums
		sums    [len(channelColumns)]float64
		details session.ChannelDetails // outside the loop, since it escapes to the heap
	)
	connections := sessions.Connections()
	for _, connection := range connections {
		if connection.Details().Blocked {
			blocked++
		}
		for _, ch := range connection.Channels() {
			details = ch.Details()
			links.add(ch)
			for i, c := range channelColumns {
				sums[i] += c.value(&details)
			}
		}
	}
	w.gauge("rabbitmq_connections", "Open connections.", int64(len(connections)))
	w.gauge("leveret_connections_blocked", "Connections whose publishes an alarm holds up.", blocked)
	for i, c := range channelColumns {
		w.sample(c.family, sums[i])
	}
	links.write(w)
	writeArrivals(w, sessions.Arrivals())
}

func writeArrivals(w *textWriter, a session.Arrivals) {
	w.sample(family{global + "received_confirm_total", counter, "Messages from publishers that asked for a confirm."}, float64(a.ToConfirm))
	sizes := family{"rabbitmq_message_size_bytes", histogram, "Size of the bodies of messages from publishers."}
	var upTo float64
	for class, n := range a.BySize {
		upTo += float64(n)
		bound := "+Inf"
		if class < len(session.SizeBounds) {
			bound = strconv.Itoa(session.SizeBounds[class])
		}
		w.part(sizes, "_bucket", upTo, label{"le", bound})
	}
	w.part(sizes, "_sum", float64(a.Bytes))
	w.part(sizes, "_count", upTo)
}
