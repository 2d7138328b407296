package topology

import (
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is what a dead letter carries: the header x-death and its companions, as RabbitMQ writes them.

const headerDeath = "x-death"

// deadLetterOf returns the message to publish, and how to route it.
func (q *Queue) deadLetterOf(d *queue.Outgoing, t *spec.QueueTerms, now int64) (message.Message, *way) {
	old := d.Message
	p, e := old.Properties(), old.Envelope()
	history := q.historyOf(d, &p, q.vhost.env.Clock.Wall(now))
	deaths := make([]field.Value, len(history))
	for i, death := range history {
		deaths[i] = field.Nested(death)
	}
	headers := p.Headers.With(headerDeath, field.Array(deaths...))
	summaries := []string{"x-first-death-", "x-last-death-"}
	if old.Dead() {
		summaries = summaries[1:]
	}
	for _, prefix := range summaries {
		headers = headers.With(prefix+"exchange", field.String(string(old.Exchange()))).
			With(prefix+"queue", field.String(q.name)).
			With(prefix+"reason", field.String(string(d.Reason)))
	}
	p.SetHeaders(headers)
	p.Flags &^= message.HasExpiration // or it would expire again wherever it goes
	e.Properties, e.HasTTL, e.Dead, e.Persistent = p.Append(nil), false, true, q.stores(old)
	e.Exchange = []byte(t.DeadLetterExchange)
	if t.HasDeadLetterKey {
		e.RoutingKey, e.BCC, e.Rekeyed = []byte(t.DeadLetterKey), field.Value{}, true
	}
	return old.Copy(&e, now), &way{deaths: history}
}

// historyOf adds a death to those before, latest first. One for the same queue and reason
// only counts up and moves to the front. An x-death from a client is replaced.
func (q *Queue) historyOf(d *queue.Outgoing, p *message.Properties, now time.Time) []field.Table {
	history := []field.Table{nil}
	earlier, _ := p.Headers.Get(headerDeath)
	if deaths, ok := earlier.AsArray(); ok && d.Message.Dead() {
		for value := range deaths {
			death, _ := value.AsTable()
			name, _ := death.Text("queue")
			if reason, _ := death.Text("reason"); name == q.name && reason == string(d.Reason) {
				history[0] = countedAgain(death)
			} else {
				history = append(history, death)
			}
		}
	}
	if history[0] != nil {
		return history
	}
	routedBy := [][]byte{d.Message.RoutingKey()}
	if !d.Message.Rekeyed() {
		routedBy = appendKeys(routedBy, p.CC())
	}
	var keys []field.Value
	for _, key := range routedBy {
		keys = append(keys, field.String(string(key)))
	}
	var death field.Table
	if p.Flags&message.HasExpiration != 0 {
		death = death.Append("original-expiration", field.String(string(p.Expiration)))
	}
	history[0] = death.Append("count", field.Int(1)).
		Append("reason", field.String(string(d.Reason))).
		Append("queue", field.String(q.name)).
		Append("time", field.Timestamp(now.Unix())).
		Append("exchange", field.String(string(d.Message.Exchange()))).
		Append("routing-keys", field.Array(keys...))
	return history
}

func countedAgain(death field.Table) (counted field.Table) {
	for name, value := range death.All() {
		if n, ok := value.AsInt(); ok && string(name) == "count" {
			value = field.Int(n + 1)
		}
		counted = counted.Append(string(name), value)
	}
	return counted
}

// loops reports whether a message would come back to a queue that it died in,
// with no client having rejected it on the way.
func loops(history []field.Table, queueName string) bool {
	for _, death := range history {
		if reason, _ := death.Text("reason"); reason == string(queue.Rejected) {
			return false
		}
		if name, _ := death.Text("queue"); name == queueName {
			return true
		}
	}
	return false
}
