package bridge

import (
	"time"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// This file takes messages with gets. A consumer's leaving would delete an auto-delete queue, and a get is no consumer.

// pollEvery is how soon an empty queue is asked again.
const pollEvery = 100 * time.Millisecond

// pulls are a mover's gets, which it sends in rounds.
type pulls struct {
	unanswered int
	left       int              // what the last answer said that the queue still has
	pollDue    <-chan time.Time // nil unless the queue was empty
}

// pull sends a round once the last is answered.
func (m *mover) pull() {
	if m.pulls.unanswered > 0 {
		return
	}
	m.phase = idle
	if m.stopping || m.pulls.pollDue != nil || !m.demand.wantsMore() {
		return
	}
	round := min(max(m.pulls.left, 1), readAhead, int(min(m.wanted, maxFlights)))
	if prefetch := m.pace.Prefetch; prefetch > 0 { // which does not apply to gets
		round = min(round, prefetch-m.inHand())
	}
	for range round {
		m.phase = pulling
		m.pulls.unanswered++
		m.from.Send(&wire.BasicGet{Queue: m.consume.Queue, NoAck: m.consume.NoAck})
	}
	m.from.Flush()
}

// pulled takes nil for the answer that the queue is empty.
func (m *mover) pulled(got *wire.BasicGetOk, e *amqpclient.Event) {
	m.report.enter(bridges.Running)
	m.pulls.unanswered--
	if got == nil {
		m.pulls.left, m.pulls.pollDue = 0, time.After(pollEvery)
		return
	}
	m.pulls.left = int(got.MessageCount)
	m.take(&wire.BasicDeliver{DeliveryTag: got.DeliveryTag, Redelivered: got.Redelivered, Exchange: got.Exchange, RoutingKey: got.RoutingKey}, e)
}
