package api

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

const (
	// maxSteps bounds a range's age over its increment, and so the size of one row. RabbitMQ's bound is 500.
	maxSteps = 2500
	// maxHistoryCost bounds the work of one answer: its rows times the samples of each.
	maxHistoryCost = 250_000
)

// A sampler adds the samples that a request asks for to the rows of its answer.
type sampler struct {
	lengths, rates *history.Query // nil if not asked for
}

// newSampler reads RabbitMQ's four parameters. As there, the lengths of queues, but not of sums, end with the present.
func (s *server) newSampler(r *request, ofQueues bool) (sampler, error) {
	lengths, lengthsErr := s.historyQuery(r, "lengths", ofQueues)
	rates, ratesErr := s.historyQuery(r, "msg_rates", false)
	return sampler{lengths, rates}, cmp.Or(lengthsErr, ratesErr)
}

// historyQuery returns nil unless the request has both of a range's parameters, as in RabbitMQ.
func (s *server) historyQuery(r *request, prefix string, roundUp bool) (*history.Query, error) {
	age, err := r.seconds(prefix + "_age")
	if err != nil {
		return nil, err
	}
	step, err := r.seconds(prefix + "_incr")
	if err != nil || age == 0 || step == 0 {
		return nil, err
	}
	if age/step > maxSteps {
		return nil, badRequest("%s_age is more than %d times %[1]s_incr: raise %[1]s_incr to %[3]d or more", prefix, maxSteps, (age/maxSteps+time.Second-1)/time.Second)
	}
	return s.broker.History.Query(history.Range{Age: age, Step: step, RoundUp: roundUp}), nil
}

// seconds reads a time within the history's span from the query, or 0 if there is none.
func (r *request) seconds(name string) (time.Duration, error) {
	const most = int64(history.Span / time.Second)
	text := r.URL.Query().Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 1 || n > most {
		return 0, badRequest("%s is %s, and must be a whole number of seconds from 1 to %d, which is as far back as history goes", name, fault.Quote(text), most)
	}
	return time.Duration(n) * time.Second, nil
}

// admit refuses to read the history of too many objects at once.
func (s sampler) admit(objects int) error {
	cost := 0
	for _, q := range []*history.Query{s.lengths, s.rates} {
		if q != nil {
			cost += q.Cost()
		}
	}
	if objects*cost > maxHistoryCost {
		return badRequest("that is too much history for one answer: with these ranges, ask for at most %d of the %d objects at a time, or use a larger increment",
			maxHistoryCost/cost, objects)
	}
	return nil
}

// streamSampled streams a listing whose rows get their samples only as they are sent, so that sorting reads no history.
func streamSampled[O, Row any](r *request, l listing[O, Row], samples sampler, add func(O, *Row) error) error {
	chosen, err := l.choose(r)
	if err == nil {
		err = samples.admit(len(chosen.objects))
	}
	if err != nil {
		return err
	}
	chosen.complete = add
	return chosen.stream(r)
}

// replySampled answers with one row and its samples.
func replySampled[O, Row any](r *request, object O, row Row, add func(O, *Row) error) error {
	if err := add(object, &row); err != nil {
		return err
	}
	return r.reply(row)
}

func (s sampler) addToQueue(q *topology.Queue, row *schema.Queue) error {
	return s.addTo(&row.Depths, &row.MessageStats, newMessageStats, q.History())
}

func (s sampler) addToVHost(v *topology.VHost, row *schema.VHost) error {
	return s.addTo(&row.Depths, &row.MessageStats, newPublisherStats, v.History())
}

func (s sampler) addToExchange(x *topology.Exchange, row *schema.Exchange) error {
	points, err := s.readRates(x.History())
	if hasCounts(points) || points != nil && row.MessageStats != nil {
		stats := cmp.Or(row.MessageStats, new(schema.ExchangeStats))
		stats.InDetails.History, stats.OutDetails.History = countSamples(points, meter.Published), countSamples(points, meter.Routed)
		row.MessageStats = stats
	}
	return err
}

// sampleOverview gives one who monitors the broker's history, which includes the virtual hosts that are gone.
func (s *server) sampleOverview(r *request, o *schema.Overview, vhosts []*topology.VHost) error {
	sources := []history.Source{s.broker.History.Broker()}
	if !r.is(monitoring) {
		sources = nil
		for _, v := range vhosts {
			sources = append(sources, v.History())
		}
	}
	samples, err := s.newSampler(r, false)
	if err := cmp.Or(err, samples.admit(len(sources))); err != nil {
		return err
	}
	return samples.addTo(&o.QueueTotals.Depths, &o.MessageStats, newPublisherStats, sources...)
}

// addTo adds the samples of the sum of some sources. A row that has counted
// nothing since the start has no stats, and gets them from empty if it has counted before.
func (s sampler) addTo(depths *schema.Depths, stats **schema.MessageStats, empty func(in, out *meter.Reading) *schema.MessageStats, sources ...history.Source) error {
	points, err := s.readRates(sources...)
	if *stats == nil && hasCounts(points) {
		*stats = empty(new(meter.Reading), new(meter.Reading))
	}
	if *stats != nil && points != nil {
		eachCount(*stats, func(_ *uint64, details *schema.Rate, events ...meter.Event) {
			details.History = countSamples(points, events...)
		})
	}
	return errors.Join(err, s.addLengths(depths, sources))
}

func (s sampler) addLengths(d *schema.Depths, sources []history.Source) error {
	if s.lengths == nil {
		return nil
	}
	points, err := s.lengths.Read(sources...)
	if err != nil {
		return err
	}
	d.MessagesDetails.History = newSamples(points, func(p *history.Point) int64 { return p.Messages() })
	d.ReadyDetails.History = newSamples(points, func(p *history.Point) int64 { return p.Ready })
	d.UnackedDetails.History = newSamples(points, func(p *history.Point) int64 { return p.Unacked })
	d.DelayedDetails.History = newSamples(points, func(p *history.Point) int64 { return p.Delayed })
	return nil
}

// readRates returns nil if rates were not asked for.
func (s sampler) readRates(sources ...history.Source) ([]history.Point, error) {
	if s.rates == nil {
		return nil, nil
	}
	return s.rates.Read(sources...)
}

func hasCounts(points []history.Point) bool {
	return len(points) > 0 && points[len(points)-1].Counts != meter.Counts{}
}

func countSamples(points []history.Point, events ...meter.Event) *schema.History {
	return newSamples(points, func(p *history.Point) (sum int64) {
		for _, e := range events {
			sum += int64(p.Counts[e])
		}
		return sum
	})
}

func newSamples(points []history.Point, value func(*history.Point) int64) *schema.History {
	h := &schema.History{Samples: make([]schema.Sample, len(points))}
	var sum float64
	for i := range points {
		h.Samples[i] = schema.Sample{Value: value(&points[i]), Time: points[i].Time.UnixMilli()}
		sum += float64(h.Samples[i].Value)
	}
	h.Average = sum / float64(len(points))
	if first, last := h.Samples[0], h.Samples[len(points)-1]; last.Time > first.Time {
		h.AverageRate = float64(last.Value-first.Value) * 1000 / float64(last.Time-first.Time)
	}
	slices.Reverse(h.Samples)
	return h
}
