package queue

import (
	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// This file is where a queue that is a stream meets package stream. Nothing may be pulled, purged, held or removed from one.

type streamPart struct {
	*stream.Stream
	queue *Queue
	name  string // the routing key of the messages that have none
}

// MakeStream follows New, for a queue whose rules say that it is one.
func (q *Queue) MakeStream(name string, env *stream.Env) {
	q.log.Lock()
	defer q.log.Unlock()
	q.stream = &streamPart{queue: q, name: name}
	q.stream.Stream = stream.New(q.log, env, q.stream)
}

// Delivered implements [stream.Host].
func (s *streamPart) Delivered(count int, autoAck, again bool) {
	q, event := s.queue, meter.Delivered
	if q.deleted {
		return
	}
	if autoAck {
		event = meter.DeliveredAutoAck
	}
	q.series.Touch(q.History())
	now := q.scheduler.clock.Now()
	q.ensureMeter().Add(event, count, now)
	if again {
		q.meter.Add(meter.Redelivered, count, now)
	}
}

// Unreadable implements [stream.Host].
func (s *streamPart) Unreadable(err error) { s.queue.host.Unreadable(err) }

// StreamDetails are a stream's figures for an operator.
type StreamDetails struct {
	stream.Stats
	Producers int
}

// InStream calls work with the queue locked, unless it is out of service.
func (q *Queue) InStream(work func(*stream.Stream) error) error {
	q.log.Lock()
	defer q.log.Unlock()
	if q.sealed {
		return ErrGone
	}
	return work(q.stream.Stream)
}

// Produce is [stream.Stream.Publish].
func (q *Queue) Produce(p *stream.Producer, publications []stream.Publication, fx *Effects) (store.Position, error) {
	q.lock(fx)
	defer q.unlock()
	if q.sealed {
		return 0, ErrGone
	}
	defer q.appended(q.log.Len())
	if q.rules.DedupWindow > 0 {
		return q.produceOnce(p, publications)
	}
	return q.stream.Publish(p, publications, nil)
}

// Detach is [stream.Stream.Detach], in service or not.
func (q *Queue) Detach(p *stream.Producer) {
	q.log.Lock()
	defer q.log.Unlock()
	q.stream.Detach(p)
}

// SettleRead is [stream.Reader.Settled], for a consumer that has acked so many deliveries.
func (q *Queue) SettleRead(c *Consumer, acked int, next uint64, again []uint64, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	if !q.deleted {
		q.count(meter.Acked, acked)
		c.reader.Settled(next, again)
	}
}

// Answered is [stream.Reader.Answered].
func (q *Queue) Answered(c *Consumer, start *spec.StreamStart) {
	q.log.Lock()
	defer q.log.Unlock()
	c.reader.Answered(start)
}

// Progress returns where a stream's consumer is.
func (q *Queue) Progress(c *Consumer) stream.Progress {
	q.log.Lock()
	defer q.log.Unlock()
	return c.reader.Progress()
}

// RefAt returns what names a delivery from a stream.
func RefAt(offset uint64) Ref { return Ref{seq: offset + 1} }

// Offset returns that of a stream's message.
func (r Ref) Offset() uint64 { return r.seq - 1 }

func (q *Queue) retainAgain(at int64, err error) {
	if err != nil {
		q.failedToRead(err)
	} else if at != 0 {
		q.wakeAt(at)
	}
}

// browseWindow is how much of a stream an operator reads at a time.
const browseWindow = 256 << 10

func (q *Queue) browseStream(at Cursor, count int) (found []Delivery, next Cursor, err error) {
	end := q.stream.Visible()
	if at != (Cursor{}) {
		end = min(end, at.End)
	}
	lane, work := q.log.Stream(), 0
	err = lane.EachInStream(store.StreamPlace{Seq: at.Seq}, end, browseWindow, func(item store.Item) bool {
		if len(found) == count || work >= maxBrowsed {
			next = Cursor{Seq: item.Seq, End: end}
			return false
		}
		if !item.Message.Gap() {
			found = append(found, deliveryOf(lane, q.stream.shown(item)))
		}
		work += workOf(item.Message)
		return true
	})
	if err != nil {
		q.failedToRead(err)
	}
	return found, next, err
}

// shown returns an item as a consumer of AMQP 0-9-1 would get it.
func (s *streamPart) shown(item store.Item) store.Item {
	item.Message, item.Redelivered = amqp10.Convert(item.Message, s.name), false
	return item
}

func (q *Queue) streamItem(h Handle) (store.Item, error) {
	if h.Lane != store.StreamLane || h.Seq >= q.stream.Visible() {
		return store.Item{}, nil
	}
	item, err := q.log.Stream().StreamItem(h.Seq)
	if item.Message == nil || item.Message.Gap() {
		return store.Item{}, err
	}
	return q.stream.shown(item), nil
}
