package stream_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	amqp10 "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestEveryKindOfStart(t *testing.T) {
	w := start(t)
	p := w.producer(nil)
	p.send("a b")
	// The broker's clock may be a little behind or ahead of this one.
	time.Sleep(20 * time.Millisecond)
	between := time.Now().UnixMilli()
	time.Sleep(20 * time.Millisecond)
	p.send("c")

	consumers := map[string]consumer{
		"0:a 1:b 2:c 3:d": w.consumer(from(offset.First())),
		"1:b 2:c 3:d":     w.consumer(from(offset.Offset(1))),
		"2:c 3:d":         w.consumer(from(offset.Last())),
		"3:d":             w.consumer(from(offset.Next())),
	}
	byTime, beyond := w.consumer(from(offset.Timestamp(between))), w.consumer(from(offset.Timestamp(between+3_600_000)))
	p.send("d")
	for want, c := range consumers {
		c.gets(want)
	}
	byTime.gets("2:c 3:d")
	beyond.gets("3:d")
}

func TestOneCreditAtATimeReadsEverything(t *testing.T) {
	w := start(t)
	p, padding := w.producer(nil), strings.Repeat("x", 2000)
	for range 5 {
		p.send(strings.Repeat(padding+" ", 200))
	}
	c := w.consumer(from(offset.First()).SetInitialCredits(1))
	for want := range int64(1000) {
		a := check.Receive(t, c.arrivals)
		check.Equal(t, a.offset, want)
		check.Equal(t, string(a.GetData()), padding)
	}
}

func TestANamedProducerIsDeduplicated(t *testing.T) {
	w := start(t)
	named := stream.NewProducerOptions().SetProducerName("p")
	w.producer(named).sendMessages(numbered(1, 3)...)
	again := w.producer(named)
	again.sendMessages(numbered(2, 3)...)
	w.producer(nil).sendMessages(numbered(1, 1)...)
	w.consumer(from(offset.First())).gets("0:1 1:2 2:3 3:4 4:1")

	for name, want := range map[string]int64{"p": 4, "other": 0} {
		last, err := w.env.QuerySequence(name, "s")
		check.OK(t, err)
		check.Equal(t, last, want)
	}
}

func TestSubBatchesInEachCompression(t *testing.T) {
	w := start(t)
	c := w.consumer(from(offset.First()))
	var kind stream.Compression
	for i, compression := range []stream.Compression{kind.None(), kind.Gzip(), kind.Snappy(), kind.Lz4(), kind.Zstd()} {
		w.producer(stream.NewProducerOptions().SetSubEntrySize(2).SetCompression(compression)).send("a b c")
		c.gets(fmt.Sprintf("%d:a %d:b %d:c", 3*i, 3*i+1, 3*i+2))
	}
}

func TestStoredOffsets(t *testing.T) {
	w := start(t)
	w.producer(nil).send("a b c")
	check.Equal(t, check.Err(w.env.QueryOffset("c", "s")), stream.OffsetNotFoundError)
	for _, stored := range []int64{0, 2, 1} {
		check.OK(t, w.env.StoreOffset("c", "s", stored))
		w.awaitOffset(stored)
	}
	c := w.consumer(from(offset.LastConsumed()).SetConsumerName("c")) //nolint:staticcheck // programs still use it
	c.gets("1:b 2:c")
	check.OK(t, c.StoreOffset())
	w.awaitOffset(2)
}

// awaitOffset is for the consumer "c". It polls, since a store has no response.
func (w *world) awaitOffset(want int64) {
	w.t.Helper()
	check.Eventually(w.t, "the offset is stored", func() bool {
		got, err := w.env.QueryOffset("c", "s")
		return err == nil && got == want
	})
}

func TestFilters(t *testing.T) {
	w := start(t)
	byBody := stream.NewProducerFilter(func(m message.StreamMessage) string { return string(m.GetData()[0]) })
	filtered := w.producer(stream.NewProducerOptions().SetFilter(byBody))
	send := func(p *producer, word string) { // in a chunk of its own, and too long to be let through between wanted ones
		m := amqp10.NewMessage([]byte(word))
		m.ApplicationProperties = map[string]any{"padding": strings.Repeat("p", 4<<10)}
		p.sendMessages(m)
	}
	for word := range strings.FieldsSeq("red green blue") {
		send(filtered, word)
	}
	send(w.producer(nil), "none")
	send(filtered, "red")
	choosing := func(unfiltered bool, values ...string) *stream.ConsumerOptions {
		return from(offset.First()).SetFilter(stream.NewConsumerFilter(values, unfiltered, func(*amqp10.Message) bool { return true }))
	}
	w.consumer(choosing(false, "red", "blue")).gets("0:red 2:blue 4:red")
	w.consumer(choosing(true, "green")).gets("1:green 3:none")
}

func TestSingleActiveConsumer(t *testing.T) {
	w := start(t)
	p, updates := w.producer(nil), make(chan string, 10)
	join := func(label string) consumer {
		return w.consumer(from(offset.First()).SetConsumerName("c").SetSingleActiveConsumer(stream.NewSingleActiveConsumer(
			func(_ string, active bool) stream.OffsetSpecification {
				updates <- fmt.Sprint(label, " ", active)
				if stored, err := w.env.QueryOffset("c", "s"); err == nil {
					return offset.Offset(stored + 1)
				}
				return offset.First()
			})))
	}
	first, second := join("first"), join("second")
	check.Equal(t, check.Receive(t, updates), "first true")
	p.send("a b c")
	first.gets("0:a 1:b 2:c")
	check.OK(t, first.StoreCustomOffset(0))
	w.awaitOffset(0)
	check.OK(t, first.Close())
	check.Equal(t, check.Receive(t, updates), "second true")
	second.gets("1:b 2:c")
}

func TestStatsAndMetadata(t *testing.T) {
	w := start(t)
	stats, err := w.env.StreamStats("s")
	check.OK(t, err)
	check.Mentions(t, check.Err(stats.FirstOffset()), "not found")

	p := w.producer(nil)
	p.send("a b")
	p.send("c")
	stats, err = w.env.StreamStats("s")
	check.OK(t, err)
	first, err := stats.FirstOffset()
	check.OK(t, err)
	committed, err := stats.CommittedChunkId()
	check.OK(t, err)
	check.Equal(t, [2]int64{first, committed}, [2]int64{0, 2})

	metadata, err := w.env.StreamMetaData("s")
	check.OK(t, err)
	check.Equal(t, metadata.Leader.Host+":"+metadata.Leader.Port, w.stream)
	check.Equal(t, len(metadata.Replicas), 0)
	check.Equal(t, check.Err(w.env.StreamMetaData("missing")), stream.StreamDoesNotExist)
}

func TestOptionsBecomeTheArgumentsOfAQueue(t *testing.T) {
	w := start(t)
	var size stream.ByteCapacity
	options := stream.NewStreamOptions().SetMaxAge(time.Hour).SetMaxLengthBytes(size.MB(2)).SetMaxSegmentSizeBytes(size.MB(1))
	check.OK(t, w.env.DeclareStream("kept", options))
	check.OK(t, check.Err(w.overAMQP().Open().QueueDeclare("kept", true, false, false, false, amqp.Table{
		"x-queue-type": "stream", "x-max-age": "3600s", "x-max-length-bytes": 2_000_000, "x-stream-max-segment-size-bytes": 1_000_000,
		"x-queue-leader-locator": "least-leaders",
	})))
	check.Equal(t, w.env.DeclareStream("kept", nil), stream.PreconditionFailed)
}

func TestDeletingAStreamEndsItsClients(t *testing.T) {
	w := start(t)
	producerEnd, consumerEnd := w.producer(nil).NotifyClose(), w.consumer(from(offset.First())).NotifyClose()
	check.OK(t, w.env.DeleteStream("s"))
	check.Equal(t, check.Receive(t, producerEnd).Reason, stream.MetaDataUpdate)
	check.Equal(t, check.Receive(t, consumerEnd).Reason, stream.MetaDataUpdate)

	w.env = w.connect(w.options("guest", "guest")) // the old one might pick a connection that it is about to close
	check.OK(t, w.env.DeclareStream("s", nil))
	w.producer(nil).send("new")
	w.consumer(from(offset.First())).gets("0:new")
}
