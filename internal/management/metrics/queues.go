package metrics

import (
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// queueFigures are those of one queue, or of all together.
type queueFigures struct {
	topology.Totals
	gauges       queue.Gauges
	deduplicates bool
}

type queueColumn = column[queueFigures]

var (
	queueDepths = []queueColumn{
		{family{"rabbitmq_queue_messages", gauge, "Messages that are ready, delayed or await an ack."},
			func(q *queueFigures) float64 { return float64(q.Messages) }},
		{family{"rabbitmq_queue_messages_ready", gauge, "Messages that are ready."},
			func(q *queueFigures) float64 { return float64(q.Ready) }},
		{family{"rabbitmq_queue_messages_unacked", gauge, "Messages that await an ack."},
			func(q *queueFigures) float64 { return float64(q.Unacked()) }},
		{family{"leveret_queue_messages_delayed", gauge, "Messages that wait for a retry or for a dead-letter target."},
			func(q *queueFigures) float64 { return float64(q.Delayed) }},
	}
	queueConsumers = queueColumn{family{"rabbitmq_queue_consumers", gauge, "Consumers of queues."},
		func(q *queueFigures) float64 { return float64(q.Consumers) }}
	queueGauges = []queueColumn{
		{family{"rabbitmq_queue_messages_bytes", gauge, "Size of all messages' bodies."},
			func(q *queueFigures) float64 { return float64(q.gauges.All.Bytes) }},
		{family{"rabbitmq_queue_messages_ready_bytes", gauge, "Size of the ready messages' bodies."},
			func(q *queueFigures) float64 { return float64(q.ReadyBytes) }},
		{family{"rabbitmq_queue_messages_unacked_bytes", gauge, "Size of the unacked messages' bodies."},
			func(q *queueFigures) float64 { return float64(q.gauges.Unacked.Bytes) }},
		{family{"rabbitmq_queue_messages_persistent", gauge, "Messages that survive a restart."},
			func(q *queueFigures) float64 { return float64(q.gauges.Persistent.Messages) }},
		{family{"rabbitmq_queue_messages_persistent_bytes", gauge, "Size of the bodies that survive a restart."},
			func(q *queueFigures) float64 { return float64(q.gauges.Persistent.Bytes) }},
		{family{"rabbitmq_queue_messages_ram", gauge, "Messages in memory."},
			func(q *queueFigures) float64 { return float64(q.gauges.InMemory.Messages) }},
		{family{"rabbitmq_queue_messages_ram_bytes", gauge, "Size of the bodies in memory."},
			func(q *queueFigures) float64 { return float64(q.gauges.InMemory.Bytes) }},
		{family{"rabbitmq_queue_messages_ready_ram", gauge, "Ready messages in memory."},
			func(q *queueFigures) float64 { return float64(q.gauges.ReadyInMemory) }},
		{family{"rabbitmq_queue_messages_unacked_ram", gauge, "Unacked messages in memory."},
			func(q *queueFigures) float64 { return float64(q.gauges.UnackedInMemory) }},
		{family{"rabbitmq_queue_messages_paged_out", gauge, "Transient messages that are only on disk."},
			func(q *queueFigures) float64 { return float64(q.gauges.PagedOut.Messages) }},
		{family{"rabbitmq_queue_messages_paged_out_bytes", gauge, "Size of the transient bodies that are only on disk."},
			func(q *queueFigures) float64 { return float64(q.gauges.PagedOut.Bytes) }},
		{family{"rabbitmq_queue_process_memory_bytes", gauge, "Memory that queues take, with their messages."},
			func(q *queueFigures) float64 { return float64(q.gauges.Memory) }},
		{family{"leveret_queue_oldest_message_age_seconds", gauge, "Time since the oldest ready or unacked message arrived, or 0 with none or in a stream."},
			func(q *queueFigures) float64 { return q.gauges.OldestAge.Seconds() }},
	}
	// ownGauges mean nothing for all queues together.
	ownGauges = []queueColumn{
		{family{"rabbitmq_queue_consumer_utilisation", gauge, "The share of the last few seconds in which no message waited for a consumer to have room."},
			func(q *queueFigures) float64 { return q.gauges.Utilisation }},
		{family{"rabbitmq_queue_consumer_capacity", gauge, "The same as the consumer utilisation."},
			func(q *queueFigures) float64 { return q.gauges.Utilisation }},
		{family{"rabbitmq_queue_head_message_timestamp", gauge, "The timestamp property of the queue's first message, if that has one."}, headTimestamp},
	}
	queuePublished  = ofTraffic(count("rabbitmq_queue_messages_published_total", "Messages that queues took.", meter.Published))
	queueRouted     = ofTraffic(count("rabbitmq_queue_exchange_messages_published_total", "Messages that queues took, from all exchanges.", meter.Published))
	queueDeliveries = ofTraffic(deliveries("rabbitmq_queue_")...)

	queueSums    = slices.Concat(queueDepths, []queueColumn{queueConsumers}, queueGauges, queuePublished, queueRouted, queueDeliveries)
	queueColumns = slices.Concat(queueSums, ownGauges, []queueColumn{queueDuplicates})

	queueInfo  = family{"rabbitmq_queue_info", gauge, "Always 1; the label has the queue's type."}
	queueDrops = family{"leveret_queue_messages_dropped_total", counter, "Messages that a queue dropped."}
)

func headTimestamp(q *queueFigures) float64 {
	if !q.gauges.HasHeadTimestamp {
		return math.NaN()
	}
	return float64(q.gauges.HeadTimestamp)
}

func ofTraffic(counters ...column[meter.Reading]) (columns []queueColumn) {
	for _, c := range counters {
		columns = append(columns, queueColumn{c.family, func(q *queueFigures) float64 { return c.value(&q.Traffic) }})
	}
	return columns
}

// gaugesOf gives a stream no oldest message, since alerts take an old one for a sign of trouble.
func gaugesOf(q *topology.Queue) queue.Gauges {
	g := q.Gauges()
	if q.IsStream() {
		g.OldestAge = 0
	}
	return g
}

// addGauges takes in one queue's. The age is that of the oldest message in any queue.
func (q *queueFigures) addGauges(one queue.Gauges) {
	all := &q.gauges
	all.All.Add(one.All)
	all.Unacked.Add(one.Unacked)
	all.Persistent.Add(one.Persistent)
	all.InMemory.Add(one.InMemory)
	all.PagedOut.Add(one.PagedOut)
	all.ReadyInMemory += one.ReadyInMemory
	all.UnackedInMemory += one.UnackedInMemory
	all.Memory += one.Memory
	all.OldestAge = max(all.OldestAge, one.OldestAge)
}

type queueReadings struct {
	table[*topology.Queue]
	info  bool          // whether that family is wanted
	drops []dropReading // only those that are not zero
}

type dropReading struct {
	queue *topology.Queue
	cause topology.DropCause
	count uint64
}

func readQueues(s *scrape, vhosts []*topology.VHost) queueReadings {
	r, columns, drops := queueReadings{info: s.wantsEach(queueInfo.name)}, divided(s, queueColumns), s.wantsEach(queueDrops.name)
	gauges := len(divided(s, slices.Concat(queueGauges, ownGauges))) > 0 // which cost more
	read := func(q *topology.Queue) queueFigures {
		figures := queueFigures{Totals: q.Totals(), deduplicates: q.Rules().DedupWindow > 0}
		if gauges {
			figures.gauges = gaugesOf(q)
		}
		return figures
	}
	if len(columns) > 0 || r.info || drops {
		r.table = readTable("queue", inOrder(vhosts, (*topology.VHost).Queues), columns, read)
	}
	if drops {
		r.readDrops()
	}
	return r
}

func (r *queueReadings) readDrops() {
	for _, q := range r.objects {
		for cause, n := range q.Drops() {
			if n > 0 {
				r.drops = append(r.drops, dropReading{q, topology.DropCause(cause), n})
			}
		}
	}
}

func (r *queueReadings) write(w *textWriter) {
	r.table.write(w)
	for _, d := range r.drops {
		w.sample(queueDrops, float64(d.count), label{"cause", d.cause.String()}, label{"queue", d.queue.Name()}, label{"vhost", d.queue.VHost().Name()})
	}
	if !r.info {
		return
	}
	for _, q := range r.objects { // only the leader has series of queues
		d := q.Details()
		w.sample(queueInfo, 1, label{"membership", "leader"}, label{"queue", q.Name()}, label{"queue_type", "rabbit_" + d.Type + "_queue"}, label{"vhost", d.VHost})
	}
}
