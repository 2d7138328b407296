package metrics

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

// maxNamedLags bounds a stream's series of namedLag. It can have 100,000 names, and an alert needs those that are furthest behind.
const maxNamedLags = 100

type streamFigures struct {
	first, next, maxLag uint64
}

var (
	maxLag = column[streamFigures]{family{"rabbitmq_stream_consumer_max_offset_lag", gauge, "The most messages that a running consumer of a stream has yet to be sent."},
		func(s *streamFigures) float64 { return float64(s.maxLag) }}
	streamOffsets = []column[streamFigures]{
		{family{"leveret_stream_first_offset", gauge, "The offset of a stream's oldest message."},
			func(s *streamFigures) float64 { return float64(s.first) }},
		{family{"leveret_stream_next_offset", gauge, "The offset after a stream's last committed message."},
			func(s *streamFigures) float64 { return float64(s.next) }},
	}
	namedLag = family{"leveret_stream_consumer_offset_lag", gauge, "Messages from a name's stored offset on, whether or not a consumer of that name runs."}

	queueDuplicates = queueColumn{family{"leveret_queue_messages_deduplicated_total", counter, "Messages that a queue dropped for repeating an id."}, duplicatesOf}
)

func duplicatesOf(q *queueFigures) float64 {
	if !q.deduplicates {
		return math.NaN()
	}
	return float64(q.Duplicates)
}

func maxLagOf(stream *topology.Queue) (lag uint64) {
	for _, k := range session.ConsumersOf(stream) {
		lag = max(lag, k.Details().Reading.Lag)
	}
	return lag
}

func streamsOf(v *topology.VHost) []*topology.Queue {
	return slices.DeleteFunc(v.Queues(), func(q *topology.Queue) bool { return !q.IsStream() })
}

type streamReadings struct {
	table[*topology.Queue]
	lags []lagReading
}

type lagReading struct {
	stream *topology.Queue
	topology.StoredOffset
}

func readStreams(s *scrape, vhosts []*topology.VHost) (r streamReadings) {
	columns, named := divided(s, append([]column[streamFigures]{maxLag}, streamOffsets...)), s.wantsEach(namedLag.name)
	if len(columns) == 0 && !named {
		return r
	}
	r.table = readTable("queue", inOrder(vhosts, streamsOf), columns, func(q *topology.Queue) streamFigures {
		has := q.Details().Stream
		return streamFigures{has.First, has.End, maxLagOf(q)}
	})
	if named {
		r.readLags()
	}
	return r
}

func (r *streamReadings) readLags() {
	for _, q := range r.objects {
		stored, _ := q.StoredOffsets() // none if it has been deleted; and damage has a series of its own
		slices.SortStableFunc(stored, func(a, b topology.StoredOffset) int { return cmp.Compare(b.Lag, a.Lag) })
		for _, o := range stored[:min(len(stored), maxNamedLags)] {
			r.lags = append(r.lags, lagReading{q, o})
		}
	}
}

func (r *streamReadings) size() int { return r.table.size() + budget.SizeOf(r.lags) }

func (r *streamReadings) write(w *textWriter) {
	r.table.write(w)
	for _, l := range r.lags {
		w.sample(namedLag, float64(l.Lag), label{"consumer", nameAsText(l.Name)}, label{"queue", l.stream.Name()}, label{"vhost", l.stream.VHost().Name()})
	}
}

// nameAsText is for a consumer's name, which may be any bytes. Prometheus would refuse the whole scrape for a label that is not UTF-8.
func nameAsText(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.QuoteToASCII(name)
}
