package api

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func channelsOf(connections []*session.Connection) []*session.Channel {
	return gather(connections, (*session.Connection).Channels)
}

func channelName(ch *session.Channel) string {
	d := ch.Details()
	return fmt.Sprintf("%s (%d)", d.Connection.Name(), d.Number)
}

func (s *server) describeChannel(ch *session.Channel) schema.Channel {
	d := ch.Details()
	c := d.Connection.Details()
	row := schema.Channel{
		Name: channelName(ch), Number: d.Number, Node: s.nodeOf(c), User: c.User, VHost: c.VHost, State: state(c), Connection: newPeer(c),
		Confirm: d.Confirming, Transactional: d.Transactional, Prefetch: d.Prefetch, SharedPrefetch: d.SharedPrefetch, Consumers: d.Consumers,
		Unacked: d.Unacked, Unconfirmed: d.Unconfirmed, UncommittedMessages: d.UncommittedMessages, UncommittedAcks: d.UncommittedAcks,
	}
	if t := &d.Traffic; !idle(t) {
		row.MessageStats = newPublisherStats(t, t)
		row.MessageStats.ConfirmStats = newConfirmStats(t)
	}
	return row
}

func (s *server) listChannels(r *request, connections []*session.Connection) error {
	return listing[*session.Channel, schema.Channel]{channelsOf(connections), channelName, s.describeChannel}.stream(r)
}

func (s *server) getChannel(r *request, connections []*session.Connection) error {
	for _, ch := range channelsOf(connections) {
		if channelName(ch) == r.PathValue("name") {
			return r.reply(schema.ChannelDetails{Channel: s.describeChannel(ch), ConsumerDetails: s.describeConsumers(ch.Consumers())})
		}
	}
	return errNotFound
}

const singleActive = "single_active"

func (s *server) describeConsumer(k *session.Consumer) schema.Consumer {
	d := k.Details()
	ch := d.Channel.Details()
	c := ch.Connection.Details()
	row := schema.Consumer{
		Tag: d.Tag, Queue: schema.ConsumerQueue{Name: d.Queue, VHost: d.VHost},
		Channel:   schema.ConsumerChannel{Peer: newPeer(c), Number: ch.Number, ConnectionName: c.Name, Node: s.nodeOf(c), User: c.User},
		AckNeeded: !d.AutoAck, Exclusive: d.Exclusive, Active: !d.Standby, Activity: "up",
		Prefetch: d.Prefetch, AckTimeout: d.AckTimeout.Milliseconds(), Arguments: d.Arguments,
	}
	row.Channel.Name = channelName(d.Channel)
	if at := d.Reading; at != nil {
		row.Name = at.Name
		if at.Active {
			row.NextOffset, row.Lag = &at.Next, &at.Lag
		}
	}
	if d.Standby {
		row.Activity = "waiting"
	} else if d.SingleActive {
		row.Activity = singleActive
	}
	return row
}

func (s *server) describeConsumers(consumers []*session.Consumer) []schema.Consumer {
	rows := make([]schema.Consumer, len(consumers))
	for i, k := range consumers {
		rows[i] = s.describeConsumer(k)
	}
	return rows
}

// listConsumers goes by the channels, of which a broker has fewer than of idle queues.
func (s *server) listConsumers(r *request, vhosts []*topology.VHost) error {
	wanted := map[string]bool{}
	for _, v := range vhosts {
		wanted[v.Name()] = true
	}
	consumers := gather(channelsOf(s.broker.Sessions.Connections()), (*session.Channel).Consumers)
	consumers = slices.DeleteFunc(consumers, func(k *session.Consumer) bool { return !wanted[k.VHost()] })
	slices.SortStableFunc(consumers, func(a, b *session.Consumer) int {
		return cmp.Or(cmp.Compare(a.VHost(), b.VHost()), cmp.Compare(a.Queue(), b.Queue()))
	})
	return listing[*session.Consumer, schema.Consumer]{consumers, (*session.Consumer).Tag, s.describeConsumer}.stream(r)
}
