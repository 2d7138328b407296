package topology

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/history"
)

// History returns the virtual host as a source of history.
func (v *VHost) History() history.Source { return v.history }

// History returns the queue as a source of history.
func (q *Queue) History() history.Source { return q.messages.History() }

// History returns the exchange as a source of history.
func (x *Exchange) History() history.Source { return &x.intake }

// HistoryKeys returns those of all virtual hosts, queues and exchanges.
func (h *Hosts) HistoryKeys() (keys []history.Key) {
	for _, v := range h.All() {
		keys = append(keys, v.history.Series().Key())
		for _, q := range v.Queues() {
			keys = append(keys, q.History().Series().Key())
		}
		for _, x := range v.Exchanges() {
			keys = append(keys, x.intake.series.Key())
		}
	}
	return keys
}

// newHistoryKey gives what is stored the same key after a restart.
func (e *endpoint) newHistoryKey(stored, transient history.Kind) history.Key {
	if e.id == 0 {
		return e.vhost.env.History.TransientKey(transient)
	}
	return history.StoredKey(stored, e.id, e.vhost.name, e.name)
}

// An intake counts the publishes to an exchange. It is small until it is used.
type intake struct {
	sync.Mutex
	meter  *meter.Meter
	series history.Series
}

func (in *intake) Series() *history.Series { return &in.series }

func (in *intake) Figures() history.Figures { return history.Figures{Counts: in.meter.Totals()} }

// begin comes before anyone else can reach the exchange.
func (in *intake) begin(key history.Key, v *VHost) { in.series.Begin(in, key, v.history) }

func (in *intake) end() {
	in.Lock()
	defer in.Unlock()
	in.series.End()
}

func (in *intake) update(count func(*meter.Meter)) {
	in.Lock()
	defer in.Unlock()
	in.series.Touch(in)
	if in.meter == nil {
		in.meter = new(meter.Meter)
	}
	count(in.meter)
}

func (in *intake) read(now int64) meter.Reading {
	in.Lock()
	defer in.Unlock()
	return in.meter.Read(now)
}
