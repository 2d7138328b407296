package topology

import (
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
)

// Totals are the sums over a virtual host, or one queue's part of them.
type Totals struct {
	Queues, Exchanges, Consumers int
	Ready, Delayed, Messages     int // in queues
	ReadyBytes                   int64
	DelayedAtExchanges           int
	Duplicates                   uint64 // only in a queue's part
	// Intake counts each publish once, and Traffic what queues did, deleted ones too.
	Intake, Traffic meter.Reading
	Trend           history.Trend // 0 in a queue's part
}

// Unacked returns the number of messages that await an ack.
func (t *Totals) Unacked() int { return t.Messages - t.Ready - t.Delayed }

// Add adds other totals to t.
func (t *Totals) Add(other *Totals) {
	t.Queues += other.Queues
	t.Exchanges += other.Exchanges
	t.Consumers += other.Consumers
	t.Ready += other.Ready
	t.Delayed += other.Delayed
	t.Messages += other.Messages
	t.ReadyBytes += other.ReadyBytes
	t.DelayedAtExchanges += other.DelayedAtExchanges
	t.Intake.Add(&other.Intake)
	t.Traffic.Add(&other.Traffic)
	t.Trend.Add(other.Trend)
}

// Totals adds up the virtual host. If visit is not nil, it is shown each queue's
// part, which is valid during that call.
func (v *VHost) Totals(visit func(*Queue, *Totals)) Totals {
	now := v.env.Clock.Now()
	// The list and the deleted queues' traffic are of one moment. So a queue
	// that is deleted from here on counts once, and no counter goes down.
	v.changes.Lock()
	queues, exchanges := values(v.queues), values(v.exchanges)
	t := Totals{Exchanges: len(exchanges), Intake: v.intake.Read(now), Traffic: v.departed.Read(now), Trend: v.history.Trend()}
	v.changes.Unlock()

	for _, x := range exchanges {
		t.DelayedAtExchanges += x.heldMessages()
	}
	var part Totals
	for _, q := range queues {
		part = q.totalsAt(now)
		t.Add(&part)
		if visit != nil {
			visit(q, &part)
		}
	}
	return t
}

// Totals returns the queue's part of its virtual host's totals.
func (q *Queue) Totals() Totals { return q.totalsAt(q.vhost.env.Clock.Now()) }

func (q *Queue) totalsAt(now int64) Totals {
	d := q.messages.Details(now)
	return Totals{Queues: 1, Consumers: d.Consumers, Ready: d.Ready, Delayed: d.Delayed, Messages: d.Messages, ReadyBytes: d.ReadyBytes,
		Duplicates: d.Duplicates, Traffic: d.Traffic}
}
