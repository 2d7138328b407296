package broker

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/field"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
)

const headerDeath = "x-death"

// DeadLetter implements [queue.Host].
func (q *Queue) DeadLetter(dead []queue.Dead, fx *queue.Effects) {
	v, t := q.vhost, q.terms()
	for len(dead) > 0 && t.rules.DeadLetters { // its policy may have gone since they died
		b := batches.Get().(*batch)
		for ; len(dead) > 0 && !b.full(); dead = dead[1:] {
			m, history := q.deadLetterOf(dead[0], t, fx.Now())
			v.routeDeadLetter(&b.router, m, t.hasDeadLetterKey)
			looping := func(to *Queue) bool { return loops(history, to.name) }
			b.post(m, &reach{queues: slices.DeleteFunc(b.queues, looping), later: slices.DeleteFunc(b.later, looping), delay: b.delay})
		}
		b.enqueue(v.broker.store, fx)
		b.recycle()
	}
}

func (v *VHost) routeDeadLetter(r *router, m message.Message, rekeyed bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	x := v.exchanges[string(m.Exchange())]
	if x == nil {
		r.queues, r.later = r.queues[:0], nil
		return
	}
	if r.prepare(m); rekeyed {
		r.keys = r.keys[:1]
	}
	r.route(v, x, m)
}

// loops reports whether a message would come back to a queue that it died in,
// with no client having rejected it on the way.
func loops(history []field.Table, queueName string) bool {
	for _, death := range history {
		if reason, _ := textArgument(death, "reason"); reason == string(queue.Rejected) {
			return false
		}
		if name, _ := textArgument(death, "queue"); name == queueName {
			return true
		}
	}
	return false
}

// deadLetterOf returns the message to publish, and its deaths, latest first.
func (q *Queue) deadLetterOf(d queue.Dead, t *terms, now int64) (message.Message, []field.Table) {
	old := d.Message
	p, e := old.Properties(), old.Envelope()
	history := q.historyOf(d, &p, now)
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
	e.Properties, e.HasTTL, e.Dead = p.Append(nil), false, true
	e.Exchange = []byte(t.deadLetterExchange)
	if t.hasDeadLetterKey {
		e.RoutingKey, e.BCC = []byte(t.deadLetterKey), field.Value{}
	}
	return old.Copy(&e, now), history
}

// historyOf adds a death to those before. One for the same queue and reason
// only counts up and moves to the front. An x-death from a client is replaced.
func (q *Queue) historyOf(d queue.Dead, p *message.Properties, now int64) []field.Table {
	history := []field.Table{nil}
	earlier, _ := p.Headers.Get(headerDeath)
	if deaths, ok := earlier.AsArray(); ok && d.Message.Dead() {
		for value := range deaths {
			death, _ := value.AsTable()
			name, _ := textArgument(death, "queue")
			if reason, _ := textArgument(death, "reason"); name == q.name && reason == string(d.Reason) {
				history[0] = countedAgain(death)
			} else {
				history = append(history, death)
			}
		}
	}
	if history[0] != nil {
		return history
	}
	var keys []field.Value
	for _, key := range appendKeys([][]byte{d.Message.RoutingKey()}, ccOf(p.Headers)) {
		keys = append(keys, field.String(string(key)))
	}
	var death field.Table
	if p.Flags&message.HasExpiration != 0 {
		death = death.Append("original-expiration", field.String(string(p.Expiration)))
	}
	history[0] = death.Append("count", field.Int(1)).
		Append("reason", field.String(string(d.Reason))).
		Append("queue", field.String(q.name)).
		Append("time", field.Timestamp(now/1000)).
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
