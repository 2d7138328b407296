package stream_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// batch returns a sub-batch with so many copies of a message.
func batch(id uint64, count int, message []byte) wire.Entry {
	plain := slices.Repeat(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...), count)
	return wire.Entry{ID: id, Batch: true, Compression: wire.Zstd, Count: count, Size: len(plain), Data: zstd.EncodeTo(nil, plain)}
}

func smallMessages(c *leveret.Config) { c.MaxMessageSize = 1000 }

func TestABadEntryCostsOnlyItself(t *testing.T) {
	w, _ := startOwn(t, smallMessages)
	c := w.signIn("guest")
	c.answers(wire.OK, &wire.DeclarePublisher{Stream: "s"})
	understated, miscounted, unknown := batch(5, 2000, make([]byte, 1000)), batch(6, 2, nil), batch(7, 1, nil)
	understated.Size, miscounted.Count, unknown.Compression = 100, 3, 7
	c.publish(0,
		entry(1, "a"), wire.Entry{ID: 2, Data: make([]byte, 1001)}, batch(3, 2, make([]byte, 1001)), batch(4, 2000, make([]byte, 1000)),
		understated, miscounted, unknown, batch(8, 0, nil), batch(9, 2, entry(0, "b").Data))
	got := map[uint64]wire.Code{}
	for len(got) < 9 {
		answer, _, err := c.Receive()
		check.OK(t, err)
		switch m := answer.(type) {
		case *wire.PublishConfirm:
			for _, id := range m.IDs {
				got[id] = wire.OK
			}
		case *wire.PublishError:
			for _, f := range m.Failures {
				got[f.ID] = f.Code
			}
		}
	}
	const large, bad = wire.FrameTooLarge, wire.PreconditionFailed
	check.Equal(t, got, map[uint64]wire.Code{1: wire.OK, 2: large, 3: large, 4: large, 5: bad, 6: bad, 7: bad, 8: bad, 9: wire.OK})
	w.consumer(from(offset.First())).gets("0:a 1:b 2:b")
}

func TestAFrameThatExpandsALotIsStoredInOrder(t *testing.T) {
	w, _ := startOwn(t)
	c := w.signIn("guest")
	c.answers(wire.OK, &wire.DeclarePublisher{Name: "p", Stream: "s"})
	var entries []wire.Entry
	for id := range uint64(5) {
		entries = append(entries, batch(id+1, 2000, entry(0, strings.Repeat(fmt.Sprint(id), 250)).Data))
	}
	c.publish(0, entries...)
	c.receivesConfirmsThrough(5)
	w.consumer(from(offset.Offset(7999))).gets(fmt.Sprintf("7999:%s 8000:%s", strings.Repeat("3", 250), strings.Repeat("4", 250)))
}

func (c bare) receivesConfirmsThrough(last uint64) {
	c.t.Helper()
	for next := uint64(1); next <= last; {
		answer, _, err := c.Receive()
		check.OK(c.t, err)
		check.Equal(c.t, answer.Key(), wire.KeyPublishConfirm)
		for _, id := range answer.(*wire.PublishConfirm).IDs {
			check.Equal(c.t, id, next)
			next++
		}
	}
}

func TestBrokenFramesCloseTheConnectionWithTheCause(t *testing.T) {
	w, _ := startOwn(t, smallMessages)
	var bomb wire.PublishBuilder
	huge, one := bomb.Begin(nil, 0), batch(1, 1000, make([]byte, 1000))
	for range 70 {
		huge = bomb.Add(huge, &one)
	}
	for cause, frame := range map[string][]byte{
		"frame too large: the 70000 messages of a Publish frame expand":     bomb.End(huge),
		"frame too large: a frame of 4294967299 bytes":                      {255, 255, 255, 255},
		"frame too large: a Metadata frame":                                 wire.Append(nil, 1, &wire.Metadata{Streams: make([]string, 200_000)}),
		"unknown frame: a frame of 4 bytes has no room":                     {0, 0, 0, 0},
		"unknown frame: a Create frame ends before":                         {0, 0, 0, 8, 0, 13, 0, 1, 0, 0, 0, 1},
		"unknown frame: Publish has no version 3":                           {0, 0, 0, 4, 0, 2, 0, 3},
		"unknown frame: a Publish frame claims 4294967295 entries, and has": {0, 0, 0, 9, 0, 2, 0, 1, 0, 255, 255, 255, 255},
		"unknown frame: Open is not expected":                               wire.Append(nil, 1, &wire.Open{VHost: "/"}),
	} {
		c := w.signIn("guest")
		c.answers(wire.OK, &wire.DeclarePublisher{Stream: "s"})
		check.OK(t, check.Err(c.Write(frame)))
		check.Mentions(t, c.Await(wire.KeyClose), cause)
		c.isHungUpOn()
	}
	for cause, frame := range map[string][]byte{
		"this port speaks RabbitMQ's stream protocol": []byte("AMQP\x00\x00\x09\x01"),
		"expected PeerProperties, got Delete":         wire.Append(nil, 1, &wire.Delete{Stream: "s"}),
	} {
		c := w.dial()
		check.OK(t, check.Err(c.Write(frame)))
		check.Mentions(t, c.Await(wire.KeyClose), cause)
	}
	w.producer(nil).send("a")
	w.consumer(from(offset.First())).gets("0:a")
}

func TestBytesThatAreNoMessageReachAnAMQPConsumerAsTheBody(t *testing.T) {
	w, _ := startOwn(t)
	c := w.signIn("guest")
	c.answers(wire.OK, &wire.DeclarePublisher{Stream: "s"})
	c.publish(0, wire.Entry{ID: 1, Data: []byte("raw")})
	ch := w.overAMQP().Open()
	check.OK(t, ch.Qos(1, 0, false))
	amqptest.Gets(t, amqptest.Consume(t, ch, "s", "c", map[string]any{"x-stream-offset": "first"}), "raw")
}

func TestDuringAnAlarmConsumersGoOn(t *testing.T) {
	var dir string
	w, b := startOwn(t, func(c *leveret.Config) { dir = c.DataDir })
	w.producer(nil).send("a")
	check.OK(t, w.env.Close())
	b.Stop()

	w = at(t, leverettest.Start(t, leverettest.ServeStream(t), func(c *leveret.Config) { c.DataDir, c.DiskFreeLimit = dir, math.MaxInt64 })).setUp()
	check.Equal(t, check.Err(w.env.NewProducer("s", nil)), stream.PreconditionFailed)
	c := w.consumer(from(offset.First()).SetConsumerName("c"))
	c.gets("0:a")
	check.OK(t, w.env.StoreOffset("c", "s", 0))
	w.awaitOffset(0)
}
