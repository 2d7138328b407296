package session

import (
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A reading is what a consumer of a stream has beyond others. It is the consumer as its [stream.Reader] sees it.
type reading struct {
	consumer *Consumer
	name     string
	chunks   ChunkOutput // nil if it takes deliveries like any other consumer

	// The rest is under Connection.mu.
	delivered uint64
	// If the broker keeps its offset: those of its deliveries that it is not done with, in order, and where its reader is.
	unfinished []uint64
	next       uint64
	requeued   int // those of the unfinished that it has yet to get again
	// What it has settled since the batch began.
	acked  int
	again  []uint64
	listed bool // in batch.readers

	unanswered  int // see [ChunkOutput]
	answerTimer *time.Timer
}

// readByDeliveries makes k a stream's reader. RabbitMQ's refusals keep a client from being sent all of a stream at once.
func (k *Consumer) readByDeliveries(arguments spec.ConsumerArguments) error {
	switch {
	case k.windowed:
	case k.prefetch == 0:
		return fault.New(fault.PreconditionFailed, "consumer prefetch count is not set for stream %s", k.queue.Label())
	case k.AutoAck():
		return k.queue.NotForStreams("automatic acknowledgement")
	case k.channel.sharedPrefetch > 0:
		return k.queue.NotForStreams("global qos")
	}
	if k.AutoAck() && arguments.Name != "" {
		return fault.New(fault.PreconditionFailed, "a named consumer of %s resumes after what it has acknowledged, so it cannot have automatic acknowledgement", k.queue.Label())
	}
	k.reading = &reading{consumer: k, name: arguments.Name}
	k.subscription.Reading = &stream.ReaderSpec{Sink: k.reading, AutoAck: k.AutoAck(), Start: arguments.Start, Filter: arguments.Filter, Group: arguments.Name}
	return nil
}

func (r *reading) tracked() bool { return r.name != "" && r.chunks == nil }

// Credit implements [stream.Sink].
func (r *reading) Credit() int {
	k := r.consumer
	k.channel.conn.mu.Lock()
	defer k.channel.conn.mu.Unlock()
	if !k.hasCredit() {
		return 0
	}
	credit := math.MaxInt
	if k.windowed && r.chunks == nil {
		credit = k.window
	}
	if k.prefetch > 0 && !k.AutoAck() {
		credit = min(credit, k.prefetch-k.unacked)
	}
	return credit
}

// Take implements [stream.Sink].
func (r *reading) Take(chunk stream.Chunk) (taken int) {
	c := r.consumer.channel.conn
	c.contain(func() {
		now := c.env.Clock.Now()
		if r.chunks != nil {
			taken = r.sendChunk(chunk, now)
			return
		}
		for taken < len(chunk.Messages) && r.sendOne(&chunk, taken, now) {
			taken++
		}
	})
	return taken
}

func (r *reading) sendOne(chunk *stream.Chunk, i int, now int64) bool {
	k, offset := r.consumer, chunk.First+uint64(i)
	d := queue.Delivery{Message: chunk.Messages[i], Ref: queue.RefAt(offset), Redelivered: chunk.Redelivered}
	var head *message.Message
	if k.link == nil {
		d.Message = amqp10.Convert(d.Message, k.Queue())
		head = new(topology.WithOffset(d.Message.WithoutBody(), offset))
	}
	k.channel.conn.mu.Lock()
	defer k.channel.conn.mu.Unlock()
	if k.link != nil {
		k.link.offset = offset
	}
	// A requeue frees credit before the reader hears of it, which then wakes the reader.
	wouldOvertake := r.requeued > 0 && !chunk.Redelivered
	sent := !chunk.Stale() && !wouldOvertake && k.hasCredit() && k.send(&d, head, now)
	if !sent {
		return false
	}
	r.delivered++
	if chunk.Redelivered {
		r.requeued = max(r.requeued-1, 0)
	} else if r.tracked() {
		r.unfinished, r.next = append(r.unfinished, offset), offset+1
	}
	return true
}

// Began implements [stream.Sink].
func (r *reading) Began(offset uint64) {
	r.consumer.channel.conn.mu.Lock()
	defer r.consumer.channel.conn.mu.Unlock()
	r.unfinished, r.again, r.requeued, r.next = nil, nil, 0, offset
}

// Passed implements [stream.Sink].
func (r *reading) Passed(offset uint64) (next uint64, known bool) {
	r.consumer.channel.conn.mu.Lock()
	defer r.consumer.channel.conn.mu.Unlock()
	r.next = max(r.next, offset)
	return r.doneBelow(), !r.listed // the acks of an open batch must wait for its publishes
}

// doneBelow returns the offset before which the client is done with all.
func (r *reading) doneBelow() uint64 {
	if len(r.unfinished) > 0 {
		return r.unfinished[0]
	}
	return r.next
}

// Lost implements [stream.Sink].
func (r *reading) Lost(offset uint64) {
	r.consumer.channel.conn.mu.Lock()
	defer r.consumer.channel.conn.mu.Unlock()
	r.finish(offset)
	r.requeued = max(r.requeued-1, 0)
}

// Flush implements [stream.Sink].
func (r *reading) Flush(crowded bool) { r.consumer.Flush(crowded) }

func (r *reading) finish(offset uint64) {
	switch i, found := slices.BinarySearch(r.unfinished, offset); {
	case found && i == 0:
		r.unfinished = r.unfinished[1:]
	case found:
		r.unfinished = slices.Delete(r.unfinished, i, i+1)
	}
}

// settleRead is settle for a stream's delivery. As in RabbitMQ, any outcome only gives credit
// back. But a consumer whose offset the broker keeps is not done with what it has requeued, and gets that again.
func (b *batch) settleRead(k *Consumer, offset uint64, outcome Outcome) {
	r := k.reading
	if outcome == Ack {
		r.acked++
	}
	if outcome == Ack || outcome == Reject {
		r.finish(offset)
	} else if _, ofThisTurn := slices.BinarySearch(r.unfinished, offset); ofThisTurn {
		r.again = append(r.again, offset)
		r.requeued++
	}
	if !r.listed {
		b.readers, r.listed = append(b.readers, k), true
	}
}

// passOnSettled comes after the batch's publishes, so a crash cannot keep the offset and lose what the client made of the messages.
func (k *Consumer) passOnSettled(fx *queue.Effects) {
	r, c := k.reading, k.channel.conn
	c.mu.Lock()
	acked, next, again := r.acked, r.doneBelow(), r.again
	r.acked, r.again, r.listed = 0, nil, false
	c.mu.Unlock()
	k.queue.Messages().SettleRead(&k.subscription, acked, next, again, fx)
}

// ReadingDetails describe a consumer of a stream.
type ReadingDetails struct {
	stream.Progress
	Name      string // or ""
	Credit    int    // in chunks, for one that takes those
	Delivered uint64
}

func (k *Consumer) readingDetails() *ReadingDetails {
	d := &ReadingDetails{Progress: k.queue.Messages().Progress(&k.subscription), Name: k.reading.name}
	k.channel.conn.mu.Lock()
	defer k.channel.conn.mu.Unlock()
	d.Credit, d.Delivered = max(k.window, 0), k.reading.delivered
	return d
}
