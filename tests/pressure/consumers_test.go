//go:build linux

package pressure_test

import (
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	manyQueues, backlogEach = 4000, 250
	// readsPerMessage is how many times its size may be read to store a message, or to deliver it.
	readsPerMessage = 8
)

// prefetchOne has a consumer at prefetch 1 on each of many queues, whose messages are on disk.
func prefetchOne(t *trial) {
	queues, each, size := t.fillMany(nil)
	t.drainOneByOne(queues, each, size, t.bytesRead())
}

// prefetchOneWithTTL gives those queues a TTL, which neither a publish nor a start may read the backlog for.
func prefetchOneWithTTL(t *trial) {
	queues, each, size := t.fillMany(field.Table(nil).Append("x-message-ttl", field.Int((24 * time.Hour).Milliseconds())))
	t.restartAt(time.Now())
	t.report(float64(t.readAtStart)/mib, "read-before-listening-MiB")
	t.drainOneByOne(queues, each, size, 0)
}

// fillMany gives each queue more messages beyond the full size. Ten times the queues
// would only show the memory alarm, since a queue itself always stays in memory.
func (t *trial) fillMany(arguments field.Table) (queues, each, size int) {
	queues = min(t.scaled(manyQueues), manyQueues)
	count := t.scaled(manyQueues * backlogEach)
	size = t.bodySize(count)
	t.declareMany(t.dial(1), queues, arguments)
	t.deal(queues, count, size)
	t.atMost("read-to-publish", t.bytesRead(), readsPerMessage*count*size) // to merge small pages
	return queues, count / queues, size
}

// drainOneByOne takes a message from each queue in every round. It checks what the broker has read for the first two.
func (t *trial) drainOneByOne(queues, each, size, readBefore int) {
	const perConnection = 1000
	var connections []*amqpclient.Conn
	for n := range queues {
		if n%perConnection == 0 {
			c := t.dial(perConnection)
			call[*wire.BasicQosOk](t, c, &wire.BasicQos{PrefetchCount: 1})
			connections = append(connections, c)
		}
		connections[n/perConnection].Send(&wire.BasicConsume{Queue: name(n), ConsumerTag: name(n), NoWait: true})
	}
	order := t.sequence(queues, size)
	for round := 1; round <= each; round++ {
		for n := range queues {
			e := t.next(connections[n/perConnection])
			check.Equal(t, name(order.accept(e)), expect[*wire.BasicDeliver](t, e).ConsumerTag)
		}
		if round == 2 {
			t.atMost("read-to-deliver", t.bytesRead()-readBefore, readsPerMessage*round*queues*size)
		}
		for _, c := range connections {
			c.Send(&wire.BasicAck{Multiple: true})
			c.Flush()
		}
	}
	for n := range queues {
		check.Equal(t, t.depth(connections[n/perConnection], name(n)), 0)
	}
}

// neverAcked has consumers with no prefetch limit take all that they are given, and ack none of it.
func neverAcked(t *trial) {
	const size = 16
	c, count := t.dial(1), t.scaled(4_000_000)
	t.declareMany(c, 1, nil)
	t.deal(1, count, size)

	var received atomic.Int64
	consumers := make([]*amqpclient.Conn, t.scaled(16))
	for i := range consumers {
		consumer := t.dial(window)
		call[*wire.BasicConsumeOk](t, consumer, &wire.BasicConsume{Queue: name(0)})
		consumers[i] = consumer
		go func() {
			for range consumer.Events {
				received.Add(1)
			}
		}()
	}
	// The broker does not say when it stops delivering.
	for before := int64(0); before == 0 || before != received.Load(); time.Sleep(500 * time.Millisecond) {
		before = received.Load()
		check.Eventually(t, "a consumer gets a message", func() bool { return received.Load() > 0 })
	}
	t.report(float64(received.Load()), "unacked")

	for _, consumer := range consumers {
		consumer.Drop()
	}
	t.awaitDepth(c, name(0), count)
	t.drain(name(0), 1, count, size)
}
