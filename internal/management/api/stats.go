package api

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// figure adds up some of a meter's events.
func figure(r *meter.Reading, events ...meter.Event) (total uint64, details schema.Rate) {
	for _, e := range events {
		total += r[e].Total
		details.Rate += r[e].Rate
	}
	return total, details
}

// eachCount shows visit each count that s has, with the events that it adds up.
func eachCount(s *schema.MessageStats, visit func(total *uint64, details *schema.Rate, events ...meter.Event)) {
	visit(&s.Publish, &s.PublishDetails, meter.Published)
	visit(&s.Deliver, &s.DeliverDetails, meter.Delivered)
	visit(&s.DeliverNoAck, &s.DeliverNoAckDetails, meter.DeliveredAutoAck)
	visit(&s.Get, &s.GetDetails, meter.Pulled)
	visit(&s.GetNoAck, &s.GetNoAckDetails, meter.PulledAutoAck)
	visit(&s.GetEmpty, &s.GetEmptyDetails, meter.PulledEmpty)
	visit(&s.DeliverGet, &s.DeliverGetDetails, meter.Delivered, meter.DeliveredAutoAck, meter.Pulled, meter.PulledAutoAck)
	visit(&s.Redeliver, &s.RedeliverDetails, meter.Redelivered)
	visit(&s.Ack, &s.AckDetails, meter.Acked)
	if s.UnroutableStats != nil {
		visit(&s.Return, &s.ReturnDetails, meter.Returned)
		visit(&s.Drop, &s.DropDetails, meter.Dropped)
	}
	if s.ConfirmStats != nil {
		visit(&s.Confirm, &s.ConfirmDetails, meter.Confirmed)
	}
}

// fillStats takes what happens to publishes from in, and deliveries from out.
func fillStats(s *schema.MessageStats, in, out *meter.Reading) *schema.MessageStats {
	eachCount(s, func(total *uint64, details *schema.Rate, events ...meter.Event) {
		switch events[0] {
		case meter.Published, meter.Returned, meter.Dropped:
			*total, *details = figure(in, events...)
		default:
			*total, *details = figure(out, events...)
		}
	})
	return s
}

func newMessageStats(in, out *meter.Reading) *schema.MessageStats {
	return fillStats(new(schema.MessageStats), in, out)
}

// newPublisherStats is newMessageStats for what is published to, and so can have unroutable messages.
func newPublisherStats(in, out *meter.Reading) *schema.MessageStats {
	return fillStats(&schema.MessageStats{UnroutableStats: new(schema.UnroutableStats)}, in, out)
}

func newConfirmStats(in *meter.Reading) *schema.ConfirmStats {
	var s schema.ConfirmStats
	s.Confirm, s.ConfirmDetails = figure(in, meter.Confirmed)
	return &s
}

// idle reports whether nothing was ever counted. RabbitMQ then leaves message_stats out.
func idle(r *meter.Reading) bool { return *r == meter.Reading{} }

func newDepths(messages, ready, delayed int, t history.Trend) schema.Depths {
	rate := func(r float32) schema.Rate { return schema.Rate{Rate: math.Round(float64(r)*100) / 100} }
	return schema.Depths{
		Messages: messages, Ready: ready, Delayed: delayed, Unacked: messages - ready - delayed,
		MessagesDetails: rate(t.Ready + t.Delayed + t.Unacked), ReadyDetails: rate(t.Ready), DelayedDetails: rate(t.Delayed), UnackedDetails: rate(t.Unacked),
	}
}

func newChurn(r *meter.Reading) (c schema.Churn) {
	c.ConnectionCreated, c.ConnectionCreatedDetails = figure(r, meter.ConnectionOpened)
	c.ConnectionClosed, c.ConnectionClosedDetails = figure(r, meter.ConnectionClosed)
	c.ChannelCreated, c.ChannelCreatedDetails = figure(r, meter.ChannelOpened)
	c.ChannelClosed, c.ChannelClosedDetails = figure(r, meter.ChannelClosed)
	c.QueueDeclared, c.QueueDeclaredDetails = figure(r, meter.QueueDeclared)
	c.QueueCreated, c.QueueCreatedDetails = figure(r, meter.QueueCreated)
	c.QueueDeleted, c.QueueDeletedDetails = figure(r, meter.QueueDeleted)
	return c
}

func newTotals(t *topology.Totals) schema.Totals {
	return schema.Totals{Depths: newDepths(t.Messages, t.Ready, t.Delayed, t.Trend), DelayedAtExchanges: t.DelayedAtExchanges}
}
