package client_test

import (
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var aStream = client.Queue{Name: "s", Durable: true, Args: client.Args{"x-queue-type": "stream"}}

func (f *fixture) read(options client.StreamOptions) *client.Consumer {
	f.t.Helper()
	c, err := f.ch.ReadStream(f.ctx, "s", options)
	f.ok(err)
	return c
}

// reads takes messages whose bodies are the letters, where "a" is at offset 0.
func (f *fixture) reads(c *client.Consumer, letters string) (last client.Delivery) {
	f.t.Helper()
	for _, letter := range letters {
		last = f.next(c, string(letter))
		check.Equal(f.t, last.Offset, uint64(letter-'a'))
	}
	return last
}

// away restarts the broker, and lets another connection act while the fixture's is down.
func (f *fixture) away(meanwhile func(other *client.Channel)) {
	f.t.Helper()
	f.proxy.aim("")
	f.proxy.cut()
	f.broker.Restart()
	meanwhile(f.other())
	f.proxy.aim(f.broker.NativeAddr())
	f.ok(f.await(client.Reconnected))
}

func TestAStreamIsReadFromEachStartWithNoGapAndNoRepeat(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(aStream), "a", "b")
	// The broker's clock has no step, but may round the other way.
	between := time.Now().Add(5 * time.Millisecond)
	check.Eventually(t, "the clock has moved on", func() bool { return time.Since(between) > 5*time.Millisecond })
	f.publish("s", "c")
	starts := []struct {
		from          client.Start
		before, after string
	}{
		{client.FromNext(), "", "def"}, {client.FromFirst(), "a", "bcdef"}, {client.FromLast(), "", "cdef"},
		{client.FromOffset(1), "bc", "def"}, {client.FromOffset(4), "", "ef"},
		{client.FromTime(between), "c", "def"}, {client.FromTime(time.Time{}), "ab", "cdef"}, {client.FromTime(between.Add(time.Hour)), "", "def"},
	}
	var consumers []*client.Consumer
	for _, s := range starts {
		consumers = append(consumers, f.read(client.StreamOptions{From: s.from, Buffer: 2}))
		f.reads(consumers[len(consumers)-1], s.before)
	}
	withAcks := f.consume("s", client.ConsumeOptions{Prefetch: 10, Args: client.Args{"x-stream-offset": "first"}})
	f.reads(withAcks, "a")

	f.away(func(other *client.Channel) {
		f.ok(failure(other.Publish(f.ctx, to("s", "d"))))
		f.ok(failure(other.Publish(f.ctx, to("s", "e"))))
	})
	f.publish("s", "f")
	for i, s := range starts {
		f.reads(consumers[i], s.after)
	}
	f.reads(withAcks, "bcdef")
}

func TestAStreamsFilterOutlivesAReconnection(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(aStream)
	some := f.read(client.StreamOptions{Filter: []string{"eu", "\xff"}})
	more := f.read(client.StreamOptions{Filter: []string{"us"}, MatchUnfiltered: true})
	f.reconnect()
	for i, value := range []string{"eu", "us", "\xff"} {
		f.ok(failure(f.ch.Publish(f.ctx, to("s", "abc"[i:i+1]).WithFilterValue("replaced").WithFilterValue(value))))
	}
	f.publish("s", "d")
	f.reads(some, "ac")
	f.reads(more, "bd")
}

func TestANamedConsumerGoesOnAfterItsLastAck(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(aStream), "a", "b", "c", "d")
	billing := client.StreamOptions{Name: "billing", From: client.FromFirst()}
	c := f.read(billing)
	f.ok(f.ch.Ack(f.ctx, f.reads(c, "a").Tag))
	unacked := f.reads(c, "b")
	f.restart()
	f.is(unacked.Ack(), client.ErrStale)
	f.ok(f.reads(c, "b").Ack())
	f.ok(c.Cancel(f.ctx))
	f.reads(f.read(billing), "cd")
}

func TestAReaderEndsIfItsStreamIsNoLongerTheSame(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(aStream), "a")
	c := f.read(client.StreamOptions{})
	f.away(func(other *client.Channel) { f.ok(failure(other.EraseQueue(f.ctx, "s"))) })
	err := failure(c.Next(f.ctx))
	f.is(err, client.ErrCancelled)
	check.Mentions(t, err, "cannot resume at offset 1", "declared anew")
}

func TestOnlyAStreamHasOffsets(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "s"})
	for _, from := range []client.Start{client.FromNext(), client.FromTime(time.Now())} {
		check.Mentions(t, failure(f.ch.ReadStream(f.ctx, "s", client.StreamOptions{From: from})), "it is not a stream")
	}
	m := to("s", "m")
	m.Headers = client.Table{{Name: "x-stream-offset", Value: client.Int64(7)}}
	f.ok(failure(f.ch.Publish(f.ctx, m)))
	c := f.consume("s", client.ConsumeOptions{})
	check.Equal(t, f.next(c, "m").Offset, 0)
	f.reconnect()
	f.next(c, "m")
}
