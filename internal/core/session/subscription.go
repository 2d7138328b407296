package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A ChunkOutput is the [Output] of a channel whose consumers read streams a chunk at a time, with no acks.
// Output.Cancelled also says that the user has lost the right to read.
type ChunkOutput interface {
	// DeliverChunk is [Output.Deliver] for a chunk, which has far fewer than 65,536 messages.
	// It copies them, since their memory is used again.
	DeliverChunk(k *Consumer, chunk stream.Chunk) bool
	// Activate tells a single active consumer to begin or to stop. [Channel.Answered] must follow within a minute.
	Activate(k *Consumer, active bool)
}

// answerTimeout keeps a client that does not answer from holding up its group for ever.
const answerTimeout = time.Minute

// A SubscriptionSpec is what a consumer that takes chunks is started with.
type SubscriptionSpec struct {
	Stream, Tag string
	Start       spec.StreamStart
	Filter      spec.StreamFilter
	Credit      int // in chunks; [Channel.Grant] adds more
	// With SingleActive, only one of the stream's consumers with this Name is active.
	Name         string
	SingleActive bool
	SuperStream  string      // that the stream is a partition of, or ""
	Arguments    field.Table // only for operators to see
}

// Subscribe is [Channel.Consume] for a channel with a [ChunkOutput].
func (ch *Channel) Subscribe(v *topology.VHost, s SubscriptionSpec, started func()) (*Consumer, error) {
	scope := ch.conn.In(v)
	by := scope.begin()
	defer scope.end()
	q, err := scope.stream(auth.Read, s.Stream)
	if err := cmp.Or(err, ch.admit(s.Tag), s.check()); err != nil {
		return nil, err
	}
	k := &Consumer{channel: ch, queue: q, tag: s.Tag, arguments: slices.Clone(s.Arguments), windowed: true, window: s.Credit}
	k.reading = &reading{consumer: k, name: s.Name, chunks: ch.out.(ChunkOutput)}
	reader := &stream.ReaderSpec{Sink: k.reading, AutoAck: true, Start: s.Start, Filter: s.Filter, PostFilters: true, Copies: true, Answers: true}
	// A small message of another protocol may grow to three times its stored size on its way out.
	reader.MaxRead = ch.conn.client.FrameMax / 4
	if s.SingleActive {
		reader.Group = s.Name
		partitions, _ := v.Partitions(s.SuperStream) // a stream that is in none counts as the first
		reader.Partition = max(slices.IndexFunc(partitions, func(p topology.Partition) bool { return p.Stream == s.Stream }), 0)
	}
	k.subscription = queue.Consumer{Sink: k, AutoAck: true, Reading: reader}
	return k, k.start(by, started)
}

func (s *SubscriptionSpec) check() error {
	if len(s.Name) > stream.MaxName || s.SingleActive && s.Name == "" {
		return fault.New(fault.PreconditionFailed, "a consumer's name has at most %d bytes, and a single active consumer needs one", stream.MaxName)
	}
	return nil
}

func (r *reading) sendChunk(chunk stream.Chunk, now int64) (taken int) {
	k, ch := r.consumer, r.consumer.channel
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	if chunk.Stale() || !k.hasCredit() {
		return 0
	}
	if written := r.chunks.DeliverChunk(k, chunk); !written {
		k.waitIn(&ch.conn.awaitingRoom)
		return 0
	}
	k.window--
	r.delivered += uint64(len(chunk.Messages))
	ch.meter.Add(meter.DeliveredAutoAck, len(chunk.Messages), now)
	return len(chunk.Messages)
}

// Activate implements [stream.Sink].
func (r *reading) Activate(active bool) {
	k, c := r.consumer, r.consumer.channel.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contain(func() { r.chunks.Activate(k, active) })
	r.unanswered++
	if r.answerTimer == nil {
		r.answerTimer = time.AfterFunc(answerTimeout, func() {
			c.peer.Interrupt(fault.New(fault.PreconditionFailed, "the single active consumer %s of %s did not answer its update within %s",
				fault.Quote(r.name), k.queue.Label(), answerTimeout))
		})
	}
	go k.Flush(false) // the stream is locked
}

// Answered is the client's answer to [ChunkOutput.Activate]; see [stream.Reader.Answered].
func (ch *Channel) Answered(k *Consumer, start *spec.StreamStart) {
	ch.conn.Apply()
	ch.conn.mu.Lock()
	k.reading.unanswered = max(k.reading.unanswered-1, 0)
	if k.reading.unanswered == 0 {
		k.reading.stopWaitingForAnswer()
	}
	ch.conn.mu.Unlock()
	k.queue.Messages().Answered(&k.subscription, start)
}

func (r *reading) stopWaitingForAnswer() {
	if r.answerTimer != nil {
		r.answerTimer.Stop()
		r.answerTimer = nil
	}
}

// endForbiddenStreams ends the consumers and producers that the user could no longer start. It ends
// the channel's others of the same streams too, since the client can be told only the name of a stream.
func (ch *Channel) endForbiddenStreams() {
	rights, forbidden := &ch.conn.rights, map[*topology.Queue]bool{}
	consumers, producers := ch.Consumers(), ch.Producers()
	for _, k := range consumers {
		forbidden[k.queue] = rights.allow(auth.Read, k.queue.Label()) != nil
	}
	for _, p := range producers {
		forbidden[p.queue] = forbidden[p.queue] || rights.allow(auth.Write, p.queue.Label()) != nil
	}
	for _, k := range consumers {
		if forbidden[k.queue] {
			k.end()
			ch.out.Cancelled(k)
		}
	}
	for _, p := range producers {
		if forbidden[p.queue] {
			p.Close()
			p.spec.Gone()
		}
	}
}
