package queue

import "github.com/leveret-mq/leveret/internal/core/history"

// Record starts the queue's history, before the queue is in service.
func (q *Queue) Record(key history.Key, in *history.Group) {
	q.log.Lock()
	defer q.log.Unlock()
	q.series.Begin(q.History(), key, in)
}

// History returns the queue as a source of history.
func (q *Queue) History() history.Source { return (*historySource)(q) }

// A historySource is a Queue as the history sees it.
type historySource Queue

func (h *historySource) Lock() { h.log.Lock() }

func (h *historySource) Unlock() { h.log.Unlock() }

func (h *historySource) Series() *history.Series { return &h.series }

func (h *historySource) Figures() history.Figures {
	s := (*Queue)(h).stats()
	return history.Figures{
		Depths: history.Depths{Ready: int64(s.Ready), Unacked: int64(s.Unacked()), Delayed: int64(s.Delayed)},
		Counts: h.meter.Totals(),
	}
}
